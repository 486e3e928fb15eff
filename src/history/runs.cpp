#include "history/runs.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "history/compressed_recording.h"

namespace rdt {
namespace {

// If the clock was set back by no more than this, the run goes on, and its later times are that
// much too late. A higher value would make them later still, and a lower one would split a run at
// each correction by NTP.
constexpr uint64_t kSlightStepNs = 5 * kSecond;

}  // namespace

uint64_t end_of(Archive& archive, const HistoryFile& file) {
    const auto opened = open_with_header(archive, file);
    if (!opened || !*opened) return file.start_seconds * kSecond;
    const auto& [header, rest] = **opened;
    uint64_t end_ns = header.time_ns;
    for (auto record = rest->next(); record && *record; record = rest->next())
        if (const auto* tick = std::get_if<Tick>(&**record)) end_ns = tick->end_ns;
    return end_ns + clock_offset(header);
}

// Only where the clock's offset changes must a file be read to its end.
Result<std::vector<HistoryRun>> runs_in(Archive& archive, const std::vector<HistoryFile>& files,
                                        const std::function<void(const Header&)>& see) {
    std::vector<HistoryRun> runs;
    Header last;
    uint64_t late_ns = 0;  // By how much slight steps have put the run ahead of the clock.
    for (HistoryFile file : files) {
        std::optional<OpenedFile> opened;
        // If the file is damaged or has just been deleted, the sums of its period stand for it.
        for (const Detail detail : kDetails)
            if (!opened && detail >= file.detail) {
                file.detail = detail;
                opened = TRY(open_with_header(archive, file));
            }
        if (!opened) continue;
        const Header& header = opened->header;
        if (see) see(header);
        bool goes_on =
            !runs.empty() && header.counters == last.counters && header.domains == last.domains;
        if (goes_on && clock_offset(header) != clock_offset(last)) {
            const uint64_t end_ns = end_of(archive, runs.back().files.back()) + late_ns;
            late_ns = end_ns - std::min(end_ns, header.realtime_ns);
            goes_on = late_ns <= kSlightStepNs;
        }
        if (!goes_on) {
            runs.push_back({.start_ns = header.realtime_ns});
            late_ns = 0;
        }
        runs.back().files.push_back(file);
        runs.back().interval_ns = std::max(runs.back().interval_ns, header.interval_ns);
        last = std::move(opened->header);
    }
    for (HistoryRun& run : runs) run.end_ns = end_of(archive, run.files.back());
    return runs;
}

}  // namespace rdt
