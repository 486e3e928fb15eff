// When to do what. Every back-off has a cap.
#include <algorithm>

#include "engine/steps.h"

namespace rdt {
namespace {

constexpr uint64_t kGlanceNs = 100 * kMillisecond;  // at the ledger alone, which is nearly free
constexpr uint64_t kIdleSlotsNs = 10 * kSecond;
constexpr uint32_t kStalledRoundsToRepeat = 2;

// Frequent rounds keep bounds tight, and give a run without samples its mean and peak. Where rounds
// are slow, as on a full machine, they come less often so that there is time left for turns.
uint64_t levels_due_ns(const State& state) {
    constexpr uint64_t kLongestNs = kSecond + (kGlanceNs / 2);
    const Schedule& schedule = state.schedule;
    const bool unsampled = std::ranges::any_of(
        state.runs, [](const auto& run) { return run.second.request.interval_ns == 0; });
    const uint64_t wait_ns =
        std::max(unsampled ? 2 * kGlanceNs : kLongestNs, 4 * schedule.usual_round_ns);
    return schedule.levels_ns + std::min(wait_ns, 4 * kSecond);
}

uint64_t samples_due_ns(const State& state) {
    uint64_t due_ns = kNever;
    for (const auto& [id, run] : state.runs) due_ns = std::min(due_ns, run.due_ns);
    return due_ns;
}

}  // namespace

// Planning takes at most a fifth of a CPU, or a fiftieth to learn of exits, unless that is too
// slow.
void plan_soon(State& state, Why why) {
    Schedule& schedule = state.schedule;
    uint64_t wait_ns = std::clamp(4 * schedule.plan_cpu_ns, kMillisecond, kSecond);
    if (why == Why::kExit) wait_ns = std::min(50 * schedule.plan_cpu_ns, kSecond / 2);
    if (why == Why::kTurn) wait_ns = schedule.turn_ns;
    if (why == Why::kRetry) wait_ns = std::max(wait_ns, 10 * kMillisecond);
    const uint64_t from_ns = why == Why::kRetry ? state.now_ns : schedule.planned_ns;
    schedule.plan_ns = std::min(schedule.plan_ns, from_ns + wait_ns);
}

// A foreign group that is removed takes its unread bytes with it. These readings take at most a
// fifth of the time, but a few may come at once: one container's exit asks for two or three.
void rescue_soon(State& state) {
    constexpr uint64_t kBurst = 4;
    Schedule& schedule = state.schedule;
    if (schedule.rescue_ns != kNever) return;
    const uint64_t wait_ns = 5 * schedule.usual_round_ns;
    schedule.rescues_paid_ns = std::max(schedule.rescues_paid_ns, state.now_ns) + wait_ns;
    schedule.rescue_ns =
        std::max(state.now_ns, saturating_sub(schedule.rescues_paid_ns, kBurst * wait_ns));
}

Agenda agenda_for(const State& state, const Observation& seen, Agenda asked) {
    const Schedule& schedule = state.schedule;
    const uint64_t now_ns = state.now_ns;
    Agenda agenda = asked;
    // A rescue is a race, so a plan waits for the next tick.
    agenda.rescue = now_ns >= schedule.rescue_ns;
    const bool overdue = now_ns > saturating_add(schedule.plan_ns, kGlanceNs);
    // A run's last figures should say whether its targets have exited.
    agenda.plan = asked.plan || (now_ns >= schedule.plan_ns && (!agenda.rescue || overdue)) ||
                  (asked.last && state.signals.exits != state.supply.exits_planned);
    agenda.report = asked.report || now_ns >= samples_due_ns(state);
    agenda.levels = asked.levels || agenda.report || seen.unmounted || now_ns >= schedule.read_ns ||
                    now_ns >= levels_due_ns(state);
    agenda.read = asked.read || agenda.levels || agenda.rescue || seen.others_leaving;
    agenda.idle_slots = asked.idle_slots || seen.unmounted ||
                        (agenda.read && now_ns >= schedule.idle_slots_ns + kIdleSlotsNs);
    return agenda;
}

// A key's charges on one CPU merge while they wait, so a large machine is cheaper to look at
// seldom.
void note_charges(State& state, size_t count) {
    constexpr uint64_t kNsPerCharge = 30'000;
    constexpr uint64_t kLongestRestNs = 500 * kMillisecond;
    uint64_t& rest_ns = state.schedule.rest_until_ns;
    rest_ns = std::max(rest_ns, state.now_ns + std::min(count * kNsPerCharge, kLongestRestNs));
}

void note_plan(State& state, const Plan& plan, uint64_t cpu_ns) {
    // Each move takes resctrl's global mutex twice, and often interrupts a CPU.
    constexpr uint64_t kNsPerMove = kSecond / 2500;
    constexpr uint64_t kLongestTurnNs = 10 * kSecond;
    Schedule& schedule = state.schedule;
    schedule.planned_ns = state.now_ns;
    schedule.plan_cpu_ns = cpu_ns;
    state.supply.newcomers = plan.newcomers;
    if (!plan.handovers.empty())
        schedule.turn_ns =
            std::clamp(std::max(4 * cpu_ns, kNsPerMove * (plan.out.size() + plan.in.size())),
                       kShortestTurnNs, kLongestTurnNs);

    // What was asked for during this plan is for later than it.
    if (std::exchange(schedule.plan_ns, kNever) != kNever || plan.newcomers)
        plan_soon(state, state.supply.locked_out_ns != 0 ? Why::kRetry : Why::kMisplaced);
    if (state.supply.dying) plan_soon(state, Why::kExit);
    // An RMID may come free, or have been kept for nothing. A parked cell that runs asks for more.
    const bool waiting = std::ranges::any_of(
        plan.wanting, [&](CellId id) { return state.membership.cells.at(id).parked; });
    if (waiting || state.groups.slots() > plan.wanting.size())
        schedule.plan_ns =
            std::min(schedule.plan_ns, state.now_ns + std::max(kSecond, schedule.turn_ns));
}

void note_round(State& state, const Agenda& agenda) {
    Schedule& schedule = state.schedule;
    const uint64_t took_ns = state.now_ns - state.round_ns;
    const bool stalled = took_ns > (4 * schedule.usual_round_ns) + (20 * kMillisecond);
    const bool repeat = stalled && schedule.stalled_rounds < kStalledRoundsToRepeat;
    schedule.stalled_rounds = repeat ? schedule.stalled_rounds + 1 : 0;
    schedule.usual_round_ns =
        std::min(took_ns, (2 * schedule.usual_round_ns) + (20 * kMillisecond));
    if (agenda.rescue) schedule.rescue_ns = kNever;
    if (agenda.levels) schedule.levels_ns = state.round_ns;
    if (agenda.idle_slots) schedule.idle_slots_ns = state.round_ns;
}

bool round_was_sharp(const State& state) { return state.schedule.stalled_rounds == 0; }

uint64_t next_wake(const State& state) {
    const Schedule& schedule = state.schedule;
    const uint64_t due_ns = std::min({schedule.plan_ns, schedule.read_ns, schedule.rescue_ns,
                                      schedule.recheck_ns, samples_due_ns(state)});
    // A glance just before a tick would be wasted.
    const uint64_t glance_ns = std::max(schedule.ticked_ns + kGlanceNs, schedule.rest_until_ns);
    return due_ns > glance_ns + (kGlanceNs / 2) ? glance_ns : due_ns;
}

}  // namespace rdt
