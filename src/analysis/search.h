// Finds the culprits among any number of suspects, by pausing them together and releasing groups.
//
// Each round has one pause of all suspects, and one more for each open group, in which that group
// alone goes on running. If the victim does as well in the second as in the first, the whole group
// is cleared. If it does worse, the group is split, until single suspects are left to confirm.
//
// So a suspect is judged by what it does while the others are paused. That finds two hogs that
// would each do all the harm, although pausing either alone changes nothing. It also clears a
// fellow victim, which fills the cache only because a hog keeps evicting its lines.
//
// analysis/joint_harm.h then shares out the harm that no single suspect accounts for.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/recovery.h"
#include "analysis/suspects.h"
#include "analysis/trial.h"

namespace rdt {

struct PauseRound {
    IntervalStats running;  // The sum of the round's windows in which nobody was paused.
    TestWindow paused;      // The pause of all who are held().
    // One pause for each of Search::groups(), unless it was left out or the group is all of them.
    std::vector<std::optional<IntervalStats>> released;
};

class Search {
public:
    // The history and the finding must outlive it.
    Search(const History& history, const Finding& finding, std::vector<RankedSuspect> suspects);

    // Those who are still to be paused. A cleared suspect soon leaves them, and never comes back.
    [[nodiscard]] const Monitors& held() const { return held_; }
    // The open groups, the most urgent first.
    [[nodiscard]] std::vector<Monitors> groups() const;
    [[nodiscard]] size_t undecided() const;
    // Whether more rounds would decide a suspect, or make the slowdown precise enough to state.
    [[nodiscard]] bool wants_rounds() const;
    // Whether the pauses of all suspects point to any harm so far.
    [[nodiscard]] bool hints_at_harm() const;
    // Whether these suspects did enough in the window to show what harm they do.
    [[nodiscard]] bool is_at_work(const Monitors& names, const IntervalStats& window) const;
    // Splits two or more suspects, the likeliest first, into parts that are about equally likely.
    [[nodiscard]] std::pair<Monitors, Monitors> bisect(const Monitors& names) const;

    // Whether the victim was still refilling its cache in this round's pause, so that a longer one
    // would show more. After the first few rounds it is too late to begin again.
    [[nodiscard]] bool needs_longer_pauses(const PauseRound& next) const;
    void add(const PauseRound& round);
    // Forgets the rounds so far, because later ones will have another length.
    void restart();
    // Adds a neighbour that has become busy since the search began.
    void admit(const RankedSuspect& suspect);
    [[nodiscard]] bool knows(const std::string& name) const;
    // Takes a suspect out of the experiment. It keeps an outcome that it has already.
    void give_up(const std::string& name, TestObstacle obstacle, const std::string& refusal = "");
    void note_paused(const Monitors& names);

    [[nodiscard]] Trials finish();

private:
    struct Group {
        Monitors names;
        Contrast contrast;      // The rounds in which it was at work.
        Contrast every_round;   // Those, and the ones in which it was not.
        IntervalStats running;  // The windows of the former in which nobody was paused.
        // The latest rounds, if it was not at work in any part of them.
        size_t quiet_in_a_row = 0;
        uint64_t quiet_since_ns = 0;
    };

    [[nodiscard]] double weight(const std::string& name) const;
    void open(Monitors names);
    void split(const Monitors& names);
    void leave_group(const std::string& name);

    void confirm_by_waits(double tails);
    void decide_groups(double tails);
    // These return whether the group is finished with. They may open others.
    bool decide(const Group& group, double tails);
    bool decide_single(const Group& group, double tails);
    bool give_up_on_quiet(const Group& group);
    bool clear(const Group& group, const HarmEstimate& harm);

    [[nodiscard]] bool has_recovered() const;
    void release_cleared();
    void note_if_probable(const Group& group);

    const History& history_;
    const Finding& finding_;
    std::vector<RankedSuspect> suspects_;
    IntervalStats usual_;  // All the time in which nobody was paused.
    Monitors held_;
    std::vector<Group> groups_;
    Recovery recovery_;
    Trials trials_;
};

}  // namespace rdt
