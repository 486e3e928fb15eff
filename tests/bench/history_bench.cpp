// history_bench FOLDER L3S: fills a history with 71 minutes of 100 busy pods that roam over that
// many L3s, and prints what it takes. The shipped engine makes one minute of records on a simulated
// machine, and that minute is then repeated.
#include <filesystem>

#include "base/clock.h"
#include "base/text.h"
#include "history/archive.h"
#include "history/keeper.h"
#include "sim/crowd.h"

namespace rdt::sim {
namespace {

constexpr int kMinutes = 71;

Records one_minute(int l3s) {
    Crowd crowd(
        {.hardware =
             {.cpus = 32, .domains = l3s, .rmids = 64, .cache_bytes = 32 << 20, .on_demand = true},
         .monitors = 100,
         .other = true,
         .checks = false});
    for (Task* task : crowd.tasks) task->cpus.clear();
    crowd.client->request.cpu_times = true;  // `serve` does so.
    crowd.open();
    crowd.scene.world.pass(kPeriodNs + (kSecond / 2));
    return std::move(crowd.client->records);
}

void measure(const std::string& folder, int l3s) {
    Records records = one_minute(l3s);
    const Header header = std::get<Header>(records.front());
    const uint64_t start_ns = (now_ns(CLOCK_REALTIME) / kPeriodNs - kMinutes) * kPeriodNs;
    HistoryKeeper keeper(HistoryFolder::open(folder, 512 << 20).value(),
                         [](const std::string& line) { fmt::print("{}\n", line); });
    const uint64_t cpu_before_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (uint64_t minute = 0; minute < kMinutes; minute++)
        keeper.add(records, clock_offset(start_ns + (minute * kPeriodNs), header.time_ns));
    const auto cpu_ns = static_cast<double>(now_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_before_ns);
    fmt::print("  {:<42} {:.2f}\n", "writing, % of a CPU", 100 * cpu_ns / kMinutes / kPeriodNs);

    std::array<double, kDetails.size()> bytes{};
    std::array<double, kDetails.size()> files{};
    const std::vector<HistoryFile> all = FolderArchive(folder).list().value();
    for (const HistoryFile& file : all) {
        bytes.at(static_cast<size_t>(file.detail)) +=
            static_cast<double>(std::filesystem::file_size(folder + '/' + file.name()));
        files.at(static_cast<size_t>(file.detail))++;
    }
    const std::array<const char*, kDetails.size()> titles = {
        "a day of every second, MiB", "a day of sums over 10 s, MiB", "a day of minutes, MiB"};
    for (size_t i = 0; i < titles.size(); i++)
        fmt::print("  {:<42} {:.0f}\n", titles.at(i), bytes.at(i) / files.at(i) * 1440 / (1 << 20));
}

}  // namespace
}  // namespace rdt::sim

int main(int argc, char** argv) {
    const auto l3s = argc == 3 ? rdt::parse_number(argv[2]) : std::nullopt;
    if (!l3s) {
        fmt::print(stderr, "usage: history_bench FOLDER L3S\n");
        return 2;
    }
    rdt::sim::measure(argv[1], static_cast<int>(*l3s));
}
