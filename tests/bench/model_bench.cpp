// The model's work for one tick on a large machine: 512 CPUs and 32 domains, with 1,000 monitors
// and 100,000 threads times the argument. The monitors take turns on 512 slots.
#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include "model/attribute.h"
#include "model/meter.h"
#include "model/plan.h"
#include "model/sampler.h"

namespace rdt {
namespace {

constexpr uint16_t kCpus = 512;
constexpr DomainId kDomains = 32;
constexpr Rmid kSlots = 512;
constexpr uint64_t kTick = 100'000'000;
constexpr uint32_t kThreadsPerMonitor = 100;
constexpr uint32_t kCpusPerMonitor = 10;  // that it runs on in a tick, in two domains

struct RisingCounters : CounterReader {
    Reading read(Rmid /*rmid*/, DomainId /*domain*/, Counter /*counter*/) override {
        return {bytes += 64};
    }
    uint64_t bytes = 0;
};

struct Machine {
    explicit Machine(uint32_t monitors) : meters(monitors) {
        membership.run_of.resize(monitors);
        membership.of_cpu.resize(kCpus);
        for (CellId cell = 1; cell <= monitors; cell++) {
            membership.cells[cell].monitors = {cell - 1};
            demands.push_back({cell, 0, Priority::kShares, UINT64_MAX / 2, cell});
        }
        // Threads come in the order of their ids, which mixes the monitors.
        for (uint32_t tid = 0; tid < monitors * kThreadsPerMonitor; tid++) {
            const CellId cell = 1 + (tid % monitors);
            members.push_back({tid, cell, slot_of(cell)});
        }
        sampler.add(0, GroupKind::kControl, 0, true);
        for (Rmid rmid = 1; rmid <= kSlots; rmid++) {
            slots.push_back({rmid, 0, rmid});
            sampler.add(rmid, GroupKind::kSlot, 0, true);
            sampler.set_holder(rmid, rmid);
        }
        for (CellId cell = 1; cell <= monitors; cell++)
            for (uint32_t i = 0; i < kCpusPerMonitor; i++) {
                const auto cpu = static_cast<uint16_t>(((cell * 37) + (i * 2)) % kCpus);
                slices.push_back({1'000'000, cell, cpu,
                                  static_cast<DomainId>(cpu * kDomains / kCpus), slot_of(cell)});
            }
    }

    static Rmid slot_of(CellId cell) { return cell <= kSlots ? static_cast<Rmid>(cell) : kNoSlot; }

    void tick() {
        benchmark::DoNotOptimize(resize(demands, slots, kSlots, 10 * kTick, true));
        benchmark::DoNotOptimize(route(members, plan(demands, slots, 10 * kTick, kTick)));

        sampler.read(slices,
                     {.counters = {true, true},
                      .domains = std::vector(kDomains, true),
                      .control = std::vector(kDomains, true)},
                     kTick);
        const Interval interval = sampler.finish({}, false, std::vector<Reason>(kDomains));
        rates.learn(interval, membership);
        const Attribution attribution = attribute(interval, membership, rates);
        for (const Share& share : attribution.shares)
            meters[share.monitor].add(share.bucket->domain, share.tally);
        for (const Guess& guess : attribution.guesses) meters[guess.monitor].add(guess);
        for (Meter& meter : meters) meter.close_round(interval.doubts);
    }

    RisingCounters counters;
    Sampler sampler{counters, kDomains};
    Membership membership;
    Rates rates;
    std::vector<Demand> demands;
    std::vector<Slot> slots;
    std::vector<Member> members;
    std::vector<Slice> slices;
    std::vector<Meter> meters;
};

void scale(benchmark::State& state) {
    Machine machine(1000 * static_cast<uint32_t>(state.range(0)));
    while (state.KeepRunning()) machine.tick();
    rusage usage{};
    ::getrusage(RUSAGE_SELF, &usage);
    state.counters["peak_mib"] = static_cast<double>(usage.ru_maxrss) / 1024;
}
BENCHMARK(scale)->Arg(1)->Arg(10)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace rdt
