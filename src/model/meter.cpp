#include "model/meter.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace rdt {
namespace {

void describe_tally(const Tally& tally, const Events& events, Usage& usage) {
    usage.enabled_ns = tally.enabled_ns;
    usage.running_ns = tally.running_ns;
    usage.borrowed_ns = tally.borrowed_ns;
    usage.busy_ns = tally.busy_ns;
    usage.conflict_ns = tally.conflict_ns;
    if (events.total) usage.total = tally.figure(kTotal);
    if (events.local) usage.local = tally.figure(kLocal);
    if (events.remote) usage.remote = tally.remote();
}

// After a gap, the monitor may have run there unseen. A mere upper bound shows nothing, because it
// comes with every slot that the monitor has held, in whichever domain others had used that.
bool shows_presence(const Tally& tally) {
    return tally.enabled_ns > 0 || tally.conflict_ns > 0 ||
           std::ranges::any_of(tally.bytes,
                               [](const Count& it) { return it.low > 0 || !it.bounded; });
}

// Whether a rate rests on enough time or bytes to revise an estimate with. If a cell hardly ran in
// its turn, a single counter step would look like a huge rate. Higher thresholds reject more of
// that noise, but leave more estimates of light cells unrevised.
bool tells_enough(const FadingMean& usual, double min_ns, uint64_t step_bytes) {
    constexpr double kEnoughNs = 1e6;
    constexpr double kEnoughSteps = 4;
    return usual.ns > min_ns &&
           (usual.ns >= kEnoughNs ||
            std::ranges::max(usual.bytes) >= kEnoughSteps * static_cast<double>(step_bytes));
}

// What a cell's usual rate and its bytes per miss predict for the time of a guess.
double usual_bytes(const Guess& guess, Counter counter, const Rate& rate, double by_misses) {
    const double by_time = rate.usual.per_ns(counter) * (guess.ns - (by_misses * guess.seen_ns));
    return by_time + (by_misses > 0 ? by_misses * rate.per_miss.of(counter) * guess.misses : 0);
}

}  // namespace

void Meter::add(DomainId domain, const Tally& tally) {
    const auto found = std::ranges::find(round_, domain, &std::pair<DomainId, Tally>::first);
    if (found == round_.end())
        round_.emplace_back(domain, tally);
    else
        found->second.add(tally);
}

// Read skew only moves bytes between consecutive buckets of a counter. So it cancels within a
// series of buckets, and only the skew at the two ends of the series widens the bounds.
void Meter::add(const Share& share) {
    const Bucket& bucket = *share.bucket;
    Tally tally = share.tally;
    const uint64_t before = std::exchange(tally.skew_before, 0);
    add(bucket.domain, tally);
    if (before == 0 && tally.skew_after == 0) return;
    for (Span* span : {&interval_, &life_}) {
        Tally& sum = span->tallies[bucket.domain];
        // Readings are numbered from 1, so 0 says that the last one had no skew.
        uint64_t& last = span->skewed[{bucket.rmid, bucket.domain}];
        if (last != 0 && last + 1 == bucket.reading && sum.skew_after != kUnlimited)
            sum.skew_after = saturating_sub(sum.skew_after, before);
        else
            sum.skew_before = saturating_add(sum.skew_before, before);
        last = tally.skew_after > 0 ? bucket.reading : 0;
    }
}

void Meter::add(const Guess& guess) {
    Guess& sum = guesses_[{guess.cell, guess.domain}];
    sum.ns += guess.ns;
    sum.seen_ns += guess.seen_ns;
    sum.misses += guess.misses;
    sum.blind_ns += guess.blind_ns;
    sum.unrated = sum.unrated || guess.unrated;
    for (const Counter counter : kBandwidth) sum.bytes[counter] += guess.bytes[counter];
}

void Meter::add_gap(DomainId domain, Reason reason) {
    const Count gap{.bounded = false, .reason = reason};
    add(domain, {.bytes = {gap, gap}});
}

void Meter::close_round() {
    for (auto& [domain, tally] : round_) {
        interval_.tallies[domain].append(tally);
        for (Count& count : tally.bytes) count.low += count.refund;
        life_.tallies[domain].append(tally);
        if (shows_presence(tally)) present_.insert(domain);
    }
    round_.clear();
}

// A sample's estimate could use only the turns before it. By now the cell's usual rate also
// includes later turns, so it replaces that estimate, except as far as the last turn has proved the
// better predictor on this machine (see Persistence). Old estimates become final at the pace at
// which the usual rate forgets the time that they cover.
void Meter::revise(const Membership& membership, double min_ns, uint64_t now_ns) {
    const uint64_t elapsed_ns = now_ns - std::exchange(revised_ns_, now_ns);
    if (guesses_.empty()) return;
    const double kept = std::exp(-static_cast<double>(elapsed_ns) / kUsualMemoryNs);
    for (auto entry = guesses_.begin(); entry != guesses_.end();) {
        auto& [place, guess] = *entry;
        const Cell* cell = membership.cell(place.first);
        if (cell != nullptr && tells_enough(cell->rate.usual, min_ns, membership.step_bytes)) {
            const Rate& rate = cell->rate;
            const double by_misses = rate.per_miss.known() ? membership.miss_weight.weight() : 0;
            const double weight = std::exchange(guess.unrated, false)
                                      ? 1
                                      : 1 - rate.recent_weight(membership.persistence);
            Tally& tally = life_.tallies[place.second];
            tally.blind_ns = saturating_sub(tally.blind_ns, std::exchange(guess.blind_ns, 0));
            for (const Counter counter : kBandwidth) {
                const double bytes = usual_bytes(guess, counter, rate, by_misses);
                const int64_t change = std::llround(weight * (bytes - guess.bytes[counter]));
                uint64_t& value = tally.bytes[counter].value;
                value = change < 0 ? saturating_sub(value, -change) : value + change;
                guess.bytes[counter] = bytes * kept;
            }
            for (double* sum : {&guess.ns, &guess.seen_ns, &guess.misses}) *sum *= kept;
        }
        entry = cell == nullptr || guess.ns < 1 ? guesses_.erase(entry) : std::next(entry);
    }
}

void Meter::History::add(const Figure& figure, uint64_t weight_ns) {
    last = figure;
    if (!figure.value) return;
    const auto weight = static_cast<double>(std::max<uint64_t>(weight_ns, 1));
    area += static_cast<double>(*figure.value) * weight;
    ns += weight;
    peak = std::max(peak, *figure.value);
}

Occupancy Meter::History::occupancy(bool rising) const {
    Occupancy occupancy{last};
    if (ns > 0) {
        occupancy.mean = std::min(peak, static_cast<uint64_t>(std::llround(area / ns)));
        occupancy.peak = peak;
    }
    occupancy.rising = rising && last.quality == Quality::kLowerBound && last.low > 0;
    return occupancy;
}

void Meter::set_occupancy(const std::vector<Figure>& occupancy, uint64_t now_ns, uint64_t weight_ns,
                          bool abridged) {
    // Occupancy is rising if it grew by more than 1/kRiseDivisor over at least kTrendNs. A longer
    // time or a smaller fraction notices slower growth, but reports a plateau later.
    constexpr uint64_t kTrendNs = 500'000'000;
    constexpr uint64_t kRiseDivisor = 50;

    Figure all = Figure::exact(0);
    for (DomainId domain = 0; const Figure& figure : occupancy) {
        all = all + figure;
        if (figure.value > 0 || figure.low > 0 || (!abridged && present_.size() < occupancy.size()))
            present_.insert(domain);
        domain++;
    }
    DomainId absent = 0;
    while (present_.contains(absent)) absent++;
    for (Span* span : {&interval_, &life_}) {
        span->total.add(all, weight_ns);
        for (const DomainId domain : present_)
            span->histories.try_emplace(domain, span->left_out)
                .first->second.add(occupancy[domain], weight_ns);
        if (absent < occupancy.size()) span->left_out.add(occupancy[absent], weight_ns);
    }
    if (now_ns >= next_reference_ns_ + kTrendNs) {
        reference_ = std::exchange(next_reference_, all.low);
        next_reference_ns_ = now_ns;
    }
    rising_ = all.low > reference_ + (reference_ / kRiseDivisor);
}

void Meter::describe(const Span& span, Sample& sample, const SampleForm& form) const {
    const Events& events = form.events;
    const Tally idle;
    const auto add_domain = [&](DomainId domain) {
        DomainUsage& usage = sample.domains.emplace_back();
        usage.l3 = form.domains[domain].l3;
        usage.package = form.domains[domain].package;
        const auto tally = span.tallies.find(domain);
        describe_tally(tally == span.tallies.end() ? idle : tally->second, events, usage);
        if (!events.occupancy) return;
        const auto history = span.histories.find(domain);
        usage.occupancy =
            (history == span.histories.end() ? span.left_out : history->second).occupancy(rising_);
    };
    sample.domains.reserve(form.abridged ? present_.size() : form.domains.size());
    if (form.abridged)
        for (const DomainId domain : present_) add_domain(domain);
    else
        for (DomainId domain = 0; domain < form.domains.size(); domain++) add_domain(domain);

    Tally all;
    for (const auto& [domain, tally] : span.tallies) all.add(tally);
    describe_tally(all, events, sample);
    if (events.occupancy) sample.occupancy = span.total.occupancy(rising_);
}

// The maps are emptied rather than replaced, so that they keep their memory.
void Meter::take_interval(Sample& sample, const SampleForm& form) {
    describe(interval_, sample, form);
    interval_.tallies.clear();
    interval_.histories.clear();
    interval_.skewed.clear();
    interval_.total = interval_.left_out = {};
}

void Meter::summarize(Sample& sample, const SampleForm& form) const {
    describe(life_, sample, form);
}

}  // namespace rdt
