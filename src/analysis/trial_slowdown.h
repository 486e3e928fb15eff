// Works out the victim's slowdown and its parts from an experiment, whose pauses are a healthy
// baseline even where watching had none.
#pragma once

#include "analysis/finding.h"
#include "analysis/history.h"
#include "analysis/trial.h"
#include "records/answers.h"

namespace rdt {

// The trials must show harm, and the finding's `during` must include their rests. The verdict comes
// with the slowdown that watching found, and keeps the parts of it that no pause could measure,
// such as remote memory's. Its cause becomes the largest of all. Without a probe or a PMU, the
// slowdown has only the waits, and without a PMU it has no upper bound.
void add_trials_to_slowdown(Verdict& verdict, const History& history, const Finding& finding,
                            const Trials& trials);

}  // namespace rdt
