#include "engine/schedule.h"

#include <algorithm>
#include <utility>

namespace rdt {
namespace {

// How often the ledger is polled when nothing else is due. A poll is nearly free, and notices a
// thread under the wrong RMID. Polling less often would leave such a thread there for longer.
constexpr uint64_t kPollNs = 100 * kMillisecond;
// How often slots in which nothing ran are read. That costs reads, and finds only write-backs.
constexpr uint64_t kIdleSlotsNs = 10 * kSecond;
// Rounds save reads only at shorter intervals than this, which is just short of the usual one.
constexpr uint64_t kUnhurriedNs = 900 * kMillisecond;
// A machine that stalls the engine in every round must still get its samples in the end.
constexpr uint32_t kStalledRoundsToRepeat = 2;
// However dear a turn is, a cell that waits for one must get it.
constexpr uint64_t kLongestTurnNs = 10 * kSecond;
// While all runs are abridged, each plan earns a pause of this many times its own CPU time.
constexpr uint64_t kPausePerPlan = 400;

}  // namespace

void Pacer::spend(uint64_t now_ns, uint64_t pause_ns) {
    paid_ns_ = std::min(std::max(paid_ns_, now_ns), now_ns + (burst_ * pause_ns)) + pause_ns;
    next_ns_ = saturating_sub(paid_ns_, burst_ * pause_ns);
}

// For how long work may be put off to save CPU time. That is 0 unless all runs are abridged, and
// then their shortest interval, but from 1 to 10 s.
uint64_t Schedule::longest_delay_ns() const {
    uint64_t delay_ns = monitors_.runs().empty() ? 0 : kLongestTurnNs;
    for (const auto& [id, run] : monitors_.runs())
        delay_ns = std::min(delay_ns, run.abridged ? std::max(run.interval_ns, kSecond) : 0);
    return delay_ns;
}

// A client that comes later does not inherit the server's long turns.
uint64_t Schedule::turn_ns() const {
    return std::max(turn_ns_, std::min(pause_of_turn_ns_, longest_delay_ns()));
}

// Most of an interval's cost is in the samples of busy monitors, and in the visit to every thread
// that finds the open waits. Higher numbers here keep more detail, and take more of a CPU.
uint64_t Schedule::next_interval_ns(const Run& run) const {
    constexpr uint64_t kBusyMonitorsPerSecond = 250;
    constexpr uint64_t kThreadsPerSecond = 25'000;
    if (!run.abridged) return run.interval_ns;
    const uint64_t busy = std::ranges::count_if(run.monitors, [&](MonitorId id) {
        return monitors_[id].last_ran_ns > run.interval_start_ns;
    });
    const uint64_t seconds =
        1 + std::max(busy / kBusyMonitorsPerSecond, threads_ / kThreadsPerSecond);
    return std::clamp(seconds * kSecond, run.request.interval_ns, run.longest_interval_ns);
}

// Planning takes at most a fifth of a CPU, or a fiftieth if it is only to learn of exits. The caps
// win over those shares where a single plan is very slow.
void Schedule::plan_soon(PlanFor reason) {
    if (in_abridged_plan_ && reason == PlanFor::kTurn) {
        next_turn_wanted_ = true;
        return;
    }
    uint64_t wait_ns = std::clamp(4 * plan_cpu_ns_, kMillisecond, kSecond);
    if (reason == PlanFor::kExit) wait_ns = std::min(50 * plan_cpu_ns_, kSecond / 2);
    if (reason == PlanFor::kTurn) wait_ns = turn_ns();
    if (reason == PlanFor::kRetry) wait_ns = std::max(wait_ns, 10 * kMillisecond);
    const uint64_t from_ns = reason == PlanFor::kRetry ? time_.now_ns() : planned_ns_;
    const uint64_t earliest_ns = reason == PlanFor::kMisplacedTask ? plans_.next_ns() : 0;
    plan_due_ns_ = std::min(plan_due_ns_, std::max(from_ns + wait_ns, earliest_ns));
}

// When a foreign group is removed, its unread bytes are lost, so it is read first. These rescues
// take at most a fifth of the time.
void Schedule::rescue_soon() {
    if (rescue_due_ns_ != kNever) return;
    rescues_.spend(time_.now_ns(), 5 * usual_round_ns_);
    rescue_due_ns_ = std::max(time_.now_ns(), rescues_.next_ns());
}

// Monitors that end within one poll of each other share their last round.
void Schedule::read_after_end(uint64_t end_ns) {
    read_due_ns_ = std::min(read_due_ns_, std::max(end_ns, time_.round_ns() + kPollNs));
}

void Schedule::set_recheck(bool wanted) {
    recheck_due_ns_ = wanted ? time_.now_ns() + kPollNs : kNever;
}

// The charges of one key on one CPU are summed while they wait in the ledger. So the more charges a
// snapshot has, the more it saves to take the next one later.
void Schedule::note_charges(size_t count) {
    constexpr uint64_t kRestPerChargeNs = 30'000;
    const uint64_t longest_ns = longest_delay_ns() > kSecond ? kSecond : kSecond / 2;
    rest_until_ns_ =
        std::max(rest_until_ns_, time_.now_ns() + std::min(count * kRestPerChargeNs, longest_ns));
}

Agenda Schedule::agenda(const Observation& seen, Agenda asked) const {
    const uint64_t now_ns = time_.now_ns();
    Agenda agenda = asked;
    // A rescue races with the removal of a group, so a plan that is due waits for the next tick.
    agenda.rescue = now_ns >= rescue_due_ns_;
    const bool overdue = now_ns > saturating_add(plan_due_ns_, kPollNs);
    // A run's last figures should say whether its targets have exited, which only a plan finds out.
    agenda.plan = asked.plan || (now_ns >= plan_due_ns_ && (!agenda.rescue || overdue)) ||
                  (asked.last && seen.unscanned_exits);
    agenda.report = asked.report || now_ns >= samples_due_ns();
    agenda.occupancy = asked.occupancy || agenda.report || seen.unmounted ||
                       now_ns >= read_due_ns_ || now_ns >= occupancy_due_ns();
    agenda.read = asked.read || agenda.occupancy || agenda.rescue || seen.others_leaving;
    agenda.idle_slots = asked.idle_slots || seen.unmounted ||
                        (agenda.read && now_ns >= idle_slots_ns_ + kIdleSlotsNs);
    // The bounds of a summary depend on the round that ends it, and those of a phase on both ends.
    const bool ends_long_interval = std::ranges::any_of(monitors_.runs(), [&](const auto& it) {
        return now_ns >= it.second.due_ns && it.second.interval_ns >= kUnhurriedNs;
    });
    agenda.hurried = !asked.read && !ends_long_interval &&
                     now_ns < std::min(read_due_ns_, unhurried_ns_ + kUnhurriedNs);
    return agenda;
}

// During a turn, the ledger still shows threads under their old RMIDs, which asks for a second plan
// right afterwards. The second plan finds any child that was left behind, but lists every thread
// again. While all runs are abridged, such a child is found only once it has run.
void Schedule::begin_plan() {
    in_abridged_plan_ = longest_delay_ns() > 0;
    plan_due_ns_ = kNever;
}

void Schedule::begin_round(const Agenda& agenda) {
    if (agenda.occupancy) read_due_ns_ = kNever;
}

void Schedule::end_round(const Agenda& agenda) {
    constexpr uint64_t kJitterNs = 20 * kMillisecond;
    const uint64_t took_ns = time_.now_ns() - time_.round_ns();
    const bool stalled = took_ns > (4 * usual_round_ns_) + kJitterNs;
    stalled_rounds_ = stalled && stalled_rounds_ < kStalledRoundsToRepeat ? stalled_rounds_ + 1 : 0;
    usual_round_ns_ = std::min(took_ns, (2 * usual_round_ns_) + kJitterNs);
    if (agenda.rescue) rescue_due_ns_ = kNever;
    if (agenda.occupancy) occupancy_ns_ = time_.round_ns();
    if (!agenda.hurried) unhurried_ns_ = time_.round_ns();
    if (agenda.idle_slots) idle_slots_ns_ = time_.round_ns();
}

void Schedule::end_plan(const PlanOutcome& outcome) {
    // Each move takes resctrl's global mutex twice, and often interrupts a CPU. So turns are made
    // long enough to keep moves below this rate.
    constexpr uint64_t kMovesPerSecond = 2500;
    in_abridged_plan_ = false;
    planned_ns_ = time_.now_ns();
    plan_cpu_ns_ = outcome.cpu_ns;
    const uint64_t pause_ns = kPausePerPlan * outcome.cpu_ns;
    plans_.spend(planned_ns_, std::min({pause_ns, longest_delay_ns(), kSecond}));
    if (outcome.moves_of_turn) {
        turn_ns_ = std::clamp(
            std::max(4 * outcome.cpu_ns, kSecond / kMovesPerSecond * *outcome.moves_of_turn),
            kShortestTurnNs, kLongestTurnNs);
        pause_of_turn_ns_ = pause_ns;
    }

    // A plan that was asked for during this one is timed from the end of this one.
    if (std::exchange(plan_due_ns_, kNever) != kNever || outcome.newcomers)
        plan_soon(outcome.locked_out ? PlanFor::kRetry : PlanFor::kMisplacedTask);
    if (std::exchange(next_turn_wanted_, false)) plan_soon(PlanFor::kTurn);
    // No signal will say when such a thread has finished forking or exiting.
    if (outcome.tasks_in_transit) plan_soon(PlanFor::kExit);
    // Nothing signals that an RMID has come free either, or that a slot is no longer needed.
    if (outcome.unbalanced)
        plan_due_ns_ = std::min(plan_due_ns_, time_.now_ns() + std::max(kSecond, turn_ns()));
}

uint64_t Schedule::next_wake_ns() const {
    const uint64_t due_ns =
        std::min({plan_due_ns_, read_due_ns_, rescue_due_ns_, recheck_due_ns_, samples_due_ns()});
    // A poll just before other work would be wasted.
    const uint64_t poll_ns = std::max(ticked_ns_ + kPollNs, rest_until_ns_);
    return due_ns > poll_ns + (kPollNs / 2) ? poll_ns : due_ns;
}

// Frequent rounds keep the bounds tight, and give a run without samples its mean and peak
// occupancy. Where rounds are slow, as on a full machine, they come less often, which leaves the
// engine time for turns. Abridged runs make do with the rounds that end their intervals.
uint64_t Schedule::occupancy_due_ns() const {
    constexpr uint64_t kWithSamplesNs = kSecond + (kPollNs / 2);
    const bool unsampled =
        monitors_.any_request([](const Request& request) { return request.interval_ns == 0; });
    const uint64_t wait_ns =
        std::max(unsampled ? 2 * kPollNs : kWithSamplesNs, 4 * usual_round_ns_);
    const uint64_t delay_ns = awaits_names_ ? 0 : longest_delay_ns() + (kPollNs / 2);
    return occupancy_ns_ + std::max(std::min(wait_ns, 4 * kSecond), delay_ns);
}

uint64_t Schedule::samples_due_ns() const {
    uint64_t due_ns = kNever;
    for (const auto& [id, run] : monitors_.runs()) due_ns = std::min(due_ns, run.due_ns);
    return due_ns;
}

void Schedule::verify() const {
    const uint64_t now_ns = time_.now_ns();
    ensure(next_wake_ns() <= now_ns + kSecond + kPollNs,
           "the engine wakes about once a second, at least");
    ensure(plan_due_ns_ == kNever || plan_due_ns_ <= now_ns + kLongestTurnNs,
           "a plan is never put off for longer than the longest turn");
    ensure(std::max({ticked_ns_, planned_ns_, occupancy_ns_, time_.round_ns()}) <= now_ns,
           "no work was done in the future");
}

}  // namespace rdt
