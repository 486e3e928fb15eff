#include "machine/linux/linux_resctrl.h"

#include <sys/file.h>

#include "base/file.h"
#include "base/text.h"
#include "machine/linux/mounts.h"

namespace rdt {
namespace {

// Returns what /proc/TID/cpu_resctrl_groups holds for a thread of this group.
std::string membership_in(const GroupEntry& group) {
    const std::string& path = group.path;
    const size_t name = path.rfind('/') + 1;
    const size_t folder = name - std::string_view("mon_groups/").size();
    const std::string control =
        group.is_control() ? path : path.substr(0, folder == 0 ? 0 : folder - 1);
    return std::string(trim(fmt::format("res:{}\nmon:{}", control.empty() ? "/" : control,
                                        group.is_control() ? "" : path.substr(name))));
}

}  // namespace

// Reports a removed group as kNotFound, although its open files fail with ENODEV. If the process is
// out of descriptors, this closes the cached files, so that the next attempt can succeed.
template <class T>
Result<T> LinuxResctrl::checked(Result<T> result) {
    if (!result && result.error().code == ENODEV) result.error().code = ENOENT;
    if (!result && result.error().code == EMFILE) held_->files.close_all();
    return result;
}

// The path may lead to a newer group by now. Reads check afterwards, and changes beforehand.
Result<> LinuxResctrl::check_same(const GroupEntry& group) const {
    if (fs().inode_of(group.path) == group.inode) return {};
    return fail(ErrorKind::kNotFound, "the resctrl group {} has just been removed", group.path);
}

Result<> LinuxResctrl::attach() {
    errno = 0;
    const auto mount = find_mount("resctrl");
    if (!mount && errno == EMFILE) return fail_errno("look for resctrl");
    if (!mount) return fail(ErrorKind::kNotFound, "resctrl is not mounted");
    ResctrlFs resctrl = TRY(ResctrlFs::at(*mount));
    Fd lock = TRY(resctrl.directory(""));
    SlotLease leases = TRY(SlotLease::open(resctrl));
    held_.emplace(Held{std::move(resctrl), std::move(lock), std::move(leases)});
    return {};
}

ResctrlFeatures LinuxResctrl::features() {
    const auto again = ResctrlFs::at(mount());
    return (again ? *again : fs()).features();
}

bool LinuxResctrl::lock(LockMode mode) {
    constexpr std::array kOperations{LOCK_UN, LOCK_SH, LOCK_EX};
    return ::flock(held_->lock.get(), kOperations[static_cast<size_t>(mode)] | LOCK_NB) == 0;
}

bool LinuxResctrl::hold_lease(uint64_t number, bool held) {
    return held_->leases.hold(number, held);
}

bool LinuxResctrl::leased_by_others(uint64_t number) {
    return held_->leases.held_by_others(number);
}

// A pseudo-locked group has given up its RMID, and takes no members.
Result<std::vector<GroupEntry>> LinuxResctrl::groups() {
    std::vector<GroupEntry> groups;
    for (GroupEntry& group : TRY(checked(fs().groups()))) {
        if (group.is_control() && !group.path.empty()) {
            const auto mode = checked(read_file(group_file(group.path, "mode"), fs().root()));
            if (!mode && !mode.failed_with(ErrorKind::kNotFound)) return Failure(mode.error());
            if (mode && mode->starts_with("pseudo-lock")) continue;
        }
        groups.push_back(std::move(group));
    }
    held_->files.close_all_but(groups);
    return groups;
}

Result<GroupId> LinuxResctrl::identify(const GroupEntry& group) {
    const Fd directory = TRY(checked(fs().directory(group.path)));
    Result<GroupId> id = ledger_.identify(directory.get());
    TRY(check_same(group));
    return id;
}

Result<GroupEntry> LinuxResctrl::create(const GroupEntry& control, const std::string& name) {
    const std::string path = group_file(control.path, "mon_groups/" + name);
    TRY(checked(fs().create(path)));
    return GroupEntry{path, fs().inode_of(path), fs().inode_of(control.path)};
}

Result<> LinuxResctrl::remove(const GroupEntry& group) {
    TRY(check_same(group));
    return checked(fs().remove(group.path));
}

std::vector<uint16_t> LinuxResctrl::limbo() {
    const auto directory = checked(fs().directory("info/L3_MON"));
    if (!directory) return {};
    return ledger_.limbo(directory->get(), fs().features().rmids);
}

Result<std::vector<int>> LinuxResctrl::cpus(const GroupEntry& group) {
    auto cpus = checked(fs().cpus(group.path));
    TRY(check_same(group));
    return cpus;
}

Result<> LinuxResctrl::set_cpus(const GroupEntry& group, const std::vector<int>& cpus) {
    TRY(check_same(group));
    return checked(fs().set_cpus(group.path, cpus));
}

Result<std::vector<int>> LinuxResctrl::tasks(const GroupEntry& group) {
    auto tids = checked(fs().tasks(group.path));
    TRY(check_same(group));
    return tids;
}

// The kernel cannot move a thread only if it is in a given group, so this checks first. If the
// engine is preempted between the check and the write, BPF invalidates the buffered thread id, the
// write fails, and this tries again. The last attempt does without that guard, because under a
// tracer such as strace every attempt is preempted.
Result<> LinuxResctrl::move_thread(uint32_t tid, const GroupEntry& from, const GroupEntry& to) {
    constexpr int kGuardedAttempts = 16;
    const std::string text = std::to_string(tid);
    const std::string expected = membership_in(from);
    for (int attempt = 0;; attempt++) {
        const BpfLedger::Guard guard = ledger_.guard(text);
        const auto found = checked(read_file("/proc/" + text + "/cpu_resctrl_groups"));
        if (found.failed_with(ErrorKind::kNotFound) || found.failed_with(ErrorKind::kNoSuchTask))
            return fail(ErrorKind::kNoSuchTask, "thread {} has exited", tid);
        if (TRY(found) != expected) return fail(ESTALE, "thread {} is in another group now", tid);
        const bool last = attempt == kGuardedAttempts;
        Result<> moved = checked(held_->files.write_task(fs(), to, last ? text : guard.text()));
        if (moved || last || moved.error().code != EINVAL || guard.text() == text) return moved;
    }
}

Reading LinuxResctrl::read(const GroupEntry& group, int l3, Counter counter) {
    ledger_.set_reading(true);
    const Reading reading = held_->files.read(fs(), group, l3, counter);
    ledger_.set_reading(false);
    return reading;
}

std::map<int, Allowance> LinuxResctrl::allowed(const GroupEntry& control) {
    return fs().allowed(control.path);
}

Result<> LinuxResctrl::assign_counters(const GroupEntry& group) {
    return checked(fs().assign_counters(group.path));
}

}  // namespace rdt
