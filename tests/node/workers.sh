# shellcheck shell=bash
# What the node tests share in the guest: workers in containers, and what the server says of them.
# A test's argument is the folder that tests/node/images filled.
# shellcheck source=tests/package/checks.sh
. "$(dirname "${BASH_SOURCE[0]}")/../package/checks.sh"
images=$1
PATH=$images/containers/usr/bin:$images/containers/usr/sbin:$PATH
# Each CPU is emulated, so a Go program's idle threads and its collector cost more than they give.
export GOMAXPROCS=2 GOGC=400
patience=600
server=127.0.0.1:9910

# The host's own containers, logs and settings are nothing to the guest.
for folder in /var/lib /var/log /etc/containerd /etc/docker /etc/cni; do
    mount --mkdir -t tmpfs empty $folder
done
mount --make-rshared /

keep_logs() {
    local status=$?
    cp -r /var/log/*.log /var/log/pods /run/{metrics,service.log} /run/lab/out 2>/dev/null || true
    ((status == 0)) || tail -n 12 /var/log/*.log /run/service.log /var/log/pods/*/*/*.log 2>/dev/null | cut -c-300
    exit $status
}
trap keep_logs EXIT

step() { echo "$SECONDS s: $*"; }

# Every check reads the last scrape, so that figures which are compared are of one moment.
scrape() { busybox timeout 60 busybox wget -qO /run/metrics "http://$server/metrics" 2>/dev/null; }

# sum METRIC [TEXT]: over the series that have this text among their labels. Fails if there is none.
sum() {
    busybox awk -v metric="$1" -v text="${2:-}" '
        (index($0, metric "{") == 1 || $1 == metric) && (text == "" || index($0, text)) { n++; sum += $NF }
        END { if (!n) exit 1; printf "%.0f\n", sum }' /run/metrics
}

exported() { scrape && sum "$@" >/dev/null; }
intervals_reach() { exported rdt_intervals_total && (($(sum rdt_intervals_total) >= $1)); }

# Scrapes once an interval that began after this call has ended.
scrape_afresh() {
    eventually intervals_reach 1
    eventually intervals_reach $(($(sum rdt_intervals_total) + 2))
}

# A worker's folder is /shared to its container.
new_worker() {
    mkdir -p "/run/workers/$1"
    mkfifo "/run/workers/$1/orders"
    : >"/run/workers/$1/ledger"
}
order() { timeout $patience tee "/run/workers/$1/orders" <<<"$2" >/dev/null; }
runs() { grep -c finished "/run/workers/$1/ledger" || true; }
has_run() { (($(runs "$1") >= $2)); }
truth() { busybox awk -F 'total=' '{ sum += $2 } END { printf "%.0f\n", sum }' "/run/workers/$1/ledger"; }

# bytes LABELS: the lower bound, the value and the upper bound.
bytes() {
    local kind
    for kind in low_ '' high_; do sum "rdt_mbm_total_${kind}bytes_total" "$1" || return; done | xargs -r
}

# expect_bounded WORKER LABELS: all that it ever did lies within the bounds.
expect_bounded() {
    local low value high truth
    scrape_afresh
    read -r low value high < <(bytes "$2")
    truth=$(truth "$1")
    step "$1 moved $truth bytes; the server says $value, from $low to $high"
    ((truth > 0 && low <= truth && truth <= high))
}

worker_pid() {
    local pid
    for pid in $(pgrep -f '^/bin/sh /bin/worker'); do
        if [[ /proc/$pid/root/shared -ef /run/workers/$1 ]]; then
            echo "$pid"
            return
        fi
    done
    return 1
}

has_slot() { grep -qs mon:rdt-trace "/proc/$(worker_pid "$1")/cpu_resctrl_groups"; }

# expect_exact WORKER LABELS: one more run adds its bytes to the value and to both bounds.
expect_exact() {
    local low value high moved runs
    eventually has_slot "$1"
    scrape_afresh
    # A monitor has no series until it has run, as is so just after the server has restarted.
    read -r low value high < <(bytes "$2" || echo 0 0 0)
    moved=$(truth "$1") runs=$(runs "$1")
    order "$1" work
    eventually has_run "$1" $((runs + 1))
    moved=$(($(truth "$1") - moved))
    scrape_afresh
    expect_equal $moved $workload_bytes
    expect_equal "$(bytes "$2")" "$((low + moved)) $((value + moved)) $((high + moved))"
    step "$1 is exact"
}
