// Opening, sampling and closing runs. All other work happens in tick().
#include <algorithm>
#include <utility>

#include "engine/local_engine.h"
#include "engine/privacy.h"

namespace rdt {

// Surrounds each call from outside. It counts the call's CPU time, and sets the next wake-up.
class LocalEngine::Call {
public:
    explicit Call(LocalEngine& engine) : engine_(engine) { engine_.cost_.enter_engine(); }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
        engine_.machine_.clock->wake_at(engine_.schedule_.next_wake_ns());
        engine_.cost_.count_cpu_time();
    }

private:
    LocalEngine& engine_;
};

Result<std::unique_ptr<Engine>> Engine::create(Machine machine, EngineOptions options) {
    auto engine = std::make_unique<LocalEngine>(std::move(machine), std::move(options));
    TRY(engine->start());
    return engine;
}

Result<> LocalEngine::start() {
    TRY(follow_topology());
    if (options_.counters) TRY(hold_.attach(options_.keep_waiting));
    ledger_reader_.follow_default_rmids();
    losses_.start();
    machine_.ledger->pin(name_);
    return {};
}

Result<RunId> LocalEngine::open(const Request& request, Trust trust) {
    const Call call(*this);
    if (request.counters && !options_.counters)
        return fail(ENOTSUP, "this engine runs without counters; add --no-counters");
    const Cost cost_at_start = cost_.total();
    observe();
    const RunId id = monitors_.add_run({.request = request,
                                        .trust = trust,
                                        .longest_interval_ns = request.interval_ns,
                                        .interval_ns = request.interval_ns,
                                        .sampled = request.interval_ns != 0,
                                        .cost_at_start = cost_at_start});
    const Result<> begun = begin_run(id);
    if (begun) return id;
    drop_run(id);
    return Failure(begun.error());
}

Result<> LocalEngine::begin_run(RunId id) {
    TRY(core_events_.add_run(id));
    TRY(add_monitors(id));
    tell_ledger_what_to_record();
    TRY(place_members());
    TRY(read_now({.idle_slots = true}));
    factory_.start_run(id);
    Clock& clock = *machine_.clock;
    reporter_.report_header(monitors_.run(id), name_,
                            clock.realtime_ns() - (clock.now_ns() - time_.round_ns()));
    return {};
}

Result<> LocalEngine::add_monitors(RunId id) {
    const Request& request = monitors_.run(id).request;
    TRY(factory_.check(request, options_));
    // Births are watched from before the first look at the hierarchy, so that none is missed.
    if (names_cgroups(request)) {
        TRY(patterns_.clean_patterns(id));
        machine_.ledger->watch_cgroups(TRY(machine_.host->cgroup_id("")));
    }
    for (const Target& target : request.targets) TRY(factory_.add_target(id, target));
    TRY(patterns_.match_all(id));
    patterns_.warn_of_unmatched(id);
    return factory_.complete_run(id);
}

// A thread may fork while it is being moved, and leave its child behind. So this plans again until
// a plan finds every thread in place.
Result<> LocalEngine::place_members() {
    constexpr int kMostPlans = 10;
    for (int plans = 1; plans <= kMostPlans; plans++) {
        TRY(tick({.plan = true}));
        if (hold_.locked_out())
            TRY(ResctrlLock(*machine_.clock, *machine_.resctrl)
                    .await_exclusive(options_.keep_waiting));
        else if (last_scan_ && !had_newcomers_)
            break;
    }
    return last_scan_;
}

void LocalEngine::abridge(RunId id, uint64_t longest_interval_ns) {
    Run& run = monitors_.run(id);
    run.abridged = true;
    run.longest_interval_ns = std::max(longest_interval_ns, run.request.interval_ns);
}

Result<> LocalEngine::work() {
    const Call call(*this);
    return tick({});
}

Result<> LocalEngine::sample(RunId id) {
    const Call call(*this);
    Run& run = monitors_.run(id);
    const uint64_t due_ns = std::exchange(run.due_ns, kNever);
    const Result<> read = read_now({});
    run.due_ns = due_ns;
    TRY(read);
    run.episodes.flush(kNever, run.outbox);
    reporter_.report_interval(run);
    return {};
}

Records LocalEngine::take(RunId id) {
    Run& run = monitors_.run(id);
    Records records = std::exchange(run.outbox, {});
    if (run.trust == Trust::kUser) censor_for_user(records);
    return records;
}

bool LocalEngine::exhausted(RunId id) const {
    const Run& run = monitors_.run(id);
    return run.request.patterns.empty() && !run.request.targets.empty() &&
           std::ranges::all_of(run.monitors, [&](MonitorId monitor_id) {
               const Monitor& monitor = monitors_[monitor_id];
               return monitor.is_other || (has_task_ids(monitor.target.kind) && monitor.exited);
           });
}

Result<Records> LocalEngine::close(RunId id) {
    const Call call(*this);
    Run& run = monitors_.run(id);
    run.due_ns = kNever;
    const Result<> read = read_now({.idle_slots = true, .last = true});
    factory_.remove(names_.follow(id));
    reporter_.report_end(run);
    Records records = take(id);
    drop_run(id);
    TRY(read);
    return records;
}

// The run's slots are removed at the next tick, or with the engine.
void LocalEngine::drop_run(RunId id) {
    factory_.remove(monitors_.run(id).monitors);
    monitors_.remove_run(id);
    core_events_.remove_run(id);
    schedule_.plan_at_once();
    tell_ledger_what_to_record();
    if (!monitors_.any_request(names_cgroups)) machine_.ledger->watch_cgroups(0);
}

void LocalEngine::tell_ledger_what_to_record() {
    machine_.ledger->log_switches(monitors_.any_request(&Request::switches));
    if (monitors_.any_request(wants_waits)) waits_.start();
}

Result<> LocalEngine::read_now(Agenda agenda) {
    agenda.read = agenda.report = agenda.occupancy = true;
    do {
        TRY(tick(agenda));
    } while (schedule_.round_stalled());
    return {};
}

}  // namespace rdt
