// Finds harm from a lack of CPU time. The scheduler says exactly who was in the way, so this needs
// neither a correlation nor a healthy period to compare with, and it works without RDT.
#pragma once

#include <optional>

#include "analysis/timed_factor.h"

namespace rdt {

struct Waiting : TimedFactor {
    Delay delay = Delay::kUnexplained;  // The kind that is the cause.
};

// Returns nothing if the victim lost no more time than a healthy program does.
std::optional<Waiting> find_waiting(const History& history);

// A server's own packets are handled in interrupts. Within their tolerance these are part of its
// work, so this takes them out of the time that the finding says it lost.
void drop_usual_interrupts(Finding& finding);
// Does the same with the waits behind tasks that held a CPU only for a moment.
void drop_passers_by(const History& history, Finding& finding);

}  // namespace rdt
