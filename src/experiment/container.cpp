#include "experiment/container.h"

#include <sched.h>
#include <sys/stat.h>

#include "base/file.h"
#include "machine/linux/mounts.h"

namespace rdt {
namespace {

bool in_initial_pid_namespace() {
    constexpr ino_t kInitialPidNamespace = 0xEFFFFFFC;  // the kernel's PROC_PID_INIT_INO
    struct stat status{};
    return ::stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == kInitialPidNamespace;
}

// In a cgroup namespace, the top of the mount is an ordinary cgroup. Only the root lacks a type.
bool is_root_cgroup(const std::string& folder) {
    return ::access((folder + "/cgroup.type").c_str(), F_OK) != 0;
}

}  // namespace

Result<> move_to_root_cgroup() {
    if (!in_initial_pid_namespace())
        return fail(EPERM, "it runs in a pid namespace, whose end kills every process in it");
    const std::optional<std::string> mount = find_mount("cgroup2");
    if (mount && is_root_cgroup(*mount) && write_file(*mount + "/cgroup.procs", "0")) return {};

    // Our own mount is missing, read-only or only a subtree, so use init's. With nsdelegate, the
    // kernel also refuses a move to a cgroup outside the writer's cgroup namespace.
    const Fd init = TRY(open_file("/proc/1/ns/cgroup", O_RDONLY));
    if (::setns(init.get(), CLONE_NEWCGROUP) != 0)
        return fail_errno("join the host's cgroup namespace");
    return write_file("/proc/1/root/sys/fs/cgroup/cgroup.procs", "0");
}

Result<> check_sees_whole_machine() {
    const auto hidden = [](std::string_view what) {
        return fail(EXDEV, "the host's {} cannot be seen from here; run rdt-trace on the host",
                    what);
    };
    if (!in_initial_pid_namespace()) return hidden("threads");
    const std::string on_host = read_file("/proc/1/mounts").value_or("");
    const auto host_has = [&](const char* type) { return on_host.find(type) != std::string::npos; };
    const std::optional<std::string> cgroups = find_mount("cgroup2");
    if (cgroups ? !is_root_cgroup(*cgroups) : host_has(" cgroup2 ")) return hidden("cgroups");
    if (!find_mount("resctrl") && host_has(" resctrl ")) return hidden("resctrl classes");
    return {};
}

}  // namespace rdt
