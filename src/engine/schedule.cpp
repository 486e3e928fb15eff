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
// A machine that stalls the engine in every round must still get its samples in the end.
constexpr uint32_t kStalledRoundsToRepeat = 2;
// However dear a turn is, a cell that waits for one must get it.
constexpr uint64_t kLongestTurnNs = 10 * kSecond;
// While all runs are abridged, this many plans may come in a row, so that a new container gets its
// RMID at once. If cgroups keep coming and going, plans take at most this share of a CPU.
constexpr uint64_t kPlansInARow = 8;
constexpr uint64_t kAbridgedPlanShare = 400;

}  // namespace

uint64_t Schedule::pause_of_plan_ns() const {
    const bool abridged =
        std::ranges::all_of(monitors_.runs(), [](const auto& it) { return it.second.abridged; });
    return abridged && !monitors_.runs().empty()
               ? std::min(kAbridgedPlanShare * plan_cpu_ns_, kSecond)
               : 0;
}

// Planning takes at most a fifth of a CPU, or a fiftieth if it is only to learn of exits. The caps
// win over those shares where a single plan is very slow.
void Schedule::plan_soon(PlanFor reason) {
    uint64_t wait_ns = std::clamp(4 * plan_cpu_ns_, kMillisecond, kSecond);
    if (reason == PlanFor::kExit) wait_ns = std::min(50 * plan_cpu_ns_, kSecond / 2);
    if (reason == PlanFor::kTurn) wait_ns = turn_ns_;
    if (reason == PlanFor::kRetry) wait_ns = std::max(wait_ns, 10 * kMillisecond);
    if (const uint64_t pause_ns = reason == PlanFor::kMisplacedTask ? pause_of_plan_ns() : 0;
        plans_paid_ns_ > planned_ns_ + (kPlansInARow * pause_ns))
        wait_ns = std::max(wait_ns, pause_ns);
    const uint64_t from_ns = reason == PlanFor::kRetry ? time_.now_ns() : planned_ns_;
    plan_due_ns_ = std::min(plan_due_ns_, from_ns + wait_ns);
}

// When a foreign group is removed, its unread bytes are lost, so it is read first. These rescues
// take at most a fifth of the time. A few may come in a burst, because the exit of one container
// asks for two or three.
void Schedule::rescue_soon() {
    constexpr uint64_t kBurst = 4;
    if (rescue_due_ns_ != kNever) return;
    const uint64_t pause_ns = 5 * usual_round_ns_;
    rescues_paid_ns_ = std::max(rescues_paid_ns_, time_.now_ns()) + pause_ns;
    rescue_due_ns_ = std::max(time_.now_ns(), saturating_sub(rescues_paid_ns_, kBurst * pause_ns));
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
    constexpr uint64_t kLongestRestNs = 500 * kMillisecond;
    rest_until_ns_ = std::max(rest_until_ns_,
                              time_.now_ns() + std::min(count * kRestPerChargeNs, kLongestRestNs));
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
    return agenda;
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
    if (agenda.idle_slots) idle_slots_ns_ = time_.round_ns();
}

void Schedule::end_plan(const PlanOutcome& outcome) {
    // Each move takes resctrl's global mutex twice, and often interrupts a CPU. So turns are made
    // long enough to keep moves below this rate.
    constexpr uint64_t kMovesPerSecond = 2500;
    planned_ns_ = time_.now_ns();
    plan_cpu_ns_ = outcome.cpu_ns;
    const uint64_t pause_ns = pause_of_plan_ns();
    plans_paid_ns_ = std::min(std::max(plans_paid_ns_, planned_ns_) + pause_ns,
                              planned_ns_ + ((kPlansInARow + 1) * pause_ns));
    if (outcome.moves_of_turn)
        turn_ns_ = std::clamp(
            std::max(4 * outcome.cpu_ns, kSecond / kMovesPerSecond * *outcome.moves_of_turn),
            kShortestTurnNs, kLongestTurnNs);

    // A plan that was asked for during this one is timed from the end of this one.
    if (std::exchange(plan_due_ns_, kNever) != kNever || outcome.newcomers)
        plan_soon(outcome.locked_out ? PlanFor::kRetry : PlanFor::kMisplacedTask);
    // No signal will say when such a thread has finished forking or exiting.
    if (outcome.tasks_in_transit) plan_soon(PlanFor::kExit);
    // Nothing signals that an RMID has come free either, or that a slot is no longer needed.
    if (outcome.unbalanced)
        plan_due_ns_ = std::min(plan_due_ns_, time_.now_ns() + std::max(kSecond, turn_ns_));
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
// engine time for turns.
uint64_t Schedule::occupancy_due_ns() const {
    constexpr uint64_t kWithSamplesNs = kSecond + (kPollNs / 2);
    const bool unsampled =
        monitors_.any_request([](const Request& request) { return request.interval_ns == 0; });
    const uint64_t wait_ns =
        std::max(unsampled ? 2 * kPollNs : kWithSamplesNs, 4 * usual_round_ns_);
    return occupancy_ns_ + std::min(wait_ns, 4 * kSecond);
}

uint64_t Schedule::samples_due_ns() const {
    uint64_t due_ns = kNever;
    for (const auto& [id, run] : monitors_.runs()) due_ns = std::min(due_ns, run.due_ns);
    return due_ns;
}

void Schedule::verify() const {
    const uint64_t now_ns = time_.now_ns();
    ensure(next_wake_ns() <= now_ns + kSecond, "the engine wakes within a second");
    ensure(plan_due_ns_ == kNever || plan_due_ns_ <= now_ns + kLongestTurnNs,
           "a plan is never put off for longer than the longest turn");
    ensure(std::max({ticked_ns_, planned_ns_, occupancy_ns_, time_.round_ns()}) <= now_ns,
           "no work was done in the future");
}

}  // namespace rdt
