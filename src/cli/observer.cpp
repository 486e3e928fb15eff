#include "cli/observer.h"

#include <sched.h>
#include <sys/resource.h>

#include <array>

#include "base/text.h"

namespace rdt {

void prepare_observer(const Request& request) {
    std::array<cpu_set_t, kMaxCpus / CPU_SETSIZE> cpus{};
    ::sched_getaffinity(0, sizeof cpus, cpus.data());
    for (const Target& target : request.targets)
        if (target.kind == TargetKind::kCpu)
            for (const int cpu : target.ids) CPU_CLR_S(cpu, sizeof cpus, cpus.data());
    // The kernel refuses a mask with no online CPU, and then nothing changes.
    ::sched_setaffinity(0, sizeof cpus, cpus.data());

    rlimit files{};
    ::getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace rdt
