#include "engine/tagged_counters.h"

#include <algorithm>

#include "engine/steps.h"

namespace rdt {
namespace {

// Counters that may have missed a thread, so that all their figures are lower bounds.
class IncompleteCounters : public CoreCounters {
public:
    explicit IncompleteCounters(std::unique_ptr<CoreCounters> counters)
        : counters_(std::move(counters)) {}

    CoreFigures read() override {
        CoreFigures figures = counters_->read();
        for (auto& [event, figure] : figures)
            figure = figure + Figure::unavailable(Reason::kUntagged);
        return figures;
    }
    void cpu_came_online(int cpu) override { counters_->cpu_came_online(cpu); }

private:
    std::unique_ptr<CoreCounters> counters_;
};

// Returns the ids in ascending order.
Result<std::vector<int>> tagged_threads(const State& state, Ledger& ledger, MonitorId monitor) {
    std::vector<int> tids;
    for (const ledger_thread& thread : TRY(ledger.threads(false)))
        if (contains(tag_at(state, thread.tag).monitors, monitor))
            tids.push_back(static_cast<int>(thread.tid));
    return tids;
}

}  // namespace

// A thread that is born meanwhile may or may not have inherited a counter, so opening one for it
// could count it twice. All the counters are opened again instead.
Result<std::unique_ptr<CoreCounters>> open_on_tagged_threads(const State& state, Machine& machine,
                                                             const Monitor& monitor) {
    constexpr int kAttempts = 3;
    const std::vector<std::string>& events = state.runs.at(monitor.run).request.events.core;
    // The counters of a kCommand are on exactly its ids, and pass on to whatever those start.
    Target threads{monitor.target.name, TargetKind::kCommand,
                   TRY(tagged_threads(state, *machine.ledger, monitor.id))};
    for (int attempt = 1;; attempt++) {
        auto counters = TRY(machine.perf->open(threads, online_cpus(state), events));
        std::vector<int> now = TRY(tagged_threads(state, *machine.ledger, monitor.id));
        if (std::ranges::includes(threads.ids, now)) return counters;
        if (attempt == kAttempts) return std::make_unique<IncompleteCounters>(std::move(counters));
        threads.ids = std::move(now);
    }
}

}  // namespace rdt
