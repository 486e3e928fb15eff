#include "service/wait_totals.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "records/records.h"

namespace rdt {
namespace {

// A shorter half-life would name a new hog sooner, and would swap the series more often.
constexpr double kHalfLifeNs = 60 * kSecond;
// A culprit takes the place of one that has lately caused less than this share of what it has. A
// larger share would make two equal culprits take turns.
constexpr double kFarSmaller = 0.5;
// With less than this, a culprit gets no series. A lower value would give every idle monitor
// series for passing kernel threads.
constexpr double kLeastRecentNs = 10 * kMillisecond;
// The share of the time that a steady culprit must take to reach that.
constexpr double kLeastPace = kLeastRecentNs / kHalfLifeNs * std::numbers::ln2;
// While this many counts are remembered, no series gives way. It bounds the memory under churn.
constexpr size_t kMostRemembered = 64;
// So many culprits without a series are followed. More would find smaller steady ones in a crowd.
constexpr size_t kMostCandidates = 32;
// The culprits of a monitor that does not wait are looked at only this often. A longer time would
// save little more, and end their series later.
constexpr uint64_t kLongestRestNs = 10 * kSecond;
// A culprit without a series is forgotten after this long without a wait. A longer time would find
// rarer ones, and keep the names of more tasks that have gone.
constexpr uint64_t kCandidateQuietNs = 60 * kSecond;

}  // namespace

void WaitTotals::add(const std::vector<WaitPart>& parts, uint64_t start_ns, uint64_t end_ns) {
    // These start at 0, so that a monitor that has not waited differs from one that is not
    // measured.
    if (permanent_.empty())
        permanent_ = {{{WaitCause::kNeighbour, std::string(kOtherMonitor)}, 0},
                      {{WaitCause::kSelf, ""}, 0},
                      {{WaitCause::kIdle, ""}, 0},
                      {{WaitCause::kUnknown, ""}, 0}};
    unfaded_ns_ += end_ns - start_ns;
    if (parts.empty() && unfaded_ns_ < kLongestRestNs) return;
    const double fading =
        std::exp2(-static_cast<double>(std::exchange(unfaded_ns_, 0)) / kHalfLifeNs);
    for (auto& [key, culprit] : culprits_) culprit.recent_ns *= fading;
    for (const WaitPart& part : parts)
        if (part.ns > 0) total_for(part, end_ns - start_ns, end_ns) += part.ns;
    forget(end_ns);
}

uint64_t& WaitTotals::total_for(const WaitPart& part, uint64_t span_ns, uint64_t now_ns) {
    const Key key(part.cause, part.by.value_or(""));
    if (!part.by || part.by == kOtherMonitor) return permanent_[key];

    // At this pace it would never get a series, so it is not worth following yet.
    if (static_cast<double>(part.ns) < kLeastPace * static_cast<double>(span_ns) &&
        !culprits_.contains(key))
        return permanent_[{part.cause, std::string(kOtherMonitor)}];

    Culprit& culprit = culprits_[key];
    culprit.recent_ns += static_cast<double>(part.ns);
    culprit.seen_ns = now_ns;
    culprit.named =
        culprit.named || (culprit.recent_ns >= kLeastRecentNs && make_room_for(culprit));
    if (!culprit.named) return permanent_[{part.cause, std::string(kOtherMonitor)}];
    culprit.exported_ns = now_ns;
    return culprit.ns;
}

bool WaitTotals::make_room_for(const Culprit& newcomer) {
    size_t named = 0;
    size_t remembered = 0;
    Culprit* smallest = nullptr;
    for (auto& [key, it] : culprits_) {
        named += it.named ? 1 : 0;
        remembered += !it.named && it.ns > 0 ? 1 : 0;
        if (it.named && (smallest == nullptr || it.recent_ns < smallest->recent_ns)) smallest = &it;
    }
    if (named < kNamed) return true;
    // One that has just been added to must first be seen by a scrape.
    if (remembered >= kMostRemembered || smallest->exported_ns == newcomer.seen_ns ||
        smallest->recent_ns >= kFarSmaller * newcomer.recent_ns)
        return false;
    smallest->named = false;
    return true;
}

void WaitTotals::forget(uint64_t now_ns) {
    for (auto& [key, it] : culprits_) {
        if (it.named) it.exported_ns = now_ns;
        if (now_ns - it.seen_ns > kQuietNs) it.named = false;
        if (now_ns - it.exported_ns > kRememberedNs) it.ns = 0;
    }
    std::erase_if(culprits_, [&](const auto& it) {
        return it.second.ns == 0 && now_ns - it.second.seen_ns > kCandidateQuietNs;
    });
    if (culprits_.size() <= kMostCandidates) return;
    std::vector<double> candidates;
    for (const auto& [key, it] : culprits_)
        if (it.ns == 0) candidates.push_back(it.recent_ns);
    if (candidates.size() <= kMostCandidates) return;
    const auto first_to_go = candidates.begin() + kMostCandidates;
    std::ranges::nth_element(candidates, first_to_go, std::greater());
    std::erase_if(culprits_, [&](const auto& it) {
        return it.second.ns == 0 && it.second.recent_ns <= *first_to_go;
    });
}

std::vector<WaitPart> WaitTotals::series() const {
    std::vector<WaitPart> all;
    all.reserve(permanent_.size() + kNamed);
    for (const auto& [key, ns] : permanent_) all.push_back({key.first, key.second, ns});
    for (const auto& [key, culprit] : culprits_)
        if (culprit.named) all.push_back({key.first, key.second, culprit.ns});
    return all;
}

}  // namespace rdt
