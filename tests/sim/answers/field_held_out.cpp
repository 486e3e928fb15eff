// The scenes that give the published figures. They were written without sight of the analysis or of
// any verdict. Do not change them to suit the analysis.
//
// A scene is a host: a victim on L3 0, whatever harms it, and the other pods. L3 1 shares the
// victim's memory, and L3 2 is in the other package. No expression draws twice, except in braces,
// because compilers evaluate operands in different orders.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "sim/answers/field.h"

namespace rdt::sim::held_out {
namespace {

constexpr int kL3s = 3;
constexpr int kCpusInL3 = 16;
constexpr int kOwnL3 = 0;
constexpr int kNextL3 = 1;
constexpr int kFarL3 = 2;
constexpr double kMebibyte = 1 << 20;

struct Range {
    double low = 0;
    double high = 0;
};

// The standard distributions differ between libraries, so these are written out.
class Dice {
public:
    Dice(uint64_t seed, uint64_t stream) {
        std::seed_seq words{seed, seed >> 32, stream};
        random_.seed(words);
    }

    uint64_t bits() { return random_(); }
    double in(Range it) { return it.low + ((it.high - it.low) * unit()); }
    // Each doubling within the range is equally likely.
    double scale(Range it) { return it.low * std::pow(it.high / it.low, unit()); }
    int count(int low, int high) { return low + static_cast<int>(bits() % (high - low + 1)); }
    bool chance(double odds) { return unit() < odds; }
    const auto& one_of(const auto& items) { return items[bits() % std::size(items)]; }

private:
    double unit() { return std::ldexp(static_cast<double>(bits() >> 11), -53); }

    std::mt19937_64 random_;
};

// A kind of program. The rates are those of Habit, for each thread.
struct Program {
    const char* name = "";
    int fewest_threads = 1;
    int most_threads = 1;
    Range set_mib;  // Its threads divide this among them.
    bool smooth = true;
    Range reuse;
    Range stream;
    Range stall;
    Range ipc;
    // A victim's pace replaces these two.
    Range busy{0.85, 0.99};  // The share of the time for which a thread wants to run,
    Range run_ms{40, 400};   // and for how long at a time.
};

// clang-format off
// Victims whose data fits in the cache, as long as they can keep it there.
constexpr auto kCachedServices = std::to_array<Program>({
    // name        threads  set_mib    smooth  reuse       stream        stall        ipc
    {"sessions",   1, 2,    {10, 22},  true,   {1.5, 4},   {0.01, 0.06}, {0.45, 0.8}, {1, 1.6}},
    {"ranker",     1, 3,    {12, 24},  false,  {3, 8},     {0.02, 0.15}, {0.2, 0.35}, {2.2, 3.2}},
    {"routes",     1, 2,    {14, 26},  true,   {0.8, 2},   {0, 0.03},    {0.7, 1.2},  {1.2, 1.8}},
    {"checkout",   2, 4,    {8, 18},   true,   {1.5, 3},   {0.1, 0.35},  {0.35, 0.6}, {1.1, 1.7}}});
// Victims that wait for memory even when they are alone.
constexpr auto kMemoryServices = std::to_array<Program>({
    {"graph",      1, 3,    {200, 900}, true,  {0.5, 1.2}, {0, 0.05},    {0.6, 1.1},  {1, 1.5}},
    {"broker",     1, 2,    {1, 3},    true,   {0.5, 1},   {1.2, 2.6},   {0.22, 0.4}, {1.3, 2}},
    {"vectors",    1, 2,    {3, 6},    false,  {1, 2},     {1.5, 3},     {0.2, 0.35}, {2, 3}}});
// Victims that need little but a CPU.
constexpr auto kComputeServices = std::to_array<Program>({
    {"ingress",    2, 4,    {0.5, 2},  true,   {0.3, 1},   {0.01, 0.06}, {0.25, 0.4}, {1.8, 2.8}},
    {"pricing",    1, 3,    {0.2, 1},  false,  {0.2, 0.8}, {0, 0.02},    {0.3, 0.5},  {2, 3.2}}});

// Jobs that fill a cache.
constexpr auto kCacheFillers = std::to_array<Program>({
    {"compaction", 1, 2,   {2, 6},    true,   {0.5, 1},   {4, 9},       {0.08, 0.15}, {1.4, 2.2}},
    {"shuffle",    1, 3,   {40, 160}, false,  {2, 5},     {0.2, 0.8},   {0.15, 0.3},  {1.3, 2}},
    {"heap-gc",    2, 4,   {80, 300}, true,   {1.2, 3},   {0.1, 0.4},   {0.3, 0.55},  {0.9, 1.4}},
    {"training",   1, 2,   {26, 56},  false,  {4, 10},    {0.3, 1},     {0.1, 0.2},   {2.2, 3.4}}});
// Jobs that load the memory.
constexpr auto kMemoryMovers = std::to_array<Program>({
    {"checkpoint", 2, 3,    {0.5, 1},  false,  {0.1, 0.3}, {6, 14},      {0.06, 0.11}, {0.8, 1.4}},
    {"stencil",    3, 6,    {2, 6},    false,  {1, 2},     {2.5, 5},     {0.1, 0.18},  {1.8, 2.8}},
    {"llm",        2, 3,    {1, 4},    true,   {0.5, 1.5}, {7, 16},      {0.06, 0.1},  {2, 3}}});
// Jobs that compute.
constexpr auto kCrunchers = std::to_array<Program>({
    {"transcode",  1, 3,    {1, 4},    true,   {0.5, 1.5}, {0.02, 0.1},  {0.1, 0.2},   {2.2, 3.2}},
    {"risk",       1, 3,    {0.1, 0.5}, false, {0.1, 0.5}, {0, 0.01},    {0.3, 0.4},   {2, 3.4}},
    {"ci-runner",  1, 3,    {1, 4},    true,   {0.4, 1.2}, {0.02, 0.08}, {0.4, 0.7},   {1, 1.6},
     {0.55, 0.9}, {60, 600}},
    {"thumbnails", 1, 2,    {0.5, 2},  true,   {0.5, 1.5}, {0.03, 0.12}, {0.15, 0.3},  {1.8, 2.8},
     {0.4, 0.75}, {10, 60}}});

// It holds much of a cache, and moves little.
constexpr Program kResident =
    {"catalogue",  1, 2,    {14, 28},  true,   {2, 5},     {0.01, 0.08}, {0.3, 0.6},   {1.2, 2},
     {0.4, 0.9}, {20, 80}};
constexpr Program kWebApp =
    {"webapp",     1, 2,    {1, 4},    true,   {0.5, 2},   {0.02, 0.15}, {0.35, 0.6},  {1, 1.8},
     {0.1, 0.5}, {8, 40}};
constexpr Program kSmallPod =
    {"pod",        1, 1,    {0.1, 0.8}, true,  {0.3, 1.5}, {0.01, 0.3},  {0.3, 0.7},   {0.8, 1.8},
     {0.005, 0.06}, {3, 20}};
constexpr Program kSidecar =
    {"sidecar",    1, 1,    {0.1, 0.4}, true,  {0.3, 1},   {0.02, 0.2},  {0.3, 0.7},   {0.8, 1.4},
     {0.002, 0.01}, {0.3, 1.5}};
// clang-format on

using Harms = std::vector<Plot>;

bool has(const Harms& harms, Plot harm) { return std::ranges::find(harms, harm) != harms.end(); }

bool is_mishap(Plot harm) {
    return harm == Plot::kRemote || harm == Plot::kClock || harm == Plot::kQuota ||
           harm == Plot::kOwnWork;
}

// These depend on the seed alone, so that drawing a scene again does not favour the easy ones.
Harms harms_of(uint64_t seed, Plot plot) {
    using enum Plot;
    Dice dice(seed, 0);
    if (plot == kNoHarm) return {};
    if (plot == kTwoHogs) return {kCache, kCache};
    if (plot == kCrowd) return {dice.one_of(std::array{kCache, kCache, kBandwidth, kCpu, kSmt})};
    if (plot == kCpu) return Harms(dice.one_of(std::array{1U, 1U, 2U, 3U}), kCpu);
    if (plot != kSeveral) return {plot};
    const std::vector<Harms> mixtures = {
        {kCache, kCpu},     {kCache, kSmt},  {kCache, kBandwidth}, {kBandwidth, kCpu},
        {kBandwidth, kSmt}, {kCpu, kSmt},    {kCpu, kClock},       {kCache, kClock},
        {kSmt, kQuota},     {kCpu, kRemote}, {kCache, kCpu, kSmt}, {kBandwidth, kCpu, kClock}};
    return dice.one_of(mixtures);
}

Schedule draw_schedule(Dice& dice) {
    const double which = dice.in({0, 1});
    const Timing changing = which < 0.78 ? Timing::kLate : Timing::kBursts;
    return {.timing = which < 0.38 ? Timing::kSteady : changing,
            .lateness = dice.in({0, 1}),
            .ends = dice.chance(0.25),
            .seed = dice.bits()};
}

// A mishap happens once, and a quota has to be there from the start.
Schedule fit_to_mishap(Schedule schedule, Plot harm) {
    if (schedule.timing == Timing::kBursts) schedule.timing = Timing::kLate;
    if (harm == Plot::kQuota) schedule.timing = Timing::kSteady;
    return schedule;
}

Load load_of(double busy, double run_ms) {
    const double run_ns = run_ms * kMillisecond;
    return {0, static_cast<uint64_t>(run_ns), static_cast<uint64_t>(run_ns * (1 - busy) / busy)};
}

class Host {
public:
    Host(const Setting& setting, uint64_t attempt)
        : setting_(setting),
          harms_(harms_of(setting.seed, setting.plot)),
          dice_(setting.seed, 2 + attempt) {
        scene_.setting = setting;
    }

    FieldScene populate() && {
        add_victim();
        deal_cpus();
        // Half of the further causes come with the first, as the parts of one batch job would.
        for (bool first = true; const Plot harm : harms_) {
            const bool together = std::exchange(first, false) || dice_.chance(0.5);
            add_harm(harm, together ? setting_.schedule : draw_schedule(dice_));
        }
        add_decoys();
        add_small_pods();
        scene_.probe_work_ns = static_cast<uint64_t>(dice_.scale({3, 50}) * kMillisecond);
        return std::move(scene_);
    }

private:
    using Threads = std::span<FieldScene::Thread>;
    using Victim = std::span<Contention::Tenant* const>;

    // Returns the new threads, which are valid until more are added.
    Threads add(const std::string& cgroup, const Program& program, const std::vector<int>& cpus,
                const Schedule& schedule) {
        const auto threads = static_cast<double>(cpus.size());
        const Habit habit{.set_bytes = dice_.scale(program.set_mib) * kMebibyte / threads,
                          .reuse = dice_.in(program.reuse),
                          .stream = dice_.in(program.stream),
                          .smooth = program.smooth,
                          .remote = dice_.chance(0.3) ? dice_.in({0.01, 0.08}) : 0,
                          .stall_ns_per_byte = dice_.in(program.stall),
                          .sibling_cost = dice_.in({0.4, 0.8}),
                          .ipc = dice_.in(program.ipc)};
        const double busy = dice_.in(program.busy);
        const Load load = load_of(busy, dice_.scale(program.run_ms));
        const double by = setting_.wanders_by_half ? 0.5 : dice_.in({0.05, 0.2});
        const Wander wander{by, by, static_cast<uint64_t>(dice_.scale({100, 2000}) * kMillisecond)};
        // A program that stalls little is prefetched, and the PMU counts fewer of its lines.
        const double counted =
            dice_.in(habit.stall_ns_per_byte < 0.2 ? Range{0.3, 0.8} : Range{0.7, 1.15});
        for (const int cpu : cpus)
            scene_.threads.push_back({cgroup, cpu, habit, load, schedule, wander, counted});
        return Threads(scene_.threads).last(cpus.size());
    }

    // A name says nothing about guilt.
    Threads add_pod(const Program& program, const std::vector<int>& cpus, const Schedule& when) {
        std::string cgroup;
        do {
            cgroup = fmt::format("pods/{}-{:03x}", program.name, dice_.bits() % 0x1000);
        } while (std::ranges::count(scene_.threads, cgroup, &FieldScene::Thread::cgroup) > 0);
        return add(cgroup, program, cpus, when);
    }

    // Once an L3's CPUs are all taken, the neighbours begin to share them.
    Threads add_pod_in(int l3, const Program& program, const Schedule& when) {
        std::vector<int> cpus(dice_.count(program.fewest_threads, program.most_threads));
        std::vector<int>& deck = decks_.at(l3);
        for (int& cpu : cpus) {
            cpu = deck.front();
            std::ranges::rotate(deck, deck.begin() + 1);
        }
        return add_pod(program, cpus, when);
    }

    // The victim's cores are left out.
    void deal_cpus() {
        const int reserved = (victim_cpus_.back() | 1) + 1;
        for (int cpu = reserved; cpu < kL3s * kCpusInL3; cpu++) {
            std::vector<int>& deck = decks_.at(cpu / kCpusInL3);
            deck.insert(deck.begin() + dice_.count(0, static_cast<int>(deck.size())), cpu);
        }
    }

    std::span<const Program> suitable_victims() {
        if (has(harms_, Plot::kCache)) return kCachedServices;
        if (has(harms_, Plot::kBandwidth) || has(harms_, Plot::kRemote)) return kMemoryServices;
        const double which = dice_.in({0, 1});
        if (which < 0.45) return kCachedServices;
        if (which < 0.65) return kMemoryServices;
        return kComputeServices;
    }

    void add_victim() {
        const std::span<const Program> programs = suitable_victims();
        Program program = dice_.one_of(programs);
        victim_only_computes_ = programs.data() == kComputeServices.data();
        Schedule schedule;
        program.busy = {0.5, 0.95};
        program.run_ms = {4, 25};
        if (setting_.pace == VictimPace::kIdle) {
            // Few requests keep little data warm.
            program.set_mib = {program.set_mib.low / 3, program.set_mib.high / 3};
            program.busy = {0.015, 0.1};
            program.run_ms = {1, 6};
        } else if (setting_.pace == VictimPace::kBursty) {
            // Some drain a queue for seconds at a time. Such a victim could sleep through all the
            // time before a mishap, and nothing would then show it.
            if (std::ranges::none_of(harms_, is_mishap) && dice_.chance(0.35)) {
                schedule = {.timing = Timing::kBursts, .seed = dice_.bits()};
            } else {
                program.busy = {0.2, 0.5};
                program.run_ms = {25, 250};
            }
        }
        // Some pods are given whole cores, and run on both threads of each.
        const bool keeps_apart = has(harms_, Plot::kSmt) || has(harms_, Plot::kCpu) ||
                                 has(harms_, Plot::kOwnWork) || dice_.chance(0.7);
        const int threads = dice_.count(program.fewest_threads, program.most_threads);
        for (int i = 0; i < threads; i++) victim_cpus_.push_back(keeps_apart ? 2 * i : i);
        add(kVictim, program, victim_cpus_, schedule);
    }

    // At least half of the victim's CPUs or of their siblings. The probe runs on the first.
    std::vector<int> beside_victim(int offset) {
        const int all = static_cast<int>(victim_cpus_.size());
        std::vector<int> cpus = victim_cpus_;
        cpus.resize(dice_.count((all + 1) / 2, all));
        for (int& cpu : cpus) cpu += offset;
        return cpus;
    }

    // Most are in the victim's package. A few are in the other, with their memory in the victim's.
    Threads add_memory_hog(const Schedule& when) {
        const Program& program = dice_.one_of(kMemoryMovers);
        const double where = dice_.in({0, 1});
        if (where < 0.25 && !has(harms_, Plot::kCache)) return add_pod_in(kOwnL3, program, when);
        if (where < 0.9) return add_pod_in(kNextL3, program, when);
        const Threads threads = add_pod_in(kFarL3, program, when);
        const double remote = dice_.in({0.8, 1});
        for (FieldScene::Thread& it : threads) it.habit.remote = remote;
        return threads;
    }

    Threads add_hog(Plot harm, const Schedule& when) {
        if (harm == Plot::kCache) return add_pod_in(kOwnL3, dice_.one_of(kCacheFillers), when);
        if (harm == Plot::kBandwidth) return add_memory_hog(when);
        const Program& program = dice_.one_of(kCrunchers);
        return add_pod(program, beside_victim(harm == Plot::kSmt ? 1 : 0), when);
    }

    void add_harm(Plot harm, const Schedule& when) {
        if (is_mishap(harm)) {
            scene_.mishap = mishap(harm);
            scene_.mishap->schedule = fit_to_mishap(when, harm);
            return;
        }
        for (FieldScene::Thread& it : add_hog(harm, when)) it.planted = true;
    }

    static FieldScene::Mishap on_each_thread(Cause cause, bool makes_it_wait, auto change) {
        return {cause, makes_it_wait, {}, [change](Stage& /*stage*/, Victim victim) {
                    for (Contention::Tenant* it : victim) change(*it);
                }};
    }

    FieldScene::Mishap mishap(Plot harm) {
        if (harm == Plot::kQuota) return quota();
        if (harm == Plot::kOwnWork) return own_work();
        if (harm == Plot::kRemote) {
            const double share = dice_.in({0.55, 1});
            return on_each_thread(Cause::kNuma, false,
                                  [share](Contention::Tenant& it) { it.habit.remote = share; });
        }
        // A power cap, or a package that is too hot.
        const double share = dice_.in({0.5, 0.85});
        return {Cause::kClock, false, {}, [share](Stage& stage, Victim /*victim*/) {
                    stage.contention.set_clock(0, share);
                }};
    }

    // A limit below what the victim wants while it is at work.
    FieldScene::Mishap quota() {
        const Load& load = scene_.threads.front().load;
        const double busy =
            static_cast<double>(load.run_ns) / static_cast<double>(load.run_ns + load.sleep_ns);
        const double wanted = std::max(busy, 0.6) * static_cast<double>(victim_cpus_.size());
        const uint64_t period_ms = dice_.chance(0.85) ? 100 : 50;
        const auto quota_ms =
            static_cast<uint64_t>(dice_.in({0.45, 0.9}) * wanted * static_cast<double>(period_ms));
        return {Cause::kSelf, true, {}, [quota_ms, period_ms](Stage& stage, Victim victim) {
                    stage.world.set_quota(*victim.front()->task->in, quota_ms * kMillisecond,
                                          period_ms * kMillisecond);
                }};
    }

    // Its threads are pinned to one CPU by mistake, its data outgrows the cache, or a query that
    // has lost its index reads whole tables.
    FieldScene::Mishap own_work() {
        const double which = dice_.in({0, 1});
        if (which < 0.35 && victim_cpus_.size() > 1)
            return on_each_thread(Cause::kSelf, true,
                                  [](Contention::Tenant& it) { it.task->cpus = {0}; });
        if (which < 0.7) {
            const double times = dice_.scale({2.5, 8});
            return on_each_thread(Cause::kSelf, false,
                                  [times](Contention::Tenant& it) { it.habit.set_bytes *= times; });
        }
        const double more = dice_.scale({0.4, 2});
        return on_each_thread(Cause::kSelf, false,
                              [more](Contention::Tenant& it) { it.habit.stream += more; });
    }

    // Jobs that start on the hour start together, whether or not they do harm.
    Schedule decoy_schedule() {
        return dice_.chance(0.25) ? setting_.schedule : draw_schedule(dice_);
    }

    void maybe_add(double odds, int l3, const Program& program) {
        if (dice_.chance(odds)) add_pod_in(l3, program, decoy_schedule());
    }

    void add_decoys() {
        maybe_add(0.3, kFarL3, dice_.one_of(kMemoryMovers));
        maybe_add(0.25, kFarL3, dice_.one_of(kCacheFillers));
        maybe_add(0.35, kNextL3, kResident);
        maybe_add(0.4, kOwnL3, dice_.one_of(kCrunchers));
        maybe_add(0.4, kOwnL3, kWebApp);
        if (dice_.chance(0.3)) add_pod(kSidecar, {dice_.count(0, 1)}, {});
        // A job can fill the victim's cache without harm, if the victim hardly uses it or has a
        // partition.
        if (victim_only_computes_) {
            maybe_add(0.5, kOwnL3, dice_.one_of(kCacheFillers));
        } else if (setting_.rdt && !has(harms_, Plot::kCache) && dice_.chance(0.25)) {
            scene_.partition = {kVictim, "ff8", "007"};
            maybe_add(0.8, kOwnL3, dice_.one_of(kCacheFillers));
        }
    }

    void add_small_pods() {
        const int fewest = setting_.short_of_rmids ? 7 : 2;
        const bool crowded = setting_.plot == Plot::kCrowd;
        const int pods = crowded ? dice_.count(24, 50) : dice_.count(fewest, fewest + 4);
        for (int i = 0; i < pods; i++) {
            const int l3 = dice_.count(0, kL3s - 1);
            const Program& program = dice_.chance(0.12) ? kWebApp : kSmallPod;
            add_pod_in(l3, program, dice_.chance(0.15) ? draw_schedule(dice_) : Schedule());
        }
    }

    const Setting& setting_;
    Harms harms_;
    Dice dice_;
    FieldScene scene_;
    std::vector<int> victim_cpus_;
    bool victim_only_computes_ = false;
    std::array<std::vector<int>, kL3s> decks_;  // The CPUs for neighbours, in the order of use.
};

}  // namespace

Setting draw_setting(uint64_t seed) {
    Dice dice(seed, 1);
    Setting it;
    it.seed = seed;
    it.plot = static_cast<Plot>(seed % kPlotNames.size());
    const Harms harms = harms_of(seed, it.plot);

    // Bare metal has both, a virtual machine a PMU at most, and some hosts lock perf away.
    const double sources = dice.in({0, 1});
    it.pmu = sources < 0.75;
    it.rdt = sources < 0.5 || sources >= 0.88;
    it.short_of_rmids = dice.chance(0.33) && it.rdt;
    it.smt = dice.chance(0.7) || has(harms, Plot::kSmt);
    it.cpu_controller = dice.chance(0.75) || has(harms, Plot::kQuota);
    it.probe = dice.chance(0.35);

    const double pace = dice.in({0, 1});
    if (pace < 0.3) it.pace = VictimPace::kBursty;
    if (pace >= 0.8 && !has(harms, Plot::kQuota)) it.pace = VictimPace::kIdle;
    it.wanders_by_half = dice.chance(0.5);
    it.schedule = draw_schedule(dice);
    if (is_mishap(it.plot)) it.schedule = fit_to_mishap(it.schedule, it.plot);
    return it;
}

FieldScene draw_scene(const Setting& setting, uint64_t attempt) {
    return Host(setting, attempt).populate();
}

}  // namespace rdt::sim::held_out
