#include "experiment/confirm.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <utility>

#include "analysis/episode.h"
#include "experiment/pausable.h"
#include "experiment/pauser.h"
#include "records/quantities.h"

namespace rdt {
namespace {

// The first pause is long enough for the victim to run for kFirstCpuSeconds, and at least
// kFirstPauseNs. A shorter one is mostly noise, and a longer one stalls the suspects for nothing.
constexpr uint64_t kFirstPauseNs = 200 * kMillisecond;
constexpr double kFirstCpuSeconds = 0.025;
// After a pause, everyone runs for as long again, or for this long if that is less. Longer rests
// spare the suspects, but leave time for too few of the longest pauses.
constexpr uint64_t kLongestRestNs = kSecond;
// After a pause, the suspects get the time to fill the cache so many times before the victim is
// measured, because a cache keeps lines that are in use. More would leave time for fewer rounds.
constexpr double kFillsToEvict = 6;
// The victim has stopped if it uses less than this share of its usual CPU time. A larger share
// would take a culprit for a client, because a victim that is faster also finishes its work sooner.
constexpr double kStopped = 0.1;
// A neighbour that wakes up during the experiment joins it once it has so many times the traffic
// that makes a suspect. Less would admit every one that hovers around that limit.
constexpr double kLateMargin = 4;

Monitors without(Monitors names, const Monitors& others) {
    std::erase_if(names, [&](const std::string& it) { return std::ranges::count(others, it) > 0; });
    return names;
}

uint64_t limited(double seconds, uint64_t most_ns) {
    return static_cast<uint64_t>(std::min(seconds * kSecond, static_cast<double>(most_ns)));
}

// Announces each of these suspects, and takes those who may not be paused out of the search.
Holds announce(Instruments& instruments, Controls& controls, const WhyPlan& plan,
               const Collector& collector, Search& search, const Monitors& suspects) {
    const bool dry = plan.depth == Depth::kDryRun;
    Holds holds;
    for (const std::string& name : suspects) {
        const Result<Pausable> it = check_pausable(controls, collector, name, plan.exclude);
        if (!it) {
            search.give_up(name, TestObstacle::kRefused, it.error().message);
            if (dry) instruments.tell(notice::WouldNotPause{name, it.error().message});
            continue;
        }
        holds[name] = it->hold;
        notice::WillPause notice{dry, {}, it->hold};
        for (const std::string& cgroup : it->cgroups)
            notice.folders.push_back(cgroup_folder(controls, cgroup));
        instruments.tell(notice);
    }
    return holds;
}

// Every function here fails once there is no time for another pause.
class Rounds {
public:
    Rounds(Instruments& instruments, Controls& controls, Pauser& pauser, Search& search,
           const WhyPlan& plan, const Watched& watched)
        : instruments_(instruments),
          controls_(controls),
          pauser_(pauser),
          search_(search),
          plan_(plan),
          watched_(watched),
          usual_(watched.history.whole()),
          longest_ns_(Pauser::longest_pause_ns(plan)),
          end_ns_(plan.deadline_ns(watched.start_ns)),
          suspects_(search.held().size()),
          random_(plan.seed) {
        length_ns_ = std::max(limited(kFirstCpuSeconds / usual_.cpus().value(), longest_ns_),
                              std::min(kFirstPauseNs, longest_ns_));
    }

    Result<> run() {
        while (search_.wants_rounds()) TRY(play_round());
        return {};
    }

    [[nodiscard]] bool is_out_of_time() const { return out_of_time_; }
    [[nodiscard]] uint64_t pause_ns() const { return pauser_.duration_of(length_ns_); }
    [[nodiscard]] const IntervalStats& unpaused() const { return unpaused_; }
    [[nodiscard]] const std::vector<IntervalStats>& rests() const { return rests_; }

private:
    // A hog that was quiet during the watch would otherwise be missed, and hide the others' harm.
    bool admit_latecomers() {
        Monitors late;
        for (const RankedSuspect& it :
             choose_suspects(watched_.history, {}, all_running_, kLateMargin)) {
            if (search_.knows(it.monitor)) continue;
            search_.admit(it);
            late.push_back(it.monitor);
        }
        Holds holds = announce(instruments_, controls_, plan_, pauser_.collector(), search_, late);
        const bool admitted = !holds.empty();
        suspects_ += holds.size();
        pauser_.allow(std::move(holds));
        return admitted;
    }

    Result<> play_round() {
        const Monitors held = search_.held();
        const std::vector<Monitors> groups = search_.groups();
        PauseRound round{.released = std::vector<std::optional<IntervalStats>>(groups.size())};
        // Where time is short, a few rounds for the likeliest groups tell more than one for all.
        const uint64_t left_ns = end_ns_ - std::min(end_ns_, instruments_.now_ns());
        const size_t pauses = std::max<size_t>(left_ns / cycle_ns(length_ns_) / kLeastRounds, 2);
        played_ = groups == last_groups_ ? std::max(played_, pauses - 1) : pauses - 1;
        last_groups_ = groups;
        std::vector<size_t> order(std::min(groups.size(), played_));
        std::iota(order.begin(), order.end(), 0);
        order.push_back(groups.size());  // This stands for the pause of all.
        std::ranges::shuffle(order, random_);
        running_ = {};
        for (const size_t i : order) {
            const bool of_all = i == groups.size();
            const Monitors names = of_all ? held : without(held, groups[i]);
            if (names.empty()) continue;
            if (!of_all && !search_.is_at_work(groups[i], last_rest_)) continue;
            Pause pause = TRY(play(names, length_ns_));
            if (of_all && pause.began && !works_without_them_) TRY(look_for_client(pause));
            if (search_.held() != held || (of_all && !pause.counts())) return {};
            if (of_all)
                round.paused = std::move(pause.window);
            else if (pause.counts())
                round.released[i] = std::move(pause.window.measured);
        }
        if (admit_latecomers() || groups != search_.groups()) return {};
        round.running = running_;
        if (length_ns_ < longest_ns_ && search_.needs_longer_pauses(round)) {
            length_ns_ = std::min(2 * length_ns_, longest_ns_);
            search_.restart();
        } else {
            search_.add(round);
        }
        return {};
    }

    // Plays one pause and the rest after it. A pause of a victim that is idle would show nothing.
    Result<Pause> play(const Monitors& names, uint64_t length_ns) {
        while (!victim_runs_) TRY(rest(0, length_ns / 2));
        const uint64_t start_ns = instruments_.now_ns();
        if (start_ns + cycle_ns(length_ns) + kept_for_watch_ns() > end_ns_) return out_of_time();
        Pause pause = TRY(pauser_.pause(names, length_ns));
        if (pause.began) search_.note_paused(names);
        for (const auto& [name, reason] : pause.refused)
            search_.give_up(name, TestObstacle::kRefused, reason);
        note_escapes(names, pause);

        // The rests vary in length, so that the pauses do not fall into step with a periodic load.
        // Once only the slowdown is left to measure, they get most of the time.
        const uint64_t rest_ns = rest_after(std::max(length_ns, instruments_.now_ns() - start_ns));
        const uint64_t settle_ns = std::max(std::min(rest_ns, kFirstPauseNs) / 2, evict_ns());
        const uint64_t measure_ns = std::max(rest_ns / 2, rest_ns - std::min(rest_ns, settle_ns)) +
                                    (random_() % (rest_ns / 4));
        TRY(rest(settle_ns, search_.undecided() == 0 ? 3 * measure_ns : measure_ns));
        return pause;
    }

    // Pauses that show nothing must leave time for the rest of the watch, if that is a minor part.
    [[nodiscard]] uint64_t kept_for_watch_ns() const {
        if (names_harm(watched_.finding.cause) || search_.hints_at_harm()) return 0;
        const uint64_t rest_ns = plan_.full_watch_ns - limited(usual_.seconds, plan_.full_watch_ns);
        return to_seconds(rest_ns) < kMinorShare * to_seconds(plan_.total_ns) ? rest_ns : 0;
    }

    // Returns how long the suspects take to evict the victim again, if they can do that at all.
    [[nodiscard]] uint64_t evict_ns() const {
        const History& history = watched_.history;
        const IntervalStats& seen = all_running_.busy > usual_.busy ? all_running_ : usual_;
        double evicting = 0;
        for (const std::string& name : search_.held())
            evicting += activity_of(history.collector().header(), seen, name).evicting;
        if (evicting < kLeastFills * history.cache_bytes()) return 0;
        return limited(kFillsToEvict * history.cache_bytes() / evicting, longest_ns_ / 2);
    }

    static uint64_t rest_after(uint64_t pause_ns) {
        return std::max(std::min(pause_ns, kLongestRestNs), pause_ns / 2);
    }

    [[nodiscard]] uint64_t cycle_ns(uint64_t length_ns) const {
        const uint64_t pause_ns = pauser_.duration_of(length_ns);
        return pause_ns + rest_after(pause_ns);
    }

    Result<> rest(uint64_t settle_ns, uint64_t measure_ns) {
        if (instruments_.now_ns() >= end_ns_) return out_of_time();
        instruments_.show_progress(notice::Pausing{search_.undecided(), suspects_, pause_ns(),
                                                   instruments_.now_ns() - watched_.start_ns,
                                                   plan_.total_ns});
        const TestWindow window = TRY(pauser_.rest(settle_ns, measure_ns, end_ns_));
        last_rest_ = window.measured;
        running_.add(window.measured);
        all_running_.add(window.measured);
        rests_.push_back(window.measured);
        if (window.settling.count > 0) unpaused_.add(window.settling);
        unpaused_.add(window.measured);
        victim_runs_ = !has_stopped(window.measured);
        return {};
    }

    Failure out_of_time() {
        out_of_time_ = true;
        return fail(ErrorKind::kTimedOut, "the time is up");
    }

    void note_escapes(const Monitors& names, const Pause& pause) {
        for (const std::string& name : pause.began ? names : Monitors()) {
            size_t& in_a_row = escapes_[name];
            in_a_row = std::ranges::count(pause.escaped, name) > 0 ? in_a_row + 1 : 0;
            if (in_a_row == kLeastRounds) search_.give_up(name, TestObstacle::kNotHeld);
        }
    }

    [[nodiscard]] bool has_stopped(const IntervalStats& it) const {
        return it.cpus().value() <= kStopped * usual_.cpus().value();
    }

    [[nodiscard]] bool has_stopped(const Pause& pause) const {
        IntervalStats whole = pause.window.settling;
        whole.add(pause.window.measured);
        return pause.probe_overran || has_stopped(whole);
    }

    // A bursty victim also stops by itself. But it does not do so in every pause, whatever the
    // length, and come back after each.
    Result<bool> stops_without(const Monitors& names, size_t tries) {
        for (size_t stops = 0; stops < tries;) {
            const Pause pause = TRY(play(names, std::min(length_ns_ << stops, longest_ns_)));
            if (!pause.began || !has_stopped(pause)) return false;
            stops += victim_runs_ ? 1 : 0;
        }
        return true;
    }

    // If the victim stops while all are paused, one of them is its client or its backend, and hides
    // the harm of the others. This bisects for that one, and takes it out.
    Result<> look_for_client(const Pause& of_all) {
        works_without_them_ = !has_stopped(of_all);
        if (works_without_them_) return {};
        const Monitors held = search_.held();
        if (held.empty() || !TRY(stops_without(held, kLeastRounds))) {
            works_without_them_ = held == search_.held();
            return {};
        }
        Monitors others;
        Monitors open = held;
        while (open.size() > 1 && held == search_.held()) {
            auto [first, second] = search_.bisect(open);
            Monitors tried = others;
            tried.insert(tried.end(), first.begin(), first.end());
            const bool stops = TRY(stops_without(tried, 1));
            if (!stops) others = std::move(tried);
            open = std::move(stops ? first : second);
        }
        if (held != search_.held()) return {};
        search_.give_up(open.front(), TestObstacle::kVictimStopsToo);
        search_.restart();
        return {};
    }

    Instruments& instruments_;
    Controls& controls_;
    Pauser& pauser_;
    Search& search_;
    const WhyPlan& plan_;
    const Watched& watched_;
    const IntervalStats usual_;
    const uint64_t longest_ns_;
    const uint64_t end_ns_;
    size_t suspects_;
    std::mt19937_64 random_;
    uint64_t length_ns_ = 0;
    std::vector<Monitors> last_groups_;
    size_t played_ = 0;  // How many of them got a pause. It does not fall while they stay the same.
    bool out_of_time_ = false;
    bool victim_runs_ = true;
    bool works_without_them_ = false;
    std::map<std::string, size_t> escapes_;
    IntervalStats last_rest_ = usual_;
    IntervalStats running_;  // The rests of the current round.
    std::vector<IntervalStats> rests_;
    IntervalStats all_running_;  // The sum of those.
    IntervalStats unpaused_;     // That, and the time in which the victim settled after each pause.
};

}  // namespace

Result<Trials> run_trials(Instruments& instruments, Controls& controls, JournalStore& store,
                          const WhyPlan& plan, const Watched& watched) {
    const History& history = watched.history;
    Search search(history, watched.finding,
                  choose_suspects(history, watched.finding, history.whole()));
    const Monitors suspects = search.held();
    const bool dry = plan.depth == Depth::kDryRun;
    Holds holds = announce(instruments, controls, plan, history.collector(), search, suspects);
    if (suspects.empty()) instruments.tell(notice::NobodyToPause{});
    if (!holds.empty())
        instruments.tell(notice::PauseLimits{dry, holds.size(), plan.pause_ns, plan.total_ns});
    if (dry) return Trials();

    const bool probe_fits = watched.probe_ns <= Pauser::longest_probe_ns(plan);
    Pauser pauser(instruments, controls, store, plan, history, std::move(holds),
                  probe_fits ? watched.probe_ns : 0);
    Rounds rounds(instruments, controls, pauser, search, plan, watched);
    const Result<> done = rounds.run();
    const bool interrupted = done.failed_with(ErrorKind::kInterrupted);
    if (!done && !interrupted && !rounds.is_out_of_time()) return Failure(done.error());

    Trials trials = search.finish();
    trials.pause_ns = rounds.pause_ns();
    trials.most_pause_ns = plan.pause_ns;
    trials.unfit_probe_ns = probe_fits ? 0 : watched.probe_ns;
    trials.interrupted = interrupted;
    trials.cut_short = trials.cut_short || interrupted;
    trials.running = rounds.unpaused();
    trials.rests = rounds.rests();
    return trials;
}

}  // namespace rdt
