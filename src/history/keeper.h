// Writes a run's records into the files of a history.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "history/encoder.h"
#include "history/folder.h"
#include "history/thinner.h"
#include "records/records.h"

namespace rdt {

// It waits for the disk, so a server gives it a thread of its own. An interval that cannot be
// written is left out, and the next is tried again.
class HistoryKeeper {
public:
    using Log = std::function<void(const std::string& line)>;

    // It first sums the minute that a crash may have left unfinished.
    HistoryKeeper(HistoryFolder folder, Log log);
    HistoryKeeper(const HistoryKeeper&) = delete;
    HistoryKeeper& operator=(const HistoryKeeper&) = delete;
    ~HistoryKeeper() { end_period(); }

    // The first record is the Header. `offset_ns` is the clock_offset() when the records were made.
    void add(Records records, uint64_t offset_ns);

private:
    struct Period {
        Period(const HistoryFile& full_file, const Header& first);
        void sum(const Records& interval);
        void end_ten_seconds();

        HistoryFile file;
        Header header;
        FileEncoder full;
        // The file of the sums over 10 s. There is none if it would not be much shorter than
        // `full`.
        std::optional<FileEncoder> tens;
        Thinner ten_seconds;
        Thinner minute;  // This sums those sums.
    };

    void recover();
    void write_interval(const Records& interval, uint64_t offset_ns);
    void begin_period(const Tick& first, uint64_t offset_ns);
    void end_period();
    void follow_monitors(const Record& record);
    void report(const Result<>& written);

    HistoryFolder folder_;
    Log log_;
    Header header_;
    std::map<std::string, MonitorInfo> monitors_;  // Those that were alive at the last Tick.
    Records pending_;                              // The records since then.
    std::optional<Period> period_;
    uint64_t last_end_ns_ = 0;
    bool failing_ = false;
};

}  // namespace rdt
