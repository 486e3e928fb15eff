// Divides files of a history into runs. Within a run the clock never goes far back, and the machine
// stays the same. So a restart, a reboot or a step forward is only a gap in a run.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "history/archive.h"
#include "records/records.h"

namespace rdt {

struct HistoryRun {
    std::vector<HistoryFile> files;
    uint64_t start_ns = 0;  // These two are on the wall clock.
    uint64_t end_ns = 0;
    uint64_t interval_ns = 0;  // The longest of any file.
};

// `files` has one file for each period, in their order. Those that cannot be read are left out.
// `see` gets the header of each of the others.
Result<std::vector<HistoryRun>> runs_in(Archive& archive, const std::vector<HistoryFile>& files,
                                        const std::function<void(const Header&)>& see = {});

// Returns the end of the file's last interval on the wall clock, or its start if it has none.
uint64_t end_of(Archive& archive, const HistoryFile& file);

}  // namespace rdt
