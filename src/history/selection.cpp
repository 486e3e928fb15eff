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

using Period = std::vector<HistoryFile>;  // The finest comes first.

std::vector<Period> periods_in(const std::vector<HistoryFile>& files, uint64_t from_ns,
                               uint64_t to_ns) {
    std::vector<Period> periods;
    for (const HistoryFile& file : files) {
        if (periods.empty() || periods.back()[0].number != file.number) periods.emplace_back();
        periods.back().push_back(file);
    }
    std::vector<Period> wanted;
    for (size_t i = 0; i < periods.size(); i++) {
        const uint64_t start_ns = periods[i][0].start_seconds * kSecond;
        // A period ends with an interval, which may be longer than a minute.
        const uint64_t next_ns =
            i + 1 < periods.size() ? (periods[i + 1][0].start_seconds + 1) * kSecond : UINT64_MAX;
        // If the clock was set back, the next period begins before this one has ended.
        const uint64_t end_ns = std::max(next_ns, start_ns + kPeriodNs + kSecond);
        if (start_ns < to_ns && end_ns > from_ns) wanted.push_back(std::move(periods[i]));
    }
    return wanted;
}

// If the period lacks that detail, this is the next coarser file, or else the only one. But a
// period with long intervals never had sums over 10 s, and its full file stands for them.
HistoryFile nearest_to(Detail detail, const Period& period) {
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
                                      uint64_t from_ns, uint64_t to_ns) {
    const std::vector<Period> periods = periods_in(files, from_ns, to_ns);
    std::vector<HistoryFile> chosen(periods.size());
    // A verdict needs several intervals, so a short range is never read as whole minutes.
    constexpr size_t kFewestMinutes = 8;
    for (const Detail detail : kDetails) {
        std::ranges::transform(periods, chosen.begin(),
                               [&](const Period& it) { return nearest_to(detail, it); });
        if (chosen.empty() || detail == Detail::kMinute ||
            (detail == Detail::kTenSeconds && chosen.size() < kFewestMinutes) ||
            estimated_bytes(archive, chosen) <= kMostBytes)
            break;
    }
    return chosen;
}

void take_full_detail(std::vector<HistoryFile>& chosen, const std::vector<HistoryFile>& files,
                      uint64_t from_ns, uint64_t to_ns) {
    for (const Period& period : periods_in(files, from_ns, to_ns))
        if (const auto same = std::ranges::find(chosen, period[0].number, &HistoryFile::number);
            same != chosen.end())
            *same = period[0];
}

}  // namespace rdt
