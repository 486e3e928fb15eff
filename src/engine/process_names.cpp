// Monitors of every process with a given name. BPF labels those processes itself, at fork, exec and
// rename, so they are accounted from that moment however late this runs.
#include <algorithm>

#include "base/text.h"
#include "engine/steps.h"

namespace rdt {

Result<> watch_name(State& state, Ledger& ledger, const Monitor& monitor) {
    const std::string& text = monitor.target.path;
    if (!state.options.names) return fail(ENOTSUP, "this engine follows no process names");
    if (text.empty() || text.size() > kMaxCommBytes || text.find('\0') != std::string::npos)
        return fail_usage("a process's name has 1 to {} bytes; 'ps -eo comm' lists them",
                          kMaxCommBytes);
    const std::span names = std::span(state.labels.names).subspan(1);
    auto name = std::ranges::find(names, text, &Labels::Name::text);
    if (name == names.end()) name = std::ranges::find(names, "", &Labels::Name::text);
    if (name == names.end())
        return fail(E2BIG, "cannot follow more than {} process names at once; monitor cgroups",
                    names.size());
    insert(name->monitors, monitor.id);
    state.cell_of_labels.clear();
    if (std::exchange(name->text, text) == text) return {};
    return ledger.watch_name(static_cast<uint8_t>(name - names.begin() + 1), text);
}

void forget_names(State& state, Ledger& ledger, const Monitors& monitors) {
    for (uint8_t label = 1; label < LEDGER_MAX_NAMES; label++) {
        Labels::Name& name = state.labels.names[label];
        if (std::erase_if(name.monitors, [&](MonitorId id) { return contains(monitors, id); }) ==
                0 ||
            !name.monitors.empty())
            continue;
        name.text.clear();
        // A process that keeps the label belongs to no monitor, and loses it before it is reused.
        std::ignore = ledger.watch_name(label, "");
    }
}

// A thread that was running on another CPU keeps its old label until that CPU is refreshed.
void follow_renames(State& state, const Ledger& ledger) {
    const auto counts = ledger.late_renames();
    for (uint8_t label = 1; label < LEDGER_MAX_NAMES; label++) {
        Labels::Name& name = state.labels.names[label];
        if (std::exchange(name.late_renames, counts[label]) == counts[label]) continue;
        plan_soon(state, Why::kMisplaced);
        for (const MonitorId id : name.monitors) {
            for (Monitor* monitor : state.monitors)
                if (monitor->id == id ||
                    (monitor->remainder && monitor->run == state.monitor(id).run))
                    monitor->unseen_until = std::max(monitor->unseen_until, kUntilCensus);
            tell(state, {&id, 1},
                 {.kind = EventKind::kRecordsLost,
                  .detail = fmt::format("a process with several threads took or gave up the name "
                                        "{}, and its running threads were noticed late",
                                        printable(name.text))});
        }
    }
}

}  // namespace rdt
