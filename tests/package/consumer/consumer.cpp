// Runs a shell command as a phase of this process, and prints the phase's bytes.
#include <cstdlib>
#include <iostream>
#include <rdt_trace/rdt_trace.hpp>

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    int status = 0;
    rdt::Trace trace;
    trace.measure("work", [&] { status = std::system(argv[1]); });
    std::cout << trace.read("self", "work").mbm_total_bytes.value << '\n';
    return status == 0 ? 0 : 1;
}
