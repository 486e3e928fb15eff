#include "sim/random_scene.h"

#include <algorithm>

#include "sim/trouble.h"

namespace rdt::sim {
namespace {

Hardware pick_hardware(uint64_t seed) {
    std::mt19937_64 random(seed);
    const auto any_of = [&](auto... choices) {
        return std::array{choices...}[random() % sizeof...(choices)];
    };
    Hardware hardware{.cpus = any_of(1, 2, 4, 4, 6),
                      .rmids = any_of(2U, 4U, 8U, 12U, 256U, 256U, 256U)};
    hardware.domains = std::min(hardware.cpus, any_of(1, 2, 3));
    hardware.on_demand = random() % 2 == 0;
    hardware.unit_bytes = hardware.on_demand ? 64 : any_of(64, 81'920, 106'496);
    hardware.l3s_per_package = any_of(1, 2, 16);
    hardware.pmu = random() % 2 == 0;
    hardware.pmu_counters = any_of(1, 2, 8, 8, 8);
    hardware.pmu_read_ns = any_of(50, 50, 50, 200'000);
    return hardware;
}

class RandomScene {
public:
    explicit RandomScene(uint64_t seed) : scene_(seed, pick_hardware(seed)) {}

    Outcome play() {
        make_workloads();
        const uint64_t interval_ns = world_.one_in(4) ? 100 * kMillisecond : 20 * kMillisecond;
        Client& first = scene_.declare(pick_request(interval_ns));
        for (uint64_t more = calm_ || dirty_ ? 0 : world_.below(3); more > 0; more--)
            scene_.declare(pick_request(world_.one_in(3) ? 0 : 3 * interval_ns),
                           world_.one_in(8) ? Trust::kUser : Trust::kRoot);
        for (Client& client : scene_.clients) client.keeps_samples = false;
        Trouble trouble(scene_, processes_, pick_load());
        world_.pass(world_.below(50 * kMillisecond));

        Tracer& tracer = add_tracer();
        scene_.open(first);
        if (command_ != nullptr) world_.start(*command_);
        pick_trouble(trouble, tracer);
        const uint64_t end_ns = world_.now() + (2 * kSecond);
        // Only an engine that is stopped for most of the time stretches a scene this far. Its
        // ledger may then overflow, and RMIDs may be reused unseen, so checking ends here.
        world_.after(30 * kSecond, [this] { scene_.checks = false; });
        while (world_.now() < end_ns) {
            world_.pass(world_.below(400 * kMillisecond));
            come_or_go(tracer);
        }
        recover(trouble, tracer);
        return {scene_.finish(), scene_.intervals, scene_.exact_samples};
    }

private:
    Load pick_load() {
        Load load{.bytes_per_ns = scale_ * static_cast<double>(world_.between(1, 20)),
                  .dirties = dirty_};
        load.run_ns = world_.between(200'000, 10 * kMillisecond);
        load.sleep_ns = world_.between(5, 60) * kMillisecond;
        return load;
    }

    void make_workloads() {
        const std::array paths{"", "pods/a", "pods/a/inner", "pods/b", "svc"};
        for (const char* path : paths) world_.make_cgroup(path);
        for (uint64_t count = world_.between(1, 7); count > 0; count--) {
            Load load = pick_load();
            if (world_.one_in(6)) load.run_ns = kNever;
            if (world_.one_in(6)) load.bytes_per_ns *= 30;
            Task& process = world_.spawn(load, nullptr, &world_.make_cgroup(world_.any_of(paths)));
            process.rates = {.instructions = 0.3 * static_cast<double>(count),
                             .misses_per_line = 1 / static_cast<double>(count)};
            if (world_.one_in(2))
                process.cpus = {static_cast<int>(world_.below(world_.cpus.size()))};
            world_.start(process);
            if (world_.one_in(3)) world_.start(world_.add_thread(process, pick_load()));
            processes_.push_back(&process);
        }
        // So that no monitor is alone in the default group, with everyone's write-backs.
        for (int cpu = 0; dirty_ && cpu < world_.hardware.cpus; cpu++) {
            Task& stranger = world_.spawn({scale_, kMillisecond, kMillisecond});
            stranger.cpus = {cpu};
            world_.start(stranger);
        }
        if (!calm_ && world_.one_in(3))
            if (const auto theirs = scene_.resctrl.make_monitor(scene_.resctrl.root(), "theirs");
                theirs && !dirty_) {
                std::ignore = scene_.resctrl.write_task(**theirs, *processes_[0]);
                processes_[0]->group_given = (*theirs)->id.rmid;
            }
    }

    Request pick_request(uint64_t interval_ns) {
        Request request{.interval_ns = interval_ns,
                        .steal = world_.one_in(6),
                        .owners = world_.one_in(8),
                        .other = !dirty_ && world_.one_in(2)};
        const auto add = [&](TargetKind kind, std::vector<int> ids, const std::string& path = "") {
            request.targets.push_back(
                {fmt::format("{:c}{}", 'a' + scene_.clients.size(), request.targets.size()), kind,
                 std::move(ids), path});
        };
        for (const Task* process : processes_)
            if (world_.one_in(2))
                add(!calm_ && !dirty_ && world_.one_in(4) ? TargetKind::kThread
                                                          : TargetKind::kProcess,
                    {process->pid});
        if (scene_.clients.empty() && world_.one_in(3)) {
            command_ = &world_.spawn(pick_load());
            add(TargetKind::kCommand, {command_->pid});
        }
        for (const char* path : {"pods", "pods/a", "pods/a/inner", "svc"})
            if (world_.one_in(3)) add(TargetKind::kCgroup, {}, path);
        if (world_.one_in(2)) request.patterns = {{.glob = "pods/*"}};
        for (int cpu = 0; !dirty_ && cpu < world_.hardware.cpus; cpu++)
            if (world_.one_in(5)) add(TargetKind::kCpu, {cpu});
        if (!dirty_ && world_.one_in(5)) add(TargetKind::kSystem, {});
        if (!dirty_ && world_.one_in(8)) add(TargetKind::kResctrlGroup, {}, "");
        if (request.targets.empty()) add(TargetKind::kProcess, {processes_[0]->pid});

        if (const Target& target = world_.any_of(request.targets); world_.one_in(4)) {
            request.pins = {target.name};
            crowded_ = crowded_ || target.kind == TargetKind::kCpu;
        }
        request.cpu_times = request.targets.size() % 4 == 0;
        if (world_.one_in(4)) request.events.core = {"task-clock", "instructions"};
        if (world_.one_in(8)) request.events.core = {"instructions", "cycles", "cache-misses"};
        if (world_.one_in(8)) request.events.occupancy = false;
        if (world_.one_in(8)) request.events.local = request.events.remote = false;
        if (!calm_ && world_.one_in(8)) request.max_rmids = world_.between(1, 4);
        crowded_ = crowded_ || request.max_rmids;
        return request;
    }

    Tracer& add_tracer() {
        Tracer& tracer = scene_.add_tracer();
        tracer.process.hushes = hushes_;
        tracer.process.call_ns = world_.one_in(4) ? 200'000 : 5000;
        if (!calm_ && world_.one_in(10)) {
            tracer.process.cgroup_ring_bytes = 256;
            scene_.excuse(Reason::kRecordsLost, true);
        }
        return tracer;
    }

    void pick_trouble(Trouble& trouble, Tracer& tracer) {
        const auto maybe = [&](uint64_t odds, uint64_t mean_ms, void (Trouble::*action)()) {
            if (world_.one_in(odds)) trouble.repeat(mean_ms * kMillisecond, action);
        };
        // None of these may cost a monitor its exactness.
        if (world_.one_in(2)) tracer.process.stall_odds = world_.between(200, 2000);
        if (world_.one_in(8)) tracer.process.cpu_wait_ns = world_.between(100'000, kMillisecond);
        maybe(2, 30, &Trouble::fork);
        maybe(2, 100, &Trouble::change_rate);
        if (calm_ && !crowded_) scene_.disturbed_ns = 0;
        if (calm_) return;

        maybe(2, 40, &Trouble::start_pod);
        maybe(3, 200, &Trouble::restart_service);
        maybe(6, 1000, &Trouble::exit);
        if (dirty_) return;
        maybe(3, 60, &Trouble::move_between_cgroups);
        maybe(4, 150, &Trouble::change_class);
        maybe(3, 80, &Trouble::use_foreign_group);
        maybe(8, 200, &Trouble::remove_slot);
        maybe(8, 500, &Trouble::hold_lock);
        maybe(6, 200, &Trouble::hotplug);
        maybe(8, 200, &Trouble::break_counters);
        maybe(10, 300, &Trouble::jump_counter);
        maybe(12, 300, &Trouble::write_msr);
        maybe(12, 500, &Trouble::remount);
        if (world_.one_in(10)) {
            world_.msr_skip_odds = 5;
            scene_.excuse(Reason::kRecordsLost, true);
        }
        if (world_.one_in(8)) {
            tracer.process.failure_odds = world_.between(2, 100);
            scene_.excuse(Reason::kCounterError, true);
        }
    }

    // Clients of the same engine, or of a second one.
    void come_or_go(Tracer& first) {
        Client& client = *std::next(scene_.clients.begin(),
                                    static_cast<int>(world_.below(scene_.clients.size())));
        if (client.tracer != nullptr && world_.one_in(2)) return scene_.sample(client);
        if (client.id == 1) return;
        if (client.tracer != nullptr && client.tracer != &first) return scene_.stop(*client.tracer);
        if (client.tracer != nullptr) return scene_.close(client);
        if (client.start_ns != 0) return;

        Tracer* tracer = &first;
        // One engine's calls run inside the other's, so two that wait for a CPU would never finish.
        if (world_.hardware.rmids > 64 && !client.request.steal && !first.steals &&
            first.process.cpu_wait_ns == 0 && world_.one_in(2)) {
            // No engine can know of a write to the MSR from before it started.
            if (std::ranges::any_of(world_.cpus,
                                    [](const SimCpu& it) { return it.loaded.overridden; }))
                return;
            tracer = &add_tracer();
            scene_.excuse(Reason::kGroupRemoved, true);
            if (!scene_.start(*tracer)) return;
            // The new engine does not know the L3 of a CPU that was offline at its start.
            if (world_.history.hotplug_ns != 0) scene_.excuse(Reason::kRecordsLost, true);
        }
        // A target may have gone by now, or the lock may be held.
        std::ignore = scene_.open(client, *tracer);
    }

    void recover(Trouble& trouble, Tracer& first) {
        for (Client& client : scene_.clients)
            if (client.tracer != &first && client.tracer != nullptr) scene_.stop(*client.tracer);
        first.process.stall_odds = first.process.failure_odds = first.process.cpu_wait_ns = 0;
        while (!scene_.resctrl.mounted) {
            world_.pass(200 * kMillisecond);
            trouble.remount();
        }
        trouble.end();
        if (!calm_ && !crowded_ && world_.hardware.rmids > 64)
            scene_.disturbed_ns = world_.now() + (200 * kMillisecond);
        world_.pass(scene_.disturbed_ns == kNever || calm_ ? 200 * kMillisecond : 3 * kSecond);
    }

    Scene scene_;
    World& world_ = scene_.world;
    bool calm_ = world_.hardware.rmids > 64 && world_.one_in(3);
    bool dirty_ = world_.one_in(6);
    bool hushes_ = world_.one_in(2);
    bool crowded_ = false;  // some monitor may have to wait
    double scale_ = world_.one_in(2) ? 0.001 : 0.03;
    std::vector<Task*> processes_;
    Task* command_ = nullptr;
};

}  // namespace

Outcome play_seed(uint64_t seed) { return RandomScene(seed).play(); }

}  // namespace rdt::sim
