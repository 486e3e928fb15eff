// Runs `why` at its default settings on a scene, and holds its verdict to the truth.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "sim/answers/field_truth.h"

namespace rdt::sim {

// Counts of scenes.
struct FieldScore {
    int scenes = 0;
    int right = 0;
    int undecided = 0;  // The cause was `unknown`, which may be right.
    int innocent_named = 0;
    int culprit_cleared = 0;
    int with_culprits = 0;    // The run could have found a culprit,
    int all_confirmed = 0;    // and a pause confirmed each that it could have found.
    int slowdowns = 0;        // A slowdown was stated, or should have been,
    int slowdowns_close = 0;  // and was within 5 points of the truth,
    int slowdowns_near = 0;   // or within either 5 points or a tenth of it.

    void add(const FieldScore& other);
};

struct Judgement {
    FieldScore score;
    bool hidden =
        false;           // There was harm, and nothing that the run could measure shows its source.
    std::string faults;  // If anything was wrong, this has the scene, the truth and the verdict.
};

enum class SceneSet : uint8_t { kTuning, kHeldOut };

class FieldCase {
public:
    // Draws this seed's scene until its truth is clear-cut.
    explicit FieldCase(uint64_t seed, SceneSet set = SceneSet::kTuning);
    FieldCase(const FieldCase&) = delete;
    FieldCase& operator=(const FieldCase&) = delete;

    [[nodiscard]] const FieldScene& scene() const { return scene_; }
    [[nodiscard]] const FieldTruth& truth() const { return *truth_; }
    [[nodiscard]] Judgement judge(bool confirm) const;

private:
    FieldScene scene_;
    std::unique_ptr<FieldTruth> truth_;
};

}  // namespace rdt::sim
