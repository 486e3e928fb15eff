# shellcheck shell=bash
# A Kubernetes node in the guest: containerd, runc and a kubelet. Unless a test gives that an API
# server, its pods are the files in /run/pods.
# shellcheck source=tests/node/workers.sh
. "$(dirname "${BASH_SOURCE[0]}")/workers.sh"
server=10.88.0.2:9910 # the only address that the pod network has to give

# configure_node systemd|cgroupfs: with that cgroup driver.
configure_node() {
    local systemd=false
    [[ $1 != systemd ]] || systemd=true
    mkdir -p /run/pods /etc/cni/net.d
    cat >/etc/cni/net.d/lab.conflist <<END
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "ptp", "ipam": {"type": "host-local",
 "ranges": [[{"subnet": "10.88.0.0/24", "rangeStart": "${server%:*}", "rangeEnd": "${server%:*}"}]]}}]}
END
    cat >/etc/containerd/config.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "lab/workload:1"
disable_apparmor = true
cni.bin_dir = "/usr/lib/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = $systemd
END
    # The long periods spare the emulator work that no test looks at.
    cat >/run/kubelet.yml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: $1
staticPodPath: /run/pods
enableServer: false
address: 127.0.0.1
readOnlyPort: 10255
healthzPort: 0
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: 1Mi}
resolvConf: ""
volumePluginDir: /run/volume-plugins
runtimeRequestTimeout: 10m
END
}

# start_containerd IMAGE...
start_containerd() {
    containerd >/var/log/containerd.log 2>&1 &
    modprobe -d "$images/kernel" veth
    eventually test -S /run/containerd/containerd.sock
    for image; do
        ctr --connect-timeout ${patience}s --namespace k8s.io images import "$images/$image.tar" >/dev/null
    done
    step "containerd has the images"
}

# start_kubelet [OPTION]...
start_kubelet() {
    "$images/kubelet/kubelet" --config /run/kubelet.yml --hostname-override lab \
        --housekeeping-interval 10m "$@" >/var/log/kubelet.log 2>&1 &
}

# start_node systemd|cgroupfs [KUBELET_OPTION]...: with that cgroup driver, and with our own pod.
start_node() {
    configure_node "$1"
    start_containerd workload rdt-trace
    start_our_pod
    start_kubelet "${@:2}"
}

# The kubelet ignores a hidden file, so it never reads half of one.
add_pod() { cat >/run/pods/.new && mv /run/pods/.new "/run/pods/$1.json"; }
start_our_pod() { add_pod rdt-trace <"$images/rdt-trace.json"; }
delete_pod() { rm "/run/pods/$1.json"; }

# start_worker_pod NAME RESOURCES: starts the pod that the kubelet calls shop/NAME-lab. Its container
# binds the folder of the server's socket, as a client would.
start_worker_pod() {
    new_worker "$1"
    add_pod "$1" <<END
{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "$1", "namespace": "shop"},
 "spec": {"hostNetwork": true, "terminationGracePeriodSeconds": 1,
  "containers": [{"name": "app", "image": "lab/workload:1", "command": ["/bin/worker"],
                  "resources": $2,
                  "volumeMounts": [{"name": "shared", "mountPath": "/shared"},
                                   {"name": "socket", "mountPath": "/run/rdt-trace", "readOnly": true}]}],
  "volumes": [{"name": "shared", "hostPath": {"path": "/run/workers/$1"}},
              {"name": "socket", "hostPath": {"path": "/run/rdt-trace", "type": "DirectoryOrCreate"}}]}}
END
}

# The labels of that pod's series.
pod() { printf 'monitor="shop/%s",namespace="shop",pod="%s"' "$1-lab" "$1-lab"; }

# our_pod_is "READY RESTARTS": in the kubelet's eyes.
our_pod_is() {
    [[ $(busybox wget -qO- http://127.0.0.1:10255/pods | jq -r '.items[] |
        select(.metadata.namespace == "monitoring").status.containerStatuses[0] |
        "\(.ready) \(.restartCount)"') == "$1" ]]
}

server_pid() { pgrep -x rdt-trace; }
no_server() { ! server_pid >/dev/null; }
