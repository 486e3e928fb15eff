#include "service/start_engine.h"

#include <set>
#include <utility>

#include "machine/linux/linux_machine.h"

namespace rdt {
namespace {

// An engine without counters that stands in for one with them.
class EngineWithoutRdt final : public Engine {
public:
    EngineWithoutRdt(std::unique_ptr<Engine> engine, std::string cause)
        : engine_(std::move(engine)), cause_(std::move(cause)) {}

    Result<RunId> open(const Request& request, Trust trust) override {
        if (!request.counters) return engine_->open(request, trust);
        // Only a server's client can get here, since its engine was started for someone else.
        if (!request.counters_optional)
            return fail(ErrorKind::kNoDevice,
                        "this needs RDT, and rdt-trace serve has started without it: {}; restart "
                        "the server if that has changed",
                        cause_);
        Request reduced = request;
        reduced.counters = false;
        const RunId run = TRY(engine_->open(reduced, trust));
        unexplained_.insert(run);
        return run;
    }

    void abridge(RunId run, uint64_t longest_interval_ns) override {
        engine_->abridge(run, longest_interval_ns);
    }
    [[nodiscard]] int fd() const override { return engine_->fd(); }
    Result<> work() override { return engine_->work(); }
    Result<> sample(RunId run) override { return engine_->sample(run); }
    Records take(RunId run) override { return explain(run, engine_->take(run)); }
    [[nodiscard]] bool exhausted(RunId run) const override { return engine_->exhausted(run); }

    Result<Records> close(RunId run) override {
        Result<Records> records = engine_->close(run);
        if (records) return explain(run, std::move(*records));
        unexplained_.erase(run);
        return records;
    }

private:
    // The Header is in the first batch of a run's records.
    Records explain(RunId run, Records records) {
        if (unexplained_.erase(run) == 0) return records;
        for (Record& record : records)
            if (auto* header = std::get_if<Header>(&record)) header->no_counters_because = cause_;
        return records;
    }

    std::unique_ptr<Engine> engine_;
    std::string cause_;
    std::set<RunId> unexplained_;  // These runs do without RDT, and have not had their Header.
};

}  // namespace

Result<std::unique_ptr<Engine>> create_linux_engine(const EngineOptions& options) {
    Machine machine = TRY(
        open_linux_machine(options.counters, options.cgroups, options.names, options.core_events));
    return Engine::create(std::move(machine), options);
}

Result<StartedEngine> start_engine(EngineOptions options, bool counters_optional,
                                   const EngineFactory& create) {
    auto engine = create(options);
    if (!options.counters || !counters_optional || !engine.failed_with(ErrorKind::kNoDevice))
        return StartedEngine{TRY(std::move(engine))};

    // What follows the semicolon of a message is its remedy, which `doctor` gives as well.
    const std::string& message = engine.error().message;
    const std::string cause = message.substr(0, message.find("; "));
    options.counters = false;
    return StartedEngine{std::make_unique<EngineWithoutRdt>(TRY(create(options)), cause), cause};
}

}  // namespace rdt
