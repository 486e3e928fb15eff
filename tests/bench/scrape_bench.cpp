// scrape_bench: the size and the time of a scrape of 500 busy pods that roam over 16 L3s. The
// shipped engine measures them on a simulated machine, and curl scrapes the shipped exporter. Each
// pod is also given the three core counters that a PMU would add.
#include <algorithm>
#include <array>
#include <cstdio>

#include "base/clock.h"
#include "base/ensure.h"
#include "base/text.h"
#include "service/exporter.h"
#include "sim/crowd.h"

namespace rdt::sim {
namespace {

// The names and labels are as long as they are in a cluster.
std::string pod_name(const std::string& name) {
    if (!name.starts_with("pods/")) return name;
    return fmt::format("production/checkout-service-{:x}", std::hash<std::string>()(name));
}

void make_pod(MonitorInfo& monitor) {
    const uint64_t id = std::hash<std::string>()(monitor.target);
    monitor.name = pod_name(monitor.name);
    monitor.pod_namespace = "production";
    monitor.pod = monitor.name.substr(monitor.name.find('/') + 1);
    monitor.target = fmt::format(
        "kubepods.slice/kubepods-burstable.slice/"
        "kubepods-burstable-pod{:08x}_1111_2222_3333_{:012x}.slice",
        id >> 32, id >> 16);
}

Records records_of_pods() {
    Crowd crowd(
        {.hardware =
             {.cpus = 64, .domains = 16, .rmids = 256, .cache_bytes = 32 << 20, .on_demand = true},
         .monitors = 500,
         .other = true,
         .checks = false});
    for (Task* task : crowd.tasks) task->cpus.clear();
    crowd.open();
    crowd.scene.world.pass(6 * kSecond);
    Records records = std::move(crowd.client->records);
    for (Record& record : records) {
        if (auto* header = std::get_if<Header>(&record))
            std::ranges::for_each(header->monitors, make_pod);
        auto* sample = std::get_if<Sample>(&record);
        if (sample == nullptr) continue;
        sample->monitor = pod_name(sample->monitor);
        for (const char* event : {"cycles", "instructions", "cache-misses"})
            sample->core[event] = Figure::exact(sample->busy_ns);
        if (sample->waits)
            for (WaitPart& part : *sample->waits)
                if (part.by) part.by = pod_name(*part.by);
    }
    return records;
}

std::string output_of(const std::string& command) {
    FILE* pipe = ::popen(command.c_str(), "r");
    std::array<char, 256> line{};
    ensure(pipe != nullptr && std::fgets(line.data(), line.size(), pipe) != nullptr &&
               ::pclose(pipe) == 0,
           "curl scrapes the exporter");
    return std::string(trim(line.data()));
}

void print(std::string_view title, std::vector<double> values) {
    std::ranges::sort(values);
    fmt::print("  {:<42} {:.3f} [{:.3f}, {:.3f}]\n", title, values[values.size() / 2],
               values.front(), values.back());
}

void measure(const Records& records, bool sums_l3s) {
    const auto exporter = Exporter::listen("127.0.0.1:0", sums_l3s).value();
    // After a few minutes, each pod has as many culprits as can be named.
    for (int turn = 0; turn < 30; turn++) exporter->consume(records);
    const std::string curl = "curl -sf --noproxy '*' " + exporter->url();
    const auto figure = [&](std::string_view flags, std::string_view name) {
        return std::stod(
            output_of(fmt::format("{} {} -o /dev/null -w %{{{}}}", curl, flags, name)));
    };
    fmt::print("500 pods on 16 L3s, {}\n", sums_l3s ? "with --sum-l3" : "for each L3");
    fmt::print("  {:<42} {}\n", "series", output_of(curl + " | grep -vc '^#'"));
    fmt::print("  {:<42} {:.1f}, or {:.2f} in gzip\n", "size, MiB",
               figure("", "size_download") / (1 << 20),
               figure("--compressed", "size_download") / (1 << 20));
    std::vector<double> seconds;
    std::vector<double> cpu_seconds;
    for (int turn = 0; turn < 5; turn++) {
        const uint64_t before_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
        seconds.push_back(figure("--compressed", "time_total"));
        cpu_seconds.push_back(static_cast<double>(now_ns(CLOCK_PROCESS_CPUTIME_ID) - before_ns) /
                              kSecond);
    }
    print("a compressed scrape, s", seconds);
    print("the server's CPU time for it, s", cpu_seconds);
}

}  // namespace
}  // namespace rdt::sim

int main() {
    const rdt::Records records = rdt::sim::records_of_pods();
    for (const bool sums_l3s : {true, false}) rdt::sim::measure(records, sums_l3s);
}
