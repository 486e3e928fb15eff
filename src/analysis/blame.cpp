#include "analysis/blame.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rdt {
namespace {

constexpr double kLeastFactor = 2;
constexpr double kActive = 0.25;        // of the way from its calm level to its peak
constexpr double kMostInCalm = 0.25;    // of the calm, that a culprit may be active in
constexpr double kLeastStep = 0.18;     // of excess, when it joins a spell that has begun
constexpr size_t kStepMoments = 4;      // on each side of that
constexpr size_t kRecoveryMoments = 2;  // for which harm may outlast its cause
constexpr double kLeastScore = 0.1;
constexpr double kExplainsParent = 0.7;

// One neighbour's pressure above its calm level, by moment: 0 where it is not active.
using Rises = std::vector<double>;

Rises rises_of(const std::string& name, const std::vector<Pressures>& series,
               const Episode& episode, Shift pressure) {
    Rises rises(series.size());
    double peak = 0;
    double worst = 0;
    for (size_t i = 0; i < series.size(); i++) {
        const auto found = series[i].find(name);
        if (found == series[i].end()) continue;
        // An unknown moment follows the victim's, so that it is no evidence either way.
        const double guess = episode.is_calm[i] ? pressure.baseline : pressure.value;
        rises[i] = (std::isinf(found->second) ? guess : found->second) - pressure.baseline;
        if (!episode.is_harmed[i]) continue;
        peak = std::max(peak, rises[i]);
        worst = std::max(worst, episode.excess[i]);
    }
    // A moment with a part of the harm needs only that part of the pressure.
    for (size_t i = 0; i < rises.size(); i++) {
        const double part =
            episode.is_harmed[i] ? std::expm1(episode.excess[i]) / std::expm1(worst) : 1;
        if (rises[i] <= kActive * peak * std::min(part, 1.0)) rises[i] = 0;
    }
    return rises;
}

bool loud_in_calm(const Rises& rises, const Episode& episode, const std::vector<Moment>& moments) {
    double loud = 0;
    for (size_t i = 0; i + 1 < rises.size(); i++)
        if (episode.is_calm[i] && rises[i] > 0 && !episode.is_harmed[i + 1])
            loud += moments[i].seconds;
    return loud > kMostInCalm * episode.calm.seconds;
}

// A spell that was there from the start has only its end to go by.
bool ends_with(const Rises& rises, Episode::Spell spell) {
    const size_t from = spell.last - std::min(spell.last, kRecoveryMoments);
    const bool until_end =
        std::any_of(&rises[from], &rises[spell.last] + 1, [](double rise) { return rise > 0; });
    const auto quiet = [&](size_t at) { return rises[std::min(at, rises.size() - 1)] <= 0; };
    return rises.front() > 0 && until_end && (quiet(spell.last + 1) || quiet(spell.last + 2));
}

bool begins_with(const Rises& rises, Episode::Spell spell, const Episode& episode,
                 const std::vector<Moment>& moments, double lead) {
    const size_t first = spell.first;
    const bool slow_start =
        first < spell.last && episode.excess[first] < episode.excess[first + 1] * kExplainsParent;
    if (rises[first] <= 0 && !(slow_start && rises[first + 1] > 0)) return false;
    for (size_t i = first - 1; i > 0 && rises[i] > 0 && rises[i - 1] > 0; i--)
        lead -= rises[i - 1] * moments[i - 1].seconds;
    return lead >= 0;
}

bool makes_worse(const Rises& rises, Episode::Spell spell, const Episode& episode) {
    const auto mean = [&](size_t from, size_t to) {
        return std::accumulate(&episode.excess[from], &episode.excess[to] + 1, 0.0) /
               static_cast<double>(to + 1 - from);
    };
    // The first moment of a spell is only part harmed, so anything after it looks worse.
    for (size_t i = spell.first + 3; i < spell.last; i++)
        if (rises[i] > 0 && rises[i - 1] <= 0 &&
            mean(i + 1, std::min(i + kStepMoments, spell.last)) >=
                mean(std::max(i, spell.first + 1 + kStepMoments) - kStepMoments, i - 1) +
                    kLeastStep)
            return true;
    return false;
}

// Keeps the rises of the harmed moments whose spell it has a part in.
Rises timely(const Rises& rises, const History& history, const Episode& episode, double lead) {
    Rises kept(rises.size());
    if (loud_in_calm(rises, episode, history.moments())) return kept;
    for (const Episode::Spell spell : episode.spells) {
        const bool in_step = spell.first == 0
                                 ? ends_with(rises, spell)
                                 : begins_with(rises, spell, episode, history.moments(), lead);
        if (!in_step && !makes_worse(rises, spell, episode)) continue;
        for (size_t i = spell.first; i <= spell.last; i++)
            if (episode.is_harmed[i]) kept[i] = rises[i];
    }
    return kept;
}

struct Candidate {
    Culprit culprit;
    Rises rises;
    [[nodiscard]] double total() const { return std::reduce(rises.begin(), rises.end()); }
};

// A cgroup and one within it count the same bytes. The inner one is named if it did most of it.
std::vector<Candidate> without_repeats(const std::vector<Candidate>& all, const Witness& witness) {
    std::vector<Candidate> kept;
    for (const Candidate& it : all) {
        const std::string& name = it.culprit.suspect.monitor;
        const auto replaces = [&](const Candidate& other) {
            const std::string& others = other.culprit.suspect.monitor;
            const bool inner = witness.inside(others, name);
            const bool outer = witness.inside(name, others);
            if (inner && outer) return others < name;
            return inner ? other.total() >= kExplainsParent * it.total()
                         : outer && it.total() < kExplainsParent * other.total();
        };
        if (std::ranges::none_of(all, replaces)) kept.push_back(it);
    }
    return kept;
}

// The harm of each moment is shared among those who were active in it.
void score(std::vector<Candidate>& candidates, const History& history, const Episode& episode) {
    double whole = 0;
    for (size_t i = 0; i < episode.excess.size(); i++) {
        if (!episode.is_harmed[i]) continue;
        const Moment& moment = history.moments()[i];
        const double harm = std::expm1(episode.excess[i]) * moment.seconds;
        whole += harm;
        double all = 0;
        for (const Candidate& it : candidates) all += it.rises[i];
        for (Candidate& it : candidates) {
            if (it.rises[i] <= 0) continue;
            Suspect& suspect = it.culprit.suspect;
            if (suspect.end_ns == 0) suspect.start_ns = moment.start_ns;
            suspect.end_ns = moment.end_ns;
            suspect.score += harm * it.rises[i] / all;
        }
    }
    for (Candidate& it : candidates) it.culprit.suspect.score /= whole;
}

}  // namespace

std::vector<Culprit> blame(const History& history, const Episode& episode, const Channel& channel) {
    std::vector<Pressures> series;
    for (const Moment& moment : history.moments()) series.push_back(channel.pressures(moment));
    Pressures calm = channel.pressures(episode.calm);
    std::vector<Candidate> candidates;
    for (const auto& [name, harmed] : channel.pressures(episode.harmed)) {
        Shift pressure{calm[name], harmed};
        if (std::isinf(harmed) || harmed <= pressure.baseline + channel.unlisted) continue;
        Rises rises =
            timely(rises_of(name, series, episode, pressure), history, episode, channel.lead);
        Ratio rise;
        for (size_t i = 0; i < rises.size(); i++)
            if (const double seconds = history.moments()[i].seconds; rises[i] > 0)
                rise.add({rises[i] * seconds, seconds});
        pressure.value = pressure.baseline + rise.value();
        if (rise.known() &&
            pressure.value >= kLeastFactor * (pressure.baseline + channel.unlisted) &&
            channel.plausible(name, rise.value()))
            candidates.push_back({{{.monitor = name}, pressure}, std::move(rises)});
    }
    candidates = without_repeats(candidates, history.witness());
    score(candidates, history, episode);

    std::vector<Culprit> culprits;
    culprits.reserve(candidates.size());
    for (Candidate& it : candidates) culprits.push_back(std::move(it.culprit));
    std::ranges::stable_sort(culprits, std::greater(),
                             [](const Culprit& it) { return it.suspect.score; });
    // Beside a large culprit, a small one is chance. Many small ones together are not.
    const double least = culprits.empty() ? 0 : 2 * kLeastScore * culprits.front().suspect.score;
    std::erase_if(culprits, [&](const Culprit& it) { return it.suspect.score < least; });
    return culprits;
}

}  // namespace rdt
