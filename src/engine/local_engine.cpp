// Runs: opening, sampling and closing them. steps.cpp has what happens in between.
#include "engine/local_engine.h"

#include <algorithm>

#include "engine/guest.h"

namespace rdt {
namespace {

void pause_briefly() {
    const timespec pause{.tv_nsec = 2 * kMillisecond};
    ::nanosleep(&pause, nullptr);
}

// Adds the calling thread's CPU time to the engine's cost.
class Stopwatch {
public:
    Stopwatch(uint64_t& total_ns, uint64_t& start_ns) : total_ns_(total_ns), start_ns_(start_ns) {
        start_ns_ = now_ns(CLOCK_THREAD_CPUTIME_ID);
    }
    Stopwatch(const Stopwatch&) = delete;
    Stopwatch& operator=(const Stopwatch&) = delete;
    ~Stopwatch() { total_ns_ += now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns_; }

private:
    uint64_t& total_ns_;
    uint64_t& start_ns_;
};

}  // namespace

Result<std::unique_ptr<Engine>> Engine::create(EngineOptions options) {
    if (options.counters && ::geteuid() != 0)
        return fail(EPERM,
                    "cannot monitor: resctrl and BPF need root; use sudo, or ask for an 'rdt-trace "
                    "serve' that admits users");
    // BPF comes first where it can fail, so that a refusal leaves no mount behind.
    if (options.counters) TRY(ResctrlFs::check_offered());
    auto ledger = TRY(BpfLedger::load(options.counters, options.cgroups));
    std::optional<ResctrlFs> resctrl;
    if (options.counters) resctrl = TRY(ResctrlFs::open());

    Domains domains;
    domains.update(TRY(read_topology()));
    Alarm alarm = TRY(Alarm::create(ledger->fd()));
    auto engine = std::make_unique<LocalEngine>(std::move(options), std::move(ledger),
                                                std::move(alarm), std::move(domains));
    TRY(engine->start(std::move(resctrl)));
    return engine;
}

LocalEngine::LocalEngine(EngineOptions options, std::unique_ptr<BpfLedger> ledger, Alarm alarm,
                         Domains domains)
    : options_(std::move(options)),
      ledger_(std::move(ledger)),
      alarm_(std::move(alarm)),
      domains_(std::move(domains)) {}

LocalEngine::~LocalEngine() { detach(); }

Result<> LocalEngine::start(std::optional<ResctrlFs> resctrl) {
    if (resctrl) {
        const ResctrlLock lock = TRY(await_lock(*resctrl, options_.patience));
        TRY(attach(std::move(*resctrl), lock));
    }
    // Pins only serve `status` and bpftool, so a read-only bpffs is no reason to fail.
    if (auto pins = PinDirectory::create(name_); pins && ledger_->pin(pins->path()))
        pins_.emplace(std::move(*pins));
    return {};
}

Result<ResctrlLock> LocalEngine::await_lock(const ResctrlFs& resctrl, const Patience& patience) {
    constexpr uint64_t kOrdinaryWaitNs = 500 * kMillisecond;
    constexpr uint64_t kLongestWaitNs = 3 * kSecond;
    const uint64_t start = now_ns();
    std::string what;
    for (;;) {
        if (auto lock = resctrl.try_lock(true)) return std::move(*lock);
        const uint64_t waited = now_ns() - start;
        if (waited > kOrdinaryWaitNs) {
            if (what.empty())
                what = fmt::format("the lock on {}, which {} holds", resctrl.mount(),
                                   resctrl.lock_holder());
            if (patience ? !patience("waiting for " + what) : waited > kLongestWaitNs)
                return fail(patience ? EINTR : EBUSY,
                            "gave up waiting for {}; end that program, or try later", what);
        }
        pause_briefly();
    }
}

Result<> LocalEngine::attach(ResctrlFs resctrl, const ResctrlLock& lock) {
    lease_ = TRY(SlotLease::take(resctrl, name_));
    TRY(sweep_slots(resctrl));
    lock.share();
    regroup_ = true;
    cells_.groups_changed();
    return groups_.attach(std::move(resctrl));
}

void LocalEngine::give_up_slots(SlotLease& lease) {
    const auto to_each_slot = [&](Pool::SlotAction action) {
        // The lock is advisory, and leaving groups behind would be worse than ignoring it.
        const auto lock = await_lock(*groups_.resctrl(), nullptr);
        std::ignore = groups_.scan(true);
        pool_.each_slot(action);
    };
    if (lease.others_reading()) {
        to_each_slot(vacate_slot);
        lease.leave();
        for (const uint64_t end = now_ns() + (2 * kSecond);
             lease.others_reading() && now_ns() < end;)
            pause_briefly();
    }
    to_each_slot(dissolve_slot);
}

void LocalEngine::detach() {
    groups_.close_files();
    if (lease_ && !groups_.slots().empty()) give_up_slots(*lease_);
    lease_.reset();
    groups_.detach();
    cells_.groups_changed();
}

Result<> LocalEngine::begin(Run& run) {
    TRY(follow_machine());
    TRY(scan(true));
    TRY(targets_.add_run(run));
    if (run.request.switches) ledger_->log_switches(true);
    regroup_ = true;
    // Slots that change hands are filled only after a reading, and then counting starts at another.
    for (int round = 0; round < 3 && (round == 0 || roster_.any_unstarted()); round++) {
        std::optional<ResctrlLock> lock;
        if (const ResctrlFs* resctrl = groups_.resctrl())
            lock = TRY(await_lock(*resctrl, options_.patience));
        regroup_after_ns_ = 0;
        TRY(step({.read = true, .thorough = true, .lock = std::move(lock)}));
    }
    start_monitors();
    reporter_.header(run);
    if (run.request.interval_ns != 0) run.due_ns = run.start_ns + run.request.interval_ns;
    return {};
}

Result<Engine::RunId> LocalEngine::open(const Request& request, Trust trust) {
    const Stopwatch stopwatch(cpu_ns_, cpu_clock_ns_);
    if (request.counters && !options_.counters)
        return fail(ENOTSUP, "this engine runs without counters; add --no-counters");
    const RunId id = ++last_run_;
    Run& run = roster_.runs[id] = {.id = id,
                                   .request = request,
                                   .trust = trust,
                                   .sampled = request.interval_ns != 0,
                                   .cost_at_start = cost()};
    const Result<> begun = begin(run);
    if (!begun) drop(id);
    set_alarm();
    if (!begun) return Failure(begun.error());
    return id;
}

void LocalEngine::advance_schedule(Run& run, uint64_t now) {
    const uint64_t missed = (now - run.due_ns) / run.request.interval_ns;
    run.due_ns += (missed + 1) * run.request.interval_ns;
    run.missed_ticks += missed;
    if (missed == 0 || now < run.missed_reported_ns + kSecond) return;
    run.missed_reported_ns = now;
    run.outbox.emplace_back(Event{
        EventKind::kTicksMissed, "", now,
        fmt::format("ticks missed so far: {}; a sample covers all the time since the one before",
                    run.missed_ticks)});
}

Result<> LocalEngine::work() {
    const Stopwatch stopwatch(cpu_ns_, cpu_clock_ns_);
    const uint64_t now = now_ns();
    const bool due = std::ranges::any_of(roster_.runs,
                                         [&](const auto& run) { return run.second.due_ns <= now; });
    TRY(follow_machine());
    TRY(step({.read = due, .levels = due}));
    for (auto& [id, run] : roster_.runs) {
        if (run.due_ns > now) continue;
        advance_schedule(run, std::max(now, rounds_.time_ns()));
        reporter_.interval(run, cost());
    }
    set_alarm();
    return {};
}

Result<> LocalEngine::sample(RunId id) {
    const Stopwatch stopwatch(cpu_ns_, cpu_clock_ns_);
    Run& run = roster_.runs.at(id);
    TRY(follow_machine());
    TRY(step({.read = true, .levels = true}));
    run.sampled = true;
    run.episodes.flush(UINT64_MAX, run.outbox);
    reporter_.interval(run, cost());
    set_alarm();
    return {};
}

Records LocalEngine::take(RunId id) {
    Run& run = roster_.runs.at(id);
    Records records = std::exchange(run.outbox, {});
    if (run.trust == Trust::kUser) censor_for_guest(records);
    return records;
}

bool LocalEngine::exhausted(RunId id) const {
    const Run& run = roster_.runs.at(id);
    return run.request.cgroup_globs.empty() && !run.request.targets.empty() &&
           std::ranges::all_of(run.monitors, [&](MonitorId monitor_id) {
               const Monitor& monitor = roster_[monitor_id];
               return monitor.remainder || (monitor.by_task_id() && monitor.exited);
           });
}

Result<Records> LocalEngine::close(RunId id) {
    const Stopwatch stopwatch(cpu_ns_, cpu_clock_ns_);
    Result<> read = follow_machine();
    if (read) read = step({.read = true, .levels = true, .thorough = true});
    reporter_.end(roster_.runs.at(id), cost());
    Records records = take(id);
    drop(id);
    set_alarm();
    if (!read) return Failure(read.error());
    return records;
}

// Its slots go at the next step, or with the engine.
void LocalEngine::drop(RunId id) {
    std::erase_if(ending_, [&](MonitorId monitor) { return roster_[monitor].run->id == id; });
    targets_.remove(roster_.runs.at(id).monitors);
    roster_.runs.erase(id);
    ledger_->log_switches(std::ranges::any_of(
        roster_.runs, [](const auto& run) { return run.second.request.switches; }));
    regroup_ = true;
    regroup_after_ns_ = 0;
}

Cost LocalEngine::cost() const {
    return {cpu_ns_ + now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_clock_ns_, groups_.reads(),
            journal_.lost_records()};
}

}  // namespace rdt
