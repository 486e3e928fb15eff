// systemd has no setting for resctrl, and a class is inherited only through fork, so a service has
// to be moved each time that it starts. ExecStartPost would be too late, and a wrapper around
// ExecStart would need root and a copy of the service's command line.
//
// The drop-in therefore gives the service a credential that is read from a socket. systemd reads it
// after it has put the new process in the service's cgroup, and before it executes the program. The
// unit behind the socket moves that process into the class before it ends the connection.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <functional>
#include <string_view>

#include "output/notes.h"
#include "output/partition/formats.h"
#include "output/partition/shell.h"

namespace rdt {
namespace {

constexpr std::string_view kUnits = R"sh(
units=/etc/systemd/system
script=/etc/rdt-trace/$unit.sh

# A plan builds on those that were applied before it, so it starts after them at boot.
write_units() {
    earlier=$(find $units -maxdepth 1 -name 'rdt-partition-*.service' ! -name '*@*' \
        ! -name "$unit.service" -printf ' %f')
    cat >"$units/$unit.service" <<END
[Unit]
Description=L3 cache partition planned by rdt-trace
DefaultDependencies=no
Wants=sys-fs-resctrl.mount
Requires=$unit-join.socket
After=sys-fs-resctrl.mount $unit-join.socket$earlier

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh $script start
ExecStop=/bin/sh $script stop

[Install]
WantedBy=multi-user.target
END
    cat >"$units/$unit-join.socket" <<END
[Unit]
Description=Socket that holds a starting service until it is in its cache partition
DefaultDependencies=no
PartOf=$unit.service
StopWhenUnneeded=yes

[Socket]
ListenStream=/run/$unit.socket
SocketMode=0600
Accept=yes
RemoveOnStop=yes
END
    cat >"$units/$unit-join@.service" <<END
[Unit]
Description=Move a starting service into its cache partition
DefaultDependencies=no
CollectMode=inactive-or-failed

[Service]
Type=oneshot
Slice=system.slice
ExecStart=/bin/sh $script join
TimeoutStartSec=30
END
}

write_drop_in() {
    mkdir -p "$units/$1.d"
    cat >"$units/$1.d/$unit.conf" <<END
[Unit]
After=$unit.service

[Service]
# systemd reads this socket just before it executes the program, which is moved to its class
# meanwhile. While the partition is stopped, the second line lets the service start without it.
LoadCredential=$unit:/run/$unit.socket
SetCredential=$unit:stopped
END
    # With Type=simple, the main process and ExecStartPost would race to set up the credentials.
    if [ "$(systemctl show --property Type --value -- "$1")" = simple ] &&
        [ "$(systemctl show --property ExecStartPost --value -- "$1")" ]; then
        echo Type=exec >>"$units/$1.d/$unit.conf"
    fi
}

remove_drop_in() {
    rm -f "$units/$1.d/$unit.conf"
    rmdir "$units/$1.d" 2>/dev/null || :
}
)sh";

constexpr std::string_view kMain = R"sh(
unlock() { exec 9<&-; }

remove_units() {
    [ ! -e "$units/$unit.service" ] || systemctl --quiet disable --now "$unit.service" || :
    systemctl stop "$unit-join.socket" 2>/dev/null || :
    each_service remove_drop_in
    rm -f "$units/$unit.service" "$units/$unit-join.socket" "$units/$unit-join@.service" "$script"
    rmdir "${script%/*}" 2>/dev/null || :
    systemctl daemon-reload
    systemctl reset-failed "$unit.service" 2>/dev/null || :
}

uninstall() {
    remove_units || :
    must_lock
    undo
}

has_failed() { [ "$(systemctl show --property ExecMainStatus --value "$unit.service")" != 0 ]; }

# If the unit has not made the partition at this boot, there are only files to remove.
undo_and_uninstall() {
    if [ -e "$script" ] && { ! exists '' || has_failed; }; then
        remove_units
    else
        must_lock
        check_before_undo
        unlock
        uninstall
    fi
}

install_units() {
    grep -qsx "unit=$unit" "$0" || die 'save this script to a file, since it installs a copy of itself'
    [ -d /run/systemd/system ] || die 'systemd is not running here; use --emit sh'
    [ "$(systemctl --version | awk 'NR == 1 { print $2 + 0 }')" -ge 247 ] ||
        die 'this needs systemd 247 or later; use --emit sh'
    must_lock
    check_before_apply
    apply move_in
    unlock
    trap uninstall EXIT
    if [ ! -e "$script" ]; then
        write_units
        each_service write_drop_in
        install -D "$0" "$script"
        systemctl daemon-reload
    fi
    systemctl --quiet enable --now "$unit.service"
    trap - EXIT
}

check_no_other_plan() {
    [ ! -e "$script" ] || cmp -s "$0" "$script" ||
        die "another plan is installed as $unit. Nothing was changed. To undo that one: sh $script undo"
}

# A class that another program made is gone after a boot. If a workload needs it, it is made anew
# with the limits that the plan found.
find_workload() { [ "$3" != "$class" ] || needed=yes; }
remake_class() {
    class=$2 needed=''
    each_workload find_workload
    [ "$1" = new ] || [ -z "$needed" ] || exists "$2" ||
        { mkdir "$resctrl/$2" && set_limits "$2" "$3 $4"; }
}

# After a boot, the ids of processes mean nothing.
move_cgroup_in() { [ "$4" != cgroups ] || move_in "$@"; }

start() {
    exists '' || mount -t resctrl -o "$mount_options" resctrl "$resctrl"
    must_lock
    remedy="Undo the plan with 'sh $script undo', and make a new one."
    each_class check_changed_limits
    each_class remake_class
    apply move_cgroup_in
}

join_class() { ! exists "$3" || move_cgroup_in "$@"; }

case $#:${1:-} in
    0: | 1:apply) check_no_other_plan; install_units; say_applied ;;
    1:undo) check_no_other_plan; undo_and_uninstall; say_undone ;;
    1:start) start ;;
    1:stop) must_lock; check_before_undo; undo ;;
    1:join) lock 2 || :; each_workload join_class ;;
    *) die 'give no argument to install the partition, or undo to remove it' ;;
esac
)sh";

// The name is short enough for the path of a socket. It has a hash of the plan where two plans
// could otherwise have the same name: if it is not the workload's own, or the class is in use.
std::string unit_name(const PlanChanges& changes) {
    constexpr size_t kLongest = 40;
    const Placement& first = changes.placements.front();
    std::string own = first.service().empty() ? first.monitor.name : first.service();
    if (own.ends_with(".service")) own.erase(own.rfind('.'));
    std::string name = own.substr(0, kLongest);
    std::ranges::replace_if(
        name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, '-');
    if (name != own || changes.class_of(first).kind == ClassChange::Kind::kExisting)
        name +=
            fmt::format("-{:06x}", std::hash<std::string>()(script_functions(changes)) & 0xffffffU);
    return "rdt-partition-" + name;
}

std::string mount_options(const PlanChanges& changes) {
    const Schemata& limits = changes.classes.front().before;
    std::string options = "rw";
    if (limits.contains("L3CODE")) options += ",cdp";
    if (limits.contains("L2CODE")) options += ",cdpl2";
    if (changes.counts_bandwidth_in(BandwidthUnit::kMegabytes)) options += ",mba_MBps";
    return options;
}

Paragraphs instructions(const PlanChanges& changes, const std::string& unit) {
    Paragraphs text = describe(changes);
    text.push_back(fmt::format(
        "To apply it, run this script as root. It installs and starts {0}.service, which makes the "
        "partition at every boot, and gives each service a drop-in that puts it in its class "
        "before its program starts. Nothing is restarted. 'systemctl stop {0}' takes the partition "
        "back until the next boot.",
        unit));
    text.emplace_back("To undo it, and to remove all these files, run as root:");
    text.push_back(fmt::format("  sh /etc/rdt-trace/{}.sh undo", unit));
    for (const Placement& it : changes.placements)
        if (it.service().empty())
            text.push_back(fmt::format(
                "{} is not a service of the system, so it gets no drop-in. After it restarts, run "
                "this script again.",
                it.monitor.name));
    return text;
}

}  // namespace

std::string as_systemd_installer(const PlanChanges& changes) {
    const std::string unit = unit_name(changes);
    std::string services;
    for (const Placement& it : changes.placements)
        if (!it.service().empty())
            services += fmt::format("    \"$1\" {}\n", shell_word(it.service()));
    return fmt::format("{}\nunit={}\nmount_options={}\n\neach_service() {{\n{}}}\n{}{}{}",
                       script_opening(changes, instructions(changes, unit)), unit,
                       mount_options(changes), services.empty() ? "    :\n" : services, kUnits,
                       script_functions(changes), kMain);
}

}  // namespace rdt
