// Chooses the files from which a range of time is read.
#pragma once

#include <cstdint>
#include <vector>

#include "history/archive.h"

namespace rdt {

// A range on the wall clock, and how much time around it is read as well.
struct Wanted {
    uint64_t from_ns = 0;
    uint64_t to_ns = 0;
    uint64_t lead_ns = 0;
    uint64_t trail_ns = 0;
};

// Returns one of `files` for each period that may reach into that time. They have as much detail as
// can be read in about a second.
std::vector<HistoryFile> select_files(Archive& archive, const std::vector<HistoryFile>& files,
                                      const Wanted& wanted);

}  // namespace rdt
