#include "engine/labels.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace rdt {
namespace {

void insert(Monitors& monitors, MonitorId monitor) {
    const auto place = std::ranges::lower_bound(monitors, monitor);
    if (place == monitors.end() || *place != monitor) monitors.insert(place, monitor);
}

// Ids go round, so that a stale one in flight means nothing rather than something else.
template <class Map>
Result<uint16_t> next_id(const Map& used, uint16_t& last) {
    if (used.size() >= LEDGER_MAX_LABELS - 1)
        return fail(E2BIG, "the monitors overlap in more than {} ways; use fewer", used.size());
    while (++last == 0 || used.contains(last)) {
    }
    return last;
}

// A census, as a tree of processes.
class Family {
public:
    explicit Family(std::vector<ledger_thread>& census) {
        for (ledger_thread& thread : census) {
            by_tid_[thread.tid] = &thread;
            auto& threads = by_tgid_[thread.tgid];
            if (threads.empty()) children_[thread.parent_tgid].push_back(thread.tgid);
            threads.push_back(&thread);
        }
    }

    // The threads that an id stands for. A thread's id also names its process, as in perf.
    std::vector<ledger_thread*> threads(uint32_t id, bool whole_process) {
        const auto thread = by_tid_.find(id);
        if (!whole_process)
            return thread == by_tid_.end() ? std::vector<ledger_thread*>()
                                           : std::vector{thread->second};
        std::vector<uint32_t> processes{thread == by_tid_.end() ? id : thread->second->tgid};
        std::vector<ledger_thread*> found;
        std::unordered_set<uint32_t> seen;  // a census is not atomic, so it may show a cycle
        while (!processes.empty()) {
            const uint32_t process = processes.back();
            processes.pop_back();
            if (!by_tgid_.contains(process) || !seen.insert(process).second) continue;
            std::ranges::copy(by_tgid_[process], std::back_inserter(found));
            std::ranges::copy(children_[process], std::back_inserter(processes));
        }
        return found;
    }

private:
    std::unordered_map<uint32_t, ledger_thread*> by_tid_;
    std::unordered_map<uint32_t, std::vector<ledger_thread*>> by_tgid_;
    std::unordered_map<uint32_t, std::vector<uint32_t>> children_;
};

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): an heir has fewer monitors, or is the tag itself
Result<uint16_t> Labels::intern(const Tag& tag) {
    if (tag == none_) return 0;
    if (const auto known = tag_ids_.find(tag); known != tag_ids_.end()) {
        tags_[known->second].unseen_since = 0;
        return known->second;
    }
    const uint16_t id = tag_ids_[tag] = TRY(next_id(tags_, last_tag_));
    tags_[id].tag = tag;
    version_++;

    Tag child = tag;
    Tag privileged = tag;
    std::erase_if(child.monitors,
                  [&](MonitorId m) { return roster_[m].target.kind == TargetKind::kThread; });
    std::erase_if(privileged.monitors,
                  [&](MonitorId m) { return roster_[m].run->trust == Trust::kUser; });
    const ledger_heirs heirs{TRY(intern(child)), TRY(intern(privileged))};
    ledger_.set_heirs(id, tags_[id].heirs = heirs);
    return id;
}

// Returns whether a thread was still untagged; if so it may have forked meanwhile.
Result<bool> Labels::tag_once(std::span<const MonitorId> monitors, bool first) {
    std::vector<ledger_thread> census = TRY(ledger_.census(true));
    Family family(census);
    std::map<ledger_thread*, Tag> wanted;
    for (const MonitorId id : monitors) {
        const Target& target = roster_[id].target;
        const bool process = target.kind != TargetKind::kThread;
        for (const int task : target.ids) {
            const auto threads = family.threads(static_cast<uint32_t>(task), process);
            if (first && threads.empty())
                return fail(ESRCH, "there is no {} {}; 'ps -e{}' lists those that run",
                            process ? "process" : "thread", task, process ? "" : "L");
            for (ledger_thread* thread : threads)
                insert(wanted.try_emplace(thread, tag(thread->tag)).first->second.monitors, id);
        }
    }
    bool untagged = false;
    for (const auto& [thread, label] : wanted) {
        if (label == tag(thread->tag)) continue;
        ledger_.retag(thread->tid, thread->tag, TRY(intern(label)));
        untagged = untagged || first || thread->nascent == 0;
    }
    return untagged;
}

Result<> Labels::tag_targets(std::span<const MonitorId> monitors) {
    constexpr int kPasses = 100;
    for (int pass = 0; !monitors.empty() && TRY(tag_once(monitors, pass == 0)); pass++)
        if (pass == kPasses)
            return fail(EAGAIN,
                        "cannot tag the targets: they fork too fast; stop them briefly, or monitor "
                        "their cgroup");
    return {};
}

Result<> Labels::set_origin(ledger_thread& thread, HomeId origin) {
    const uint16_t id = TRY(intern({tag(thread.tag).monitors, origin}));
    ledger_.retag(thread.tid, std::exchange(thread.tag, id), id);
    return {};
}

Result<> Labels::add_cgroup(MonitorId monitor, const Cgroup& cgroup) {
    if (!scope_ids_.contains(cgroup.id)) {
        const uint16_t id = TRY(next_id(scopes_, last_scope_));
        TRY(ledger_.set_scope(cgroup.id, id));
        scope_ids_[cgroup.id] = id;
        scopes_[id].cgroup = cgroup;
    }
    insert(scopes_[scope_ids_[cgroup.id]].monitors, monitor);
    version_++;
    return {};
}

void Labels::retire(Scope& scope) {
    if (std::exchange(scope.retired, true)) return;
    std::ignore = ledger_.set_scope(scope.cgroup.id, 0);
    scope_ids_.erase(scope.cgroup.id);
}

// The old scope keeps its monitors, for the time that is still to be charged to it.
Result<> Labels::move_cgroup(MonitorId monitor, const Cgroup& from, const Cgroup& to) {
    if (const auto old = scope_ids_.find(from.id); old != scope_ids_.end())
        retire(scopes_[old->second]);
    return add_cgroup(monitor, to);
}

void Labels::forget(const Monitors& monitors) {
    const auto gone = [&](MonitorId monitor) {
        return std::ranges::binary_search(monitors, monitor);
    };
    version_++;
    std::erase_if(tag_ids_, [&](const auto& entry) {
        return std::ranges::any_of(entry.first.monitors, gone);
    });
    for (auto& [id, entry] : tags_) std::erase_if(entry.tag.monitors, gone);
    for (auto& [id, scope] : scopes_)
        if (std::erase_if(scope.monitors, gone) > 0 && scope.monitors.empty()) retire(scope);
}

void Labels::collect(std::span<ledger_thread> census, uint64_t round) {
    std::vector<bool> seen(LEDGER_MAX_LABELS);
    for (ledger_thread& thread : census) {
        if (thread.tag != 0 && thread.nascent == 0 && tag(thread.tag) == none_)
            ledger_.retag(thread.tid, std::exchange(thread.tag, 0), 0);
        seen[thread.tag] = true;
    }
    // Twice, for the child of a privileged heir.
    for (int pass = 0; pass < 2; pass++)
        for (const auto& [id, entry] : tags_)
            if (seen[id]) seen[entry.heirs.child] = seen[entry.heirs.privileged] = true;

    // The ledger's charges name a label for up to two more rounds.
    const auto expired = [&](uint64_t& unseen_since, bool borne) {
        if (borne || unseen_since == 0) unseen_since = borne ? 0 : round;
        return !borne && round > unseen_since + 2;
    };
    for (auto entry = tags_.begin(); entry != tags_.end();)
        entry = expired(entry->second.unseen_since, seen[entry->first]) ? tags_.erase(entry)
                                                                        : std::next(entry);
    std::erase_if(tag_ids_, [&](const auto& entry) { return !tags_.contains(entry.second); });
    for (auto entry = scopes_.begin(); entry != scopes_.end();)
        entry = expired(entry->second.unseen_since, !entry->second.retired) ? scopes_.erase(entry)
                                                                            : std::next(entry);
}

const Labels::Tag& Labels::tag(uint16_t id) const {
    const auto found = tags_.find(id);
    return found == tags_.end() ? none_ : found->second.tag;
}

Monitors Labels::monitors(uint16_t tag_id, uint16_t scope_id) const {
    Monitors monitors = tag(tag_id).monitors;
    const auto scope = scopes_.find(scope_id);
    if (scope == scopes_.end()) return monitors;
    for (const MonitorId monitor : scope->second.monitors) insert(monitors, monitor);
    for (const uint64_t cgroup : scope->second.cgroup.ancestors)
        if (const auto id = scope_ids_.find(cgroup); id != scope_ids_.end())
            for (const MonitorId monitor : scopes_.at(id->second).monitors)
                insert(monitors, monitor);
    return monitors;
}

}  // namespace rdt
