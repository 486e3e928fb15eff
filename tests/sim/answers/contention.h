// Tasks that compete for the ways of an L3 and for their package's memory. Lines are a fluid here:
// a fill goes to the ways of its class, and pushes out a share of what each of them holds.
#pragma once

#include "sim/world.h"

namespace rdt::sim {

// Rates are in bytes per nanosecond on a CPU, as if memory took no time.
struct Habit {
    double set_bytes = 0;  // that it reads again and again
    double reuse = 0;
    double stream = 0;  // read once
};

class Contention {
public:
    struct Tenant {
        Task* task = nullptr;
        int l3 = 0;
        Habit habit;
        double mood = 1;     // scales its rates
        double speed = 1;    // 1 if it never waits for memory
        double work_ns = 0;  // its CPU time, at that speed
        uint64_t seen_ns = 0;

        struct Lines {
            double rate = 0;
            std::vector<double> by_way;
            std::map<uint32_t, double> by_rmid;
        };
        std::array<Lines, 2> lines;  // of its set, and of its stream
    };

    using Masks = std::function<uint64_t(const Task&, int l3)>;
    Contention(World& world, int ways, Masks masks);

    Tenant& add(Task& task, const Habit& habit);  // it must keep to one L3
    void sweep(int l3, uint64_t mask);

private:
    void step();
    void fill(Tenant& tenant);
    void evict(int l3, int way);
    void publish();

    World& world_;
    int ways_;
    Masks masks_;
    std::deque<Tenant> tenants_;
    std::map<int, double> load_;  // by package: the share of its bandwidth in use
};

}  // namespace rdt::sim
