#include "sim/answers/sim_files.h"

#include <bit>

#include "machine/schemata.h"

namespace rdt::sim {
namespace {

constexpr int kLockHolder = -1;  // no simulated task has this pid

std::pair<std::string, std::string> folder_and_name(const std::string& path) {
    const size_t slash = path.rfind('/');
    return {path.substr(0, slash), path.substr(slash + 1)};
}

std::optional<std::string> below(const std::string& root, const std::string& path) {
    if (path == root) return "";
    return path.starts_with(root + '/') ? std::optional(path.substr(root.size() + 1))
                                        : std::nullopt;
}

Failure missing(const std::string& path) { return fail(ENOENT, "there is no {}", path); }

}  // namespace

std::vector<std::string> SimFiles::resources() const {
    if (allocation_.cdp) return {"L3CODE", "L3DATA"};
    return {"L3"};
}

uint64_t& SimFiles::mask(uint32_t closid, const std::string& resource, int l3) {
    return masks_.try_emplace({closid, resource, l3}, (uint64_t{1} << allocation_.ways) - 1)
        .first->second;
}

Cgroup* SimFiles::cgroup_at(const std::string& folder) {
    const auto path = below(cgroup_root(), folder);
    return path && world_.cgroups.contains(*path) ? world_.cgroups[*path] : nullptr;
}

SimGroup* SimFiles::group_at(const std::string& folder) {
    const auto path = below(resctrl_root(), folder);
    return path ? resctrl_.find(*path) : nullptr;
}

bool SimFiles::frozen(const Cgroup* cgroup) const {
    for (; cgroup != nullptr; cgroup = cgroup->above)
        if (frozen_.contains(cgroup->path)) return true;
    return false;
}

std::string SimFiles::tasks_where(const std::function<bool(const Task&)>& member) const {
    std::string text;
    for (const Task& task : world_.tasks)
        if (task.exit_state == 0 && member(task)) text += fmt::format("{}\n", task.pid);
    return text;
}

std::string SimFiles::schemata_of(const SimGroup& group) {
    std::string text;
    for (const std::string& resource : resources())
        for (int l3 = 0; l3 < world_.hardware.domains; l3++)
            text += fmt::format("{}{}={:x}", l3 == 0 ? '\n' + resource + ':' : ";", l3,
                                mask(group.id.closid, resource, l3));
    return text.substr(1);
}

Result<std::string> SimFiles::read(const std::string& path) {
    const auto [folder, name] = folder_and_name(path);
    if (const Cgroup* cgroup = cgroup_at(folder)) {
        if (name == "cgroup.freeze") return frozen_.contains(cgroup->path) ? "1" : "0";
        if (name == "cgroup.events") return fmt::format("populated 1\nfrozen {:d}", frozen(cgroup));
        if (name == "cgroup.threads")
            return tasks_where([&](const Task& it) { return it.in == cgroup; });
    } else if (const SimGroup* group = group_at(folder)) {
        if (name == "mode") return "shareable";
        if (name == "schemata") return schemata_of(*group);
        if (name == "tasks" && locked_) listings_under_lock++;
        if (name == "tasks")
            return tasks_where([&](const Task& it) {
                return group->is_control() ? it.closid == group->id.closid
                                           : it.rmid == group->id.rmid;
            });
    } else if (below(resctrl_root() + "/info", folder).value_or("L3_MON") != "L3_MON") {
        if (name == "cbm_mask") return fmt::format("{:x}", (uint64_t{1} << allocation_.ways) - 1);
        if (name == "min_cbm_bits") return std::to_string(allocation_.least_ways);
        if (name == "num_closids") return std::to_string(allocation_.classes);
    } else if (path == "/proc/self/stat") {
        return fmt::format("{} (program) R", own_pid);
    } else if (const auto tid = parse_number(below("/proc", folder).value_or(""))) {
        if (const Task* task = world_.task(*tid); task != nullptr && name == "comm")
            return std::string(task->comm);
    }
    return missing(path);
}

Result<std::vector<std::string>> SimFiles::folders_in(const std::string& path) {
    std::vector<std::string> names;
    const auto add_if_inside = [&](const std::string& whole) {
        if (const auto [folder, name] = folder_and_name(whole); folder == path && !name.empty())
            names.push_back(name);
    };
    for (const auto& [name, cgroup] : world_.cgroups) add_if_inside(cgroup_root() + '/' + name);
    for (const auto& [inode, group] : resctrl_.groups())
        add_if_inside(resctrl_root() + '/' + group.path);
    for (const std::string& name : resources()) add_if_inside(resctrl_root() + "/info/" + name);
    for (const char* name : {"/info", "/info/L3_MON", "/mon_data", "/mon_groups"})
        add_if_inside(resctrl_root() + name);
    return names;
}

uint64_t SimFiles::inode(const std::string& path) {
    if (const Cgroup* cgroup = cgroup_at(path)) return cgroup->node.id;
    const SimGroup* group = group_at(path);
    return group != nullptr ? group->inode : 0;
}

bool SimFiles::try_lock_resctrl() {
    constexpr uint64_t kWakeUpNs = 500'000;  // of a program that waits for the lock
    locked_ = resctrl_.lock(kLockHolder, LockMode::kExclusive);
    if (locked_ && world_.now() >= unlocked_ns_ + kWakeUpNs) locked_ns_ = world_.now();
    return locked_;
}

void SimFiles::unlock_resctrl() {
    resctrl_.lock(kLockHolder, LockMode::kNone);
    locked_ = false;
    unlocked_ns_ = world_.now();
    longest_hold_ns = std::max(longest_hold_ns, unlocked_ns_ - locked_ns_);
}

Result<> SimFiles::change(const std::string& path) {
    if (changes == dies_at) return fail(ECHILD, "killed");
    if (failing.contains(path)) return fail(EIO, "cannot change {}", path);
    changes++;
    if (below(resctrl_root(), path) && !locked_) changes_without_lock++;
    world_.pass(20'000);
    return {};
}

void SimFiles::set_running(Task& task, bool running) {
    running_[task.pid] = running;
    if (running && !frozen(task.in))
        world_.start(task);
    else
        world_.stop(task);
}

void SimFiles::freeze(const Cgroup& cgroup, bool on) {
    if (on) {
        frozen_.try_emplace(cgroup.path, world_.now());
    } else if (const auto was = frozen_.extract(cgroup.path)) {
        pauses.push_back({cgroup.path, was.mapped(), world_.now()});
    }
    for (const auto& [tid, running] : running_)
        if (Task* task = world_.task(tid)) set_running(*task, running);
}

Result<> SimFiles::write_schemata(const SimGroup& group, const std::string& text) {
    for (const auto& [resource, values] : parse_schemata(text)) {
        if (std::ranges::count(resources(), resource) == 0)
            return fail(EINVAL, "unknown resource {}", resource);
        for (const auto& [l3, digits] : values) {
            const uint64_t bits = parse_number(digits, 16).value_or(0);
            if (std::popcount(bits) < allocation_.least_ways || bits >> allocation_.ways != 0 ||
                !std::has_single_bit(bits + (bits & -bits)))
                return fail(EINVAL, "bad mask {}", digits);
            mask(group.id.closid, resource, l3) = bits;
        }
    }
    return {};
}

Result<> SimFiles::write(const std::string& path, const std::string& text) {
    TRY(change(path));
    const auto [folder, name] = folder_and_name(path);
    if (const Cgroup* cgroup = cgroup_at(folder); cgroup != nullptr && name == "cgroup.freeze") {
        freeze(*cgroup, trim(text) == "1");
        return {};
    }
    const SimGroup* group = group_at(folder);
    if (group == nullptr) return missing(path);
    if (name == "schemata") return write_schemata(*group, text);
    Task* task = world_.task(parse_number(trim(text)).value_or(0));
    if (task == nullptr) return fail(ESRCH, "no task {}", text);
    task->class_given = group->id.closid;
    return resctrl_.write_task(*group, *task);
}

Result<> SimFiles::make_folder(const std::string& path) {
    TRY(change(path));
    if (std::ranges::count_if(resctrl_.groups(), [](const auto& it) {
            return it.second.is_control();
        }) >= allocation_.classes)
        return fail(ENOSPC, "out of CLOSIDs");
    const SimGroup* group = TRY(resctrl_.make_control(folder_and_name(path).second));
    std::erase_if(masks_,
                  [&](const auto& it) { return std::get<0>(it.first) == group->id.closid; });
    return {};
}

Result<> SimFiles::remove_folder(const std::string& path) {
    TRY(change(path));
    const SimGroup* group = group_at(path);
    if (group == nullptr) return missing(path);
    resctrl_.remove(*group);
    return {};
}

Result<> SimFiles::save_journal(const std::string& bytes) {
    TRY(change("journal"));
    journal = bytes;
    return {};
}

std::string SimFiles::state() {
    std::string text;
    for (const auto& [path, since_ns] : frozen_) text += fmt::format("frozen {}\n", path);
    for (const auto& [inode, group] : resctrl_.groups())
        if (group.is_control())
            text += fmt::format(
                "class /{}\n{}\n{}", group.path, schemata_of(group),
                tasks_where([&](const Task& it) { return it.closid == group.id.closid; }));
    return text;
}

}  // namespace rdt::sim
