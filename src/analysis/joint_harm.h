// Shares out the harm that the tests of single suspects leave unexplained, and says through what
// each culprit does its harm.
//
// analysis/search.h judges a suspect while the others are paused. But the pauses of all suspects
// may show more harm than that accounts for: hogs amplify each other, and time can run out.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/history.h"
#include "analysis/suspects.h"
#include "analysis/trial.h"

namespace rdt {

class JointHarm {
public:
    // `held` are the suspects that were still being paused. All three must outlive it.
    JointHarm(const History& history, const Monitors& held, Trials& trials)
        : history_(history), held_(held), trials_(trials) {}

    // Returns those of the held who may have a part in harm that none does alone.
    [[nodiscard]] Monitors partners() const;
    // Completes the trials, once the pauses are over.
    void finish();

private:
    [[nodiscard]] Activity activity(const std::string& name) const;
    [[nodiscard]] double traffic_share(const std::string& name) const;
    [[nodiscard]] std::map<Cause, double> causes_of(const Contrast& contrast, double harm,
                                                    const Monitors& names) const;
    [[nodiscard]] std::optional<HarmEstimate> harm_of_stalls() const;
    [[nodiscard]] double remainder_of(const HarmEstimate& harm) const;
    [[nodiscard]] bool is_of_bandwidth(double harm) const;
    [[nodiscard]] std::optional<HarmEstimate> joint_harm() const;
    [[nodiscard]] double pressure_of(const std::string& name, Cause cause) const;

    void describe_own_tests();
    void confirm_jointly();
    void confirm_by_remainder();
    void accuse_by_elimination();
    void accuse_by_waits();
    void accuse_by_misses();

    const History& history_;
    const Monitors& held_;
    Trials& trials_;
    mutable std::optional<double> miss_cycles_;  // It takes a fit, which most rounds do not need.
};

}  // namespace rdt
