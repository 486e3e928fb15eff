#include "sim/answers/field_score.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/ensure.h"
#include "experiment/why.h"
#include "output/verdict_text.h"
#include "records/names.h"
#include "sim/answers/timeline.h"

namespace rdt::sim {
namespace {

using Source = FieldTruth::Source;

constexpr uint64_t kMostAttempts = 500;
constexpr double kTolerance = 0.05;
// A victim whose own load slows it by this much for a second may be told that it slows itself.
constexpr double kOwnSwing = 0.1;

struct Generator {
    Setting (*setting)(uint64_t seed);
    FieldScene (*scene)(const Setting& setting, uint64_t attempt);
};
// In the order of SceneSet.
constexpr std::array<Generator, 2> kGenerators = {
    {{tuning::draw_setting, tuning::draw_scene}, {held_out::draw_setting, held_out::draw_scene}}};

// What one run can learn, from the machine's sources and from how the scene unfolds.
struct Means {
    const Setting& machine;
    bool confirm = false;

    [[nodiscard]] bool can_pause(const Source& it) const { return confirm && !it.cgroup.empty(); }
    [[nodiscard]] bool has_probe_for(const Source& it) const {
        return can_pause(it) && machine.probe;
    }
    // Waits need no baseline, and everything else needs a time without the harm.
    [[nodiscard]] bool has_contrast(const Source& it) const {
        return it.makes_it_wait || !it.steady || can_pause(it);
    }
    [[nodiscard]] bool has_counters_for(const Source& it) const {
        if (it.makes_it_wait) return true;
        if (it.cause == Cause::kNuma) return machine.rdt;
        if (it.cause == Cause::kSmt || it.cause == Cause::kClock) return machine.pmu;
        return machine.pmu || machine.rdt;
    }
    [[nodiscard]] bool shows_cause(const Source& it) const {
        return has_contrast(it) && has_counters_for(it);
    }
    [[nodiscard]] bool shows(const Source& it) const {
        return shows_cause(it) || has_probe_for(it);
    }
    [[nodiscard]] bool measures(const Source& it) const {
        return it.makes_it_wait || has_probe_for(it) || (has_contrast(it) && machine.pmu);
    }
};

class Judge {
public:
    Judge(const FieldScene& scene, const FieldTruth& truth, bool confirm)
        : truth_(truth),
          means_{scene.setting, confirm},
          script_(script_of(scene, confirm ? Showing::kConfirmed : Showing::kWatched)) {
        for (const Source& it : truth.sources())
            if (it.major) (means_.shows(it) ? shown_ : hidden_).push_back(it);
    }

    Judgement judge() && {
        if (const Result<> asked = ask(); !asked)
            return {{.scenes = 1}, false, describe() + "  failed: " + asked.error().message + "\n"};
        unharmed_ = replay([](const Source&) { return true; });
        judge_suspects();
        if (!(shown_.empty() ? is_fair_without_evidence() : has_right_cause()))
            faults_.emplace_back("cause");
        score_.right = faults_.empty() ? 1 : 0;
        score_.undecided = verdict_.cause == Cause::kUnknown ? 1 : 0;
        judge_slowdown();
        return {score_, shown_.empty() && !hidden_.empty(),
                faults_.empty() ? "" : describe() + describe_verdict()};
    }

private:
    Result<> ask() {
        Stage stage(script_.seed, script_.cache, script_.hardware);
        actual_.record(stage);
        script_.play(stage);
        stage.world.pass(kRunOpensNs - kSecond);
        stage.open();
        watched_from_ns_ = stage.now_ns();
        const WhyPlan plan{.victim = kVictim,
                           .watch_ns = (means_.confirm ? 3 : 10) * kSecond,
                           .depth = means_.confirm ? Depth::kConfirm : Depth::kWatch,
                           .seed = script_.seed};
        verdict_ = verdict_of(TRY(ask_why(stage, stage.controls, stage.store, plan)));
        ended_ns_ = stage.now_ns();
        pauses_ = stage.kernel.pauses;
        return {};
    }

    // Plays the scene for as long as the run took, without the sources that are left out.
    [[nodiscard]] Timeline replay(const std::function<bool(const Source&)>& is_left_out) const {
        Timeline timeline;
        Stage stage(script_.seed, script_.cache, script_.hardware);
        stage.is_absent = [&](const std::string& cgroup) {
            return std::ranges::any_of(truth_.sources(), [&](const Source& it) {
                return it.cgroup == cgroup && is_left_out(it);
            });
        };
        stage.has_mishaps = !stage.is_absent("");
        timeline.record(stage);
        script_.play(stage);
        stage.world.pass(ended_ns_ - stage.now_ns());
        return timeline;
    }

    [[nodiscard]] const Accused* find(const std::string& cgroup) const {
        const auto it = std::ranges::find(verdict_.suspects, cgroup, &Accused::monitor);
        return it != verdict_.suspects.end() ? &*it : nullptr;
    }
    [[nodiscard]] bool names(const std::string& cgroup) const {
        const Accused* it = find(cgroup);
        return it != nullptr && it->confirmed.value_or(true);
    }
    [[nodiscard]] bool ended_as(const std::string& cgroup, TestOutcome outcome) const {
        const Accused* it = find(cgroup);
        return it != nullptr && it->outcome == outcome;
    }

    void judge_suspects() {
        for (const Accused& it : verdict_.suspects) {
            if (!it.confirmed.value_or(true) || !truth_.is_innocent(it.monitor)) continue;
            score_.innocent_named = 1;
            faults_.push_back("named innocent " + it.monitor);
        }
        for (const Source& it : truth_.sources()) {
            if (!it.major || !ended_as(it.cgroup, TestOutcome::kCleared)) continue;
            score_.culprit_cleared = 1;
            faults_.push_back("cleared " + it.cgroup);
        }
        bool confirmed = true;
        for (const Source& it : shown_) {
            if (it.cgroup.empty()) continue;
            score_.with_culprits = 1;
            confirmed = confirmed && ended_as(it.cgroup, TestOutcome::kConfirmed);
            if (!names(it.cgroup)) faults_.push_back("missed " + it.cgroup);
        }
        score_.all_confirmed = confirmed ? score_.with_culprits : 0;
    }

    // Whether the verdict's cause did at least half as much harm as the worst of these.
    [[nodiscard]] bool rivals(const std::vector<Source>& sources) const {
        std::map<Cause, double> parts = truth_.by_cause();
        double worst = kNoHarm;
        for (const Source& it : sources) worst = std::max(worst, parts[it.cause]);
        return parts[verdict_.cause] >= worst / 2;
    }

    // A probe can show a culprit, but not through what it does its harm.
    [[nodiscard]] bool has_right_cause() const {
        const bool only_by_probe =
            std::ranges::any_of(shown_, [&](const Source& it) { return !means_.shows_cause(it); });
        return rivals(shown_) || (only_by_probe && verdict_.cause == Cause::kUnknown);
    }

    [[nodiscard]] bool rightly_blames_own_swings() const {
        return shown_.empty() && verdict_.cause == Cause::kSelf &&
               unharmed_.swing(watched_from_ns_, ended_ns_) >= kOwnSwing;
    }

    // Without harm, or with harm that the run cannot trace, it must invent none. It must not give
    // the all-clear either if the machine has counters that bear on the harm, and it should then
    // point at a steady culprit as worth an experiment.
    [[nodiscard]] bool is_fair_without_evidence() const {
        bool suspicious = false;
        bool has_candidate = false;
        bool points_at_one = false;
        for (const Source& it : hidden_) {
            suspicious = suspicious || means_.has_counters_for(it) || means_.measures(it);
            has_candidate = has_candidate || (means_.has_counters_for(it) && !it.cgroup.empty());
            points_at_one = points_at_one || names(it.cgroup) ||
                            std::ranges::count(verdict_.candidates, it.cgroup) > 0;
        }
        if (has_candidate && !points_at_one) return false;
        if (verdict_.cause == Cause::kNone) return !suspicious;
        return verdict_.cause == Cause::kUnknown || rightly_blames_own_swings() ||
               (!hidden_.empty() && rivals(hidden_));
    }

    // The truth is taken from this very run, over the time that the verdict speaks of.
    [[nodiscard]] double slowdown_from(const Timeline& reference) const {
        const uint64_t from_ns = verdict_.harm.start_ns.value_or(watched_from_ns_);
        const uint64_t to_ns = verdict_.harm.end_ns.value_or(ended_ns_);
        return (actual_.between(from_ns, to_ns, pauses_).cost() /
                reference.between(from_ns, to_ns, pauses_).cost()) -
               1;
    }

    void judge_slowdown() {
        const auto measured = [&](const Source& it) { return means_.measures(it); };
        const std::optional<Slowdown>& stated = verdict_.slowdown;
        if (stated ? rightly_blames_own_swings() : std::ranges::none_of(shown_, measured)) return;
        score_.slowdowns = 1;
        const double whole = slowdown_from(unharmed_);
        if (!stated) {
            faults_.push_back(fmt::format("no slowdown, truly {:.2f}", whole));
            return;
        }
        // It may leave out what it cannot measure, if its upper bound leaves room for that.
        double truth = whole;
        if (!std::ranges::all_of(truth_.sources(), measured) &&
            stated->high.value_or(whole) >= whole - kTolerance) {
            const double part = slowdown_from(replay(measured));
            if (std::abs(stated->value - part) < std::abs(stated->value - whole)) truth = part;
        }
        const double error = std::abs(stated->value - truth);
        score_.slowdowns_close = error <= kTolerance ? 1 : 0;
        score_.slowdowns_near = error <= std::max(kTolerance, truth / 10) ? 1 : 0;
        if (score_.slowdowns_close == 0)
            faults_.push_back(fmt::format("slowdown {:.2f}, truly {:.2f}", stated->value, truth));
    }

    [[nodiscard]] std::string describe() const {
        constexpr auto kPaces = std::to_array({"busy", "idle", "bursty"});
        constexpr auto kTimings = std::to_array({"steady", "late", "bursts"});
        const Setting& it = means_.machine;
        const auto with = [](bool has, const char* text) { return has ? text : ""; };
        std::string text = fmt::format(
            "seed {} {}: {} | {}; {}; {} victim{}{}{}{}{}{}{}\n  truth:", it.seed,
            means_.confirm ? "confirm" : "watch", fmt::join(faults_, "; "),
            kPlotNames.at(static_cast<size_t>(it.plot)),
            kTimings.at(static_cast<size_t>(it.schedule.timing)),
            kPaces.at(static_cast<size_t>(it.pace)), with(it.wanders_by_half, ", wanders by half"),
            with(it.pmu, ", PMU"), with(it.rdt, ", RDT"), with(it.short_of_rmids, ", few RMIDs"),
            with(it.smt, ", SMT"), with(means_.confirm && it.probe, ", probe"),
            with(means_.confirm && !it.cpu_controller, ", freezer"));
        for (const Source& source : truth_.sources())
            text +=
                fmt::format(" {} {} {:.2f}{}{};", source.cgroup, name_of(source.cause), source.harm,
                            with(source.steady, " steady"), with(!means_.shows(source), " hidden"));
        return text + "\n";
    }

    [[nodiscard]] std::string describe_verdict() const {
        return fmt::format("  said {}: {}\n", name_of(verdict_.cause),
                           fmt::join(verdict_.text, " "));
    }

    const FieldTruth& truth_;
    Means means_;
    Script script_;
    // The major sources of harm, by whether this run can show them.
    std::vector<Source> shown_;
    std::vector<Source> hidden_;

    Verdict verdict_;
    uint64_t watched_from_ns_ = 0;
    uint64_t ended_ns_ = 0;
    std::vector<ControlModel::Pause> pauses_;
    Timeline actual_;
    Timeline unharmed_;

    FieldScore score_{.scenes = 1};
    std::vector<std::string> faults_;
};

}  // namespace

void FieldScore::add(const FieldScore& other) {
    for (int FieldScore::* count :
         {&FieldScore::scenes, &FieldScore::right, &FieldScore::undecided,
          &FieldScore::innocent_named, &FieldScore::culprit_cleared, &FieldScore::with_culprits,
          &FieldScore::all_confirmed, &FieldScore::slowdowns, &FieldScore::slowdowns_close,
          &FieldScore::slowdowns_near})
        this->*count += other.*count;
}

FieldCase::FieldCase(uint64_t seed, SceneSet set) {
    const Generator& generator = kGenerators.at(static_cast<size_t>(set));
    const Setting setting = generator.setting(seed);
    for (uint64_t attempt = 0; !truth_ || !truth_->is_clear_cut(); attempt++) {
        ensure(attempt < kMostAttempts, "every seed has a scene whose truth is clear-cut");
        scene_ = generator.scene(setting, attempt);
        truth_ = std::make_unique<FieldTruth>(scene_);
    }
}

Judgement FieldCase::judge(bool confirm) const { return Judge(scene_, *truth_, confirm).judge(); }

}  // namespace rdt::sim
