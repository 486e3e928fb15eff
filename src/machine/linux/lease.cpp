#include "machine/linux/lease.h"

#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "base/file.h"
#include "base/text.h"

namespace rdt {
namespace {

constexpr std::string_view kSlotPrefix = "rdt-trace-";
constexpr int kRandomBits = 24;

// A lease is a lock on one byte of the root's `tasks`: the same file in every namespace, one
// descriptor however many slots there are, and apart from the flock convention.
constexpr off_t kReadingByte = 0;
constexpr off_t kLeavingByte = 1;

std::optional<off_t> engine_byte(const std::string& engine) {
    const auto parts = split(engine, "-");
    if (parts.size() != 2) return std::nullopt;
    const auto pid = parse_number(parts[0]);
    const auto random = parse_number(parts[1], 16);
    if (!pid || !random || *pid == 0 || *pid > INT32_MAX || *random >> kRandomBits != 0)
        return std::nullopt;
    return static_cast<off_t>(*pid << kRandomBits | *random);
}

bool hold(const Fd& file, off_t byte, bool held) {
    struct flock lock{
        .l_type = static_cast<short>(held ? F_RDLCK : F_UNLCK), .l_start = byte, .l_len = 1};
    return ::fcntl(file.get(), F_OFD_SETLK, &lock) == 0;
}

// In doubt, it is.
bool held_by_others(const Fd& file, off_t byte) {
    struct flock lock{.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    return ::fcntl(file.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

// Nothing if it has gone or moved to another class; the slot's parent is then the right place.
const GroupEntry* origin_of(const GroupEntry& slot, const std::vector<GroupEntry>& groups) {
    const uint64_t inode = SlotName::parse(slot.path).value_or(SlotName()).origin;
    const auto origin = std::ranges::find(groups, inode, &GroupEntry::inode);
    return origin != groups.end() && origin->parent == slot.parent ? &*origin : nullptr;
}

void remove_pins(const std::string& directory) {
    std::error_code ignored;
    std::filesystem::remove_all(directory, ignored);
}

}  // namespace

std::string new_engine_name() {
    return fmt::format("{}-{:06x}", ::getpid(), std::random_device()() % (1U << kRandomBits));
}

std::optional<SlotName> SlotName::parse(const std::string& group_path) {
    const size_t slash = group_path.rfind('/');
    const std::string name = group_path.substr(slash + 1);
    if (slash == std::string::npos || !name.starts_with(kSlotPrefix)) return std::nullopt;
    const auto parts = split(std::string_view(name).substr(kSlotPrefix.size()), "-");
    if (parts.size() < 3) return std::nullopt;
    SlotName slot{fmt::format("{}-{}", parts[0], parts[1]), parse_number(parts[2]).value_or(0),
                  parts.size() > 4 ? parse_number(parts[4]).value_or(0) : 0};
    if (slot.text() != name || !engine_byte(slot.engine)) return std::nullopt;
    return slot;
}

std::string SlotName::text() const {
    return fmt::format("{}{}-{}{}", kSlotPrefix, engine, number,
                       origin == 0 ? "" : fmt::format("-from-{}", origin));
}

Result<SlotLease> SlotLease::take(const ResctrlFs& resctrl, const std::string& engine) {
    SlotLease lease;
    lease.file_ = TRY(open_file("tasks", O_RDONLY, resctrl.root()));
    if (!hold(lease.file_, engine_byte(engine).value_or(-1), true))
        return fail_errno("lock {}/tasks", resctrl.mount());
    lease.set_reading(true);
    return lease;
}

void SlotLease::set_reading(bool reading) {
    if (std::exchange(reading_, reading) != reading) hold(file_, kReadingByte, reading);
}

void SlotLease::leave() {
    set_reading(false);
    hold(file_, kLeavingByte, true);
}

bool SlotLease::others_reading() const { return held_by_others(file_, kReadingByte); }
bool SlotLease::others_leaving() const { return held_by_others(file_, kLeavingByte); }

bool slots_leased(const ResctrlFs& resctrl, const std::string& engine) {
    const auto file = open_file("tasks", O_RDONLY, resctrl.root());
    return !file || held_by_others(*file, engine_byte(engine).value_or(-1));
}

Result<> vacate_slot(const ResctrlFs& resctrl, const GroupEntry& slot,
                     const std::vector<GroupEntry>& groups) {
    const GroupEntry* origin = origin_of(slot, groups);
    if (std::vector<int> cpus = TRY(resctrl.cpus(slot.path)); !cpus.empty() && origin == nullptr) {
        TRY(resctrl.set_cpus(slot.path, {}));
    } else if (!cpus.empty()) {
        for (const int cpu : TRY(resctrl.cpus(origin->path))) cpus.push_back(cpu);
        std::ranges::sort(cpus);
        TRY(resctrl.set_cpus(origin->path, cpus));
    }
    const auto parent = std::ranges::find(groups, slot.parent, &GroupEntry::inode);
    if (parent == groups.end()) return {};
    const Fd stay = TRY(resctrl.open_tasks(slot.path));
    const Fd home = TRY(resctrl.open_tasks(origin != nullptr ? origin->path : parent->path));
    // A thread that has yet to move may fork meanwhile, but not for ever.
    for (int round = 0; round < 100; round++) {
        const std::vector<int> tids = TRY(resctrl.tasks(slot.path));
        if (tids.empty()) break;
        for (const int tid : tids) send_home(stay, home, static_cast<uint32_t>(tid));
    }
    return {};
}

Result<> dissolve_slot(const ResctrlFs& resctrl, const GroupEntry& slot,
                       const std::vector<GroupEntry>& groups) {
    if (origin_of(slot, groups) != nullptr) std::ignore = vacate_slot(resctrl, slot, groups);
    return resctrl.remove(slot.path);
}

Result<> sweep_slots(const ResctrlFs& resctrl) {
    const std::vector<GroupEntry> groups = TRY(resctrl.groups());
    std::vector<GroupEntry> dead;
    for (const GroupEntry& group : groups)
        if (const auto slot = SlotName::parse(group.path))
            if (!slots_leased(resctrl, slot->engine)) dead.push_back(group);
    // Newest first: one dead engine may have stolen from another.
    std::ranges::sort(dead, std::greater(), &GroupEntry::inode);
    for (const GroupEntry& slot : dead)
        if (auto done = dissolve_slot(resctrl, slot, groups); !done && done.error().code != ENOENT)
            return done;
    return {};
}

Result<PinDirectory> PinDirectory::create(const std::string& engine) {
    const std::string bpffs = std::filesystem::path(kPinRoot).parent_path();
    struct statfs status{};
    if ((::statfs(bpffs.c_str(), &status) != 0 || status.f_type != BPF_FS_MAGIC) &&
        ::mount("bpf", bpffs.c_str(), "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700") != 0)
        return fail_errno("mount {}", bpffs);

    if (const auto engines = subdirectories(kPinRoot))
        for (const Subdirectory& other : *engines) {
            const std::string path = fmt::format("{}/{}", kPinRoot, other.name);
            const auto lock = open_file(path, O_RDONLY | O_DIRECTORY);
            if (lock && ::flock(lock->get(), LOCK_EX | LOCK_NB) == 0) remove_pins(path);
        }

    // Until the lock is taken, another engine may sweep the directory or remove its parent.
    const std::string path = fmt::format("{}/{}", kPinRoot, engine);
    for (int attempt = 0; attempt < 100; attempt++) {
        ::mkdir(kPinRoot, 0700);
        if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST && errno != ENOENT) break;
        auto lock = open_file(path, O_RDONLY | O_DIRECTORY);
        if (lock && ::flock(lock->get(), LOCK_SH) == 0 && ::access(path.c_str(), F_OK) == 0)
            return PinDirectory(path, std::move(*lock));
    }
    return fail_errno("create {}", path);
}

bool PinDirectory::leased(const std::string& engine) {
    const auto lock = open_file(fmt::format("{}/{}", kPinRoot, engine), O_RDONLY | O_DIRECTORY);
    return lock && ::flock(lock->get(), LOCK_EX | LOCK_NB) != 0;
}

PinDirectory::~PinDirectory() {
    if (!lock_) return;
    remove_pins(path_);
    ::rmdir(kPinRoot);  // fails while other engines run
}

}  // namespace rdt
