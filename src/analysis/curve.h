// Reading a miss curve: when a point has settled, and where more cache stops helping.
// `slight` is traffic per CPU second that is too little to matter.
#pragma once

#include <optional>
#include <vector>

#include "analysis/moment.h"

namespace rdt {

// One L3's samples since the masks changed.
class Settling {
public:
    Settling(int l3, double way_bytes, double slight)
        : l3_(l3), way_bytes_(way_bytes), slight_(slight) {}

    void add(const Sample& sample);
    [[nodiscard]] bool measured() const { return windows_.size() >= kMeasured; }
    [[nodiscard]] bool settled() const;
    [[nodiscard]] std::optional<Curve::Point> point(int ways) const;

private:
    static constexpr size_t kMeasured = 3;  // the last so many windows make the point
    struct Window {
        Ratio traffic;
        Ratio ipc;
        std::optional<uint64_t> occupancy;
    };

    int l3_;
    double way_bytes_;
    double slight_;
    std::vector<Window> windows_;
};

// Whether its last points leave nothing to gain.
bool has_bottomed_out(const Curve& curve, double slight);
// Whether a second try of its first point came out the same.
bool repeats(const Curve& curve, const Curve::Point& again, double slight);

void recommend(Curve& curve, double slight);
void put_in_words(Curve& curve, int all_ways);

}  // namespace rdt
