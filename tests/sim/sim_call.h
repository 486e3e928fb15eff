#pragma once

#include "base/clock.h"
#include "sim/sim_machine.h"

namespace rdt::sim {

// The CPU time that the simulation and its engines have really used, or 0 if no one measures it.
inline uint64_t real_cpu_ns(const Process& process) {
    return process.timed ? now_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
}

// One system call. Its time passes first, and its effect is then instant.
class Call {
public:
    explicit Call(Process& process, uint64_t ns)
        : process_(process), start_ns_(real_cpu_ns(process)) {
        World& world = process.world;
        if (process.stall_odds != 0 && world.one_in(process.stall_odds)) {
            const uint64_t stall_ns = world.between(30 * kMillisecond, 3 * kSecond);
            world.log("engine {} stalls for {} ms", process.pid, stall_ns / kMillisecond);
            world.hush(false);
            world.pass(stall_ns);
            world.hush(process.hushes);
        }
        constexpr uint64_t kTimeSliceNs = 3 * kMillisecond;
        if ((process.cpu_ns + ns) / kTimeSliceNs != process.cpu_ns / kTimeSliceNs)
            process.wait_for_cpu();
        process.cpu_ns += ns;
        world.pass(ns);
    }
    explicit Call(Process& process) : Call(process, process.call_ns) {}
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    // A read of the CPU clock can take a microsecond, which must not pass for the engine's work. Of
    // the three here, one lies between the start and the end, and the last shows what each takes.
    ~Call() {
        const uint64_t end_ns = real_cpu_ns(process_);
        const uint64_t read_ns = real_cpu_ns(process_) - end_ns;
        process_.real_ns_in_calls += end_ns - start_ns_ + (2 * read_ns);
    }

    [[nodiscard]] Result<> open_file() const {
        if (!process_.dead &&
            (process_.failure_odds == 0 || !process_.world.one_in(process_.failure_odds)))
            return {};
        process_.world.log("a call of engine {} fails", process_.pid);
        return fail(EMFILE, "cannot open a file: Too many open files");
    }

private:
    Process& process_;
    uint64_t start_ns_;
};

std::unique_ptr<Clock> make_sim_clock(Process& process);
std::unique_ptr<Host> make_sim_host(Process& process);
std::unique_ptr<Ledger> make_sim_ledger(Process& process, bool counters);
std::unique_ptr<Resctrl> make_sim_resctrl(Process& process);

}  // namespace rdt::sim
