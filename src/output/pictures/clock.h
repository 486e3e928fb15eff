// Clock times on the page. Each is written in this machine's zone, and carries the moment that it
// stands for. The page's script then shows it in the browser's zone, as Grafana does.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rdt {

// Returns an SVG element with the label of a time axis, which is as precise as a step of
// `step_seconds` between labels needs. `place` has its other attributes.
std::string axis_label(double unix_seconds, double step_seconds, std::string_view place);

// Returns the date, the time and the zone as HTML.
std::string clock_html(uint64_t realtime_ns);

// Returns `text` as HTML. It marks those of time_of_day()'s times that lie within a run.
std::string with_clocks(std::string_view text, uint64_t run_start_ns, uint64_t run_end_ns);

}  // namespace rdt
