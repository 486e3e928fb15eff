#include "engine/wait_meter.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace rdt {
namespace {

// A long run keeps this many neighbours for its summary, and as many quotas. Tasks can take any
// number of names, so there must be a limit. One that drops out begins again from zero if it
// returns.
constexpr size_t kRemembered = 256;

// The length that the waits of a bin stay below. See WAIT_BINS.
uint64_t end_of_bin(size_t bin, uint64_t longest_ns) {
    if (bin == WAIT_BINS - 1) return std::bit_ceil(longest_ns + 1);
    return (uint64_t{2} + (bin % 2)) << (WAIT_FIRST_BIN_BITS - 1 + (bin / 2));
}

// A full page in BPF charges a wait to one of these instead of its holder.
bool is_vague(ObstacleId obstacle) {
    return obstacle == Obstacles::kUnknown || obstacle == Obstacles::kOtherNeighbours;
}

// Takes up to `most_ns` off `ns`, and returns how much that was.
uint64_t take(uint64_t& ns, uint64_t most_ns) {
    const uint64_t taken_ns = std::min(ns, most_ns);
    ns -= taken_ns;
    return taken_ns;
}

uint64_t take(std::vector<Blame>& blames, ObstacleId obstacle, uint64_t most_ns) {
    const auto found = std::ranges::find(blames, obstacle, &Blame::obstacle);
    return found == blames.end() ? 0 : take(found->ns, most_ns);
}

// An entry has waits in few of its bins, and which those are is hard to predict. So this finds them
// four at a time, without a branch.
void add_bins(std::array<uint64_t, WAIT_BINS>& sums, const wait_entry& entry) {
    constexpr size_t kAtOnce = sizeof(uint64_t) / sizeof entry.bins[0];
    constexpr size_t kFours = WAIT_BINS / kAtOnce;
    uint32_t used = 0;
    for (size_t four = 0; four < kFours; four++) {
        uint64_t counts = 0;
        std::memcpy(&counts, &entry.bins[four * kAtOnce], sizeof counts);
        used |= static_cast<uint32_t>(counts != 0) << four;
    }
    for (; used != 0; used &= used - 1) {
        const size_t first = kAtOnce * std::countr_zero(used);
        for (size_t bin = first; bin < first + kAtOnce; bin++) sums[bin] += entry.bins[bin];
    }
    for (size_t bin = kFours * kAtOnce; bin < WAIT_BINS; bin++)
        if (entry.bins[bin] != 0) sums[bin] += entry.bins[bin];
}

}  // namespace

void WaitMeter::add(Obstacles& obstacles, Blame blame) {
    // Most intervals have fewer than this, and so are merged only once. More would cost memory.
    constexpr size_t kUnmerged = 256;
    interval_.push_back(blame);
    if (interval_.size() < (2 * merged_) + kUnmerged) return;
    obstacles.merge(interval_);
    merged_ = interval_.size();
}

void WaitMeter::add_ended(Obstacles& obstacles, ObstacleId obstacle, const wait_entry& entry) {
    const uint64_t repaid_ns = take(advanced_, obstacle, entry.ns);
    add(obstacles, {obstacle, entry.ns - repaid_ns});
    if (entry.longest_ns == 0) return;
    longest_ns_ = std::max<uint64_t>(longest_ns_, entry.longest_ns);
    add_bins(bins_, entry);
}

// If either the listing or the end of the wait was vague, its advance is under another obstacle.
void WaitMeter::add_listed(Obstacles& obstacles, ObstacleId obstacle, const wait_entry& entry) {
    wait_entry unpaid = entry;
    unpaid.ns -= take(advanced_, obstacle, unpaid.ns);
    for (Blame& other : advanced_)
        if (is_vague(other.obstacle) || is_vague(obstacle)) unpaid.ns -= take(other.ns, unpaid.ns);
    add_ended(obstacles, obstacle, unpaid);
}

void WaitMeter::add_open(Obstacles& /*obstacles*/, ObstacleId obstacle, const wait_entry& entry) {
    open_.push_back({obstacle, entry.ns});
    longest_ns_ = std::max<uint64_t>(longest_ns_, entry.longest_ns);
}

void WaitMeter::settle_open(Obstacles& obstacles) {
    listed_ = true;
    obstacles.merge(open_);
    for (const auto& [obstacle, open_ns] : open_)
        add(obstacles, {obstacle, open_ns - take(advanced_, obstacle, open_ns)});
    for (const Blame& advance : advanced_) overdrawn_ns_ += advance.ns;
    advanced_.swap(open_);
    open_.clear();
}

// The usual cause of an overdraft is a wait so long that its CPU has forgotten the first holders,
// which were then charged to "unknown". So that pays first. What two intervals cannot pay was
// advanced to a task that has left the monitor, and is written off.
void WaitMeter::repay(const Obstacles& obstacles) {
    if (overdrawn_ns_ == 0) return;
    uint64_t paid_ns = take(interval_, Obstacles::kUnknown, overdrawn_ns_);
    obstacles.sort(interval_);
    for (Blame& blame : interval_) paid_ns += take(blame.ns, overdrawn_ns_ - paid_ns);
    std::erase_if(interval_, [](const Blame& blame) { return blame.ns == 0; });
    overdrawn_before_ns_ = overdrawn_ns_ -= std::max(paid_ns, overdrawn_before_ns_);
}

void WaitMeter::restart() {
    WaitMeter fresh;
    fresh.advanced_ = std::move(advanced_);
    fresh.listed_ = fresh.interval_complete_ = fresh.life_complete_ = listed_;
    *this = std::move(fresh);
}

void WaitMeter::trim_life(Obstacles& obstacles, size_t remembered) {
    obstacles.merge(life_);
    obstacles.keep_longest(life_, remembered, Obstacles::kOtherNeighbours);
    obstacles.keep_longest(life_, remembered, Obstacles::kUnnamedQuota);
    std::erase_if(quotas_, [&](const auto& quota) {
        return std::ranges::count(life_, quota.first, &Blame::obstacle) == 0;
    });
}

// Adds the interval to the monitor's life, and returns the lengths of its waits. Its times stay in
// `interval_`, merged.
WaitLengths WaitMeter::close_interval(Obstacles& obstacles, size_t remembered) {
    obstacles.merge(interval_);
    merged_ = 0;
    repay(obstacles);
    obstacles.keep_longest(interval_, remembered, Obstacles::kOtherNeighbours);
    life_.insert(life_.end(), interval_.begin(), interval_.end());
    WaitLengths lengths{.longest_ns = std::exchange(longest_ns_, 0)};
    lengths.histogram.reserve(bins_.size() - std::ranges::count(bins_, 0));
    for (size_t bin = 0; bin < bins_.size(); bin++)
        if (const uint64_t count = std::exchange(bins_[bin], 0); count > 0)
            lengths.histogram.push_back({end_of_bin(bin, lengths.longest_ns), count});
    life_lengths_.add(lengths);
    return lengths;
}

void WaitMeter::describe(const Obstacles& obstacles, std::vector<Blame>& blames,
                         Sample& sample) const {
    obstacles.keep_longest(blames, kNamedNeighbours, Obstacles::kOtherNeighbours);
    obstacles.sort(blames);
    uint64_t wait_ns = 0;
    uint64_t throttled_ns = 0;
    std::vector<WaitPart>& parts = sample.waits.emplace();
    parts.reserve(blames.size());
    for (const auto& [id, ns] : blames) {
        WaitPart& part = parts.emplace_back(WaitPart{obstacles[id].cause, obstacles[id].by, ns});
        wait_ns += ns;
        if (part.cause != WaitCause::kQuota) continue;
        throttled_ns += ns;
        if (const auto quota = quotas_.find(id); quota != quotas_.end()) part.quota = quota->second;
    }
    sample.wait_ns = wait_ns;
    sample.throttled_ns = throttled_ns;
}

void WaitMeter::take_interval(Obstacles& obstacles, Sample& sample, bool abridged) {
    const size_t remembered = abridged ? kNamedNeighbours : kRemembered;
    WaitLengths lengths = close_interval(obstacles, remembered);
    if (std::exchange(interval_complete_, listed_) && listed_) {
        describe(obstacles, interval_, sample);
        sample.wait_lengths = std::move(lengths);
    }
    interval_.clear();
    if (life_.size() > 4 * remembered) trim_life(obstacles, remembered);
}

void WaitMeter::summarize(Obstacles& obstacles, Sample& sample) {
    close_interval(obstacles, kRemembered);
    interval_.clear();
    if (!life_complete_ || !listed_) return;
    obstacles.merge(life_);
    std::vector<Blame> blames = life_;
    describe(obstacles, blames, sample);
    sample.wait_lengths = life_lengths_;
}

void WaitMeter::mark_used(std::vector<bool>& obstacles) const {
    for (const std::vector<Blame>* blames : {&interval_, &advanced_, &open_, &life_})
        for (const Blame& blame : *blames) obstacles[blame.obstacle] = true;
    for (const auto& [obstacle, quota] : quotas_) obstacles[obstacle] = true;
}

}  // namespace rdt
