#include "engine/labels.h"

#include <algorithm>
#include <utility>

#include "records/workloads.h"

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

// Whether the monitor was made only because its cgroup is a workload. One that the user has named
// covers its whole subtree.
bool is_one_workload(const MonitorTable& table, MonitorId id) {
    const Monitor& monitor = table[id];
    if (!monitor.origin || monitor.origin->patterns.size() != 1) return false;
    const std::vector<Pattern>& patterns = table.run(monitor.run).request.patterns;
    return is_every_workload(patterns[*monitor.origin->patterns.begin()]);
}

}  // namespace

Monitors Labels::monitors_of(TaskLabels labels) const {
    Monitors monitors = tag(labels.tag).monitors;
    for (const MonitorId monitor : names_[labels.name].monitors) insert(monitors, monitor);
    const auto found = scopes_.find(labels.scope);
    if (found == scopes_.end()) return monitors;
    forget_changed_paths();
    const Scope& scope = found->second;
    if (!scope.monitors) scope.monitors = monitors_at(scope.path);
    for (const MonitorId monitor : *scope.monitors) insert(monitors, monitor);
    return monitors;
}

// A scope stands for the monitors of its cgroup's path, and of every path above that. The exception
// is the monitor of a workload, which leaves out the workloads that are nested in it.
Monitors Labels::monitors_at(std::string_view path) const {
    Monitors monitors;
    const size_t innermost = workload_of(path).size();
    for (;;) {
        if (const auto monitored = paths_.find(path); monitored != paths_.end())
            for (const MonitorId monitor : monitored->second.monitors)
                if (path.size() >= innermost || !is_one_workload(monitors_, monitor))
                    insert(monitors, monitor);
        if (path.empty()) return monitors;
        const size_t slash = path.rfind('/');
        path = path.substr(0, slash == std::string_view::npos ? 0 : slash);
    }
}

void Labels::forget_changed_paths() const {
    // Comparing a scope with more paths than this costs as much as looking its monitors up again.
    constexpr size_t kFewPaths = 32;
    if (changed_paths_.empty()) return;
    for (const auto& [id, scope] : scopes_) {
        const std::string& path = scope.path;
        if (changed_paths_.size() > kFewPaths ||
            std::ranges::any_of(changed_paths_,
                                [&](const std::string& it) { return path.starts_with(it); }))
            scope.monitors.reset();
    }
    changed_paths_.clear();
}

void Labels::reconsider(const Monitor& monitor) {
    changed_paths_.insert(changed_paths_.end(), monitor.paths.begin(), monitor.paths.end());
    version_++;
}

Result<> Labels::flush() {
    for (const uint16_t id : std::exchange(new_tags_, {}))
        ledger_.set_heirs(id, tags_.at(id).heirs);
    for (const auto& [tid, from, to] : std::exchange(retags_, {})) ledger_.retag(tid, from, to);
    for (const auto& [cgroup, scope] : std::exchange(new_scopes_, {}))
        TRY(ledger_.set_scope(cgroup, scope));
    return {};
}

void Labels::remove_monitors(const Monitors& ids) {
    const auto gone = [&](MonitorId id) { return contains(ids, id); };
    version_++;
    std::erase_if(tag_ids_, [&](const auto& entry) {
        return std::ranges::any_of(entry.first.monitors, gone);
    });
    for (auto& [id, entry] : tags_) std::erase_if(entry.tag.monitors, gone);
    for (const MonitorId id : ids)
        for (const std::string& path : monitors_[id].paths) leave_path(id, path);
    for (uint8_t label = 1; label < LEDGER_MAX_NAMES; label++) {
        Name& name = names_[label];
        if (std::erase_if(name.monitors, gone) == 0 || !name.monitors.empty()) continue;
        name.text.clear();
        // If this fails, some process keeps a label that stands for no monitor. That does no harm,
        // because every process is labelled afresh when the label is used again.
        std::ignore = ledger_.watch_name(label, "");
    }
}

const Tag& Labels::tag(uint16_t id) const {
    const auto found = tags_.find(id);
    return found == tags_.end() ? no_tag_ : found->second.tag;
}

// NOLINTNEXTLINE(misc-no-recursion): an inherited tag has fewer monitors, or is the tag itself.
Result<uint16_t> Labels::id_of(const Tag& tag) {
    if (tag == no_tag_) return 0;
    if (const auto known = tag_ids_.find(tag); known != tag_ids_.end()) {
        tags_.at(known->second).unused_since = 0;
        return known->second;
    }
    const uint16_t id = tag_ids_[tag] = TRY(next_id(tags_, last_tag_, LEDGER_MAX_LABELS));
    tags_[id].tag = tag;
    new_tags_.push_back(id);
    version_++;

    // A thread monitor does not cover children, and a user's monitor must let go of a task that
    // runs a set-user-id program.
    Tag child = tag;
    Tag privileged = tag;
    std::erase_if(child.monitors,
                  [&](MonitorId it) { return monitors_[it].is(TargetKind::kThread); });
    std::erase_if(privileged.monitors, [&](MonitorId it) {
        return monitors_.run(monitors_[it].run).trust == Trust::kUser;
    });
    tags_[id].heirs = {TRY(id_of(child)), TRY(id_of(privileged))};
    return id;
}

Result<> Labels::retag(ledger_thread& thread, const Tag& tag) {
    const uint16_t id = TRY(id_of(tag));
    retags_.push_back({thread.tid, std::exchange(thread.tag, id), id});
    return {};
}

void Labels::expire_tags(std::span<ledger_thread> threads) {
    std::set<uint16_t> used;
    for (ledger_thread& thread : threads) {
        if (thread.tag != 0 && thread.nascent == 0 && tag(thread.tag) == no_tag_)
            std::ignore = retag(thread, {});
        if (thread.tag != 0) used.insert(thread.tag);
    }
    // A thread's tag can turn into either of its heirs at any time. The second pass reaches the
    // child of a task that has run a set-user-id program.
    for (int pass = 0; pass < 2; pass++)
        for (const auto& [id, entry] : tags_)
            if (used.contains(id)) used.insert({entry.heirs.child, entry.heirs.privileged});
    for (auto& [id, entry] : tags_)
        if (used.contains(id) || entry.unused_since == 0)
            entry.unused_since = used.contains(id) ? 0 : time_.round();
    const size_t expired = std::erase_if(tags_, [&](const auto& entry) {
        return entry.second.unused_since != 0 && time_.has_drained(entry.second.unused_since);
    });
    if (expired == 0) return;
    std::erase_if(tag_ids_, [&](const auto& entry) { return !tags_.contains(entry.second); });
    version_++;
}

std::optional<std::string> Labels::path_of_cgroup(uint64_t cgroup) const {
    const auto found = path_of_cgroup_.find(cgroup);
    return found == path_of_cgroup_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> Labels::live_paths(const Monitor& monitor) const {
    std::vector<std::string> live;
    std::ranges::copy_if(monitor.paths, std::back_inserter(live),
                         [&](const std::string& path) { return paths_.at(path).cgroup != 0; });
    return live;
}

// The monitor keeps each earlier path until all the CPU time charged to that path has arrived.
void Labels::add_path(Monitor& monitor, const std::string& path) {
    std::erase_if(monitor.paths, [&](const std::string& name) {
        const Path& old = paths_.at(name);
        if (old.cgroup != 0 || !time_.has_drained(old.changed_round)) return false;
        leave_path(monitor.id, name);
        return true;
    });
    monitor.paths.insert(monitor.target.path = path);
    insert(paths_[path].monitors, monitor.id);
    changed_paths_.push_back(path);
    version_++;
}

void Labels::leave_path(MonitorId id, const std::string& path) {
    Monitors& of_path = paths_.at(path).monitors;
    std::erase(of_path, id);
    changed_paths_.push_back(path);
    if (!of_path.empty()) return;
    std::ignore = bind_path(path, 0);
    paths_.erase(path);
}

// The old scope keeps its path, because CPU time that was charged to it may still arrive.
Result<> Labels::bind_path(const std::string& name, uint64_t cgroup) {
    ensure(paths_.contains(name), "only a monitored path is bound to a cgroup");
    Path& path = paths_.at(name);
    if (path.cgroup == cgroup) return {};
    if (path.scope != 0) scopes_.at(std::exchange(path.scope, 0)).retired_round = time_.round();
    path_of_cgroup_.erase(std::exchange(path.cgroup, cgroup));
    path.changed_round = time_.round();
    if (cgroup == 0) return {};
    path_of_cgroup_[cgroup] = name;
    path.scope = TRY(next_id(scopes_, last_scope_, LEDGER_NEWBORN_SCOPES));
    scopes_[path.scope] = {name, cgroup};
    new_scopes_.emplace_back(cgroup, path.scope);
    version_++;
    return {};
}

void Labels::add_newborn(const CgroupChange& birth) {
    ensure(birth.scope >= LEDGER_NEWBORN_SCOPES, "BPF gives out only the upper half of the scopes");
    // Ledger::take_cgroup_changes() reports a birth before any time under its scope is looked up,
    // so only a scope that is used a second time changes its meaning.
    if (!scopes_.insert_or_assign(birth.scope, Scope{birth.path, birth.id, time_.round()}).second)
        version_++;
}

bool Labels::note_scope_in_use(uint16_t id) {
    auto scope = scopes_.find(id);
    return scope != scopes_.end() && scope->second.retired_round != 0 &&
           std::exchange(scope.value().retired_round, time_.round()) < time_.round();
}

// A retired scope is first removed from BPF. It is forgotten once all its CPU time has arrived.
void Labels::expire_scopes() {
    forget_changed_paths();
    std::vector<uint64_t> drained;
    for (auto entry = scopes_.begin(); entry != scopes_.end(); ++entry) {
        Scope& scope = entry.value();
        if (scope.retired_round == 0) continue;
        if (scope.cgroup != 0) {
            if (!path_of_cgroup_.contains(scope.cgroup)) new_scopes_.emplace_back(scope.cgroup, 0);
            scope.cgroup = 0;
            scope.retired_round = time_.round();
        }
        if (time_.has_drained(scope.retired_round)) drained.push_back(entry.key());
    }
    for (const uint64_t id : drained) version_ += scopes_.erase(id);
}

// BPF labels the processes itself, at fork, exec and rename. So each is counted from that moment,
// however late the engine wakes.
Result<> Labels::watch_name(const Monitor& monitor) {
    const std::string& text = monitor.target.path;
    if (text.empty() || text.size() > kMaxCommBytes || text.find('\0') != std::string::npos)
        return fail_usage("a process's name has 1 to {} bytes; 'ps -eo comm' lists them",
                          kMaxCommBytes);
    const std::span names = std::span(names_).subspan(1);
    auto name = std::ranges::find(names, text, &Name::text);
    if (name == names.end()) name = std::ranges::find(names, "", &Name::text);
    if (name == names.end())
        return fail(E2BIG, "cannot follow more than {} process names at once; monitor cgroups",
                    names.size());
    insert(name->monitors, monitor.id);
    version_++;
    if (std::exchange(name->text, text) == text) return {};
    return ledger_.watch_name(static_cast<uint8_t>(name - names.begin() + 1), text);
}

void Labels::verify() const {
    const auto all_exist = [&](const Monitors& ids) {
        return std::ranges::all_of(ids, [&](MonitorId id) { return monitors_.contains(id); });
    };
    for (const auto& [id, entry] : tags_)
        ensure(all_exist(entry.tag.monitors), "a tag stands only for monitors that exist");
    for (const auto& [tag, id] : tag_ids_)
        ensure(tags_.at(id).tag == tag, "a tag and its id lead to each other");
    for (const Name& name : names_)
        ensure(all_exist(name.monitors) && name.text.empty() == name.monitors.empty(),
               "a name is watched for exactly as long as it has monitors");
    forget_changed_paths();
    for (const auto& [id, scope] : scopes_)
        ensure(!scope.monitors || scope.monitors == monitors_at(scope.path),
               "a scope's monitors are those of its path");
    size_t bound = 0;
    for (const auto& [name, path] : paths_) {
        ensure(!path.monitors.empty() && all_exist(path.monitors), "a path has monitors");
        for (const MonitorId id : path.monitors)
            ensure(monitors_[id].paths.contains(name), "a monitor knows each of its paths");
        bound += path.cgroup != 0 ? 1 : 0;
        if (path.scope == 0) continue;
        const Scope& scope = scopes_.at(path.scope);
        ensure(scope.path == name && scope.cgroup == path.cgroup && scope.retired_round == 0,
               "the scope of a monitored cgroup is not retired");
    }
    ensure(bound == path_of_cgroup_.size(), "each monitored cgroup has one path");
}

}  // namespace rdt
