// A finding, and perhaps an experiment's trials, as one answer for programs and for people.
#pragma once

#include <vector>

#include "analysis/trial.h"

namespace rdt {

Verdict verdict_of(const History& history, const Finding& finding, std::vector<Trial> trials = {});

// The suspects of a victim's summary.
std::vector<Suspect> suspects_of(const Finding& finding, const Verdict& verdict);

}  // namespace rdt
