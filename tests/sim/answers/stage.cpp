#include "sim/answers/stage.h"

#include <algorithm>
#include <utility>

#include "output/notices.h"

namespace rdt::sim {
namespace {

constexpr uint64_t kProbeStepNs = 2 * kMillisecond;

bool lies_in(const Task& task, const std::string& cgroup) {
    const Cgroup* it = task.in;
    while (it != nullptr && it->path != cgroup) it = it->above;
    return it != nullptr;
}

// The share of its CPU that a task would get if it wanted to run now.
double cpu_share(const SimCpu& cpu, const Task& task) {
    const auto may_run = [](const Task& it) { return it.se.cfs_rq->throttle_count == 0; };
    if (!may_run(task)) return 0;
    double runnable = cpu.current == &cpu.idle || cpu.current == &task ? 1 : 2;
    for (const Task* it : cpu.waiting)
        if (it != &task && may_run(*it)) runnable++;
    return 1 / runnable;
}

}  // namespace

Hardware stage_hardware(uint64_t seed) {
    const bool amd = seed % 3 == 0;
    return {.cpus = 3 * kCpusPerL3,
            .domains = 3,
            .l3s_per_package = 2,
            .rmids = 64,
            .cache_bytes = 32 << 20,
            .unit_bytes = amd ? 64U : 65'536U,
            .on_demand = amd};
}

Stage::Stage(uint64_t seed, const CacheHardware& cache, const Hardware& hardware)
    : scene(seed, hardware),
      kernel(world, scene.resctrl, cache),
      contention(world, cache.ways,
                 [this](uint32_t closid, int l3) { return kernel.data_mask(closid, l3); }) {
    scene.checks = false;  // The checkers know neither this cache nor experiments.
    world.history.kept = false;
}

// Time passes while an engine stops, and that needs all of the stage.
Stage::~Stage() {
    for (Tracer& tracer : scene.tracers) scene.stop(tracer, true);
}

double Stage::uniform(double low, double high) {
    constexpr uint64_t kSteps = 10'000;
    return low + ((high - low) * static_cast<double>(world.below(kSteps + 1)) / kSteps);
}

Contention::Tenant& Stage::add(const std::string& cgroup, int cpu, const Habit& habit,
                               const Load& load) {
    Task& task = world.spawn(load, nullptr, &world.make_cgroup(cgroup));
    task.cpus = {cpu};
    Contention::Tenant& tenant = contention.add(task, habit);
    Wanderer& wanderer = wanderers_.emplace_back(
        Wanderer{tenant, load.sleep_ns, std::minstd_rand(world.between(1, INT32_MAX - 1))});
    world.after(0, [this, &wanderer] { wander(wanderer); });
    return tenant;
}

void Stage::wander(Wanderer& wanderer) {
    const auto around_one = [&](double by) {
        const auto drawn = static_cast<double>(wanderer.random());
        return 1 - by + (2 * by * drawn / static_cast<double>(std::minstd_rand::max()));
    };
    const auto scaled = [&](uint64_t ns, double by) {
        return static_cast<uint64_t>(static_cast<double>(ns) * around_one(by));
    };
    Contention::Tenant& tenant = wanderer.tenant;
    tenant.mood = around_one(tenant.wander.rates);
    if (tenant.wander.sleeps > 0)
        tenant.task->load.sleep_ns = scaled(wanderer.usual_sleep_ns, tenant.wander.sleeps);
    world.after(scaled(tenant.wander.hold_ns, 0.875), [this, &wanderer] { wander(wanderer); });
}

void Stage::run(Contention::Tenant& tenant, uint64_t from_ns, uint64_t to_ns) {
    if (is_absent && is_absent(tenant.task->in->path)) return;
    world.after(from_ns, [this, &tenant] { kernel.set_running(*tenant.task, true); });
    if (to_ns != kNever)
        world.after(to_ns, [this, &tenant] { kernel.set_running(*tenant.task, false); });
}

void Stage::mishap(uint64_t after_ns, std::function<void()> action) {
    if (has_mishaps) world.after(after_ns, std::move(action));
}

Spent Stage::spent(const std::string& cgroup) const {
    Spent all;
    for (const Contention::Tenant& tenant : contention.tenants())
        if (lies_in(*tenant.task, cgroup)) all.add(tenant.spent);
    return all;
}

// The workloads have been running for a second by then, so the engine attaches late.
void Stage::open_patterns(const std::vector<Pattern>& patterns) {
    world.pass(kSecond);
    if (const Result<> started = scene.start(scene.add_tracer(), {.counters = rdt}); !started)
        scene.fail("cannot start the engine: {}", started.error().message);
    client_ = &scene.open(scene.declare({.patterns = patterns,
                                         .pins = {kVictim},
                                         .counters = rdt,
                                         .owners = true,
                                         .cpu_times = true}));
    for (const auto& [path, cgroup] : world.cgroups) {
        Sample unused;
        unused.monitor = path;
        add_core_counters(unused);
    }
}

// The simulated engine reads no PMU, so each cgroup's core counters are added here.
void Stage::add_core_counters(Sample& sample) {
    if (!pmu || !world.cgroups.contains(sample.monitor)) return;
    std::array<double, 3> now{};
    for (const Contention::Tenant& it : contention.tenants()) {
        if (!lies_in(*it.task, sample.monitor)) continue;
        Spent all = it.spent;
        all.add(it.per_work, it.speed * static_cast<double>(it.task->ran_ns - it.seen_ns));
        now[0] +=
            it.cycles + (it.task->rates.cycles * static_cast<double>(it.task->ran_ns - it.seen_ns));
        now[1] += 2 * it.habit.ipc * all.ns[Spent::kWork];
        now[2] += all.ns[Spent::kMisses] / it.habit.stall_ns_per_byte / 64 *
                  it.task->rates.misses_per_line;
    }
    const std::array<double, 3> before = std::exchange(counted_[sample.monitor], now);
    for (size_t i = 0; const char* name : {"cycles", "instructions", "cache-misses"}) {
        sample.core[name] = Figure::exact(static_cast<uint64_t>(std::max(0.0, now[i] - before[i])));
        i++;
    }
}

Result<Records> Stage::watch_until(uint64_t time_ns) {
    world.pass(time_ns - std::min(time_ns, world.now()));
    if (scene.failure.empty()) scene.sample(*client_);
    if (!scene.failure.empty()) return fail(EIO, "{}", scene.failure);
    Records records = std::exchange(client_->records, {});
    for (Record& record : records) {
        if (auto* it = std::get_if<Header>(&record)) {
            // This is Contention's usual clock, so the processor has no turbo.
            it->origin = Origin{.processor = "Simulated CPU @ 2.00GHz"};
            if (!rdt) it->no_counters_because = "this processor has no RDT";
        }
        if (auto* it = std::get_if<Sample>(&record)) add_core_counters(*it);
    }
    return records;
}

void Stage::start_probe() {
    if (!probes) return;
    const bool was_running = probe_is_running();
    probe_start_ns_ = world.now();
    probe_left_ns_ = static_cast<double>(probe_work_ns) * uniform(0.95, 1.05);
    if (!was_running) advance_probe();
}

void Stage::advance_probe() {
    const auto& tenants = contention.tenants();
    const auto server = std::ranges::find_if(
        tenants, [](const Contention::Tenant& it) { return lies_in(*it.task, kVictim); });
    const Contention::Tenant& it = server != tenants.end() ? *server : tenants.at(0);
    const double speed = it.speed * cpu_share(world.cpus[it.cpu], *it.task);
    const uint64_t ns = speed * kProbeStepNs <= probe_left_ns_
                            ? kProbeStepNs
                            : static_cast<uint64_t>(probe_left_ns_ / speed) + 1;
    world.after(ns, [this, work_ns = speed * static_cast<double>(ns)] {
        probe_left_ns_ -= work_ns;
        probe_end_ns_ = world.now();
        if (probe_is_running()) advance_probe();
    });
}

Result<bool> Stage::wait_for_probe(uint64_t time_ns) {
    while (probe_is_running() && world.now() < time_ns)
        world.pass(std::min(kProbeStepNs, time_ns - world.now()));
    return !probe_is_running();
}

Result<std::optional<double>> Stage::finish_probe() {
    if (!probes) return std::nullopt;
    TRY(wait_for_probe(kNever));
    return static_cast<double>(probe_end_ns_ - probe_start_ns_) / kSecond;
}

void Stage::tell(const Notice& notice) { told.push_back(notice_text(notice)); }

Result<> Stage::evict_cache(const std::string& class_name, const DomainInfo& l3) {
    const SimGroup* group = scene.resctrl.find(class_name);
    if (group == nullptr) return fail(ENOENT, "there is no {}", class_name);
    contention.sweep(l3.l3, kernel.data_mask(group->id.closid, l3.l3));
    return {};
}

}  // namespace rdt::sim
