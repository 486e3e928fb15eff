// What a monitoring subcommand will do, once its options have been resolved on a machine.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "commands/shared_options.h"
#include "output/pqos.h"
#include "records/request.h"

namespace rdt {

// What the format "table" prints.
enum class TableKind : uint8_t {
    kSamples,
    kLog,      // Conflicts and events as they happen, and then the summaries.
    kRepeats,  // The means of several runs.
    kAnswer,   // Only the answer of `why` or `size`.
};

// How the records of a run are shown, live or from a recording.
struct PrintPlan {
    OutputOptions output;
    TableKind table = TableKind::kSamples;
    PqosLayout pqos_layout;
    std::string victim;      // This is a monitor's exact name, or empty.
    std::string saved_path;  // The run is also saved in this file, which only root can read.
    bool summary_only = false;
    bool prints_owners = false;  // Otherwise, Owners records serve only to judge the victim.
    bool gives_verdict = false;  // An experiment judges the victim, so the printer does not.
    bool to_stderr = false;      // A monitored command keeps standard output to itself.
};

struct RunPlan {
    Request request;  // A kCommand target gets its pid once the command has been forked.
    std::vector<std::string> command;
    uint64_t delay_ns = 0;
    uint64_t duration_ns = 0;  // With 0, the run has no time limit.
    uint32_t runs = 1;
    bool is_repetition = false;        // This is not the first of those runs.
    std::optional<uint64_t> capacity;  // The bytes per second that the memory can carry.
    PrintPlan print;
    bool shows_progress = false;
    std::string warning;  // This is said at the start, or added to a failure to start.
};

}  // namespace rdt
