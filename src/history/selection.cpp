#include "history/selection.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "history/compressed_recording.h"

namespace rdt {
namespace {

// A detail is used if its files come to no more than this. More would show shorter episodes in a
// long range, and keep the user waiting.
constexpr uint64_t kMostBytes = 12 << 20;

// Restoring the sample of an idle monitor takes about as long as reading this many bytes.
constexpr uint64_t kBytesPerSample = 100;

struct Period {
    uint64_t start_ns = 0;
    uint64_t end_ns = UINT64_MAX;    // It may have ended earlier.
    std::vector<HistoryFile> files;  // The finest comes first.

    [[nodiscard]] bool reaches_into(uint64_t from_ns, uint64_t to_ns) const {
        return start_ns < to_ns && end_ns > from_ns;
    }
};

std::vector<Period> periods_of(const std::vector<HistoryFile>& files) {
    std::vector<Period> periods;
    for (const HistoryFile& file : files) {
        if (periods.empty() || periods.back().files[0].number != file.number)
            periods.push_back({.start_ns = file.start_seconds * kSecond});
        periods.back().files.push_back(file);
    }
    // A period ends with an interval, which may be longer than a minute. And if the clock was set
    // back, the next period begins before this one has ended.
    for (size_t i = 0; i + 1 < periods.size(); i++)
        periods[i].end_ns =
            std::max(periods[i + 1].start_ns, periods[i].start_ns + kPeriodNs) + kSecond;
    return periods;
}

// If the period lacks that detail, this is the next coarser file, or else the only one. But a
// period with long intervals never had sums over 10 s, and its full file stands for them.
HistoryFile nearest_to(Detail detail, const std::vector<HistoryFile>& period) {
    const auto found = std::ranges::lower_bound(period, period[0].with(detail));
    if (found == period.end()) return period.back();
    return detail == Detail::kTenSeconds && found->detail != detail ? period.front() : *found;
}

// A file of idle monitors is small, but not as quick to read as its size suggests.
uint64_t weight_of(Archive& archive, const HistoryFile& file) {
    Result<Fd> opened = archive.open(file);
    struct stat status{};
    if (!opened || ::fstat(opened->get(), &status) != 0) return 0;
    const auto first = CompressedRecording(std::move(*opened)).next();
    if (!first || !*first) return 0;
    const Header& header = std::get<Header>(**first);
    const uint64_t samples =
        header.monitors.size() * kPeriodNs / std::max(header.interval_ns, kMillisecond);
    return static_cast<uint64_t>(status.st_size) + (samples * kBytesPerSample);
}

// A few files stand for all, because asking a server for each would take as long as reading it.
uint64_t estimated_bytes(Archive& archive, const std::vector<HistoryFile>& files) {
    constexpr size_t kProbes = 3;
    uint64_t largest = 0;
    for (size_t probe = 0; probe < kProbes; probe++)
        largest = std::max(largest, weight_of(archive, files[probe * files.size() / kProbes]));
    return largest * files.size();
}

}  // namespace

std::vector<HistoryFile> select_files(Archive& archive, const std::vector<HistoryFile>& files,
                                      const Wanted& wanted) {
    std::vector<Period> periods = periods_of(files);
    std::erase_if(periods, [&](const Period& it) {
        return !it.reaches_into(wanted.from_ns - std::min(wanted.from_ns, wanted.lead_ns),
                                wanted.to_ns + wanted.trail_ns);
    });
    std::vector<HistoryFile> chosen(periods.size());
    // A verdict needs several intervals, so a short range is never read as whole minutes.
    constexpr size_t kFewestMinutes = 8;
    for (const Detail detail : kDetails) {
        std::ranges::transform(periods, chosen.begin(),
                               [&](const Period& it) { return nearest_to(detail, it.files); });
        if (chosen.empty() || detail == Detail::kMinute ||
            (detail == Detail::kTenSeconds && chosen.size() < kFewestMinutes) ||
            estimated_bytes(archive, chosen) <= kMostBytes)
            break;
    }
    // Sums over 10 s would blur a range this short, so it is read in full however long that takes.
    if (wanted.to_ns - wanted.from_ns < kPeriodNs / 2)
        for (size_t i = 0; i < periods.size(); i++)
            if (periods[i].reaches_into(wanted.from_ns, wanted.to_ns))
                chosen[i] = periods[i].files.front();
    return chosen;
}

}  // namespace rdt
