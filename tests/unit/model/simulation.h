// A machine, simulated with its scheduler and counters, which the model monitors as the engine
// would. The simulation knows the truth.
#pragma once

#include <map>
#include <random>
#include <string>
#include <vector>

#include "model/meter.h"
#include "model/plan.h"
#include "model/sampler.h"

namespace rdt {

// A rule of the protocol to leave out, to show that the test would notice.
enum class Omit : uint8_t { kNothing, kFringe, kDoubts, kRegrouping, kUntracked, kRemoval };

struct Scenario {
    uint32_t seed = 0;
    int cpus = 4;
    DomainId domains = 2;
    int tasks = 8;
    int task_monitors = 4;
    int cpu_monitors = 2;
    int slots = 4;
    bool steady = false;  // one monitor for each task, constant rates, and no mishaps
    Omit omit = Omit::kNothing;
};

class Simulation : private CounterReader {
public:
    explicit Simulation(const Scenario& scenario);

    // Each returns the first figure that is wrong, or "".
    std::string run(int intervals);
    std::string finish();

    // Of the summaries, after finish().
    [[nodiscard]] double worst_error() const { return worst_error_; }
    [[nodiscard]] size_t exact_samples() const { return exact_samples_; }

private:
    using Bytes = PerCounter<uint64_t>;
    struct Task {
        CellId cell = kNoCell;
        Rmid rmid = 0;
        int cpu = 0;
        uint64_t rate = 0;
        bool asleep = false;
    };
    struct Cpu {
        int task = -1;
        Rmid rmid = 0;
        CellId cell = kNoCell;
    };
    struct Hardware {
        Bytes counts{};
        Reason fault = Reason::kNone;
        std::map<MonitorId, Bytes> unread;  // the truth since it was last read
        Bytes unread_family{};
        bool read = false;  // in this round
    };
    struct Group {
        GroupKind kind = GroupKind::kUnknown;
        Rmid control = 0;
        bool known = false;
    };

    int pick(int count) { return static_cast<int>(random_() % static_cast<unsigned>(count)); }
    bool chance(int percent) { return pick(100) < percent; }
    void make_monitors();
    Reading read(Rmid rmid, DomainId domain, Counter counter) override;
    void harvest(Rmid rmid, DomainId domain, Counter counter);
    void pass(uint64_t ns);
    void run_on(int cpu, uint64_t ns);
    void mishap();
    void toggle_foreign_group();
    void scan(bool fresh);
    std::vector<Move> move_out(std::vector<Slot>& planned);
    void move(const Move& move);
    std::string round();
    std::string check(const Sample& sample, MonitorId monitor, const std::vector<Bytes>& truth);

    Scenario scenario_;
    std::mt19937 random_;
    std::vector<Task> tasks_;
    std::vector<Cpu> cpus_;
    std::map<Rmid, Group> groups_;
    std::vector<Rmid> vanished_;
    std::map<std::pair<Rmid, DomainId>, Hardware> hardware_;
    std::vector<Slice> ledger_;
    std::vector<Reason> doubts_;
    uint64_t now_ = 1'000'000'000;
    bool quiet_ = true;
    bool reading_ = false;
    bool untracked_ = false;

    Membership membership_;
    MonitorId system_ = 0;
    std::map<CellId, Demand> demands_;
    std::vector<Slot> slots_;
    Sampler sampler_;
    Rates rates_;
    std::vector<Meter> meters_;
    std::vector<DomainInfo> domains_;
    std::vector<std::vector<Bytes>> round_truth_;  // by monitor and domain
    std::vector<std::vector<Bytes>> life_truth_;
    double worst_error_ = 0;
    size_t exact_samples_ = 0;
};

}  // namespace rdt
