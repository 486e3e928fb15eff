#include "commands/past.h"

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "history/compressed_recording.h"
#include "history/reader.h"
#include "history/remote.h"
#include "history/selection.h"
#include "output/units.h"

namespace rdt {
namespace {

// A healthy baseline is looked for in as much time before the range as the range has, within these
// limits. More would find one before a longer incident, and take longer to read.
constexpr uint64_t kShortestLeadNs = 60 * kSecond;
constexpr uint64_t kLongestLeadNs = 600 * kSecond;

Result<std::vector<HistoryFile>> files_of(Archive& archive, const std::string& folder) {
    Result<std::vector<HistoryFile>> files = archive.list();
    if (folder.empty() && files.failed_with(ErrorKind::kNotFound))
        return fail(ErrorKind::kNotFound,
                    "no running server keeps a history; start `rdt-trace serve --history DIR`, or "
                    "name the folder of one that has stopped, such as /var/lib/rdt-trace");
    if (folder.empty() && files.failed_with(ErrorKind::kDenied))
        return fail(ErrorKind::kDenied, "only root may read the server's history");
    return files;
}

}  // namespace

Result<Past> Past::open(const Question& question) {
    Past past;
    const std::string folder(trim(question.folder));
    past.name_ = folder.empty() ? "the server's history" : "the history in " + printable(folder);
    if (folder.empty())
        past.archive_ = std::make_unique<RemoteArchive>();
    else
        past.archive_ = std::make_unique<FolderArchive>(folder);
    const std::vector<HistoryFile> all = TRY(files_of(*past.archive_, folder));
    if (all.empty() && folder.empty())
        return fail(ENODATA, "the server's history is still empty; ask again after an interval");
    if (all.empty())
        return fail(ENODATA,
                    "the folder {} holds no history; name a recording in it, or the folder of "
                    "`rdt-trace serve --history`",
                    printable(folder));

    TRY(past.choose_range(question, all));
    TRY(past.choose_runs(question, all));
    return past;
}

// Times count back from the file that was written last. If the clock has been set back, older files
// may have later times.
Result<> Past::choose_range(const Question& question, const std::vector<HistoryFile>& all) {
    const auto [earliest, latest] = std::ranges::minmax(all, {}, &HistoryFile::start_seconds);
    const uint64_t end_ns = std::max(
        trim(question.folder).empty() ? now_ns(CLOCK_REALTIME) : end_of(*archive_, all.back()),
        (all.back().start_seconds + 1) * kSecond);
    const uint64_t reach_ns = latest.start_seconds > all.back().start_seconds
                                  ? std::max(end_ns, end_of(*archive_, latest))
                                  : end_ns;
    const bool wants_all = !question.from && !question.to && question.usual_ns == UINT64_MAX;
    range_ = TRY(
        range_before(wants_all ? reach_ns : end_ns, question.from, question.to, question.usual_ns));
    if (range_.to_ns > earliest.start_seconds * kSecond && range_.from_ns < reach_ns) return {};
    return fail_usage("{} reaches from {} to {}, and so has nothing of that time", name_,
                      format_clock(earliest.start_seconds * kSecond), format_clock(reach_ns));
}

Result<> Past::choose_runs(const Question& question, const std::vector<HistoryFile>& all) {
    const uint64_t lead_ns = question.victim.empty() ? 0
                                                     : std::clamp(range_.to_ns - range_.from_ns,
                                                                  kShortestLeadNs, kLongestLeadNs);
    // A verdict speaks in the present tense, unless it sees that the history goes on.
    const uint64_t trail_ns = question.victim.empty() ? 0 : kPeriodNs;
    const std::vector<HistoryFile> files =
        select_files(*archive_, all, {range_.from_ns, range_.to_ns, lead_ns, trail_ns});
    runs_ = TRY(runs_in(*archive_, files, [&](const Header& header) {
        if (question.victim.empty()) return;
        for (const MonitorInfo& it : header.monitors) monitors_.try_emplace(it.name, it);
    }));
    const uint64_t most_ns = runs_.empty() ? 0 : overlap_with(runs_[main_run()]);
    if (most_ns == 0)
        return fail_usage(
            "{} has nothing from {} to {}: the server did not run, or could not write", name_,
            format_clock(range_.from_ns), format_clock(range_.to_ns));
    // A run that only touches the range may have no interval whose middle is in it.
    std::erase_if(runs_, [&](const HistoryRun& run) {
        const uint64_t needed_ns = std::min({run.interval_ns, run.end_ns - run.start_ns, most_ns});
        return overlap_with(run) < std::max<uint64_t>(needed_ns, 1);
    });
    note_missing_ends();
    // A range that has less than an interval of the history is cut to that part, so that it has the
    // interval around its own middle.
    if (const HistoryRun& run = runs_.front(); runs_.size() == 1 && most_ns < run.interval_ns)
        range_ = {std::max(range_.from_ns, run.start_ns), std::min(range_.to_ns, run.end_ns)};
    return {};
}

// A running server has yet to write its last interval, which is not worth a word.
void Past::note_missing_ends() {
    const uint64_t start_ns = std::ranges::min(runs_, {}, &HistoryRun::start_ns).start_ns;
    const HistoryRun& last = *std::ranges::max_element(runs_, {}, &HistoryRun::end_ns);
    if (range_.from_ns + kSecond < start_ns) missing_.before_ns = start_ns;
    if (range_.to_ns > last.end_ns + last.interval_ns + kSecond) missing_.after_ns = last.end_ns;
}

// The sum of a minute has the same announcements as its finer files, and is quicker to read.
Result<> Past::find_brief_monitors() {
    const auto search = [&](const HistoryFile& file) -> Result<bool> {
        const std::optional<OpenedFile> opened = TRY(open_with_header(*archive_, file));
        if (!opened) return false;
        for (auto record = opened->rest->next(); record && *record; record = opened->rest->next())
            if (const auto* event = std::get_if<Event>(&**record); event != nullptr && event->added)
                monitors_.try_emplace(event->added->name, *event->added);
        return true;
    };
    for (const HistoryRun& run : runs_)
        for (const HistoryFile& file : run.files)
            if (!TRY(search(file.with(Detail::kMinute)))) TRY(search(file));
    return {};
}

uint64_t Past::overlap_with(const HistoryRun& run) const {
    const uint64_t end_ns = std::min(run.end_ns, range_.to_ns);
    return end_ns - std::min(end_ns, std::max(run.start_ns, range_.from_ns));
}

size_t Past::main_run() const {
    size_t best = 0;
    for (size_t run = 1; run < runs_.size(); run++)
        if (overlap_with(runs_[run]) >= overlap_with(runs_[best])) best = run;
    return best;
}

RecordingFile Past::recording() const {
    uint64_t files = 0;
    for (const HistoryRun& run : runs_) files += run.files.size();
    return {std::make_unique<HistoryReader>(*archive_, runs_), name_, files};
}

}  // namespace rdt
