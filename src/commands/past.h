// Opens the part of a server's history that --from and --to ask for.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "commands/clock_time.h"
#include "commands/recording_file.h"
#include "history/archive.h"
#include "history/runs.h"

namespace rdt {

class Past {
public:
    struct Question {
        std::string folder;  // If this is empty, the running server is asked.
        std::optional<When> from;
        std::optional<When> to;
        uint64_t usual_ns = UINT64_MAX;  // The length of the range, if `from` is absent.
        // If there is one, some time before the range is read too, for its baseline.
        std::string victim;
    };
    static Result<Past> open(const Question& question);

    // The recording may begin before the range, and must not outlive this object.
    [[nodiscard]] RecordingFile recording() const;
    [[nodiscard]] When from() const { return {When::Kind::kDate, range_.from_ns}; }
    [[nodiscard]] When to() const { return {When::Kind::kDate, range_.to_ns}; }
    // The times before and after which the history has nothing of the range that was asked for.
    struct Missing {
        std::optional<uint64_t> before_ns;
        std::optional<uint64_t> after_ns;
    };
    [[nodiscard]] const Missing& missing() const { return missing_; }
    // These have some of the range. There is more than one if the clock was set back, or the
    // machine changed.
    [[nodiscard]] const std::vector<HistoryRun>& runs() const { return runs_; }
    // Returns the place of the run that has most of the range. Of equal ones, it is the last.
    [[nodiscard]] size_t main_run() const;
    // If there is a victim, these are the monitors that were alive when one of the files began.
    [[nodiscard]] const std::map<std::string, MonitorInfo>& monitors() const { return monitors_; }
    // Adds those that came later in a file, which takes reading the files.
    Result<> find_brief_monitors();

private:
    Result<> choose_range(const Question& question, const std::vector<HistoryFile>& all);
    Result<> choose_runs(const Question& question, const std::vector<HistoryFile>& all);
    void note_missing_ends();
    [[nodiscard]] uint64_t overlap_with(const HistoryRun& run) const;

    std::unique_ptr<Archive> archive_;
    std::string name_;
    ClockRange range_;
    Missing missing_;
    std::vector<HistoryRun> runs_;
    std::map<std::string, MonitorInfo> monitors_;
};

}  // namespace rdt
