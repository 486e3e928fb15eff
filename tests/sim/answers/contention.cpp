#include "sim/answers/contention.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace rdt::sim {
namespace {

constexpr uint64_t kStepNs = 2 * kMillisecond;
constexpr double kBandwidth = 12;         // of a package, in bytes per nanosecond
constexpr double kStallNsPerByte = 0.35;  // 90 ns a line, four lines at a time
// A line that is in use is less likely to go than one that was read once.
constexpr std::array<double, 2> kExposure = {0.2, 1};

double sum(const std::vector<double>& values) { return std::reduce(values.begin(), values.end()); }

}  // namespace

Contention::Contention(World& world, int ways, Masks masks)
    : world_(world), ways_(ways), masks_(std::move(masks)) {
    world.keeps_lines = false;
    step();
}

Contention::Tenant& Contention::add(Task& task, const Habit& habit) {
    Tenant& tenant =
        tenants_.emplace_back(Tenant{&task, world_.cpus[task.cpus.at(0)].domain, habit});
    for (Tenant::Lines& lines : tenant.lines) lines.by_way.resize(ways_);
    return tenant;
}

void Contention::sweep(int l3, uint64_t mask) {
    for (Tenant& tenant : tenants_)
        for (Tenant::Lines& lines : tenant.lines)
            for (int way = 0; way < ways_; way++)
                if (tenant.l3 == l3 && (mask >> way & 1) != 0) lines.by_way[way] = 0;
}

void Contention::step() {
    world_.catch_up_all();
    for (auto& [package, load] : load_) load *= 0.5;
    for (Tenant& tenant : tenants_) fill(tenant);
    for (int l3 = 0; l3 < world_.hardware.domains; l3++)
        for (int way = 0; way < ways_; way++) evict(l3, way);
    publish();
    for (Tenant& tenant : tenants_) {
        auto& [set, stream] = tenant.lines;
        const Habit& habit = tenant.habit;
        const double absent = std::max(0.0, habit.set_bytes - sum(set.by_way));
        // No line is missed twice within a step.
        set.rate = absent <= 0 ? 0
                               : std::min(tenant.mood * habit.reuse * absent / habit.set_bytes,
                                          absent / kStepNs);
        stream.rate = tenant.mood * habit.stream;
        const double load = std::min(1.0, load_[tenant.l3 / world_.hardware.l3s_per_package]);
        tenant.speed =
            1 / (1 + (kStallNsPerByte * (set.rate + stream.rate) * (1 + (3 * load * load))));
        world_.set_rate(*tenant.task, tenant.speed * (set.rate + stream.rate));
    }
    world_.after(kStepNs, [this] { step(); });
}

void Contention::fill(Tenant& tenant) {
    const Task& task = *tenant.task;
    const double work_ns =
        tenant.speed *
        static_cast<double>(task.ran_ns - std::exchange(tenant.seen_ns, task.ran_ns));
    tenant.work_ns += work_ns;
    const uint64_t mask = masks_(task, tenant.l3);
    for (Tenant::Lines& lines : tenant.lines) {
        const double bytes = lines.rate * work_ns;
        if (bytes <= 0) continue;
        lines.by_rmid[task.rmid] += bytes;
        load_[tenant.l3 / world_.hardware.l3s_per_package] += 0.5 * bytes / kStepNs / kBandwidth;
        for (int way = 0; way < ways_; way++)
            if ((mask >> way & 1) != 0) lines.by_way[way] += bytes / std::popcount(mask);
    }
}

// In small bites, because each changes the odds for the next.
void Contention::evict(int l3, int way) {
    const double room = static_cast<double>(world_.hardware.cache_bytes) / ways_;
    for (;;) {
        double held = 0;
        double exposed = 0;
        for (const Tenant& tenant : tenants_) {
            for (size_t kind = 0; kind < kExposure.size() && tenant.l3 == l3; kind++) {
                held += tenant.lines[kind].by_way[way];
                exposed += kExposure[kind] * tenant.lines[kind].by_way[way];
            }
        }
        if (held <= room + 1) return;
        const double bite = std::min(0.5, (held - room) / exposed);
        for (Tenant& tenant : tenants_)
            for (size_t kind = 0; kind < kExposure.size() && tenant.l3 == l3; kind++)
                tenant.lines[kind].by_way[way] *= 1 - (bite * kExposure[kind]);
    }
}

// A line keeps the RMID that filled it.
void Contention::publish() {
    for (L3& l3 : world_.l3s)
        for (L3::Counts& counts : l3.counts) counts.lines = 0;
    for (Tenant& tenant : tenants_) {
        for (Tenant::Lines& lines : tenant.lines) {
            std::erase_if(lines.by_rmid, [](const auto& it) { return it.second < 1; });
            double tagged = 0;
            for (const auto& [rmid, bytes] : lines.by_rmid) tagged += bytes;
            for (auto& [rmid, bytes] : lines.by_rmid) {
                bytes *= sum(lines.by_way) / tagged;
                world_.l3s[tenant.l3].counts[rmid].lines += static_cast<uint64_t>(bytes);
            }
        }
    }
}

}  // namespace rdt::sim
