// Chooses the files from which a range of time is read.
#pragma once

#include <cstdint>
#include <vector>

#include "history/archive.h"

namespace rdt {

// Returns one of `files` for each period that may reach into the range, which is on the wall clock.
// They have as much detail as can be read in about a second.
std::vector<HistoryFile> select_files(Archive& archive, const std::vector<HistoryFile>& files,
                                      uint64_t from_ns, uint64_t to_ns);

// Where `files` has every interval of a period that may reach into the range, this puts that file
// in the place of the period's sums in `chosen`.
void take_full_detail(std::vector<HistoryFile>& chosen, const std::vector<HistoryFile>& files,
                      uint64_t from_ns, uint64_t to_ns);

}  // namespace rdt
