#include "service/serve.h"

#include <unistd.h>

#include <memory>
#include <optional>

#include "base/clock.h"
#include "base/text.h"
#include "machine/linux/linux_procfs.h"
#include "records/names.h"
#include "service/exporter.h"
#include "service/listener.h"
#include "service/not_ready.h"
#include "service/protocol.h"
#include "service/server.h"
#include "service/start_engine.h"

namespace rdt {
namespace {

// A longer time would outlast more holders of resctrl's lock, and stall every client for as long.
constexpr uint64_t kLongestStallNs = 3 * kSecond;

// While the engine waits for another program, every client waits too. So once there may be
// clients, it waits only briefly in each round of the server.
class Waiting {
public:
    explicit Waiting(KeepWaiting at_start) : at_start_(std::move(at_start)) {}

    void next_round() {
        at_start_ = nullptr;
        deadline_ = 0;
    }

    bool operator()(const std::string& waiting_for) {
        if (at_start_) return at_start_(waiting_for);
        if (deadline_ == 0) deadline_ = now_ns() + kLongestStallNs;
        return now_ns() < deadline_;
    }

private:
    KeepWaiting at_start_;
    uint64_t deadline_ = 0;
};

struct Started {
    Listener listener;
    std::unique_ptr<RecordSink> history;
    std::unique_ptr<Engine> engine;
    std::optional<Engine::RunId> own_run;
};

Result<Started> start(const ServerSettings& settings, Waiting& waiting) {
    Listener listener = TRY(Listener::open(socket_path(), settings.allow_users));
    std::unique_ptr<RecordSink> history;
    if (settings.open_history) history = TRY(settings.open_history());
    auto [engine, no_counters_because] = TRY(start_engine({.counters = settings.own.counters,
                                                           .max_rmids = settings.own.max_rmids,
                                                           .keep_waiting = std::ref(waiting)},
                                                          settings.own.counters_optional));
    auto own_run = open_own_run(*engine, settings);
    // A target CPU that does not exist fails in the same way, and must not be published as
    // "no-rdt".
    if (own_run.failed_with(ErrorKind::kNoDevice)) own_run.error().code = ENXIO;
    if (!own_run) return Failure(own_run.error());
    if (no_counters_because)
        settings.log("cache and memory bandwidth are not measured: " + *no_counters_because);
    return Started{std::move(listener), std::move(history), std::move(engine), *own_run};
}

// Returns nothing if the server is told to stop before it has started. There is no socket between
// the tries, so that no client waits for an answer meanwhile.
Result<std::optional<Started>> keep_starting(const ServerSettings& settings, Waiting& waiting,
                                             Exporter* exporter, int stop_fd) {
    for (NotReady not_ready(exporter, settings.log);;) {
        Result<Started> started = start(settings, waiting);
        if (started) return std::move(*started);
        if (!settings.stay_up || started.error().usage) return Failure(started.error());
        if (!not_ready.wait(started.error(), stop_fd)) return std::nullopt;
    }
}

// Monitors take turns at the RMIDs all the time, so those events would drown the others in the log.
void log_events(const Records& records, const ServerSettings& settings) {
    for (const Record& record : records) {
        const auto* event = std::get_if<Event>(&record);
        if (event == nullptr || event->kind == EventKind::kParked ||
            event->kind == EventKind::kResumed)
            continue;
        settings.log(fmt::format("{}{}{}: {}", name_of(event->kind),
                                 event->monitor.empty() ? "" : " ", event->monitor, event->detail));
    }
}

}  // namespace

// A server that has a port needs a run even without targets, to export the machine's RMIDs and the
// engine's cost.
Result<std::optional<Engine::RunId>> open_own_run(Engine& engine, const ServerSettings& settings) {
    Request request = settings.own;
    if (request.targets.empty() && request.patterns.empty()) {
        if (settings.listen.empty()) return std::nullopt;
        request.other = false;
    }
    const bool interval_given = request.interval_ns != 0;
    if (!interval_given) request.interval_ns = kSecond;
    const Engine::RunId run = TRY(engine.open(request, Trust::kRoot));
    engine.abridge(run, interval_given ? request.interval_ns : kLongestOwnIntervalNs);
    return run;
}

Result<> serve(const ServerSettings& settings, int stop_fd) {
    if (settings.allow_users && !LinuxProcfs().lists_children())
        return fail(ENOSYS,
                    "--allow-users needs a kernel with CONFIG_PROC_CHILDREN, to check whose "
                    "processes descend from a user's");
    std::unique_ptr<Exporter> exporter;
    if (!settings.listen.empty())
        exporter = TRY(Exporter::listen(settings.listen, settings.sums_l3s));
    if (exporter) settings.log("metrics at " + exporter->url());
    Waiting waiting(settings.keep_waiting);
    const auto started = TRY(keep_starting(settings, waiting, exporter.get(), stop_fd));
    if (!started) return {};
    const auto& [listener, history, engine, own_run] = *started;
    Server server(*engine, listener.fd(),
                  {.counters = settings.own.counters,
                   .owner = ::geteuid(),
                   .allow_users = settings.allow_users,
                   .user_quota = settings.user_quota});
    settings.log("serving at " + printable(socket_path()));

    Result<bool> running = true;
    while (running && *running) {
        Records records = own_run ? engine->take(*own_run) : Records();
        if (exporter) exporter->consume(records);
        log_events(records, settings);
        if (auto* header = records.empty() ? nullptr : std::get_if<Header>(records.data());
            header != nullptr && settings.complete_header)
            settings.complete_header(*header);
        if (history) history->consume(std::move(records));
        waiting.next_round();
        running = server.step(stop_fd);
    }
    server.dismiss_all(running ? Error{ESHUTDOWN, "rdt-trace serve was stopped in mid-run"}
                               : Error{ESHUTDOWN, "rdt-trace serve failed; see its log"});
    TRY(std::move(running));
    Records last = own_run ? TRY(engine->close(*own_run)) : Records();
    if (history) history->consume(std::move(last));
    return {};
}

}  // namespace rdt
