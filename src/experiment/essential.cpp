#include "experiment/essential.h"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "base/text.h"
#include "records/identity.h"

namespace rdt {
namespace {

// Each list holds the beginnings of names.
using Prefixes = std::span<const std::string_view>;

// A node cannot see the priority class system-cluster-critical. So these are the namespaces of
// Kubernetes itself, and of the usual providers of its network, volumes, admission and nodes.
constexpr auto kSystemNamespaces = std::to_array<std::string_view>(
    {"kube-", "openshift-", "gke-", "calico-", "tigera-", "cilium", "istio-system", "linkerd",
     "metallb-", "cattle-", "longhorn-", "rook-ceph", "openebs", "gatekeeper-system", "kyverno",
     "flux-system", "karpenter", "gpu-operator"});
// A cluster's own programs, which keep their role in whatever namespace they are installed. The
// kernel keeps only 15 bytes of a name.
constexpr auto kClusterPrograms = std::to_array<std::string_view>(
    {"kube-controller", "kube-scheduler", "kube-proxy", "coredns", "node-cache", "metrics-server",
     "cilium-agent", "cilium-operator", "calico-node", "calico-typha", "flanneld",
     "csi-node-driver", "csi-provisioner", "csi-attacher"});
// The host's units for logs, logins, time, network, storage and membership of a cluster.
constexpr auto kSystemUnits =
    std::to_array<std::string_view>({"systemd-",   "dbus",        "ssh.",
                                     "sshd.",      "auditd.",     "rsyslog.",
                                     "chrony",     "ntp",         "NetworkManager.",
                                     "ovs",        "multipathd.", "iscsid.",
                                     "ceph-",      "watchdog",    "corosync.",
                                     "pacemaker.", "pve-",        "snap.microk8s.",
                                     "rke2-",      "k0s",         "nomad.",
                                     "consul.",    "slurmd."});
// The cgroups that distributions of Kubernetes reserve for the node's own daemons.
constexpr auto kSystemCgroups =
    std::to_array<std::string_view>({"runtime.slice/", "podruntime.slice/", "podruntime/"});
// These programs are essential wherever they run.
constexpr auto kEssentialPrograms = std::to_array<std::string_view>(
    {"rdt-trace", "rdt-guardian", "etcd", "kube-apiserver", "k8s-dqlite", "ovs-vswitchd"});
// These are the node's agents. Inside a pod, such a program serves that pod alone. The same goes
// everywhere for conmon, runc and crun, which is why they are not listed.
constexpr auto kAgents = std::to_array<std::string_view>({"containerd", "dockerd", "crio", "podman",
                                                          "kubelet", "kubelite", "k3s", "libvirtd",
                                                          "virtqemud", "systemd-journal"});

// The kubelet gives this oom_score_adj to node-critical pods, and else only to guaranteed ones.
constexpr int kCriticalPodScore = -997;
// Daemons such as udevd, dbus and the runtimes ask for this oom_score_adj or a lower one.
constexpr int kCriticalDaemonScore = -900;

bool starts_with_any(std::string_view name, Prefixes prefixes) {
    return std::ranges::any_of(prefixes, [&](std::string_view it) { return name.starts_with(it); });
}

Result<> check_programs(const std::vector<ThreadFacts>& threads, Prefixes programs) {
    for (const ThreadFacts& it : threads)
        if (starts_with_any(it.name, programs)) return fail(EPERM, "it holds {}", it.name);
    return {};
}

Result<> check_pod(const MonitorInfo& monitor, const Identity& identity,
                   const std::vector<ThreadFacts>& threads) {
    if (monitor.pod_namespace && starts_with_any(*monitor.pod_namespace, kSystemNamespaces))
        return fail(EPERM, "it is in the system's namespace {}", *monitor.pod_namespace);
    // The uid of a static pod is a hash, and that of any other is a UUID.
    if (identity.pod_uid.find('-') == std::string::npos)
        return fail(EPERM, "it is a static pod, as those of the control plane are");
    const bool guaranteed = identity.path.find("burstable") == std::string::npos &&
                            identity.path.find("besteffort") == std::string::npos;
    const auto is_critical = [](const ThreadFacts& it) {
        return it.policy.oom_score_adj == kCriticalPodScore;
    };
    if (!guaranteed && std::ranges::any_of(threads, is_critical))
        return fail(EPERM, "it is a node-critical pod");
    TRY(check_programs(threads, kClusterPrograms));
    if (!monitor.pod_namespace)
        return fail(EPERM, "its namespace is unknown, so it may be a system pod");
    return {};
}

Result<> check_service(const Identity& identity, const std::vector<ThreadFacts>& threads) {
    if (!identity.container_id.empty() || identity.is_container) return {};
    if ((starts_with_any(identity.unit, kSystemUnits) &&
         !identity.unit.starts_with("systemd-nspawn@")) ||
        starts_with_any(identity.path + '/', kSystemCgroups))
        return fail(EPERM, "it is one of the machine's own services");
    // A database protects only its supervisor in this way, and not its workers. stress-ng gives
    // itself the lowest score, though nothing depends on it.
    const auto is_critical = [](const ThreadFacts& it) {
        return it.policy.oom_score_adj <= kCriticalDaemonScore && !it.name.starts_with("stress-ng");
    };
    if (!threads.empty() && std::ranges::all_of(threads, is_critical))
        return fail(EPERM, "its oom_score_adj marks it as critical to the machine");
    return {};
}

}  // namespace

Result<> check_not_essential(const MonitorInfo& monitor, const std::vector<ThreadFacts>& threads) {
    const Identity identity = identify(monitor.target);
    TRY(check_programs(threads, kEssentialPrograms));
    if (!identity.pod_uid.empty()) return check_pod(monitor, identity, threads);
    TRY(check_programs(threads, kAgents));
    return check_service(identity, threads);
}

}  // namespace rdt
