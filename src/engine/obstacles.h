// Gives a small number to everything that a monitor has waited for.
//
// A large machine has some 100,000 pairs of a waiter and a holder each second. Their times are
// summed by these numbers, and only the few that a sample shows get their names back.
#pragma once

#include <unordered_map>
#include <vector>

#include "records/waits.h"

namespace rdt {

struct Obstacle {
    WaitCause cause = WaitCause::kUnknown;
    std::optional<std::string> by;
    auto operator<=>(const Obstacle&) const = default;
};

using ObstacleId = uint32_t;

// Time that was spent behind one obstacle.
struct Blame {
    ObstacleId obstacle = 0;
    uint64_t ns = 0;
};

class Obstacles {
public:
    // These always exist.
    static constexpr ObstacleId kUnknown = 0;
    static constexpr ObstacleId kIdle = 1;
    static constexpr ObstacleId kSelf = 2;
    static constexpr ObstacleId kUnnamedQuota = 3;
    static constexpr ObstacleId kOtherNeighbours = 4;
    static constexpr ObstacleId kEngine = 5;

    Obstacles();

    ObstacleId id_of(Obstacle obstacle);
    [[nodiscard]] const Obstacle& operator[](ObstacleId id) const { return by_id_[id]; }

    // Leaves one element for each obstacle that has any time.
    void merge(std::vector<Blame>& blames);
    // Of merged blames, keeps the `kept` longest that have the cause of `rest`, and gives the time
    // of the others to `rest`.
    void keep_longest(std::vector<Blame>& blames, size_t kept, ObstacleId rest) const;
    // Sorts them longest first, and equal ones by their obstacles.
    void sort(std::vector<Blame>& blames) const;

    // Tasks can take any number of names. So whenever their number has doubled, the owner finds out
    // which are still in use, and has the others forgotten.
    [[nodiscard]] bool has_grown() const { return ids_.size() > (2 * kept_) + kFewNames; }
    [[nodiscard]] size_t id_limit() const { return by_id_.size(); }
    void forget_unused(const std::vector<bool>& used);

private:
    // So few names are not worth a search of every monitor.
    static constexpr size_t kFewNames = 1024;

    struct Hash {
        size_t operator()(const Obstacle& it) const {
            return std::hash<std::optional<std::string>>()(it.by);
        }
    };

    [[nodiscard]] bool is_longer(const Blame& a, const Blame& b) const;

    std::unordered_map<Obstacle, ObstacleId, Hash> ids_;
    std::vector<Obstacle> by_id_;
    std::vector<WaitCause> causes_;  // By id. This repeats `by_id_`, but stays in the cache.
    std::vector<uint64_t> sums_;     // By id. These are all 0, except within merge().
    std::vector<ObstacleId> free_ids_;
    size_t kept_ = 0;  // How many were left by the last forget_unused().
};

}  // namespace rdt
