// What the engine does each time it wakes. docs/architecture.md walks through it.
#include "engine/steps.h"
#include "machine/slot_name.h"

namespace rdt {
namespace {

// Finds every thread and CPU, and decides where each belongs. While another program holds the
// lock, or the machine cannot be looked at, counting goes on and changes wait.
Result<Plan> make_plan(State& state, Machine& machine, Lock& lock) {
    state.schedule.plan_ns = kNever;
    Result<Census> census = take_census(state, machine);
    state.supply.census = census ? Result<>() : Failure(census.error());
    if (!census) {
        plan_soon(state, Why::kRetry);
        return Plan();
    }
    follow_cgroups(state, machine);  // the census may show a cgroup that was born just now
    std::vector<Member> members = classify(state, *census);
    TRY(tell_ledger(state, *machine.ledger));
    refresh_cpus(state, *machine.ledger, census->threads);
    if (!state.mount) return Plan();

    const bool locked = lock.take(LockMode::kExclusive);
    note_lock(state, locked ? std::nullopt : std::optional(machine.resctrl->lock_holder()));
    if (!locked) return Plan();
    Plan plan = plan_slots(state, std::move(members), census->free_counters);
    TRY(create_slots(state, machine, lock, plan));
    plan_moves(state, plan);
    return plan;
}

}  // namespace

Result<> tick(State& state, Machine& machine, Agenda asked) {
    const Observation seen = observe(state, machine);
    const Agenda agenda = agenda_for(state, seen, asked);
    {
        Lock lock(machine);
        const uint64_t cpu_ns = machine.clock->cpu_ns();
        const Plan plan = agenda.plan ? TRY(make_plan(state, machine, lock)) : Plan();
        TRY(carry_out(state, machine, lock, plan.out));
        const uint64_t plan_cpu_ns = machine.clock->cpu_ns() - cpu_ns;

        std::optional<Round> round;
        if (agenda.read || !plan.handovers.empty() || !plan.resize.remove.empty())
            round = read_round(state, machine, lock, agenda, plan);
        TRY(carry_out(state, machine, lock, plan.in));

        state.now_ns = machine.clock->now_ns();
        if (round) account(state, *round);
        hand_over(state, plan.handovers, plan.in);
        if (agenda.plan) TRY(finish_slots(state, machine, lock, plan));
        state.now_ns = machine.clock->now_ns();
        if (agenda.plan) note_plan(state, plan, plan_cpu_ns);
    }
    if (state.mount) machine.resctrl->hold_lease(kReadingLease, !seen.others_leaving);
    if (seen.unmounted) detach(state, machine);

    if (agenda.levels) remove_monitors(state, *machine.ledger, follow_names(state, machine, {}));
    remove_monitors(state, *machine.ledger, report_ended(state));
    if (agenda.report && round_was_sharp(state)) report_due(state);
    return tell_ledger(state, *machine.ledger);
}

}  // namespace rdt
