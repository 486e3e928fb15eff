// Keeps track of which monitors each tag and each scope stands for.
//
// BPF knows a thread's lineage by its tag, and its cgroup by its scope. The engine tags the threads
// of a new target once, from a list of all threads. After that, BPF tags each child at its fork.
#include <algorithm>
#include <unordered_set>

#include "engine/steps.h"

namespace rdt {
namespace {

// Ids are handed out in a cycle, so that a stale id in a pending record is unlikely to have been
// given to something else.
template <class Map>
Result<uint16_t> next_id(const Map& used, uint16_t& last, uint32_t limit) {
    for (uint32_t tries = 1; tries < limit; tries++) {
        last = static_cast<uint16_t>((last % (limit - 1)) + 1);
        if (!used.contains(last)) return last;
    }
    return fail(E2BIG, "the monitors overlap in more than {} ways; use fewer", limit - 1);
}

using Pids = std::unordered_set<uint32_t>;

// A list of all threads, arranged as a tree of processes.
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

    // The threads that one id of a target stands for. `old` holds the processes that existed when
    // tagging began, which a target without descendants leaves out.
    std::vector<ledger_thread*> threads(const Target& target, uint32_t id, const Pids& old) {
        const auto thread = by_tid_.find(id);
        const bool listed = thread != by_tid_.end();
        const uint32_t tgid = listed ? thread->second->tgid : id;
        const bool without_descendants = target.without_descendants.value_or(false);
        // The id of a thread that is not the leader usually names its whole process, as in perf.
        // In a target without descendants it names only that thread, as in pqos.
        if (target.kind == TargetKind::kThread || (without_descendants && tgid != id))
            return listed ? std::vector{thread->second} : std::vector<ledger_thread*>();

        std::vector<uint32_t> processes{tgid};
        std::vector<ledger_thread*> found;
        Pids seen;  // The list is not an atomic snapshot, so it may show a cycle.
        while (!processes.empty()) {
            const uint32_t process = processes.back();
            processes.pop_back();
            if (!by_tgid_.contains(process) || !seen.insert(process).second) continue;
            std::ranges::copy(by_tgid_[process], std::back_inserter(found));
            for (const uint32_t child : children_[process])
                if (!without_descendants || !old.contains(child)) processes.push_back(child);
        }
        return found;
    }

private:
    std::unordered_map<uint32_t, ledger_thread*> by_tid_;
    std::unordered_map<uint32_t, std::vector<ledger_thread*>> by_tgid_;
    std::unordered_map<uint32_t, std::vector<uint32_t>> children_;
};

// NOLINTNEXTLINE(misc-no-recursion): an heir has fewer monitors, or is the tag itself
Result<uint16_t> id_of(State& state, const Tag& tag) {
    Labels& labels = state.labels;
    if (tag == Tag()) return 0;
    if (const auto known = labels.tag_ids.find(tag); known != labels.tag_ids.end()) {
        labels.tags.at(known->second).unseen_since = 0;
        return known->second;
    }
    const uint16_t id = labels.tag_ids[tag] =
        TRY(next_id(labels.tags, labels.last_tag, LEDGER_MAX_LABELS));
    labels.tags[id].tag = tag;
    labels.new_tags.push_back(id);
    state.cell_of_labels.clear();

    Tag child = tag;
    Tag privileged = tag;
    std::erase_if(child.monitors, [&](MonitorId it) {
        return state.monitor(it).target.kind == TargetKind::kThread;
    });
    std::erase_if(privileged.monitors, [&](MonitorId it) {
        return state.runs.at(state.monitor(it).run).trust == Trust::kUser;
    });
    labels.tags[id].heirs = {TRY(id_of(state, child)), TRY(id_of(state, privileged))};
    return id;
}

// Returns whether any thread still lacked its tag. Such a thread may have forked since it was
// listed, and that child has no tag either, so another pass is needed.
Result<bool> tag_once(State& state, std::vector<ledger_thread> census, const Monitors& monitors,
                      const Pids& old, bool first) {
    Family family(census);
    std::map<ledger_thread*, Tag> wanted;
    for (const MonitorId id : monitors) {
        const Target& target = state.monitor(id).target;
        const bool process = target.kind != TargetKind::kThread;
        for (const int task : target.ids) {
            const auto threads = family.threads(target, static_cast<uint32_t>(task), old);
            if (first && threads.empty())
                return fail(ESRCH, "there is no {} {}; 'ps -e{}' lists those that run",
                            process ? "process" : "thread", task, process ? "" : "L");
            for (ledger_thread* thread : threads)
                insert(
                    wanted.try_emplace(thread, tag_at(state, thread->tag)).first->second.monitors,
                    id);
        }
    }
    bool untagged = false;
    for (const auto& [thread, tag] : wanted) {
        if (tag == tag_at(state, thread->tag)) continue;
        TRY(retag(state, *thread, tag));
        untagged = untagged || first || thread->nascent == 0;
    }
    return untagged;
}

void leave_path(State& state, MonitorId id, const std::string& path) {
    Monitors& of_path = state.labels.paths.at(path).monitors;
    std::erase(of_path, id);
    if (!of_path.empty()) return;
    std::ignore = bind_path(state, path, 0);
    state.labels.paths.erase(path);
}

}  // namespace

const Tag& tag_at(const State& state, uint16_t id) {
    const auto found = state.labels.tags.find(id);
    return found == state.labels.tags.end() ? state.labels.no_tag : found->second.tag;
}

Result<> retag(State& state, ledger_thread& thread, const Tag& tag) {
    const uint16_t id = TRY(id_of(state, tag));
    state.labels.retags.push_back({thread.tid, std::exchange(thread.tag, id), id});
    return {};
}

Result<> tag_targets(State& state, Ledger& ledger, const Monitors& monitors) {
    constexpr int kPasses = 100;
    if (monitors.empty()) return {};
    // The first list decides which processes are old, so a child that is forked after it counts as
    // born later even if it came too early to inherit a tag. So does one that is still being
    // forked.
    Pids old;
    for (int pass = 0; pass < kPasses; pass++) {
        std::vector<ledger_thread> census = TRY(ledger.threads(true));
        for (const ledger_thread& thread : census)
            if (pass == 0 && thread.nascent == 0) old.insert(thread.tgid);
        if (!TRY(tag_once(state, std::move(census), monitors, old, pass == 0))) return {};
        TRY(tell_ledger(state, ledger));
    }
    return fail(
        EAGAIN,
        "cannot tag the targets: they fork too fast; stop them briefly, or monitor their cgroup");
}

// The old scope keeps its path, because CPU time that was charged to it may still arrive.
Result<> bind_path(State& state, const std::string& name, uint64_t cgroup) {
    Labels& labels = state.labels;
    Labels::Path& path = labels.paths.at(name);
    if (path.cgroup == cgroup) return {};
    if (path.scope != 0) labels.scopes.at(std::exchange(path.scope, 0)).retired_round = state.round;
    labels.path_of_cgroup.erase(std::exchange(path.cgroup, cgroup));
    path.ended_round = state.round;
    if (cgroup == 0) return {};
    labels.path_of_cgroup[cgroup] = name;
    path.scope = TRY(next_id(labels.scopes, labels.last_scope, LEDGER_NEWBORN_SCOPES));
    labels.scopes[path.scope] = {name, cgroup};
    labels.new_scopes.emplace_back(cgroup, path.scope);
    return {};
}

// The monitor keeps each earlier path until all the CPU time charged to that path has arrived.
void add_path(State& state, Monitor& monitor, const std::string& path) {
    std::erase_if(monitor.paths, [&](const std::string& name) {
        const Labels::Path& old = state.labels.paths.at(name);
        if (old.cgroup != 0 || state.round <= old.ended_round + kRoundsToExpire) return false;
        leave_path(state, monitor.id, name);
        return true;
    });
    monitor.paths.insert(monitor.target.path = path);
    insert(state.labels.paths[path].monitors, monitor.id);
    state.cell_of_labels.clear();
}

std::vector<std::string> live_paths(const State& state, const Monitor& monitor) {
    std::vector<std::string> paths;
    std::ranges::copy_if(monitor.paths, std::back_inserter(paths),
                         [&](const auto& path) { return state.labels.paths.at(path).cgroup != 0; });
    return paths;
}

void forget_labels(State& state, const Monitors& monitors) {
    Labels& labels = state.labels;
    const auto gone = [&](MonitorId monitor) { return contains(monitors, monitor); };
    std::erase_if(labels.tag_ids, [&](const auto& entry) {
        return std::ranges::any_of(entry.first.monitors, gone);
    });
    for (auto& [id, entry] : labels.tags) std::erase_if(entry.tag.monitors, gone);
    for (const MonitorId id : monitors)
        for (const std::string& path : state.monitor(id).paths) leave_path(state, id, path);
}

void expire_tags(State& state, std::span<ledger_thread> threads) {
    Labels& labels = state.labels;
    std::set<uint16_t> seen;
    for (ledger_thread& thread : threads) {
        if (thread.tag != 0 && thread.nascent == 0 && tag_at(state, thread.tag) == Tag())
            std::ignore = retag(state, thread, {});
        if (thread.tag != 0) seen.insert(thread.tag);
    }
    // A tag in use keeps its heirs alive. The second pass reaches the child of a privileged heir.
    for (int pass = 0; pass < 2; pass++)
        for (const auto& [id, entry] : labels.tags)
            if (seen.contains(id)) seen.insert({entry.heirs.child, entry.heirs.privileged});
    for (auto& [id, entry] : labels.tags)
        if (seen.contains(id) || entry.unseen_since == 0)
            entry.unseen_since = seen.contains(id) ? 0 : state.round;
    std::erase_if(labels.tags, [&](const auto& entry) {
        const uint64_t since = entry.second.unseen_since;
        return since != 0 && state.round > since + kRoundsToExpire;
    });
    std::erase_if(labels.tag_ids,
                  [&](const auto& entry) { return !labels.tags.contains(entry.second); });
}

// A retired scope is first removed from BPF. It is forgotten once all its CPU time has arrived.
void expire_scopes(State& state) {
    Labels& labels = state.labels;
    for (auto entry = labels.scopes.begin(); entry != labels.scopes.end();) {
        Labels::Scope& scope = entry->second;
        const bool retired = scope.retired_round != 0;
        if (retired && scope.cgroup != 0) {
            if (!labels.path_of_cgroup.contains(scope.cgroup))
                labels.new_scopes.emplace_back(scope.cgroup, 0);
            scope = {std::move(scope.path), 0, state.round};
        }
        if (retired && state.round > scope.retired_round + kRoundsToExpire) {
            entry = labels.scopes.erase(entry);
            state.cell_of_labels.clear();
        } else {
            ++entry;
        }
    }
}

// A scope stands for the monitors of its cgroup's path, and of every path above that.
Monitors monitors_of_labels(const State& state, uint16_t tag, uint16_t scope, uint8_t name) {
    const Labels& labels = state.labels;
    Monitors monitors = tag_at(state, tag).monitors;
    for (const MonitorId monitor : labels.names[name].monitors) insert(monitors, monitor);
    const auto found = labels.scopes.find(scope);
    if (found == labels.scopes.end()) return monitors;
    for (std::string_view path = found->second.path;;) {
        if (const auto monitored = labels.paths.find(path); monitored != labels.paths.end())
            for (const MonitorId monitor : monitored->second.monitors) insert(monitors, monitor);
        if (path.empty()) return monitors;
        const size_t slash = path.rfind('/');
        path = path.substr(0, slash == std::string_view::npos ? 0 : slash);
    }
}

}  // namespace rdt
