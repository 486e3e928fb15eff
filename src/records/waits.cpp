#include "records/waits.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <tuple>

#include "records/records.h"

namespace rdt {

uint64_t WaitLengths::count() const {
    uint64_t sum = 0;
    for (const Bin& bin : histogram) sum += bin.count;
    return sum;
}

std::optional<uint64_t> WaitLengths::p99_ns() const {
    uint64_t may_be_longer = count() / 100;
    for (auto bin = histogram.rbegin(); bin != histogram.rend(); ++bin) {
        if (bin->count > may_be_longer) return std::min(bin->below_ns, longest_ns);
        may_be_longer -= bin->count;
    }
    return std::nullopt;
}

void WaitLengths::add(const WaitLengths& other) {
    longest_ns = std::max(longest_ns, other.longest_ns);
    for (const Bin& bin : other.histogram) {
        auto place = std::ranges::lower_bound(histogram, bin.below_ns, {}, &Bin::below_ns);
        if (place == histogram.end() || place->below_ns != bin.below_ns)
            place = histogram.insert(place, {bin.below_ns});
        place->count += bin.count;
    }
}

// This runs for every sample, so its hash table holds only places in `sum`, and copies no name.
void add_waits(std::vector<WaitPart>& sum, const std::vector<WaitPart>& more) {
    if (more.empty()) return;
    constexpr size_t kFree = SIZE_MAX;
    std::vector<size_t> places(std::bit_ceil(2 * (sum.size() + more.size())), kFree);
    const auto place_of = [&](const WaitPart& part) -> size_t& {
        for (size_t hash = std::hash<std::optional<std::string>>()(part.by);; hash++) {
            size_t& place = places[hash & (places.size() - 1)];
            if (place == kFree || (sum[place].cause == part.cause && sum[place].by == part.by))
                return place;
        }
    };
    for (size_t i = 0; i < sum.size(); i++) place_of(sum[i]) = i;
    for (const WaitPart& part : more) {
        size_t& place = place_of(part);
        if (place == kFree) {
            place = sum.size();
            sum.push_back({part.cause, part.by});
        }
        sum[place].ns += part.ns;
        if (part.quota) sum[place].quota = part.quota;
    }
}

void rank_waits(std::vector<WaitPart>& parts, size_t kept) {
    const auto longer = [](const WaitPart& a, const WaitPart& b) {
        return std::tie(b.ns, a.cause, a.by) < std::tie(a.ns, b.cause, b.by);
    };
    std::ranges::sort(parts, longer);
    WaitPart rest{WaitCause::kNeighbour, std::string(kOtherMonitor)};
    size_t named = 0;
    std::erase_if(parts, [&](const WaitPart& part) {
        if (part.cause != WaitCause::kNeighbour) return false;
        if (part.by != rest.by && named++ < kept) return false;
        rest.ns += part.ns;
        return true;
    });
    if (rest.ns > 0) parts.insert(std::ranges::lower_bound(parts, rest, longer), rest);
}

}  // namespace rdt
