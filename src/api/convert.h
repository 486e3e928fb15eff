// Between the library's public structs and the engine's own.
#pragma once

#include <rdt_trace/rdt_trace.h>

#include <span>

#include "api/phases.h"

namespace rdt {

Result<Request> to_request(std::span<const rdt_trace_monitor> monitors, unsigned flags);

rdt_trace_usage to_public(const PhaseUsage& usage);
rdt_trace_conflict to_public(const Conflict& conflict);  // points into `conflict`

}  // namespace rdt
