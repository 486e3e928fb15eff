#include "sim/answers/size_story.h"

#include <fmt/core.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <random>
#include <utility>
#include <vector>

#include "experiment/partition.h"
#include "experiment/size.h"
#include "experiment/why.h"
#include "output/curve_text.h"
#include "output/sizing.h"
#include "output/verdict_text.h"
#include "sim/answers/operator.h"

namespace rdt::sim {
namespace {

constexpr double kMebibyte = 1 << 20;
constexpr const char* kHog = "pods/hog";

// A machine with AMD's counters has AMD's allocation too.
CacheHardware cache_for(uint64_t seed) {
    std::mt19937_64 random(seed);
    if (stage_hardware(seed).on_demand)
        return {.ways = 16,
                .cdp = random() % 5 == 0,
                .bandwidth = BandwidthControl{BandwidthUnit::kEighths, 1, 1, 2048}};
    constexpr auto kWays = std::to_array({11, 12, 15, 20});
    const int ways = kWays.at(random() % kWays.size());
    return {.ways = ways,
            .least_ways = random() % 7 == 0 ? 2 : 1,
            .cdp = random() % 5 == 0,
            .device_ways = random() % 2 == 0 ? uint64_t{3} << (ways - 2) : 0,
            .bandwidth = BandwidthControl{}};
}

// Returns the words after the last occurrence of `command`, up to the end of its paragraph.
std::vector<std::string> words_after(std::string_view command, const std::string& text) {
    const size_t start = text.rfind(command);
    if (start == std::string::npos) return {};
    const std::string_view rest = std::string_view(text).substr(start + command.size());
    const auto words = split(rest.substr(0, rest.find('\n')), " .");
    return {words.begin(), words.end()};
}

class Play {
public:
    explicit Play(uint64_t seed) : seed_(seed), cache_(cache_for(seed)), stage_(seed, cache_) {}

    std::optional<Story> run() {
        draw();
        if (const Result<> told = tell(); !told) story_.log += told.error().message + '\n';
        return too_mild_ ? std::nullopt : std::optional(story_);
    }

private:
    Contention::Tenant& add(const std::string& cgroup, int cpu, const Habit& habit) {
        const uint64_t sleep_ns = stage_.world.between(1, 10) * kMillisecond;
        Contention::Tenant& it = stage_.add(cgroup, cpu, habit, {0, 20 * kMillisecond, sleep_ns});
        it.wander.rates = story_.wanders ? 0.3 : 0.1;
        tenants_.push_back(&it);
        return it;
    }

    void draw() {
        World& world = stage_.world;
        const uint64_t kind = world.below(10);
        story_.kind = kind < 6 ? HogHarm::kCache : kind < 9 ? HogHarm::kBandwidth : HogHarm::kBoth;
        story_.classes =
            static_cast<Classes>(world.one_in(3) ? 0 : world.below(kClassesNames.size()));
        story_.measure = static_cast<SpeedMeasure>(world.below(3));
        story_.smooth = world.one_in(2);
        story_.wanders = world.one_in(4);
        stage_.probes = story_.measure == SpeedMeasure::kProbe;
        stage_.pmu = story_.measure == SpeedMeasure::kIpc || (stage_.probes && world.one_in(2));
        steady_hog_ = world.one_in(4);

        const bool streams = story_.kind != HogHarm::kCache;
        victim_ = &add(kVictim, 0,
                       {.set_bytes = stage_.uniform(3, 20) * kMebibyte,
                        .reuse = stage_.uniform(1, 6),
                        .stream = streams ? stage_.uniform(0.5, 4) : stage_.uniform(0.005, 0.1),
                        .smooth = story_.smooth,
                        .stall_ns_per_byte = stage_.uniform(0.2, 0.6)});
        stage_.run(*victim_);
        stage_.run(add("pods/logship", 1, {.stream = stage_.uniform(0.005, 0.03)}));
        fellow_ = &add("pods/fellow", 2, {stage_.uniform(0.5, 4) * kMebibyte, 3, 0.005});
        stage_.run(*fellow_);
        if (world.one_in(3))
            stage_.run(add("pods/far", 2 * kCpusPerL3, {.stream = stage_.uniform(5, 20)}));

        const auto threads =
            static_cast<int>(story_.kind == HogHarm::kCache  ? 1
                             : story_.kind == HogHarm::kBoth ? world.between(4, 5)
                                                             : world.between(5, 8));
        const int first_cpu = story_.kind == HogHarm::kBandwidth ? kCpusPerL3 : 3;
        for (int i = 0; i < threads; i++)
            hogs_.push_back(
                &add(kHog, first_cpu + i, {.stream = stage_.uniform(streams ? 10 : 2, 20)}));
    }

    // Returns the line that gives a class these ways of L3 0.
    [[nodiscard]] std::string masks(int first_way, int ways) const {
        const uint64_t mask = ((uint64_t{1} << ways) - 1) << first_way;
        return fmt::format(
            fmt::runtime(cache_.cdp ? "L3CODE:0={0:x}\nL3DATA:0={0:x}" : "L3:0={0:x}"), mask);
    }

    Result<> make_classes() {
        Allocation& allocation = *stage_.controls.allocation;
        const bool amd = stage_.world.hardware.on_demand;
        switch (story_.classes) {
            case Classes::kAllOfPqos:
                for (int i = 1; i < cache_.classes; i++)
                    TRY(add_class(stage_, fmt::format("COS{}", i)));
                return {};
            case Classes::kByCpu:
                TRY(add_class(stage_, "COS1", amd ? "MB:0=64" : "MB:0=90"));
                return give_cpu(stage_, "COS1", 0);
            case Classes::kAnothersPartition:
                TRY(add_class(stage_, "fellow", masks(0, 2)));
                TRY(allocation.set_schemata("", parse_schemata(masks(2, cache_.ways - 2))));
                return allocation.move_thread(fellow_->task->pid, "fellow");
            case Classes::kSharedCap:
                TRY(add_class(stage_, "gold", amd ? "MB:0=64" : "MB:0=90"));
                TRY(allocation.move_thread(fellow_->task->pid, "gold"));
                return allocation.move_thread(victim_->task->pid, "gold");
            case Classes::kNone:
                break;
        }
        return {};
    }

    // Returns how long the victim's work takes. The loads stop wandering meanwhile, so that a short
    // measurement is exact.
    double true_cost() {
        for (Contention::Tenant* it : tenants_) it->wander.rates = 0;
        const Spent hog_before = stage_.spent(kHog);
        const double cost = sim::true_cost(stage_, *victim_);
        hog_spent_ = stage_.spent(kHog);
        hog_spent_.add(hog_before, -1);
        for (Contention::Tenant* it : tenants_) it->wander.rates = story_.wanders ? 0.3 : 0.1;
        return cost;
    }

    // Each command has an engine of its own, which has gone when it returns.
    auto command(const auto& ask) {
        stage_.open();
        auto answer = ask();
        for (Tracer& tracer : stage_.scene.tracers) stage_.scene.stop(tracer);
        return answer;
    }

    Result<Verdict> why(bool confirm) {
        const WhyPlan plan{.victim = kVictim,
                           .watch_ns = (confirm ? 3 : 10) * kSecond,
                           .depth = confirm ? Depth::kConfirm : Depth::kWatch,
                           .seed = seed_};
        Verdict verdict = verdict_of(
            TRY(command([&] { return ask_why(stage_, stage_.controls, stage_.store, plan); })));
        story_.log += fmt::format("$ why\n{}\n", fmt::join(verdict.text, "\n"));
        return verdict;
    }

    Result<Sized> size(const SizePlan& plan) {
        story_.log += fmt::format("$ size {}\n", fmt::join(plan.services, " "));
        const std::string before = stage_.kernel.state();
        Sized sized = Sized::from(conclude_sizing(
            TRY(command([&] { return ask_size(stage_, stage_.controls, stage_.store, plan); }))));
        if (stage_.kernel.state() != before) return fail(EIO, "size has left a change behind");
        for (const Curve& curve : sized.curves) story_.log += format_curve(curve);
        story_.log += fmt::format("{}\n", fmt::join(sized.plan.text, "\n"));
        return sized;
    }

    // Runs the command that `why` ends with, after --confirm if it asks for that first. If `size`
    // has no room for a partition that the service needs, it runs again with the --max-ways that it
    // names.
    Result<CachePlan> follow_advice(const Verdict& verdict) {
        const auto advised = [](std::string_view command, const Verdict& it) {
            return words_after(command, fmt::format("{}", fmt::join(it.text, "\n")));
        };
        SizePlan plan{advised("  rdt-trace size ", verdict)};
        if (plan.services.empty() && !advised("--confirm`", verdict).empty())
            plan.services = advised("  rdt-trace size ", TRY(why(true)));
        if (plan.services.empty()) return fail(ENODATA, "why did not end with a size command");
        const Sized sized = TRY(size(plan));
        const std::vector<std::string> more = words_after("with --max-ways ", sized.text());
        if (more.empty() || sized.plan.services.front().treatment == Treatment::kLeave)
            return sized.plan;
        story_.took_more_ways = true;
        plan.limits.max_ways = static_cast<int>(parse_number(more.front()).value_or(0));
        return TRY(size(plan)).plan;
    }

    Result<> restart_victim(const CachePlan& plan) {
        victim_ = &restart(stage_, *victim_);
        tenants_.push_back(victim_);
        if (story_.classes == Classes::kSharedCap)
            TRY(stage_.controls.allocation->move_thread(victim_->task->pid, "gold"));
        return join_classes(stage_, plan);
    }

    Result<> tell() {
        TRY(make_classes());
        const CacheLayout before = TRY(read_layout(stage_.controls));
        const double unharmed = true_cost();
        // Watching finds only a hog that starts meanwhile. A steady one takes --confirm.
        for (Contention::Tenant* it : hogs_) stage_.run(*it, steady_hog_ ? 0 : 5 * kSecond);
        const Result<Verdict> verdict = why(steady_hog_);
        story_.harm = story_.harm_left = (true_cost() / unharmed) - 1;
        too_mild_ = story_.harm < kLeastHarm;
        if (too_mild_) return {};
        const double hog_cost = hog_spent_.cost();
        story_.restored = TRY(read_layout(stage_.controls)) == before;

        CachePlan plan = TRY(follow_advice(TRY(verdict)));
        story_.restored = false;
        if (plan.commands.empty()) plan.classes.clear();  // It is not recommended.
        TRY(apply_plan(stage_, plan));
        TRY(restart_victim(plan));
        story_.harm_left = (true_cost() / unharmed) - 1;
        story_.hog_speed = hog_cost / hog_spent_.cost();
        const Verdict again = TRY(why(true));
        story_.still_accused = again.slowdown &&
                               again.slowdown->value > (1 - kCure) * story_.harm &&
                               std::ranges::any_of(again.suspects, [](const Accused& it) {
                                   return it.monitor == kHog && it.confirmed.value_or(false);
                               });
        TRY(undo_plan(stage_, plan));
        story_.restored = TRY(read_layout(stage_.controls)) == before;
        return {};
    }

    uint64_t seed_;
    CacheHardware cache_;
    Stage stage_;
    Story story_;
    bool steady_hog_ = false;
    bool too_mild_ = false;
    Spent hog_spent_;  // During the last call of true_cost().
    Contention::Tenant* victim_ = nullptr;
    Contention::Tenant* fellow_ = nullptr;
    std::vector<Contention::Tenant*> hogs_;
    std::vector<Contention::Tenant*> tenants_;
};

}  // namespace

std::optional<Story> play_story(uint64_t seed) { return Play(seed).run(); }

}  // namespace rdt::sim
