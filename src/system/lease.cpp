#include "system/lease.h"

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

// An engine's lease is a lock on one byte of the root's `tasks`: the same file in every namespace,
// one descriptor however many slots there are, and apart from the flock convention.
std::optional<struct flock> lease_byte(const std::string& engine, short type) {
    const auto parts = split(engine, "-");
    if (parts.size() != 2) return std::nullopt;
    const auto pid = parse_number(parts[0]);
    const auto random = parse_number(parts[1], 16);
    if (!pid || !random || *pid > INT32_MAX || *random >> kRandomBits != 0) return std::nullopt;
    struct flock byte{};
    byte.l_type = type;
    byte.l_start = static_cast<off_t>(*pid << kRandomBits | *random);
    byte.l_len = 1;
    return byte;
}

Result<> put_back(const Resctrl& resctrl, const std::string& slot, const std::string& origin) {
    std::vector<int> cpus = TRY(resctrl.cpus(slot));
    if (!cpus.empty()) {
        for (const int cpu : TRY(resctrl.cpus(origin))) cpus.push_back(cpu);
        std::ranges::sort(cpus);
        TRY(resctrl.set_cpus(origin, cpus));
    }
    // A thread that has yet to move may fork meanwhile, but not for ever.
    const Fd tasks = TRY(resctrl.open_tasks(origin));
    for (int round = 0; round < 100; round++) {
        const std::vector<int> tids = TRY(resctrl.tasks(slot));
        if (tids.empty()) break;
        for (const int tid : tids) move_thread(tasks, static_cast<uint32_t>(tid));
    }
    return {};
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
    if (slot.text() != name || !lease_byte(slot.engine, F_RDLCK)) return std::nullopt;
    return slot;
}

std::string SlotName::text() const {
    return fmt::format("{}{}-{}{}", kSlotPrefix, engine, number,
                       origin == 0 ? "" : fmt::format("-from-{}", origin));
}

Result<Fd> lease_slots(const Resctrl& resctrl, const std::string& engine) {
    Fd file = TRY(open_file("tasks", O_RDONLY, resctrl.root()));
    auto byte = lease_byte(engine, F_RDLCK);
    if (!byte || ::fcntl(file.get(), F_OFD_SETLK, &*byte) != 0)
        return fail_errno("lock {}/tasks", resctrl.mount());
    return file;
}

bool slots_leased(const Resctrl& resctrl, const std::string& engine) {
    const auto file = open_file("tasks", O_RDONLY, resctrl.root());
    auto byte = lease_byte(engine, F_WRLCK);
    // In doubt, spare them.
    return !file || !byte || ::fcntl(file->get(), F_OFD_GETLK, &*byte) != 0 ||
           byte->l_type != F_UNLCK;
}

Result<> dissolve_slot(const Resctrl& resctrl, const GroupEntry& slot,
                       const std::vector<GroupEntry>& groups) {
    const uint64_t inode = SlotName::parse(slot.path).value_or(SlotName()).origin;
    const auto origin = std::ranges::find(groups, inode, &GroupEntry::inode);
    // If the origin has gone or moved to another class, the parent is the right place.
    if (origin != groups.end() && origin->parent == slot.parent)
        std::ignore = put_back(resctrl, slot.path, origin->path);
    return resctrl.remove(slot.path);
}

Result<> sweep_slots(const Resctrl& resctrl) {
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
