// The scenes on which the analysis is developed and tested. They give no published figure.
//
// The victim runs on L3 0. L3 1 shares its memory, and L3 2 is in the other package. No expression
// draws twice, except in braces, because compilers evaluate operands in different orders.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "sim/answers/field.h"

namespace rdt::sim::tuning {
namespace {

constexpr double kMiB = 1 << 20;

class Dice {
public:
    Dice(uint64_t seed, uint64_t stream) {
        std::seed_seq words{seed, seed >> 32, stream};
        random_.seed(words);
    }

    uint64_t bits() { return random_(); }
    double real(double low, double high) {
        return low + ((high - low) * std::ldexp(static_cast<double>(bits() >> 11), -53));
    }
    // Each doubling within the range is as likely as any other.
    double scale(double low, double high) { return low * std::pow(high / low, real(0, 1)); }
    uint64_t ms(double low, double high) {
        return static_cast<uint64_t>(scale(low, high) * kMillisecond);
    }
    int count(int low, int high) { return low + static_cast<int>(bits() % (high - low + 1)); }
    bool chance(double share) { return real(0, 1) < share; }

    Schedule schedule() {
        const double when = real(0, 1);
        const Timing changing = when < 0.75 ? Timing::kLate : Timing::kBursts;
        return {when < 0.3 ? Timing::kSteady : changing, real(0, 1), chance(0.25), bits()};
    }
    // It runs for `run_ns` at a time, and for a share of all time that lies in this range.
    Load duty(uint64_t run_ns, double low, double high) {
        const double sleep_ns = static_cast<double>(run_ns) * ((1 / scale(low, high)) - 1);
        return {0, run_ns, static_cast<uint64_t>(sleep_ns)};
    }

private:
    std::mt19937_64 random_;
};

struct Program {
    std::string name;
    Habit habit;
    Load load;
};

// An index is followed by pointers, and lives on the cache. A column store scans, and lives on
// memory. A database does some of each, and an API server mostly computes.
enum class Service : uint8_t { kIndex, kColumns, kDatabase, kApi };

Habit service_habit(Dice& dice, Service service) {
    // The set, in MiB, is that of all its threads.
    struct Ranges {
        std::pair<double, double> set, reuse, stream, stall;
    };
    constexpr std::array<Ranges, 4> kRanges = {{{{8, 22}, {0.8, 2.5}, {0.005, 0.06}, {0.45, 1}},
                                                {{0.5, 3}, {0.1, 0.5}, {0.7, 1.6}, {0.35, 0.7}},
                                                {{7, 18}, {0.7, 2}, {0.3, 0.8}, {0.45, 0.9}},
                                                {{1, 6}, {0.1, 0.8}, {0.01, 0.15}, {0.3, 0.7}}}};
    const Ranges& it = kRanges.at(static_cast<size_t>(service));
    const auto in = [&](const auto& range) { return dice.scale(range.first, range.second); };
    return {.set_bytes = in(it.set) * kMiB,
            .reuse = in(it.reuse),
            .stream = in(it.stream),
            .smooth = dice.chance(0.65),
            .remote = dice.chance(0.3) ? dice.real(0, 0.08) : 0,
            .stall_ns_per_byte = in(it.stall),
            .sibling_cost = dice.real(0.35, 0.75),
            .ipc = dice.real(1, 2.8)};
}

Load service_load(Dice& dice, VictimPace pace) {
    if (pace == VictimPace::kIdle) return dice.duty(dice.ms(1.5, 6), 0.015, 0.08);
    if (pace == VictimPace::kBursty) return dice.duty(dice.ms(30, 300), 0.2, 0.55);
    return dice.duty(dice.ms(3, 25), 0.55, 0.95);
}

// The prefetchers hide most of its misses.
Program scanner(Dice& dice) {
    constexpr auto kNames = std::to_array({"etl", "snapshot", "compactor", "inference"});
    return {kNames.at(dice.count(0, 3)),
            {.stream = dice.scale(1.8, 4.5),
             .stall_ns_per_byte = dice.real(0.08, 0.2),
             .ipc = dice.real(1.2, 3)},
            dice.duty(dice.ms(15, 120), 0.75, 0.98)};
}

// It probes a table that is about as large as the L3, or larger.
Program joiner(Dice& dice) {
    return {dice.chance(0.5) ? "hash-join" : "graph-rank",
            {.set_bytes = dice.scale(20, 90) * kMiB,
             .reuse = dice.scale(1, 3),
             .stream = dice.real(0, 0.3),
             .smooth = dice.chance(0.4),
             .stall_ns_per_byte = dice.real(0.2, 0.45),
             .ipc = dice.real(0.9, 2)},
            dice.duty(dice.ms(10, 80), 0.7, 0.97)};
}

Program cruncher(Dice& dice, double least_duty) {
    constexpr auto kNames = std::to_array({"ci-runner", "transcode", "gzip", "tls-proxy"});
    return {kNames.at(dice.count(0, 3)),
            {.set_bytes = dice.scale(0.1, 0.6) * kMiB,
             .reuse = dice.scale(0.05, 0.4),
             .stream = dice.scale(0.001, 0.015),
             .ipc = dice.real(1.8, 3.4)},
            dice.duty(dice.ms(4, 60), least_duty, 0.98)};
}

Program sidecar(Dice& dice, double most_duty) {
    constexpr auto kNames = std::to_array({"exporter", "envoy", "fluent-bit", "webhook", "cron"});
    return {kNames.at(dice.count(0, 4)),
            {.set_bytes = dice.scale(0.05, 0.5) * kMiB,
             .reuse = dice.scale(0.05, 0.5),
             .stream = dice.scale(0.003, 0.05),
             .ipc = dice.real(0.7, 1.8)},
            dice.duty(dice.ms(0.5, 5), most_duty / 10, most_duty)};
}

class Author {
public:
    Author(const Setting& setting, uint64_t attempt)
        : setting_(setting), story_(setting.seed, 1), dice_(setting.seed, 2 + attempt) {}

    FieldScene write() && {
        scene_.setting = setting_;
        scene_.probe_work_ns = dice_.ms(3, 30);
        const std::vector<Plot> harms = choose_harms();
        add_victim(choose_service(harms));
        // Further causes mostly have nothing to do with the first, and so keep their own time.
        Schedule when = setting_.schedule;
        for (const Plot harm : harms) {
            add_harm(harm, when);
            if (story_.chance(0.6)) when = story_.schedule();
        }
        add_decoys(harms);
        return std::move(scene_);
    }

private:
    std::vector<Plot> choose_harms() {
        std::vector<Plot> pool = {Plot::kCache, Plot::kBandwidth, Plot::kCpu};
        if (setting_.smt) pool.push_back(Plot::kSmt);
        const auto take = [&] {
            const Plot it = pool.at(story_.bits() % pool.size());
            std::erase(pool, it);
            return it;
        };
        if (setting_.plot == Plot::kNoHarm) return {};
        if (setting_.plot == Plot::kTwoHogs) return {Plot::kCache, Plot::kCache};
        if (setting_.plot == Plot::kCrowd) return {take()};
        if (setting_.plot != Plot::kSeveral) return {setting_.plot};
        pool.push_back(Plot::kClock);
        if (story_.chance(0.25)) return {take(), take(), take()};
        return {take(), take()};
    }

    Service choose_service(const std::vector<Plot>& harms) {
        const auto has = [&](Plot it) { return std::ranges::count(harms, it) > 0; };
        const auto any = static_cast<Service>(story_.count(0, 3));
        const bool needs_memory = has(Plot::kBandwidth) || has(Plot::kRemote);
        if (has(Plot::kRemote)) return Service::kColumns;
        if (!needs_memory && !has(Plot::kCache)) return any;
        if (any == Service::kDatabase || (needs_memory && has(Plot::kCache)))
            return Service::kDatabase;
        return needs_memory ? Service::kColumns : Service::kIndex;
    }

    // Each of its threads has a core to itself.
    void add_victim(Service service) {
        const int threads = dice_.count(1, 4);
        for (int i = 0; i < threads; i++) victim_cpus_.push_back(2 * i);
        Program it{"", service_habit(dice_, service), service_load(dice_, setting_.pace)};
        // A service with few requests touches less of its data.
        it.habit.set_bytes /= threads * (setting_.pace == VictimPace::kIdle ? 2 : 1);
        add_threads(kVictim, it, victim_cpus_, {}, false);
    }

    void add_harm(Plot harm, const Schedule& when) {
        const auto plant = [&](const Program& it, const std::vector<int>& cpus) {
            add(it, cpus, when, true);
        };
        if (harm == Plot::kCache) {
            const bool scans = story_.chance(0.55);
            const std::vector<int> cpus = spare_cpus(0, dice_.count(1, scans ? 3 : 2));
            plant(scans ? scanner(dice_) : joiner(dice_), cpus);
        } else if (harm == Plot::kBandwidth) {
            const std::vector<int> cpus = spare_cpus(1, dice_.count(3, 7));
            plant(scanner(dice_), cpus);
        } else if (harm == Plot::kCpu) {
            const int jobs = setting_.plot == Plot::kCpu ? story_.count(1, 3) : 1;
            for (int i = 0; i < jobs; i++) {
                const std::vector<int> cpus = beside_victim(0);
                plant(cruncher(dice_, 0.25), cpus);
            }
        } else if (harm == Plot::kSmt) {
            const std::vector<int> cpus = beside_victim(1);
            plant(cruncher(dice_, 0.55), cpus);
        } else {
            scene_.mishap = mishap(harm);
            if (harm != Plot::kQuota && when.timing != Timing::kSteady)
                scene_.mishap->schedule = {Timing::kLate, when.lateness};
        }
    }

    FieldScene::Mishap mishap(Plot harm) {
        const auto to_each_thread = [](Cause cause, bool waits, auto change) {
            return FieldScene::Mishap{cause, waits, {}, [change](Stage&, auto victim) {
                                          for (Contention::Tenant* it : victim) change(*it);
                                      }};
        };
        if (harm == Plot::kClock)  // A power cap, or a failed fan.
            return {Cause::kClock, false, {}, [share = dice_.real(0.55, 0.82)](Stage& stage, auto) {
                        stage.contention.set_clock(0, share);
                    }};
        if (harm == Plot::kRemote)  // Its node is full, so new pages come from the other.
            return to_each_thread(Cause::kNuma, false, [share = dice_.real(0.55, 1)](auto& it) {
                it.habit.remote = share;
            });
        if (harm == Plot::kQuota) return quota();
        if (setting_.pace != VictimPace::kIdle && story_.chance(0.35))  // Its cpuset shrinks.
            return to_each_thread(Cause::kSelf, true,
                                  [](auto& it) { it.task->cpus = {it.task->cpus.at(0) / 4 * 4}; });
        // A query loses its index, and scans.
        return to_each_thread(Cause::kSelf, false, [more = dice_.scale(0.4, 1.6)](auto& it) {
            it.habit.stream += more;
        });
    }

    // The limit was set near the average use, which bursts exceed.
    FieldScene::Mishap quota() {
        constexpr uint64_t kPeriodNs = 100 * kMillisecond;
        const Load& load = scene_.threads.front().load;
        const double usual_ns = static_cast<double>(victim_cpus_.size() * kPeriodNs * load.run_ns) /
                                static_cast<double>(load.run_ns + load.sleep_ns);
        const double share =
            setting_.pace == VictimPace::kBusy ? dice_.real(0.6, 0.9) : dice_.real(0.9, 1.6);
        const auto quota_ns = static_cast<uint64_t>(share * usual_ns / kMillisecond) * kMillisecond;
        return {Cause::kSelf, true, {}, [quota_ns](Stage& stage, auto victim) {
                    stage.world.set_quota(*victim.front()->task->in, quota_ns, kPeriodNs);
                }};
    }

    void add_decoys(const std::vector<Plot>& harms) {
        const bool quiet = harms.empty();
        // One deployment often starts several jobs, so some decoys begin with the harm.
        const auto decoy = [&](int l3, int most_threads, const Program& it) {
            const std::vector<int> cpus = spare_cpus(l3, dice_.count(1, most_threads));
            return add(it, cpus, dice_.chance(0.35) ? setting_.schedule : dice_.schedule(), false);
        };
        if (story_.chance(quiet ? 0.8 : 0.55) && setting_.plot != Plot::kRemote)
            decoy(2, 4, scanner(dice_));
        if (story_.chance(0.5)) decoy(0, 2, cruncher(dice_, 0.4));
        if (story_.chance(0.3)) decoy(1, 1, joiner(dice_));
        if (story_.chance(0.5)) {
            const Program it{"api", service_habit(dice_, Service::kApi),
                             service_load(dice_, VictimPace::kBusy)};
            const int l3 = dice_.count(0, 1);
            add(it, spare_cpus(l3, 1), {}, false);
        }
        // Either the scanner is fenced in, or the victim is protected from everyone.
        if (setting_.rdt && story_.chance(quiet ? 0.5 : 0.2)) {
            const std::string fenced = decoy(0, 1, scanner(dice_));
            const bool protects =
                story_.chance(0.5) && std::ranges::count(harms, Plot::kCache) == 0;
            scene_.partition = {protects ? kVictim : fenced, protects ? "ff8" : "003",
                                protects ? "007" : "ffc"};
        }
        // An agent may wake on the victim's own CPU, or on its sibling.
        if (story_.chance(0.4)) {
            const int cpu = dice_.count(0, 1);
            add(sidecar(dice_, 0.01), {cpu}, {}, false);
        }
        const int pods = setting_.plot == Plot::kCrowd ? story_.count(24, 48) : story_.count(1, 6);
        for (int i = 0; i < pods; i++) {
            const std::vector<int> cpus = spare_cpus(dice_.count(0, 2), 1);
            const Program it = sidecar(dice_, 0.2);
            add(it, cpus, dice_.chance(0.2) ? dice_.schedule() : Schedule(), false);
        }
    }

    // The first eight CPUs are left to the victim and its siblings. The rest are given out in turn.
    std::vector<int> spare_cpus(int l3, int count) {
        const int first = l3 == 0 ? 8 : 16 * l3;
        std::vector<int> cpus(count);
        for (int& cpu : cpus) cpu = first + (given_.at(l3)++ % (l3 == 0 ? 8 : 16));
        return cpus;
    }

    // Some of the victim's CPUs, or with an offset of 1 their siblings. The first serves the probe.
    std::vector<int> beside_victim(int offset) {
        std::vector<int> cpus;
        for (const int cpu : victim_cpus_)
            if (cpus.empty() || dice_.chance(0.65)) cpus.push_back(cpu + offset);
        return cpus;
    }

    // The number in a name is drawn, so that the order of the names says nothing about guilt.
    std::string add(const Program& it, const std::vector<int>& cpus, const Schedule& when,
                    bool planted) {
        std::string cgroup =
            fmt::format("pods/{}-{}{:02}", it.name, dice_.count(100, 999), scene_.threads.size());
        add_threads(cgroup, it, cpus, when, planted);
        return cgroup;
    }

    void add_threads(const std::string& cgroup, const Program& it, const std::vector<int>& cpus,
                     const Schedule& when, bool planted) {
        const double by = setting_.wanders_by_half ? 0.5 : dice_.real(0.08, 0.25);
        const Wander wander{by, by, dice_.ms(80, 1200)};
        // The PMU does not count what the prefetchers fetch, which is much of a scan.
        const double counted = it.habit.stream > 1 ? dice_.real(0.35, 0.9) : dice_.real(0.7, 1.1);
        for (const int cpu : cpus)
            scene_.threads.push_back(
                {cgroup, cpu, it.habit, it.load, when, wander, counted, planted});
    }

    const Setting& setting_;
    Dice story_;  // It falls alike in every attempt, so that drawing again favours no story.
    Dice dice_;
    FieldScene scene_;
    std::vector<int> victim_cpus_;
    std::array<int, 3> given_{};
};

}  // namespace

Setting draw_setting(uint64_t seed) {
    Dice dice(seed, 0);
    Setting it{.seed = seed, .plot = static_cast<Plot>(seed % kPlotNames.size())};
    const double sources = dice.real(0, 1);
    it.pmu = sources < 0.8;
    it.rdt = sources >= 0.25 && sources < 0.9;
    it.smt = dice.chance(0.65) || it.plot == Plot::kSmt;
    it.short_of_rmids = dice.chance(0.35) && it.rdt;
    it.cpu_controller = dice.chance(0.8) || it.plot == Plot::kQuota;
    it.probe = dice.chance(0.3);
    const double pace = dice.real(0, 1);
    if (pace >= 0.5) it.pace = VictimPace::kBursty;
    if (pace >= 0.78 && it.plot != Plot::kQuota) it.pace = VictimPace::kIdle;
    it.wanders_by_half = dice.chance(0.55);
    it.schedule = dice.schedule();
    // A mishap does not come in bursts, and a quota is there from the start.
    const bool mishap =
        it.plot == Plot::kRemote || it.plot == Plot::kClock || it.plot == Plot::kOwnWork;
    if (mishap && it.schedule.timing == Timing::kBursts) it.schedule.timing = Timing::kLate;
    if (it.plot == Plot::kQuota) it.schedule.timing = Timing::kSteady;
    return it;
}

FieldScene draw_scene(const Setting& setting, uint64_t attempt) {
    return Author(setting, attempt).write();
}

}  // namespace rdt::sim::tuning
