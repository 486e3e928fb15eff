// Seeded scenes as an on-call engineer meets them, on which `why` is judged. There are two sets.
// The analysis is developed on those of field_tuning.cpp. Those of field_held_out.cpp give the
// published figures, so change neither them nor the analysis to suit the other.
//
// field.cpp plays a scene, field_truth.h says who is to blame in it, and field_score.h holds a
// verdict to that. docs/verdict-scenes.md states the rules.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/answers/counterfactuals.h"

namespace rdt::sim {

// The workloads warm their caches until then.
constexpr uint64_t kRunOpensNs = 2 * kSecond;

enum class Plot : uint8_t {
    kCache,
    kTwoHogs,
    kBandwidth,
    kCpu,
    kSmt,
    kRemote,
    kClock,
    kQuota,
    kOwnWork,
    kNoHarm,
    kSeveral,
    kCrowd,
};
constexpr auto kPlotNames = std::to_array<std::string_view>(
    {"a cache hog", "two cache hogs", "a bandwidth hog", "CPU hogs", "an SMT sibling",
     "remote memory", "a lower clock", "a quota", "its own work", "no harm", "several causes",
     "dozens of neighbours"});

enum class VictimPace : uint8_t { kBusy, kIdle, kBursty };
enum class Timing : uint8_t { kSteady, kLate, kBursts };

// When a neighbour runs, or a mishap begins.
struct Schedule {
    Timing timing = Timing::kSteady;
    double lateness = 0;  // From 0 to 1, within the time in which a late start may fall.
    bool ends = false;    // A late neighbour stops again, unless an experiment is to follow.
    uint64_t seed = 0;    // For the lengths of its bursts.
};

// What is fixed for a seed, however often the rest of its scene has to be drawn.
struct Setting {
    uint64_t seed = 0;
    Plot plot = Plot::kNoHarm;
    bool pmu = false;
    bool rdt = false;
    bool smt = false;
    bool short_of_rmids = false;
    bool cpu_controller = false;
    bool probe = false;  // Only an experiment uses it.
    VictimPace pace = VictimPace::kBusy;
    bool wanders_by_half = false;
    Schedule schedule;
};

struct FieldScene {
    struct Thread {
        std::string cgroup;
        int cpu = 0;
        Habit habit;
        Load load;
        Schedule schedule;
        Wander wander;
        double misses_per_line = 1;
        bool planted = false;  // It is meant to do harm, which the decoys are not.
    };
    struct Mishap {
        Cause cause = Cause::kSelf;
        bool makes_it_wait = false;
        Schedule schedule;
        std::function<void(Stage&, std::span<Contention::Tenant* const> victim)> action;
    };
    struct Partition {
        std::string cgroup;
        std::string mask;
        std::string others_mask;
    };

    Setting setting;
    std::vector<Thread> threads;
    std::optional<Mishap> mishap;
    std::optional<Partition> partition;
    uint64_t probe_work_ns = 0;
};

namespace tuning {
Setting draw_setting(uint64_t seed);
FieldScene draw_scene(const Setting& setting, uint64_t attempt);
}  // namespace tuning

namespace held_out {
Setting draw_setting(uint64_t seed);
FieldScene draw_scene(const Setting& setting, uint64_t attempt);
}  // namespace held_out

enum class Showing : uint8_t {
    kAverage,  // Nothing wanders, and everything happens from the start.
    kWatched,
    kConfirmed,  // What starts late does so within the shorter watch of `--confirm`.
};

// The scene must outlive its script.
Script script_of(const FieldScene& scene, Showing showing);

}  // namespace rdt::sim
