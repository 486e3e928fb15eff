// Telling what a live engine owns from what a dead one left. The proof of life is a lock that the
// kernel drops at death, so no pid is trusted and no file can go stale.
#pragma once

#include <cstdint>
#include <string>

#include "base/fd.h"
#include "base/result.h"
#include "machine/linux/resctrl_fs.h"
#include "machine/slot_name.h"

namespace rdt {

constexpr const char* kPinRoot = "/sys/fs/bpf/rdt-trace";

// "PID-RANDOM". The pid is for people.
std::string new_engine_name();

// The leases of machine/slot_name.h.
class SlotLease {
public:
    static Result<SlotLease> open(const ResctrlFs& resctrl);
    static Result<SlotLease> take(const ResctrlFs& resctrl, const std::string& engine);

    [[nodiscard]] bool hold(uint64_t number, bool held) const;
    [[nodiscard]] bool held_by_others(uint64_t number) const;  // in doubt, it is

private:
    Fd file_;
};
bool slots_leased(const ResctrlFs& resctrl, const std::string& engine);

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
