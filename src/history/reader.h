// Joins the files of each run of a history into one recording, whose times agree with the wall
// clock of each file.
//
// Where the server did not run or a file is missing, the run lacks those intervals, and so its sums
// become lower bounds.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "history/archive.h"
#include "history/compressed_recording.h"
#include "history/runs.h"
#include "recording/reader.h"

namespace rdt {

class HistoryReader final : public RecordSource {
public:
    // There must be at least one run.
    HistoryReader(Archive& archive, std::vector<HistoryRun> runs)
        : archive_(archive), runs_(std::move(runs)) {}

    Result<std::optional<Record>> next() override;
    bool next_run() override;
    // A history has no End, and yet it is not cut off.
    [[nodiscard]] bool complete() const override { return run_over_; }
    [[nodiscard]] uint64_t progress() const override { return files_read_; }

private:
    Result<> open_next_file();
    void begin_run(Header header);
    void continue_run(const Header& header);
    void deliver(Record record);
    void end_interval();

    Archive& archive_;
    std::vector<HistoryRun> runs_;
    size_t run_ = 0;
    size_t next_file_ = 0;  // Among those of that run.
    uint64_t files_read_ = 0;
    std::unique_ptr<CompressedRecording> file_;
    std::optional<uint64_t> offset_ns_;  // The clock_offset() of the run, once it has begun.
    bool run_over_ = false;
    int64_t shift_ns_ = 0;  // From the open file's monotonic clock to the run's.
    uint64_t latest_ns_ = 0;
    std::map<std::string, Sample> alive_;  // For each monitor, a summary with only its times.
    Records interval_;                     // The records since the last Tick.
    std::deque<Record> ready_;
};

}  // namespace rdt
