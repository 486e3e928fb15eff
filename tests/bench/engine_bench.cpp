// engine_bench accuracy|scale: the shipped engine on a simulated machine that has far more cgroups
// than RMIDs. Each figure is the median of several seeds, with the range in brackets.
// `scale` also takes a folder, in which it keeps a history.
// engine_bench sizes: `size` on scenes whose answers are known.
#include <malloc.h>

#include <algorithm>

#include "base/clock.h"
#include "base/heap.h"
#include "history/keeper.h"
#include "service/serve.h"
#include "sim/answers/cases.h"
#include "sim/crowd.h"

namespace rdt::sim {
namespace {

// Tests and tuning use seeds below this.
constexpr uint64_t kFirstSeed = 1001;

using Figures = std::vector<std::pair<const char*, double>>;

void print(const std::string& title, const std::function<Figures(uint64_t)>& measure,
           uint64_t seeds = 5) {
    std::vector<Figures> runs;
    for (uint64_t seed = kFirstSeed; seed < kFirstSeed + seeds; seed++)
        runs.push_back(measure(seed));
    fmt::print("{}\n", title);
    for (size_t figure = 0; figure < runs.front().size(); figure++) {
        std::ranges::sort(runs, {}, [&](const Figures& run) { return run[figure].second; });
        fmt::print("  {:<42} {:.2f} [{:.2f}, {:.2f}]\n", runs.front()[figure].first,
                   runs[runs.size() / 2][figure].second, runs.front()[figure].second,
                   runs.back()[figure].second);
    }
}

void accuracy_on(const std::string& title, CrowdOptions options) {
    options.checks = false;
    const auto measure = [&](uint64_t seed) {
        options.seed = seed;
        Crowd crowd(options);
        crowd.open();
        crowd.scene.world.pass((options.saturated ? 12 : 60) * kSecond);
        const Accuracy it = crowd.close();
        return Figures{{"certain, %", 100 * it.certain},
                       {"error, %", 100 * it.error},
                       {"error of the samples' sum, %", 100 * it.samples_error},
                       {"error of plain scaling, %", 100 * it.scaling_error},
                       {"median error, %", 100 * it.median_error},
                       {"median error of plain scaling, %", 100 * it.median_scaling_error},
                       {"median high / truth", it.median_high}};
    };
    // A saturated run is short and has few monitors, so its figures vary far more.
    print(title, measure, options.saturated ? 51 : 5);
}

void accuracy(const std::string& title, CrowdOptions options) {
    accuracy_on(title, options);
    options.hardware.pmu = true;
    accuracy_on(title + ", with a PMU", options);
}

double heap_mib() {
    const struct mallinfo2 heap = ::mallinfo2();
    return static_cast<double>(heap.uordblks + heap.hblkhd) / (1 << 20);
}

double percent_of_cpu(uint64_t cpu_ns, uint64_t ns) {
    return 100 * static_cast<double>(cpu_ns) / static_cast<double>(ns);
}

// The run is the one that `serve --history` opens. A minute has each kind of the history's work.
Figures scale(uint64_t seed, int monitors, uint64_t longest_interval_ns,
              const std::string& folder) {
    constexpr uint64_t kSeconds = 60;
    Crowd crowd(
        {.seed = seed,
         .hardware =
             {.cpus = 512, .domains = 32, .rmids = 64, .cache_bytes = 32 << 20, .on_demand = true},
         .monitors = monitors,
         .threads = 100,
         .other = true,
         .checks = false});
    Scene& scene = crowd.scene;
    Client& client = *crowd.client;
    client.request.cpu_times = true;
    Tracer& tracer = scene.add_tracer();
    Process& process = tracer.process;
    process.wait_page_entries = 512;  // This is what the loader chooses for so many CPUs.
    process.thread_visit_ns = 100;
    scene.world.pass(kSecond);

    const double heap_before = heap_mib();
    crowd.open();
    tracer.engine->abridge(client.run, longest_interval_ns);
    HistoryKeeper keeper(HistoryFolder::open(folder, uint64_t{1} << 30).value(),
                         [](const std::string& line) { fmt::print(stderr, "{}\n", line); });
    // The history's first minute ends with the first interval, so that the next is measured whole.
    auto& header = std::get<Header>(client.records.front());
    header.realtime_ns = kPeriodNs - kSecond;
    const uint64_t offset_ns = clock_offset(header);
    uint64_t history_ns = 0;
    double heap = 0;
    const auto serve_for = [&](uint64_t seconds) {
        for (uint64_t second = 0; second < seconds; second++) {
            scene.world.pass(kSecond);
            heap = std::max(heap, heap_mib() - heap_before);
            const uint64_t start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
            keeper.add(std::exchange(client.records, {}), offset_ns);
            history_ns += now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
        }
    };
    serve_for(3);
    process.timed = true;
    history_ns = process.resctrl_calls = process.threads_visited = client.ticks = 0;
    serve_for(kSeconds);

    const uint64_t engine_ns = tracer.real_ns_in_engine - process.real_ns_in_calls;
    return {{"interval, s", static_cast<double>(kSeconds) / static_cast<double>(client.ticks)},
            {"the engine, % of a CPU", percent_of_cpu(engine_ns, kSeconds * kSecond)},
            {"the history, % of a CPU", percent_of_cpu(history_ns, kSeconds * kSecond)},
            {"resctrl calls a second", static_cast<double>(process.resctrl_calls) / kSeconds},
            {"threads listed a second", static_cast<double>(process.threads_visited) / kSeconds},
            {"memory with BPF's maps, MiB", heap},
            {"longest hold of the lock, ms",
             static_cast<double>(process.longest_lock_ns) / kMillisecond}};
}

constexpr uint64_t kFirstScene = 100'000;
constexpr int kScenes = 560;

}  // namespace
}  // namespace rdt::sim

int main(int argc, char** argv) {
    using namespace rdt::sim;
    rdt::keep_freed_memory();
    const std::string_view row = argc >= 2 ? argv[1] : "";
    if (row == "accuracy") {
        for (const auto& [name, pace] : {std::pair("steady", Pace::kSteady),
                                         {"bursty", Pace::kBursty},
                                         {"phased", Pace::kPhased}}) {
            accuracy(fmt::format("590 on 59 RMIDs, Zipf 1.2, {}", name), {.pace = pace});
            accuracy(fmt::format("590 on 59 RMIDs, equal, {}", name), {.skew = 0, .pace = pace});
            CrowdOptions saturated = saturated_crowd();
            saturated.pace = pace;
            accuracy(fmt::format("24 on 6 RMIDs and 2 full CPUs, {}", name), saturated);
        }
        accuracy("177 on 59 RMIDs, Zipf 1.5, steady", {.monitors = 177, .skew = 1.5});
    } else if (row == "scale" && argc == 3) {
        const auto measure = [&](int monitors, uint64_t longest_interval_ns, const char* flags) {
            print(
                fmt::format("512 CPUs, 32 L3s, 59 RMIDs, {} cgroups of 100 threads{}", monitors,
                            flags),
                [&](uint64_t seed) { return scale(seed, monitors, longest_interval_ns, argv[2]); },
                3);
        };
        measure(1000, rdt::kLongestOwnIntervalNs, "");
        measure(10'000, rdt::kLongestOwnIntervalNs, "");
        measure(1000, rdt::kSecond, ", -I 1000");
    } else if (row == "sizes") {
        Score all;
        for (uint64_t seed = kFirstScene; seed < kFirstScene + kScenes; seed++)
            all.add(judge_size(seed));
        fmt::print("size: {} of {} within one way\n", all.right, all.scenes);
    } else {
        fmt::print(stderr, "usage: engine_bench accuracy|sizes|scale FOLDER\n");
        return 2;
    }
}
