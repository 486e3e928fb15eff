// Core events by their names in `perf list`.
#pragma once

#include <linux/perf_event.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rdt {

// The usual ones, which help and completions offer.
std::vector<std::string_view> core_event_names();

// Also any that libpfm4 knows, with modifiers as in "cycles:u". Tracepoints are not counted.
std::optional<perf_event_attr> encode_event(const std::string& name);

}  // namespace rdt
