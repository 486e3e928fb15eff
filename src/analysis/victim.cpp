#include "analysis/victim.h"

#include <algorithm>
#include <utility>

#include "output/format.h"
#include "output/units.h"

namespace rdt {
namespace {

// A change counts if it is large beside the baseline, and beside the cache.
constexpr double kFall = 0.2;
constexpr double kRise = 0.5;
constexpr double kLeastOfCache = 0.01;

// Lines are evicted only by filling others, so neighbours who filled less than this share of the
// cache, and less than this share of the harm, did not cause it.
constexpr double kFillOfCache = 0.05;
constexpr double kFillOfHarm = 0.25;

// How far a baseline moves towards each reading. It moves slowly during harm, so that a long burst
// counts throughout and a lasting change still becomes the new normal.
constexpr double kTowardsBetter = 0.75;
constexpr double kTowardsWorse = 0.05;

constexpr double kLeastScore = 0.005;

// Past twice this many, ended monitors with less than one such share of the blame are forgotten.
constexpr size_t kMaxEndedSuspects = 2048;

void follow(std::optional<double>& baseline, double reading, bool better) {
    const double last = baseline.value_or(reading);
    baseline = last + ((better ? kTowardsBetter : kTowardsWorse) * (reading - last));
}

double bytes_in(const Sample& sample, int l3) {
    const auto domain = std::ranges::find(sample.domains, l3, &DomainUsage::l3);
    if (domain == sample.domains.end()) return 0;
    const Figure traffic = traffic_of(*domain).value_or(Figure{});
    return static_cast<double>(traffic.value.value_or(traffic.low));
}

bool is_of_tasks(const Sample& sample) {
    return sample.kind != TargetKind::kCpu && sample.kind != TargetKind::kSystem &&
           sample.monitor != kOtherMonitor;
}

bool nested(const std::string& a, const std::string& b) {
    const auto within = [](const std::string& inner, const std::string& outer) {
        return outer.empty() || outer == "/" || (inner + '/').starts_with(outer + '/');
    };
    return within(a, b) || within(b, a);
}

}  // namespace

void VictimFinder::observe(Record& record) {
    std::visit(Overloaded{
                   [&](Header& header) {
                       for (const DomainInfo& domain : header.domains)
                           cache_bytes_[domain.l3] = static_cast<double>(domain.size_bytes);
                       for (const MonitorInfo& it : header.monitors) monitors_[it.name] = it;
                   },
                   [&](Event& event) {
                       if (!event.added) return;
                       monitors_[event.added->name] = *event.added;
                       ended_.erase(event.added->name);
                   },
                   [&](Sample& sample) {
                       const bool is_victim = sample.monitor == victim_;
                       seen_ = seen_ || is_victim;
                       if (!sample.summary) {
                           interval_[sample.monitor] = sample;
                       } else if (is_victim) {
                           sample.suspects = suspects();
                       } else {
                           sample.suspects.reset();
                           if (monitors_.contains(sample.monitor)) ended_.insert(sample.monitor);
                       }
                   },
                   [&](Tick&) { end_interval(); },
                   [](auto&) {},
               },
               record);
}

void VictimFinder::end_interval() {
    const auto found = interval_.find(victim_);
    if (found != interval_.end() && found->second.end_ns > found->second.start_ns) {
        const Sample& victim = found->second;
        for (const DomainUsage& domain : victim.domains) {
            const double bytes = harm(victim, domain);
            // Lines that it left behind by moving to another L3 are no loss.
            const bool moved_away = domain.busy_ns == 0 && victim.busy_ns > 0;
            if (bytes > 0 && !moved_away) blame(victim, domain.l3, bytes);
        }
    }
    interval_.clear();
    forget_ended();
}

void VictimFinder::forget_ended() {
    for (const std::string& name : std::exchange(ended_, {})) monitors_.erase(name);
    if (blame_.size() <= monitors_.size() + (2 * kMaxEndedSuspects)) return;
    std::erase_if(blame_, [&](const auto& it) {
        return it.second.bytes < all_blame_ / kMaxEndedSuspects && !monitors_.contains(it.first) &&
               it.first != kOtherMonitor;
    });
}

// Bytes of cache lost, and of traffic gained, against the baseline, which it updates.
double VictimFinder::harm(const Sample& victim, const DomainUsage& domain) {
    Baseline& usual = baselines_[domain.l3];
    const double least = kLeastOfCache * cache_bytes_[domain.l3];
    const double seconds = seconds_between(victim.start_ns, victim.end_ns);
    double bytes = 0;
    if (domain.occupancy && domain.occupancy->value) {
        const auto now = static_cast<double>(*domain.occupancy->value);
        const double before = usual.occupancy.value_or(now);
        if (before - now > std::max(kFall * before, least)) bytes += before - now;
        follow(usual.occupancy, now, now > before);
    }
    const auto& traffic = traffic_of(domain);
    if (traffic && traffic->value && domain.busy_ns > 0) {
        const double busy = cpus_busy(victim, domain);
        const double rate = static_cast<double>(*traffic->value) / seconds;
        // Traffic that grows with its CPU time is more work, not more misses.
        const double expected = usual.rate ? *usual.rate * std::max(1.0, busy / usual.busy) : rate;
        const double extra = (rate - expected) * seconds;
        if (extra > std::max(kRise * expected * seconds, least)) bytes += extra;
        std::optional<double> usual_busy = usual.rate ? usual.busy : busy;
        follow(usual.rate, rate, rate <= expected);
        follow(usual_busy, busy, rate <= expected);
        usual.busy = usual_busy.value_or(busy);
    }
    return bytes;
}

// Shares the harm among the neighbours, by their traffic in that domain.
void VictimFinder::blame(const Sample& victim, int l3, double harm) {
    double by_tasks = 0;
    for (const auto& [name, sample] : interval_)
        if (is_of_tasks(sample)) by_tasks += bytes_in(sample, l3);

    std::vector<std::pair<std::string, double>> fills;
    double filled = 0;
    for (const auto& [name, other] : interval_) {
        // A CPU that monitored tasks ran on repeats their traffic; only the rest is its own doing.
        const bool repeats = other.kind == TargetKind::kCpu && other.conflict_ns > 0;
        const double bytes = bytes_in(other, l3) - (repeats ? by_tasks : 0);
        if (bytes <= 0 || overlaps_victim(other)) continue;
        fills.emplace_back(name, bytes);
        filled += bytes;
    }
    if (filled < std::min(kFillOfCache * cache_bytes_[l3], kFillOfHarm * harm)) return;
    for (const auto& [name, bytes] : fills) {
        Blame& blame = blame_.try_emplace(name, Blame{.start_ns = victim.start_ns}).first->second;
        blame.by_l3[l3] += harm * bytes / filled;
        blame.bytes += harm * bytes / filled;
        all_blame_ += harm * bytes / filled;
        blame.end_ns = victim.end_ns;
    }
}

// Such a monitor's traffic includes the victim's own.
bool VictimFinder::overlaps_victim(const Sample& other) const {
    if (other.monitor == kOtherMonitor) return victim_ == kOtherMonitor;
    if (other.monitor == victim_ || other.kind == TargetKind::kSystem) return true;
    const auto a = monitors_.find(victim_);
    const auto b = monitors_.find(other.monitor);
    if (a == monitors_.end() || b == monitors_.end() || a->second.kind != b->second.kind)
        return false;
    return other.kind == TargetKind::kCgroup ? nested(a->second.target, b->second.target)
                                             : a->second.target == b->second.target;
}

std::vector<Suspect> VictimFinder::suspects() const {
    std::vector<Suspect> suspects;
    for (const auto& [name, blame] : blame_) {
        Suspect suspect{.monitor = name,
                        .score = blame.bytes / all_blame_,
                        .start_ns = blame.start_ns,
                        .end_ns = blame.end_ns};
        double most = 0;
        for (const auto& [l3, bytes] : blame.by_l3)
            if (bytes > most) std::tie(most, suspect.l3) = std::pair(bytes, l3);
        suspects.push_back(std::move(suspect));
    }
    std::erase_if(suspects, [](const Suspect& it) { return !(it.score >= kLeastScore); });
    std::ranges::sort(suspects, {},
                      [](const Suspect& it) { return std::pair(-it.score, it.monitor); });
    return suspects;
}

}  // namespace rdt
