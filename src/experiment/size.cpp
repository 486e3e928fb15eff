#include "experiment/size.h"

#include <algorithm>
#include <initializer_list>
#include <map>
#include <ranges>
#include <span>
#include <utility>

#include "analysis/cache_plan.h"
#include "base/ensure.h"
#include "experiment/cap_search.h"
#include "experiment/plan_trial.h"
#include "experiment/size_curves.h"
#include "machine/monitor_tasks.h"
#include "records/quantities.h"

namespace rdt {
namespace {

// A service that keeps fewer CPUs busy than this makes too little traffic for a curve.
constexpr double kLeastCpus = 0.005;

// The shares of the time budget that are kept for each part. The curves get the rest. A larger
// share makes that part more precise, and the curves less so.
constexpr double kFirstLookShare = 0.05;
constexpr double kRivalShare = 0.1;
constexpr double kCapsShare = 0.25;
constexpr double kTrialShare = 0.2;

// Traffic counts as the same if its least is this share of its most. A lower share would confine a
// program that does gain from the cache, and a higher one would miss a streamer whose load varies.
constexpr double kSameTraffic = 0.85;

// Returns the length of one interval, which is 250 ms by default. A shorter one fits more sizes
// into the budget, and a longer one suits a service that works in bursts.
uint64_t window_for(uint64_t budget_per_service_ns) {
    constexpr uint64_t kWindowsPerService = 180;
    return std::clamp(budget_per_service_ns / kWindowsPerService, 100 * kMillisecond, 2 * kSecond);
}

template <class T>
Result<T> about(const std::string& service, Result<T> result) {
    if (!result)
        result.error().message = fmt::format("cannot size {}: {}", service, result.error().message);
    return result;
}

// Returns the lines of a class's schemata, with only the values that differ from `before`.
std::vector<std::string> changed_lines(const Schemata& schemata, const Schemata& before) {
    Schemata changed;
    for (const auto& [resource, values] : schemata)
        for (const auto& [domain, value] : values)
            if (before.at(resource).at(domain) != value) changed[resource][domain] = value;
    return schemata_lines(changed);
}

// Returns the services that any of these plans has a class for.
std::vector<SizedService> moved_by(std::initializer_list<const CachePlan*> plans) {
    std::vector<SizedService> services;
    for (const CachePlan* plan : plans)
        for (const PlannedClass& it : plan->classes)
            if (it.service &&
                std::ranges::count(services, it.service->monitor, &SizedService::monitor) == 0)
                services.push_back(*it.service);
    return services;
}

// Whether its speed is too noisy for an answer, but its traffic shows that it streams: that was
// heavy, and about the same with every size and in the shared cache.
bool seems_to_stream(const Curve& curve) {
    if (curve.answer != CurveAnswer::kCannotTell || curve.points.size() < 2) return false;
    std::vector<double> traffic;
    for (const Curve::Point& it : curve.points) traffic.push_back(it.traffic);
    if (curve.shared) traffic.push_back(curve.shared->traffic);
    const auto [least, most] = std::ranges::minmax(traffic);
    Curve flat = curve;
    flat.answer = CurveAnswer::kNoGain;
    return least > kSameTraffic * most && streams(flat);
}

bool only_streams(const std::string& monitor, std::span<const Curve> curves) {
    return std::ranges::all_of(curves, [&](const Curve& it) {
        return it.monitor != monitor || streams(it) || seems_to_stream(it);
    });
}

class Sizing {
public:
    Sizing(Instruments& instruments, Controls& controls, JournalStore& store, const SizePlan& asked)
        : instruments_(instruments),
          controls_(controls),
          asked_(asked),
          budget_ns_(asked.budget_ns.value_or(kSizeBudgetPerServiceNs * asked.services.size())),
          end_ns_(instruments.now_ns() + budget_ns_),
          journal_(controls, store),
          meter_(instruments, journal_,
                 {first(), window_for(budget_ns_ / asked.services.size()),
                  asked.limits.max_slowdown}) {}

    Result<Records> run() {
        const Measurement look = TRY(about(first(), look_at_machine()));
        for (const std::string& name : asked_.services) TRY(about(name, prepare(name, look)));
        if (asked_.dry_run) {
            announce_dry_run();
            return Records();
        }
        for (size_t i = 0; i < runs_.size(); i++) {
            const uint64_t end_ns =
                meter_.first_of(static_cast<int>(runs_.size() - i), curves_end_ns());
            runs_[i].announce(false, time_left());
            for (Curve& curve : TRY(about(asked_.services[i], runs_[i].run(end_ns))))
                curves_.push_back(std::move(curve));
        }
        CachePlan plan = TRY(about(first(), choose_plan()));
        Records records(curves_.begin(), curves_.end());
        records.emplace_back(std::move(plan));
        return records;
    }

private:
    [[nodiscard]] const std::string& first() const { return asked_.services.front(); }
    [[nodiscard]] bool may_cap() const { return asked_.services.size() > 1 && layout_.bandwidth; }
    [[nodiscard]] uint64_t share(double of_budget) const {
        return static_cast<uint64_t>(of_budget * static_cast<double>(budget_ns_));
    }
    [[nodiscard]] uint64_t curves_end_ns() const {
        const double rival = asked_.services.size() > 1 ? kRivalShare : 0;
        return end_ns_ - share(rival + (may_cap() ? kCapsShare : 0) + kTrialShare);
    }
    [[nodiscard]] uint64_t time_left() const {
        return end_ns_ - std::min(end_ns_, instruments_.now_ns());
    }

    Result<Measurement> look_at_machine() {
        TRY(meter_.watch(0));
        layout_ = TRY(read_layout(controls_, meter_.run().header().domains));
        spares_ = TRY(spare_classes(*controls_.allocation, layout_));
        if (spares_.empty())
            return fail(ErrorKind::kExhausted,
                        "all {} classes of resctrl are in use, and the test needs one; remove one "
                        "from {}",
                        layout_.classes.size(), layout_.resctrl_mount);
        TRY(meter_.check_probe());
        std::vector<Subject> subjects;
        for (const std::string& name : asked_.services) subjects.push_back({name});
        return meter_.measure(subjects, static_cast<double>(layout_.l3s.front().way_bytes),
                              instruments_.now_ns() + share(kFirstLookShare));
    }

    [[nodiscard]] Sighting sighting_of(const MonitorInfo& monitor, const Measurement& look) const {
        const Collector& run = meter_.run();
        Sighting seen{.monitor = monitor, .cpus = look.cpus({monitor.name})};
        for (const Window& window : look.windows) {
            for (const auto& [name, sample] : window) {
                if (name == monitor.name)
                    seen.classes.insert(seen.classes.end(), sample.classes.begin(),
                                        sample.classes.end());
                if (name == monitor.name || run.inside(name, monitor.name) ||
                    run.inside(monitor.name, name) || !sample.cpu_times ||
                    sample.end_ns <= sample.start_ns)
                    continue;
                for (const CpuTime& it : *sample.cpu_times)
                    seen.others[it.cpu] += to_seconds(it.busy_ns) /
                                           seconds_between(sample.start_ns, sample.end_ns) /
                                           static_cast<double>(look.windows.size());
            }
        }
        return seen;
    }

    // Checks that a service can be sized. It changes nothing.
    Result<> prepare(const std::string& name, const Measurement& look) {
        const MonitorInfo* monitor = meter_.run().info(name);
        if (monitor == nullptr || !look.windows.back().contains(name))
            return fail(ErrorKind::kNoSuchTask, "it is not running");
        if (!has_task_ids(monitor->kind) && monitor->kind != TargetKind::kCgroup)
            return fail_usage("only a cgroup, a process or a thread can be given a class");
        if (look.cpus({name}) < kLeastCpus)
            return fail(EAGAIN, "it hardly runs; size it under its usual load");
        if (!look.point({name}))
            return fail(ENODATA, "its traffic cannot be counted; run `rdt-trace doctor`");
        for (const int tid : TRY(threads_of(*controls_.cgroups, *controls_.procfs, *monitor)))
            if (const auto [owner, is_new] = owners_.try_emplace(tid, name); !is_new && tid != 0)
                return fail_usage(
                    "it shares threads with {}, and a thread has only one class; name one of them",
                    owner->second);
        services_.push_back(TRY(place_service(controls_, layout_, sighting_of(*monitor, look))));
        runs_.push_back(TRY(CurveRun::prepare(context_, services_.back(), asked_.limits, look)));
        return {};
    }

    void announce_dry_run() {
        for (const CurveRun& it : runs_) it.announce(true, time_left());
        notice::WouldTryPlan rest;
        if (may_cap()) rest.may_cap.assign(asked_.services.begin() + 1, asked_.services.end());
        instruments_.tell(rest);
    }

    void announce(const SizeClasses& held, const CachePlan& plan) {
        notice::WillTryPlan told{.others = narrowed_masks(plan.classes), .budget_ns = time_left()};
        for (const PlannedClass& it : plan.classes)
            if (it.service)
                told.classes.push_back(
                    {held.move_of(it.service->monitor.name),
                     changed_lines(it.schemata, context_.schemata_of(it.service->origin))});
        if (!plan.classes.empty()) instruments_.tell(told);
    }

    // Adds a trial to the plan, unless too few classes are free for one.
    Result<> try_masks(CachePlan& plan) {
        const std::vector<SizedService> moved = moved_by({&plan});
        if (moved.empty() || moved.size() > spares_.size()) return {};
        SizeClasses held(context_, moved);
        const uint64_t end_ns = trial_end_ns();
        announce(held, plan);
        return held.hold([&]() -> Result<> {
            plan.trial = TRY(try_plan(context_, held, plan, end_ns));
            return {};
        });
    }

    // Adds caps to the plan if they help, and then a trial.
    Result<> try_caps_and_masks(CachePlan& plan) {
        CapSearch search(context_, plan, curves_);
        const CachePlan strictest = search.strictest();
        const std::vector<SizedService> moved = moved_by({&strictest});
        if (search.hogs().empty() || moved.size() > spares_.size()) return try_masks(plan);
        SizeClasses held(context_, moved);
        const uint64_t search_end_ns = end_ns_ - share(kTrialShare);
        announce(held, plan);
        notice::WillCap told{
            .victim = first(), .lowest = search.lowest_value(), .budget_ns = time_left()};
        for (const std::string& hog : search.hogs()) told.capped.push_back(held.move_of(hog));
        instruments_.tell(told);
        return held.hold([&]() -> Result<> {
            plan = TRY(search.run(held, search_end_ns));
            if (!plan.classes.empty())
                plan.trial = TRY(try_plan(context_, held, plan, trial_end_ns()));
            return {};
        });
    }

    [[nodiscard]] uint64_t trial_end_ns() const {
        return std::min(end_ns_, instruments_.now_ns() + share(kTrialShare));
    }

    // Keeping the streamers out of most of the cache may be the whole cure. The first service then
    // has more cache than a partition could give it, and nobody else is narrowed. So it gets ways
    // of its own only if a trial shows that it is as fast with those. Where the user has asked to
    // divide the cache among several services, it keeps its part unless that is too small.
    Result<> drop_needless_partition(CachePlan& plan) {
        CachePlan rival = plan;
        rival.services.front().treatment = Treatment::kLeave;
        divide_cache(rival, curves_);
        const std::vector<SizedService> moved = moved_by({&plan, &rival});
        const auto has = [&](ClassRole role) {
            return std::ranges::count(rival.classes, role, &PlannedClass::role) > 0;
        };
        const bool cramped = std::ranges::any_of(curves_, [&](const Curve& it) {
            return it.monitor == first() && it.answer == CurveAnswer::kWantsMore;
        });
        if (rival.classes == plan.classes || moved.size() > spares_.size() ||
            !has(ClassRole::kConfines) || (has(ClassRole::kProtects) && !cramped))
            return {};
        SizeClasses held(context_, moved);
        const uint64_t end_ns = instruments_.now_ns() + share(kRivalShare);
        for (const CachePlan* it : {&plan, &rival}) announce(held, *it);
        return held.hold([&]() -> Result<> {
            if (!TRY(is_as_fast(context_, held, plan, rival, end_ns))) plan = rival;
            return {};
        });
    }

    Result<CachePlan> choose_plan() {
        CachePlan plan{.layout = layout_, .services = services_, .limits = asked_.limits};
        for (SizedService& service : plan.services | std::views::drop(1))
            if (only_streams(service.monitor.name, curves_))
                service.treatment = Treatment::kConfine;
        divide_cache(plan, curves_);
        if (!only_streams(first(), curves_)) TRY(drop_needless_partition(plan));
        TRY(try_caps_and_masks(plan));
        return plan;
    }

    Instruments& instruments_;
    Controls& controls_;
    const SizePlan& asked_;
    uint64_t budget_ns_;
    uint64_t end_ns_;
    Journal journal_;
    SizeMeter meter_;
    CacheLayout layout_;
    std::vector<SpareClass> spares_;
    SizeContext context_{instruments_, controls_, journal_, meter_, layout_, spares_};
    std::map<int, std::string> owners_;  // The service that each thread belongs to.
    std::vector<SizedService> services_;
    std::vector<CurveRun> runs_;  // One for each service.
    std::vector<Curve> curves_;
};

}  // namespace

Result<Records> ask_size(Instruments& instruments, Controls& controls, JournalStore& store,
                         const SizePlan& plan) {
    ensure(!plan.services.empty(), "there is a service to size");
    return Sizing(instruments, controls, store, plan).run();
}

}  // namespace rdt
