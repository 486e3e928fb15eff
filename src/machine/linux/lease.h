// Telling what a live engine owns from what a dead one left. The proof of life is a lock that the
// kernel drops at death, so no pid is trusted and no file can go stale.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "machine/linux/resctrl_fs.h"

namespace rdt {

constexpr const char* kPinRoot = "/sys/fs/bpf/rdt-trace";

// "PID-RANDOM". The pid is for people.
std::string new_engine_name();

// A slot is named rdt-trace-ENGINE-N. One that holds stolen tasks or CPUs ends in -from-INODE, the
// group they go back to, so that they can be put back after a crash.
struct SlotName {
    std::string engine;
    uint64_t number = 0;
    uint64_t origin = 0;

    static std::optional<SlotName> parse(const std::string& group_path);
    [[nodiscard]] std::string text() const;
};

// Marks an engine's slots as live. Engines read through each other's slots, and a removed slot
// takes its unread bytes with it; so one that leaves says so, and waits for the rest to read once
// more.
class SlotLease {
public:
    static Result<SlotLease> take(const ResctrlFs& resctrl, const std::string& engine);

    void set_reading(bool reading);  // it is, from the start
    void leave();
    [[nodiscard]] bool others_reading() const;
    [[nodiscard]] bool others_leaving() const;

private:
    Fd file_;
    bool reading_ = false;
};
bool slots_leased(const ResctrlFs& resctrl, const std::string& engine);

// Moves a slot's members to where they came from.
Result<> vacate_slot(const ResctrlFs& resctrl, const GroupEntry& slot,
                     const std::vector<GroupEntry>& groups);
// Puts back what a slot had stolen, and removes it.
Result<> dissolve_slot(const ResctrlFs& resctrl, const GroupEntry& slot,
                       const std::vector<GroupEntry>& groups);

// Dissolves the slots of dead engines. Hold the exclusive lock.
Result<> sweep_slots(const ResctrlFs& resctrl);

// The directory kPinRoot/ENGINE, which is removed with its pins when this is destroyed.
class PinDirectory {
public:
    // Also sweeps those of dead engines, and mounts bpffs if need be.
    static Result<PinDirectory> create(const std::string& engine);
    static bool leased(const std::string& engine);

    PinDirectory(std::string path, Fd lock) : path_(std::move(path)), lock_(std::move(lock)) {}
    PinDirectory(PinDirectory&&) = default;
    PinDirectory& operator=(PinDirectory&&) = delete;
    ~PinDirectory();

    [[nodiscard]] const std::string& path() const { return path_; }

private:
    std::string path_;
    Fd lock_;
};

}  // namespace rdt
