#include "sim/answers/cases.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/ensure.h"
#include "experiment/size.h"
#include "output/sizing.h"
#include "sim/answers/operator.h"

namespace rdt::sim {
namespace {

constexpr double kMebibyte = 1 << 20;

struct Times {
    uint64_t from_ns = 0;
    uint64_t to_ns = kNever;
};

uint64_t seconds(double count) { return static_cast<uint64_t>(count * kSecond); }

// Each decoy looks guilty in one way, and does next to no harm.
void add_decoys(Stage& stage, Times times) {
    World& world = stage.world;
    stage.run(stage.add("pods/logship", 1, {.stream = stage.uniform(0.005, 0.03)}));
    if (world.one_in(2))  // This is heavy and starts with the harm, but is on another socket.
        stage.run(stage.add("pods/far", 2 * kCpusPerL3, {.stream = stage.uniform(5, 20)}),
                  times.from_ns, times.to_ns);
    if (world.one_in(2))  // This suffers along with the victim.
        stage.run(stage.add("pods/fellow", 2, {stage.uniform(2, 5) * kMebibyte, 3, 0.005}));
    if (world.one_in(2))  // This starts with the harm on the same L3, but only computes.
        stage.run(stage.add("pods/spinner", 3, {.stream = 0.001}), times.from_ns, times.to_ns);
    if (world.one_in(2)) {  // This is light, and comes and goes.
        Contention::Tenant& cron = stage.add("pods/cron", 4, {.stream = stage.uniform(0.01, 0.03)});
        for (double at = stage.uniform(0, 4); at < 120; at += stage.uniform(3, 6))
            stage.run(cron, seconds(at), seconds(at + stage.uniform(0.5, 2.5)));
    }
}

// Returns the fewest ways that keep a steady program within the default slowdown of its best speed.
int ways_needed(uint64_t seed, const CacheHardware& cache, const Habit& habit) {
    Stage stage(seed, {.ways = cache.ways});
    Contention::Tenant& alone = stage.add(kVictim, 0, habit);
    alone.wander.rates = 0;
    stage.run(alone);
    std::vector<double> costs;
    for (int ways = cache.least_ways; ways < cache.ways; ways++) {
        const Schemata mask = parse_schemata(fmt::format("L3:0={:x}", (1U << ways) - 1));
        ensure(stage.controls.allocation->set_schemata("", mask).has_value(), "the mask is valid");
        costs.push_back(true_cost(stage, alone));
    }
    const double allowed = (1 + SizeLimits().max_slowdown) * costs.back();
    return cache.least_ways +
           static_cast<int>(std::ranges::count_if(costs, [&](double it) { return it > allowed; }));
}

}  // namespace

void Score::add(const Score& other) {
    scenes += other.scenes;
    right += other.right;
    said += other.said;
}

Score judge_size(uint64_t seed) {
    constexpr auto kWays = std::to_array({11, 12, 15, 16, 20});
    const CacheHardware allocation{.ways = kWays.at(seed % kWays.size()),
                                   .least_ways = seed % 7 == 0 ? 2 : 1,
                                   .cdp = seed % 4 == 0};
    Stage stage(seed, allocation);
    const bool streams = stage.world.one_in(8);
    const double ways = stage.uniform(allocation.least_ways + 1, allocation.ways - 4);
    const double way_bytes =
        static_cast<double>(stage.world.hardware.cache_bytes) / allocation.ways;
    const Habit habit =
        streams ? Habit{.stream = stage.uniform(0.2, 5)}
                : Habit{ways * way_bytes, stage.uniform(2, 6), stage.uniform(0.005, 0.1)};
    stage.run(stage.add(kVictim, 0, habit));
    add_decoys(stage, {seconds(stage.uniform(0, 20))});
    if (stage.world.one_in(2))
        stage.run(stage.add("pods/hog", 5, {.stream = stage.uniform(2, 20)}));
    stage.open(kVictim);
    const Result<Records> records = ask_size(stage, stage.controls, stage.store,
                                             {{kVictim}, {.max_ways = allocation.ways - 1}});
    if (!records) return {1, 0, fmt::format("seed {}: {}\n", seed, records.error().message)};
    const Curve curve = std::get<Curve>(conclude_sizing(*records).at(0));
    const int needed = ways_needed(seed, allocation, habit);
    const int answer = curve.recommended_ways.value_or(allocation.least_ways);
    if (curve.answer != CurveAnswer::kCannotTell && std::abs(answer - needed) <= 1) return {1, 1};
    return {1, 0, fmt::format("seed {}, {} ways: {}\n", seed, needed, fmt::join(curve.text, " "))};
}

}  // namespace rdt::sim
