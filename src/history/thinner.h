// Sums the intervals of a recording into a longer one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "recording/sum.h"
#include "records/records.h"

namespace rdt {

// Conflicts and the turns at RMIDs are left out, as the samples have their sums.
class Thinner {
public:
    explicit Thinner(Events events) : events_(std::move(events)) {}

    // The last record of an interval is its Tick.
    void add(const Records& interval);
    // Returns one interval that spans those added since the last call, or nothing if there are
    // none.
    Records take();

private:
    struct MonitorSum {
        MonitorInfo monitor;
        SampleSum sum;
    };
    struct HashOfOwner {
        size_t operator()(const Owner& owner) const;
    };

    void add_sample(const Sample& sample);
    void add_owners(const Owners& owners);
    void end_sum(MonitorSum& it);

    Events events_;
    std::vector<MonitorSum> sums_;                    // In the order of their first samples.
    std::unordered_map<std::string, size_t> places_;  // Where each live monitor is in `sums_`.
    std::unordered_map<Owner, std::vector<CpuTime>, HashOfOwner> held_;  // Each is sorted by CPU.
    std::optional<Tick> tick_;  // It spans the intervals so far.
    Records out_;
};

// Whether a step of the wall clock ends nearer to the end of this interval than to that of the
// next.
bool ends_step(const Header& header, const Tick& tick, uint64_t step_ns);

}  // namespace rdt
