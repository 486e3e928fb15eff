#include "sim/scene.h"

#include <algorithm>

#include "base/ensure.h"
#include "records/json.h"
#include "sim/checkers/checkers.h"
#include "sim/sim_call.h"

namespace rdt::sim {
namespace {

// NOLINTNEXTLINE(misc-no-recursion): families are shallow
void cover(Task& task, Truth& truth) {
    task.lineage.push_back(&truth);
    if (truth.target.kind == TargetKind::kThread) return;
    for (Task* child : task.offspring) cover(*child, truth);
}

}  // namespace

const Sample& Client::summary(const std::string& monitor) const {
    for (const Record& record : records)
        if (const auto* it = std::get_if<Sample>(&record);
            it != nullptr && it->summary && it->monitor == monitor)
            return *it;
    throw std::out_of_range("no summary of " + monitor);
}

std::vector<Sample> Client::samples(const std::string& monitor) const {
    std::vector<Sample> found;
    for (const Record& record : records)
        if (const auto* it = std::get_if<Sample>(&record);
            it != nullptr && !it->summary && it->monitor == monitor)
            found.push_back(*it);
    return found;
}

std::vector<Event> Client::events(EventKind kind) const {
    std::vector<Event> found;
    for (const Record& record : records)
        if (const auto* it = std::get_if<Event>(&record); it != nullptr && it->kind == kind)
            found.push_back(*it);
    return found;
}

Scene::Scene(uint64_t seed, const Hardware& hardware) : world(seed, hardware) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the tests have one thread
    world.verbose = std::getenv("SIM_LOG") != nullptr;
    world.on_wake = [this] {
        for (Tracer& tracer : tracers) look_soon(tracer);
    };
}

Scene::~Scene() {
    for (Tracer& tracer : tracers) stop(tracer, true);
}

Client& Scene::declare(Request request, Trust trust) {
    Client& client = clients.emplace_back(
        Client{static_cast<int>(clients.size()) + 1, std::move(request), trust});
    const size_t domains = world.l3s.size();
    world.history.kept = checks;
    for (const Target& target : client.request.targets) {
        Truth& truth = world.truths.add(client.id, target, domains);
        if (has_task_ids(target.kind))
            for (const int tid : target.ids) cover(world.tasks[tid - 1], truth);
    }
    for (const Pattern& pattern : client.request.patterns)
        if (pattern.by_path()) world.truths.add_glob(client.id, pattern.glob);
    for (const auto& [path, cgroup] : world.cgroups)
        world.truths.cgroup_changed(path, true, world.now(), domains);
    if (client.request.other)
        world.truths.add(client.id, {std::string(kOtherMonitor), TargetKind::kSystem}, domains);
    return client;
}

Tracer& Scene::add_tracer() {
    Tracer& tracer =
        tracers.emplace_back(Tracer{{world, resctrl, static_cast<int>(tracers.size()) + 100}});
    tracer.process.on_alarm_set = [this, &tracer] { look_soon(tracer); };
    tracer.process.on_snapshot = [this, &tracer](uint64_t time_ns) { mark(tracer, time_ns); };
    tracer.process.on_waits_listed = [this, &tracer] {
        tracer.listed_waits = world.history.keeps_waits;
        if (tracer.listed_waits) mark_waits(*this, tracer, true);
    };
    tracer.process.after_change = [this] {
        if (checks) check_no_harm(*this);
    };
    return tracer;
}

// Another engine's whole tick may run inside one call of this one's.
void Scene::call(Tracer& tracer, const std::function<void()>& action) {
    tracer.busy = true;
    tracer.process.call_start_ns = world.now();
    if (tracer.process.hushes) world.hush(true);
    const uint64_t start_ns = real_cpu_ns(tracer.process);
    try {
        action();
    } catch (const BrokenInvariant& broken) {
        fail("{}", broken.what());
    }
    tracer.real_ns_in_engine += real_cpu_ns(tracer.process) - start_ns;
    if (tracer.process.hushes) world.hush(false);
    for (Client& client : clients)
        if (client.tracer == &tracer && client.run != 0)
            deliver(client, tracer.engine->take(client.run));
    tracer.busy = false;
    look_soon(tracer);
}

void Scene::look_soon(Tracer& tracer) {
    constexpr uint64_t kWakeUpNs = 50'000;
    if (tracer.busy || !tracer.engine) return;
    const uint64_t time_ns =
        tracer.process.wants_to_wake() ? world.now() + kWakeUpNs : tracer.process.alarm_ns;
    if (time_ns >= tracer.next_look_ns) return;
    tracer.next_look_ns = time_ns;
    world.at(time_ns, [this, &tracer] {
        if (world.now() < tracer.next_look_ns) return;
        tracer.next_look_ns = kNever;
        if (tracer.busy || !tracer.engine || !tracer.process.wants_to_wake())
            return look_soon(tracer);
        call(tracer, [&] {
            if (const Result<> worked = tracer.engine->work(); !worked)
                fail("the engine died: {}", worked.error().message);
        });
    });
}

void Scene::mark(Tracer& tracer, uint64_t time_ns) {
    if (std::exchange(tracer.listed_waits, false)) mark_waits(*this, tracer, false);
    tracer.at_snapshot = cost_so_far(tracer.process);
    world.log("engine {} takes a snapshot", tracer.process.pid);
    for (Client& client : clients) {
        if (client.tracer != &tracer || !checks) continue;
        if (client.truths.empty() || !client.request.patterns.empty())
            client.truths = world.truths.of_run(client.id);
        for (Truth* truth : client.truths) {
            if (truth->globbed && !client.checked.contains(truth->target.name) &&
                !world.cgroups.contains(truth->target.path) && !truth->marks.empty() &&
                truth->marks.back().time_ns + (10 * kSecond) < time_ns)
                continue;
            for (size_t domain = 0; domain < world.l3s.size(); domain++)
                truth->domains[domain].churn = world.l3s[domain].filled_bytes;
            truth->marks.push_back({time_ns, true, truth->domains});
        }
    }
}

void Scene::deliver(Client& client, Records records) {
    if (on_records) on_records();
    for (Record& record : records) {
        if (world.verbose) world.log("run {}: {}", client.id, to_json(record));
        if (const auto* header = std::get_if<Header>(&record)) client.start_ns = header->time_ns;
        if (const auto* tick = std::get_if<Tick>(&record)) {
            intervals++;
            client.ticks++;
            client.tick_ns.push_back(tick->end_ns);
            if (client.tick_ns.size() > 3) client.tick_ns.pop_front();
        }
        const auto* sample = std::get_if<Sample>(&record);
        if (sample != nullptr && checks) check_sample(*this, client, *sample);
        if (sample != nullptr && checks) check_waits(*this, client, *sample);
        if (const auto* conflict = std::get_if<Conflict>(&record); conflict != nullptr && checks)
            check_conflict(*this, client, *conflict);
        if (client.keeps_samples || (sample != nullptr && sample->summary))
            client.records.push_back(std::move(record));
    }
}

Result<> Scene::start(Tracer& tracer, EngineOptions options) {
    Result<> started;
    options.verify_each_tick = checks;
    call(tracer, [&] {
        Machine machine = open_sim_machine(tracer.process, options.counters);
        auto engine = Engine::create(std::move(machine), std::move(options));
        if (engine)
            tracer.engine = std::move(*engine);
        else
            started = Failure(engine.error());
    });
    return started;
}

Result<> Scene::open(Client& client, Tracer& tracer) {
    world.log("run {} opens: {}", client.id, world.verbose ? to_json(client.request) : "");
    Result<> opened;
    client.tracer = &tracer;
    client.before_open = cost_so_far(tracer.process);
    tracer.steals = tracer.steals || client.request.steal;
    call(tracer, [&] {
        const auto run = tracer.engine->open(client.request, client.trust);
        client.run = run.value_or(0);
        if (!run) opened = Failure(run.error());
    });
    if (!opened) client.tracer = nullptr;
    return opened;
}

Client& Scene::open(Client& client) {
    Tracer& tracer = tracers.empty() ? add_tracer() : tracers.front();
    Result<> opened = tracer.engine ? Result<>() : start(tracer);
    if (opened) opened = open(client, tracer);
    if (!opened) fail("cannot open a run: {}", opened.error().message);
    return client;
}

void Scene::sample(Client& client) {
    client.asked_ticks++;
    call(*client.tracer, [&] {
        if (const Result<> sampled = client.tracer->engine->sample(client.run); !sampled)
            fail("cannot sample: {}", sampled.error().message);
    });
}

void Scene::close(Client& client) {
    if (client.tracer == nullptr) return;
    world.log("run {} closes", client.id);
    Tracer& tracer = *client.tracer;
    call(tracer, [&] {
        auto records = tracer.engine->close(std::exchange(client.run, 0));
        if (records)
            deliver(client, std::move(*records));
        else
            fail("cannot close a run: {}", records.error().message);
        if (checks && records) {
            check_none_missing(*this, client);
            check_no_conflict_missing(*this, client);
            check_cost(*this, client);
        }
        client.tracer = nullptr;
    });
}

void Scene::stop(Tracer& tracer, bool killed) {
    if (!tracer.engine) return;
    world.log("engine {} {}", tracer.process.pid, killed ? "is killed" : "stops");
    tracer.process.dead = killed;
    for (Client& client : clients) {
        if (client.tracer == &tracer && !killed) close(client);
        if (client.tracer == &tracer) client.tracer = nullptr;
    }
    call(tracer, [&] { tracer.engine.reset(); });
}

void Scene::stall(Tracer& tracer, const std::function<void()>& meanwhile) {
    tracer.busy = true;
    meanwhile();
    tracer.busy = false;
    look_soon(tracer);
}

void Scene::excuse(Reason reason, bool lasting) {
    excused_ns[reason] = std::max(excused_ns[reason], lasting ? kNever : world.now());
}

std::string Scene::finish() {
    for (Tracer& tracer : tracers) stop(tracer);
    check_nothing_left(*this);
    check_lock(*this);
    return failure;
}

}  // namespace rdt::sim
