// Shipped engines at work on a simulated machine, with every record checked against the truth.
#pragma once

#include <list>

#include "engine/engine.h"
#include "sim/sim_machine.h"

namespace rdt::sim {

struct Tracer;

// What the checkers remember of one monitor.
struct Checked {
    std::optional<Mark> before_start;  // the marks on either side of its start
    std::optional<Mark> after_start;
    std::vector<uint64_t> lows;     // the sums of its samples' totals, by domain
    uint64_t end_ns = 0;            // of its last sample
    std::vector<Occupancy> levels;  // of its samples
};

// One run. Declare it before its targets have run, so that their truth is whole.
struct Client {
    int id = 0;
    Request request;
    Trust trust = Trust::kRoot;
    Tracer* tracer = nullptr;  // while it is open
    Engine::RunId run = 0;
    bool keeps_samples = true;
    Records records;
    uint64_t start_ns = 0;
    std::deque<uint64_t> tick_ns;  // the last few
    std::vector<Truth*> truths;
    std::map<std::string, Checked> checked;
    uint64_t ticks = 0;
    uint64_t asked_ticks = 0;  // through Scene::sample()
    Cost before_open;          // what its engine had really spent
    // The sums of its conflicts, by CPU, loser and holder.
    std::map<std::tuple<int, std::string, std::string>, Conflict> conflicts;

    [[nodiscard]] const Sample& summary(const std::string& monitor) const;
    [[nodiscard]] std::vector<Sample> samples(const std::string& monitor) const;
    [[nodiscard]] std::vector<Event> events(EventKind kind) const;
};

// One engine, in its process.
struct Tracer {
    Process process;
    std::unique_ptr<Engine> engine;
    bool busy = false;  // in a call, and so unable to take another
    bool steals = false;
    bool listed_waits = false;  // Since its last snapshot.
    Cost at_snapshot;           // what it had really spent at its last snapshot
    uint64_t next_look_ns = kNever;
    uint64_t real_ns_in_engine = 0;  // CPU time, if the process is `timed`
};

class Scene {
public:
    explicit Scene(uint64_t seed = 1, const Hardware& hardware = {});
    Scene(const Scene&) = delete;
    Scene& operator=(const Scene&) = delete;
    ~Scene();

    Client& declare(Request request, Trust trust = Trust::kRoot);
    Tracer& add_tracer();
    Result<> start(Tracer& tracer, EngineOptions options = {});
    Result<> open(Client& client, Tracer& tracer);
    Client& open(Client& client);  // in the first engine, which is started if need be
    void sample(Client& client);
    void close(Client& client);
    void stop(Tracer& tracer, bool killed = false);
    // Stops everything, and returns the first broken invariant, or nothing.
    std::string finish();

    // Stops the engine for so long, as SIGSTOP does.
    void stall(Tracer& tracer, const std::function<void()>& meanwhile);
    // Figures may lose their upper bound for this reason, now or, if `lasting`, until trouble ends.
    void excuse(Reason reason, bool lasting = false);
    void disturb() { disturbed_ns = world.now(); }

    template <class... Args>
    void fail(fmt::format_string<Args...> format, Args&&... args) {
        const std::string text = fmt::format(format, std::forward<Args>(args)...);
        world.log("FAILURE: {}", text);
        if (failure.empty())
            failure =
                fmt::format("at {:.6f} s: {}", static_cast<double>(world.now()) / kSecond, text);
    }

    World world;
    ResctrlModel resctrl{world};
    std::list<Tracer> tracers;
    std::list<Client> clients;
    std::string failure;
    uint64_t intervals = 0;
    uint64_t exact_samples = 0;  // that had to be
    bool checks = true;
    bool places_every_wait = true;  // If false, only the total of the waits must be right.
    bool guesses_throttles = false;
    uint64_t quota_ns = 0;             // How long its monitors really waited for quotas,
    uint64_t quota_excess_ns = 0;      // and by how much more their summaries say.
    std::function<void()> on_records;  // while a batch of them is in memory
    std::map<Reason, uint64_t> excused_ns;
    uint64_t disturbed_ns = kNever;  // some seconds after this, task and cgroup monitors are exact

private:
    void call(Tracer& tracer, const std::function<void()>& action);
    void look_soon(Tracer& tracer);
    void mark(Tracer& tracer, uint64_t time_ns);
    void deliver(Client& client, Records records);
};

}  // namespace rdt::sim
