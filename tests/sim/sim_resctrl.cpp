#include <algorithm>

#include "records/names.h"
#include "sim/sim_call.h"

namespace rdt::sim {
namespace {

class SimResctrl final : public Resctrl {
public:
    explicit SimResctrl(Process& process) : process_(process), model_(process.resctrl) {}
    ~SimResctrl() override { model_.release(process_.pid); }

    Result<> attach() override {
        TRY(Call(process_).open_file());
        if (!model_.mounted) return fail(ENOENT, "resctrl is not mounted");
        model_.holders.insert(process_.pid);
        return {};
    }
    void detach() override { model_.release(process_.pid); }
    bool mounted() override { return model_.mounted; }
    [[nodiscard]] std::string mount() const override { return "/sys/fs/resctrl"; }
    ResctrlFeatures features() override {
        const Hardware& hardware = process_.world.hardware;
        return {.rmids = hardware.rmids,
                .occupancy = true,
                .total = true,
                .local = true,
                .unit_bytes = hardware.unit_bytes,
                .counters_on_demand = hardware.on_demand,
                .nodes_per_l3 = hardware.nodes_per_l3,
                .sub_numa_misread = hardware.sub_numa_misread,
                .remote_is_difference = hardware.remote_is_difference};
    }

    bool lock(LockMode mode) override {
        const Call call(process_, 500);
        // By its own work, which leaves out stalls and the calls of a second engine.
        const uint64_t now_ns = process_.cpu_ns;
        if (model_.locks.contains(process_.pid))
            process_.longest_lock_ns = std::max(process_.longest_lock_ns, now_ns - locked_ns_);
        else
            locked_ns_ = now_ns;
        return process_.dead || model_.lock(process_.pid, mode);
    }
    std::string lock_holder() override {
        return model_.locks.empty() ? "another program"
                                    : fmt::format("pid {} (sim)", model_.locks.begin()->first);
    }
    bool hold_lease(uint64_t number, bool held) override {
        if (held)
            model_.leases.emplace(number, process_.pid);
        else
            model_.leases.erase({number, process_.pid});
        return true;
    }
    bool leased_by_others(uint64_t number) override {
        return !process_.dead && std::ranges::any_of(model_.leases, [&](const auto& lease) {
            return lease.first == number && lease.second != process_.pid;
        });
    }

    Result<std::vector<GroupEntry>> groups() override {
        const Call call(process_);
        process_.resctrl_calls++;
        TRY(call.open_file());
        std::vector<GroupEntry> entries;
        entries.reserve(model_.groups().size());
        for (const bool controls : {true, false})
            for (const auto& [inode, group] : model_.groups())
                if (group.is_control() == controls)
                    entries.push_back(static_cast<const GroupEntry&>(group));
        return entries;
    }
    Result<GroupId> identify(const GroupEntry& group) override {
        return TRY(open(Call(process_), group))->id;
    }
    Result<GroupEntry> create(const GroupEntry& control, const std::string& name) override {
        const Call call(process_);
        const SimGroup& slot = *TRY(model_.make_monitor(*TRY(open(call, control)), name));
        // Owners are published by RMID, and only when they change.
        if (process_.slot_owners.contains(slot.id.rmid)) {
            const std::vector<std::string_view> names =
                split(process_.slot_owners[slot.id.rmid], "+");
            slot.known->owners.push_back({0, process_.world.now(), {names.begin(), names.end()}});
        }
        return static_cast<const GroupEntry&>(slot);
    }
    Result<> remove(const GroupEntry& entry) override {
        const Call call(process_);
        const SimGroup* group = model_.find(entry.inode);
        if (group == nullptr || process_.dead)
            return fail(ENOENT, "cannot remove {}: it has gone", entry.path);
        model_.remove(*group);
        return changed({});
    }

    Result<std::vector<int>> cpus(const GroupEntry& group) override {
        const Call call(process_);
        return model_.cpus_of(*TRY(open(call, group)));
    }
    Result<> set_cpus(const GroupEntry& group, const std::vector<int>& cpus) override {
        const Call call(process_);
        return changed(model_.write_cpus(*TRY(open(call, group)), cpus));
    }
    Result<std::vector<int>> tasks(const GroupEntry& entry) override {
        const Call call(process_);
        process_.listed_threads_under_lock |= model_.locks.contains(process_.pid);
        const GroupId id = TRY(open(call, entry))->id;
        std::vector<int> tids;
        for (const Task& task : process_.world.tasks)
            if (task.exit_state == 0 &&
                (entry.is_control() ? task.closid == id.closid : task.rmid == id.rmid))
                tids.push_back(task.pid);
        return tids;
    }
    // A look and a write.
    Result<> move_thread(uint32_t tid, const GroupEntry& from, const GroupEntry& to) override {
        const Call call(process_, 2 * process_.call_ns);
        process_.resctrl_calls++;
        Task* task = process_.world.task(tid);
        if (task == nullptr) return fail(ESRCH, "thread {} has exited", tid);
        if (model_.group_of(*task).inode != from.inode)
            return fail(ESTALE, "thread {} is in another group now", tid);
        return changed(model_.write_task(*TRY(open(call, to)), *task));
    }

    Reading read(const GroupEntry& entry, int l3, Counter counter) override {
        // The caller sleeps while a kernel worker reads the counter, and each waits for a CPU.
        process_.wait_for_cpu();
        const Call call(process_, process_.call_ns + process_.world.l3s[l3].read_delay_ns);
        process_.reads++;
        const Result<SimGroup*> group = open(call, entry);
        if (!group)
            return {0,
                    group.error().code == ENOENT ? Reason::kGroupRemoved : Reason::kCounterError};
        const Reading reading = model_.read(**group, l3, counter);
        process_.world.log("read RMID {} L3 {} {}: {} {}", (*group)->id.rmid, l3,
                           kCounterFiles[counter], reading.value, name_of(reading.gap));
        process_.wait_for_cpu();
        return reading;
    }
    Result<std::map<int, uint64_t>> domains() override {
        TRY(Call(process_).open_file());
        std::map<int, uint64_t> inodes;
        for (int l3 = 0; std::cmp_less(l3, model_.domain_inodes.size()); l3++)
            if (process_.world.l3s[l3].online_cpus > 0) inodes[l3] = model_.domain_inodes[l3];
        return inodes;
    }
    std::map<int, Allowance> allowed(const GroupEntry& control) override {
        std::map<int, Allowance> allowed;
        const SimGroup* group = model_.find(control.inode);
        for (int l3 = 0; group != nullptr && l3 < process_.world.hardware.domains; l3++) {
            allowed[l3] = group->known->allowance(l3);
            if (allowed[l3].mask == 0) allowed[l3].mask = process_.world.history.all_ways;
        }
        return allowed;
    }

    std::vector<uint16_t> limbo() override {
        std::vector<uint16_t> rmids = model_.limbo();
        std::ranges::sort(rmids);
        return rmids;
    }

    Result<uint32_t> free_counters() override { return 0; }
    Result<> assign_counters(const GroupEntry& /*group*/) override {
        return fail(ENOENT, "no counter can be assigned");
    }

private:
    Result<SimGroup*> open(const Call& call, const GroupEntry& entry) {
        process_.resctrl_calls++;
        TRY(call.open_file());
        if (SimGroup* group = model_.find(entry.inode)) return group;
        return fail(ENOENT, "the resctrl group {} has gone", entry.path);
    }

    Result<> changed(Result<> result) const {
        if (process_.after_change) process_.after_change();
        return result;
    }

    Process& process_;
    ResctrlModel& model_;
    uint64_t locked_ns_ = 0;
};

}  // namespace

std::unique_ptr<Resctrl> make_sim_resctrl(Process& process) {
    return std::make_unique<SimResctrl>(process);
}

}  // namespace rdt::sim
