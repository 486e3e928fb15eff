// Implements Resctrl on the real file system.
#pragma once

#include <optional>

#include "machine/linux/bpf_ledger.h"
#include "machine/linux/group_files.h"
#include "machine/linux/lease.h"

namespace rdt {

class LinuxResctrl final : public Resctrl {
public:
    // Only BPF can tell a group's ids, the RMIDs in limbo, and whether this thread was preempted
    // before a write.
    explicit LinuxResctrl(BpfLedger& ledger) : ledger_(ledger) {}

    Result<> attach() override;
    void detach() override { held_.reset(); }
    bool mounted() override { return fs().mounted(); }
    [[nodiscard]] std::string mount() const override { return fs().mount(); }
    ResctrlFeatures features() override;

    bool lock(LockMode mode) override;
    std::string lock_holder() override { return fs().lock_holder(); }
    bool hold_lease(uint64_t number, bool held) override;
    bool leased_by_others(uint64_t number) override;

    Result<std::vector<GroupEntry>> groups() override;
    Result<GroupId> identify(const GroupEntry& group) override;
    Result<GroupEntry> create(const GroupEntry& control, const std::string& name) override;
    Result<> remove(const GroupEntry& group) override;
    std::vector<uint16_t> limbo() override;

    Result<std::vector<int>> cpus(const GroupEntry& group) override;
    Result<> set_cpus(const GroupEntry& group, const std::vector<int>& cpus) override;
    Result<std::vector<int>> tasks(const GroupEntry& group) override;
    Result<> move_thread(uint32_t tid, const GroupEntry& from, const GroupEntry& to) override;

    Reading read(const GroupEntry& group, int l3, Counter counter) override;
    Result<std::map<int, uint64_t>> domains() override { return fs().domains(); }
    std::map<int, Allowance> allowed(const GroupEntry& control) override;

    Result<uint32_t> free_counters() override { return fs().free_counters(); }
    Result<> assign_counters(const GroupEntry& group) override;

private:
    // These stay open, so that locks and leases work even when the process is out of descriptors.
    struct Held {
        ResctrlFs fs;
        Fd lock;
        SlotLease leases;
        GroupFiles files;
    };

    [[nodiscard]] const ResctrlFs& fs() const { return held_->fs; }
    template <class T>
    Result<T> checked(Result<T> result);
    Result<> check_same(const GroupEntry& group) const;

    BpfLedger& ledger_;
    std::optional<Held> held_;
};

}  // namespace rdt
