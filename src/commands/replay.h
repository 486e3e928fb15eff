// Prints a recording, or a part of a server's history, as a live run would have printed it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "commands/clock_time.h"
#include "commands/recording_file.h"
#include "commands/run_plan.h"
#include "commands/sizing_flags.h"

namespace rdt {

struct ReplayPlan {
    PrintPlan print;  // Its victim is a name as the user typed it.
    std::optional<When> from;
    std::optional<When> to;
    std::vector<std::string> monitors;  // These are lists of globs.
    std::optional<uint32_t> run;        // The runs of a recording are counted from 1.
    std::optional<uint64_t> capacity;
    SizeLimitOptions limits;
    // The run has these monitors, if not from its start.
    std::map<std::string, MonitorInfo> later_monitors;
    bool of_history = false;
    std::string comparison;  // This is a table to put on the page of --html.
};

Result<> replay(RecordingFile file, ReplayPlan plan);

// Reads the history in `folder`, or that of the running server if `folder` is empty. Without
// `plan.from`, it goes back by `usual_ns`.
Result<> replay_history(const std::string& folder, ReplayPlan plan, uint64_t usual_ns = UINT64_MAX);

}  // namespace rdt
