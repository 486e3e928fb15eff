// An abandoned journal: one whose experiment and guardian have both gone. `serve` and every command
// that monitors undo it, and `doctor` lists it. The journal of a live experiment is never touched.
#pragma once

#include <string>
#include <vector>

#include "experiment/files.h"

namespace rdt {

enum class Leftovers : bool { kList, kUndo };

// Returns a phrase for each change that was left, which is usually none. After a failure the
// journal keeps what was not undone, so calling this again retries it.
Result<std::vector<std::string>> find_leftovers(Leftovers action);

// The same, for a caller that already holds the lock of the journal's folder.
Result<std::vector<std::string>> find_leftovers(Files& files, Leftovers action);

// Undoes an abandoned journal. Returns a sentence for the user, or nothing if there was none.
std::string undo_leftovers();

}  // namespace rdt
