// A command line, understood.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "output/format.h"
#include "recording/excerpt.h"
#include "records/request.h"

namespace rdt {

enum class Verb : uint8_t {
    kHelp,
    kStat,
    kTrace,
    kTop,
    kRecord,
    kReport,
    kServe,
    kStatus,
    kAudit,
    kDoctor,
};

enum class FormatName : uint8_t { kTable, kJson, kCsv, kPqosCsv };

// A target flag as it was typed. What it means depends on flags that may come later.
struct TargetFlag {
    TargetKind kind = TargetKind::kProcess;
    std::string text;
};

struct Options {
    Verb verb = Verb::kHelp;
    std::string help;  // what kHelp prints

    std::vector<TargetFlag> target_flags;
    bool split_lists = false;
    std::vector<std::string> event_names;
    std::vector<std::string> command;
    std::string command_name;
    Request request;  // a kCommand target gets its pid once the command is forked
    uint64_t duration_ns = 0;

    std::optional<FormatName> format;
    std::string separator = ",";
    Split split = Split::kNone;
    bool log = false;  // the table follows a log of conflicts
    bool summary_only = false;
    std::string victim;
    std::string output;

    std::string input;
    TimeRange range;
    std::string html;
    std::string perfetto;

    std::string listen;
    bool allow_users = false;
    bool stay_up = false;
    std::optional<uint32_t> user_quota;
    bool writes = false;
    bool self_test = false;
};

}  // namespace rdt
