// Gives each monitor of tasks the waits that BPF has charged, under the names that its run knows.
//
// BPF reports a waiter and a holder by their labels. The holder of a wait is `self` to a monitor
// that covers it too. To any other monitor it is a neighbour, which goes by the narrowest of that
// run's monitors that covers it and not the waiter, or else by its task's name in brackets. A user
// without privileges sees no name but those of their own monitors.
#pragma once

#include <algorithm>
#include <unordered_map>

#include "engine/cost_meter.h"
#include "engine/labels.h"
#include "machine/machine.h"

namespace rdt {

inline bool wants_waits(const Request& request) {
    return request.waits && (!request.patterns.empty() ||
                             std::ranges::any_of(request.targets, follows_tasks, &Target::kind));
}

class WaitLog {
public:
    WaitLog(const EngineTime& time, Machine& machine, CostMeter& cost, MonitorTable& monitors,
            const Labels& labels)
        : time_(time), machine_(machine), cost_(cost), monitors_(monitors), labels_(labels) {}

    // Makes BPF record waits from now on, if the kernel lets it. Recording never stops again.
    void start();

    // Call these just before and just after each snapshot. The waits that ended before it are read
    // where BPF wrote them, so those that have not been digested by the next one must be copied.
    void copy_undigested();
    void take_ended();
    // Gives those waits to the monitors. Like CPU time, the waits that end while the counters are
    // being read are held back for the next interval.
    void digest();
    // Adds the waits that are still open. That visits every thread, so it is done only for a
    // report. Call it just after digest(), so that a wait which is open now has not also been seen
    // to end.
    void list_open();

    // Fills in the fields for waits, if the monitor has them. A sample ends its interval.
    void add_to(Sample& sample, Monitor& monitor);

    void verify() const;

private:
    // What a wait needs to know of a monitor. Monitors themselves are too large to stay in the
    // cache.
    struct Party {
        MonitorId id = 0;
        uint32_t depth = 0;  // The greater it is, the narrower the monitor.
        RunId run = 0;
        WaitMeter* meter = nullptr;  // This is null if its waits are not measured.
        // Its name as a neighbour. It is kUnknown for a monitor that is hidden.
        ObstacleId name = Obstacles::kUnknown;
        bool sees_names = false;
    };
    static constexpr uint32_t kNotLookedUp = UINT32_MAX;
    // The elements of `parties_` that one set of labels stands for.
    struct Range {
        uint32_t first = kNotLookedUp;
        uint32_t count = 0;
    };
    struct NamedQuota {
        std::string name;  // The name of its pod or container, or else its path.
        std::optional<CpuQuota> quota;
    };
    // One entry's time, on its way to one monitor.
    struct Delivery {
        WaitMeter* meter = nullptr;
        const wait_entry* entry = nullptr;
        ObstacleId obstacle = 0;
    };
    using Page = std::span<const wait_entry>;
    using Parties = std::span<const Party>;
    using Add = void (WaitMeter::*)(Obstacles&, ObstacleId, const wait_entry&);

    [[nodiscard]] bool measures(const Monitor& monitor) const;
    void distribute(std::span<const Page> pages, Add add);
    void address(Page page, Page next);
    void note_failed_listing(const Error& error);
    void note_lost(uint64_t lost, uint64_t& lost_before);
    void forget_parties();
    void forget_unused_obstacles();
    Party party_of(Monitor& monitor);
    Range range_of(const wait_labels& labels);
    Range look_up(TaskLabels labels);
    ObstacleId obstacle_of(const Party& waiter, Parties of_waiter, Parties of_holder,
                           const wait_holder& holder);
    static const Party* narrowest(Parties parties, Parties of_waiter, RunId run);
    ObstacleId quota_of(const Party& waiter, const wait_holder& holder);

    const EngineTime& time_;
    Machine& machine_;
    CostMeter& cost_;
    MonitorTable& monitors_;
    const Labels& labels_;

    bool recording_ = false;
    bool just_listed_ = false;
    bool listing_fails_ = false;
    WaitCharges ended_;
    std::vector<wait_entry> copied_;
    uint64_t lost_ended_ = 0;  // The ledger's counts, when they were last looked at.
    uint64_t lost_open_ = 0;
    Obstacles obstacles_;
    // These two are for the page in hand. The first has each entry's waiter and holder.
    std::vector<std::pair<Range, Range>> sides_;
    std::vector<Delivery> deliveries_;

    // These three hold for as long as the labels have the version `cached_at_`.
    std::vector<Range> by_scope_;  // For the tasks that have no other label, which most are.
    BitsMap<Range> by_labels_;
    std::vector<Party> parties_;
    uint64_t cached_at_ = 0;

    std::unordered_map<uint64_t, NamedQuota> quotas_;  // By cgroup id.
    uint64_t quotas_read_ns_ = 0;
};

}  // namespace rdt
