// rdt-phases STEPS: a program that measures itself with the library. It says "open" and waits for
// SIGUSR1; prints each phase beside the truth, and its conflicts, as JSON; says "done"; and closes
// at a second SIGUSR1.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>
#include <rdt_trace/rdt_trace.hpp>
#include <string>
#include <thread>

#include "lab/calls.h"

namespace {

void say_and_wait(const char* word) {
    sigset_t go{};
    sigaddset(&go, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &go, nullptr);
    std::cout << word << '\n' << std::flush;
    int number = 0;
    sigwait(&go, &number);
}

// In whole steps of a counter, so that the counters equal the truth.
void traffic(uint32_t local_steps, uint32_t remote_steps = 0) {
    rdt::lab::traffic(local_steps * rdt::lab::kStepLines, remote_steps * rdt::lab::kStepLines);
}

void print(const char* phase, const rdt_trace_usage& usage, uint64_t steps) {
    const rdt_trace_figure& figure = usage.mbm_total_bytes;
    std::cout << R"({"type":"phase","name":")" << phase << R"(","truth":)"
              << steps * rdt::lab::kStepBytes << R"(,"figure":{"value":)" << figure.value
              << R"(,"low":)" << figure.low << R"(,"high":)" << figure.high << R"(,"quality":")"
              << (figure.quality == RDT_TRACE_EXACT ? "exact" : figure.reason) << "\"}}\n";
}

// A child that drops its copy of the trace must leave the parent's counting.
void drop_in_a_child(rdt::Trace& trace, uint32_t steps) {
    const pid_t child = fork();
    if (child == 0) {
        traffic(steps);
        {
            const rdt::Trace dropped = std::move(trace);
        }
        _exit(0);
    }
    waitpid(child, nullptr, 0);
}

void run(uint32_t steps) {
    rdt::Trace trace;
    say_and_wait("open");

    traffic(7);
    trace.begin("outer");
    for (int pass = 0; pass < 10; ++pass) {
        trace.measure("loop", [&] { traffic(steps, 1); });
        traffic(3);
    }
    trace.end("outer");
    trace.measure("empty", [] {});
    trace.measure("thread", [&] { std::thread([&] { traffic(steps); }).join(); });
    trace.measure("child", [&] { drop_in_a_child(trace, steps); });

    const uint64_t loop = 10 * (uint64_t{steps} + 1);
    print("loop", trace.read("self", "loop"), loop);
    print("outer", trace.read("self", "outer"), loop + 30);
    print("empty", trace.read("self", "empty"), 0);
    print("thread", trace.read("self", "thread"), steps);
    print("child", trace.read("self", "child"), steps);
    print("whole", trace.read(), 7 + loop + 30 + (2 * uint64_t{steps}));
    while (const auto conflict = trace.next_conflict())
        std::cout << R"({"type":"conflict","held_by":")" << conflict->held_by
                  << R"(","wanted_by":")" << conflict->wanted_by << "\"}\n";
    say_and_wait("done");
}

}  // namespace

int main(int argc, char** argv) {
    try {
        run(argc > 1 ? static_cast<uint32_t>(std::stoul(argv[1])) : 20);
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
