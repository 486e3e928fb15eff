#include "engine/core_events.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/time.h"

namespace rdt {
namespace {

constexpr const char* kMisses = "cache-misses";
// Cache misses are counted for this long after a shortage of RMIDs, and a failure to open them is
// not retried sooner. A longer time reopens them less often, but holds a counter for nothing.
constexpr uint64_t kLingerNs = 30 * kSecond;

Reason why_missed(uint16_t flags) {
    if ((flags & CORE_UNREAD) != 0) return Reason::kCoreUnread;
    return (flags & CORE_SAMPLED) != 0 ? Reason::kSlowPmu : Reason::kMultiplexed;
}

// Whether a task's move to another cgroup can change what the monitor covers.
bool depends_on_cgroups(const Monitor& monitor, const Request& request) {
    return monitor.is_other ? names_cgroups(request) : monitor.is(TargetKind::kCgroup);
}

// Whether the monitor's tasks are told from the rest by the resctrl groups that they ran in.
bool depends_on_groups(const Monitor& monitor, const Request& request) {
    if (!monitor.is_other) return monitor.is(TargetKind::kResctrlGroup);
    return std::ranges::count(request.targets, TargetKind::kResctrlGroup, &Target::kind) > 0;
}

bool has_idle_time(const Monitor& monitor) {
    return !follows_tasks(monitor.target.kind) && !monitor.is_other;
}

}  // namespace

Result<CoreEvents::Source> CoreEvents::open(const std::string& event) {
    if (const auto known = open_.find(event); known != open_.end())
        return Source{known->second.number};
    uint32_t number = 0;
    while (std::ranges::any_of(open_, [&](const auto& it) { return it.second.number == number; }))
        number++;
    if (number >= perf_.capacity())
        return fail(E2BIG,
                    "cannot count {}: this engine has room for {} core events at once; count fewer",
                    printable(event), perf_.capacity());
    const Reason absent = TRY(perf_.open(number, event, cpus_.online()));
    if (absent == Reason::kNone) open_[event] = {number, time_.round()};
    return Source{number, absent};
}

Result<> CoreEvents::add_run(RunId id) {
    Request& request = monitors_.run(id).request;
    for (const std::string& event : std::exchange(request.events.core, {})) {
        // An event that was asked for goes before one that only improves estimates.
        if (open_.size() == perf_.capacity() && !open_.contains(event)) {
            misses_until_ns_ = 0;
            close_unused();
        }
        const Result<Source> source = open(event);
        if (request.core_optional && (!source || source->absent != Reason::kNone)) continue;
        if (!source) return Failure(source.error());
        sources_[id].push_back(*source);
        request.events.core.push_back(event);
    }
    return {};
}

void CoreEvents::remove_run(RunId id) {
    sources_.erase(id);
    if (monitors_.runs().empty()) misses_until_ns_ = 0;
    close_unused();
}

void CoreEvents::close_unused() {
    std::erase_if(open_, [&](const auto& entry) {
        const uint32_t number = entry.second.number;
        if (entry.first == kMisses && time_.now_ns() < misses_until_ns_) return false;
        for (const auto& [id, sources] : sources_)
            for (const Source& source : sources)
                if (source.absent == Reason::kNone && source.number == number) return false;
        perf_.close(number);
        return true;
    });
}

void CoreEvents::follow_shortage(bool rmids_are_short) {
    const uint64_t now_ns = time_.now_ns();
    const auto wants_traffic = [](const Request& request) {
        const Events& events = request.events;
        return request.counters && (events.total || events.local || events.remote);
    };
    if (!rmids_are_short || !monitors_.any_request(wants_traffic)) return close_unused();
    misses_until_ns_ = now_ns + kLingerNs;
    if (open_.contains(kMisses) || now_ns < next_attempt_ns_) return;
    const Result<Source> source = open(kMisses);
    next_attempt_ns_ = source && source->absent != Reason::kNone ? kNever : now_ns + kLingerNs;
}

void CoreEvents::follow_cpus() {
    cpus_changed_ = perf_.follow_cpus(cpus_.online()) || cpus_changed_;
}

void CoreEvents::doubt_cpus(bool doubt) {
    cpus_changed_ = std::exchange(cpus_in_doubt_, doubt) || doubt || cpus_changed_;
}

// A CPU that has come online unnoticed has no events yet. Only a read shows that in its entries.
std::vector<int> CoreEvents::unlisted_cpus() const {
    std::vector<int> ids;
    for (int id = 0; id < cpus_.size(); id++)
        if (const ledger_slice& slice = ledger_.cpus()[id].running;
            !cpus_[id].online && slice.start_ns != 0 && (slice.key.flags & LEDGER_IDLE) == 0)
            ids.push_back(id);
    return ids;
}

// An idle CPU read its counters as its last task left, so only a monitor of idle time wakes it.
std::vector<int> CoreEvents::cpus_with_counts() const {
    std::vector<int> ids = cpus_.online();
    for (const auto& [run, sources] : sources_)
        for (const MonitorId id : monitors_.run(run).monitors)
            if (has_idle_time(monitors_[id])) return ids;
    std::erase_if(
        ids, [&](int id) { return (ledger_.cpus()[id].running.key.flags & LEDGER_IDLE) != 0; });
    return ids;
}

// Estimates alone are no reason to interrupt a CPU that is idle, or runs nothing that is monitored.
bool CoreEvents::read_for(const ReadPlan& plan) {
    if (!plan.only_leaving && (!open_.empty() || !sources_.empty())) follow_cpus();
    if (open_.empty()) return false;
    const bool for_figures = std::ranges::any_of(sources_, [](const auto& run) {
        return std::ranges::count(run.second, Reason::kNone, &Source::absent) > 0;
    });
    if (for_figures && !plan.only_leaving) {
        perf_.ask_to_read(unlisted_cpus());
        read_failed_ = !perf_.read_now(cpus_with_counts()) || read_failed_;
        return true;
    }
    if (!misses()) return false;
    std::vector<int> cpus = cpus_.online();
    std::erase_if(cpus, [&](int id) {
        const ledger_cpu& cpu = ledger_.cpus()[id];
        const ledger_key key = cpu.running.key;
        const bool monitored =
            key.tag != 0 || key.scope != 0 || name_label(key) != 0 || cpu.watch == LEDGER_WATCHED;
        return !monitored || (key.flags & LEDGER_IDLE) != 0 ||
               (plan.only_leaving && std::ranges::count(plan.leaving, key.rmid) == 0);
    });
    perf_.ask_to_read(cpus);
    return false;
}

std::optional<uint32_t> CoreEvents::misses() const {
    const auto found = open_.find(kMisses);
    if (found == open_.end() || found->second.round == time_.round()) return std::nullopt;
    return found->second.number;
}

// Returns why the ledger may have confused the monitor's time with another's, or kNone.
Reason CoreEvents::gap_for(const Monitor& monitor, const LedgerGap& gap) const {
    const Request& request = monitors_.run(monitor.run).request;
    const bool misled = monitor.doubt.holds_in(time_.round()) ||
                        (gap.in_cgroups && depends_on_cgroups(monitor, request));
    const bool regrouped = group_vanished_ && depends_on_groups(monitor, request);
    return std::max({gap.reason, misled ? Reason::kRecordsLost : Reason::kNone,
                     regrouped ? Reason::kGroupRemoved : Reason::kNone});
}

void CoreEvents::credit_item(const Item& item, const CoreCounts& counts, const LedgerGap& gap) {
    Monitor& monitor = monitors_[item.monitor];
    const auto sources = sources_.find(monitor.run);
    if (!monitor.started() || sources == sources_.end()) return;
    const bool split = (counts.flags & CORE_SPLIT) != 0 &&
                       depends_on_cgroups(monitor, monitors_.run(monitor.run).request);
    const Reason doubt =
        std::max(gap_for(monitor, gap), split ? Reason::kCoreUnread : Reason::kNone);
    for (size_t event = 0; event < sources->second.size(); event++) {
        const Source& source = sources->second[event];
        if (source.absent != Reason::kNone) continue;
        const core_sum sum = counts.sums.empty() ? core_sum{} : counts.sums[source.number];
        const bool missed = (counts.missed >> source.number & 1U) != 0;
        monitor.core.add(
            event, {.count = sum.count,
                    .certain = doubt == Reason::kNone ? sum.count : 0,
                    .ns = item.slice->ns,
                    .running_ns = sum.running_ns,
                    .missed = missed,
                    .reason = std::max(doubt, missed ? why_missed(counts.flags) : Reason::kNone)});
    }
}

// A monitor may have run during a gap even if the ledger shows nothing of it. The idle time before
// a CPU goes offline is never read, which matters only to monitors that include idle time.
void CoreEvents::credit_gaps(Monitor& monitor, std::span<const Source> sources,
                             const Interval& interval) {
    const bool unread = read_failed_ || (cpus_changed_ && has_idle_time(monitor));
    Reason reason = unread ? Reason::kCoreUnread : Reason::kNone;
    for (const LedgerGap& gap : interval.ledger_gaps)
        reason = std::max(reason, gap_for(monitor, gap));
    for (size_t event = 0; event < sources.size(); event++)
        if (const Reason why = std::max(reason, sources[event].absent); why != Reason::kNone)
            monitor.core.add(event, {.reason = why});
}

void CoreEvents::credit(const ReadPlan& plan, const Interval& interval,
                        std::span<const CoreCounts> counts, std::span<const Item> items) {
    if (sources_.empty()) return;
    for (const Bucket& bucket : interval.buckets)
        group_vanished_ =
            group_vanished_ || (bucket.kind == GroupKind::kUnknown && !bucket.slices.empty());
    const CoreCounts none;
    for (const Item& item : items)
        credit_item(item, item.slice->counts == 0 ? none : counts[item.slice->counts - 1],
                    interval.ledger_gaps[item.slice->domain]);
    for (const auto& [run, sources] : sources_)
        for (const MonitorId id : monitors_.run(run).monitors)
            if (monitors_[id].started()) credit_gaps(monitors_[id], sources, interval);
    if (plan.only_leaving) return;
    cpus_changed_ = cpus_in_doubt_;
    read_failed_ = group_vanished_ = false;
}

}  // namespace rdt
