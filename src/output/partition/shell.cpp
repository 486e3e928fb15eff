#include "output/partition/shell.h"

#include <fmt/format.h>

#include <string_view>

#include "output/notes.h"
#include "output/partition/formats.h"

namespace rdt {
namespace {

constexpr std::string_view kBasics = R"sh(
die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}
say_applied() { echo 'The partition is applied. To undo it, run this script with the argument undo.'; }
say_undone() { echo 'The partition is undone.'; }

# threads_of cgroups|processes|threads TARGET... prints the ids of the threads that exist now. It
# includes the cgroups below a cgroup, and the descendants of a process.
threads_of() (
    kind=$1
    shift
    for target; do
        if [ "$kind" = cgroups ]; then
            find "$cgroups/$target" -name cgroup.threads -exec cat {} + 2>/dev/null || :
        elif [ "$kind" = threads ]; then
            [ ! -e "/proc/$target" ] || echo "$target"
        else
            for task in "/proc/$target/task/"*; do
                [ ! -e "$task" ] || echo "${task##*/}"
            done
            for child in $(cat "/proc/$target/task/"*/children 2>/dev/null || :); do
                threads_of processes "$child"
            done
        fi
    done
)
)sh";

constexpr std::string_view kReading = R"sh(
in_words() { if [ "$1" ]; then printf 'the class %s' "$1"; else printf 'the default class'; fi; }
exists() { [ -e "$resctrl/$1/schemata" ]; }
is_empty() { [ -z "$(cat "$resctrl/$1/tasks" "$resctrl/$1/cpus_list")" ]; }

# has_limits CLASS LIMITS succeeds if the class has one of the given values for each resource and
# domain that LIMITS names.
has_limits() {
    exists "$1" && awk -v limits="$2" '
        function parse(line, into,    word, count, i) {
            gsub(/ /, "", line)
            count = split(line, word, /[:;=]/)
            for (i = 2; i < count; i += 2) {
                sub(/^0+/, "", word[i + 1])
                sub(/^4294967290$/, "4294967295", word[i + 1])
                into[word[1], word[i], word[i + 1]] = word[1] ":" word[i]
            }
        }
        { parse($0, actual) }
        END {
            for (i = split(limits, lines, " "); i > 0; i--) parse(lines[i], allowed)
            for (value in allowed) if (value in actual) good[allowed[value]] = 1
            for (value in allowed) if (!(allowed[value] in good)) exit 1
        }' <"$resctrl/$1/schemata"
}

# Of the threads on standard input, `listed 1 CLASS` prints those in the class, and `listed 0 CLASS`
# the others. A thread of another pid namespace has the id 0.
listed() {
    tasks=$resctrl/$2/tasks awk -v wanted="$1" '
        $1 != 0 { thread[$1] = 1 }
        END {
            while ((getline id <ENVIRON["tasks"]) > 0) member[id] = 1
            for (id in thread) if ((id in member) == wanted) print id
        }'
}
)sh";

constexpr std::string_view kChecking = R"sh(
# Other programs that use resctrl take the same lock.
lock() {
    exists '' || die "resctrl is not mounted at $resctrl"
    [ -w "$resctrl/schemata" ] || die "cannot write to $resctrl; run this as root"
    exec 9<"$resctrl"
    flock -w "$1" 9
}
must_lock() { lock 10 || die "another program has held the lock on $resctrl for 10 s; end it"; }

refuse() { die "the machine is no longer as the plan found it: $*. Nothing was changed. $remedy"; }
refuse_limits() { refuse "$(in_words "$1") has $(tr -d ' ' <"$resctrl/$1/schemata" | xargs)"; }

# Each limit that the plan changes must have its old value or its new one.
check_changed_limits() {
    ! exists "$2" || has_limits "$2" "$4 $5" || { [ "$1" = new ] && is_empty "$2"; } ||
        refuse_limits "$2"
}

check_class() {
    [ "$1" = new ] || exists "$2" || refuse "$(in_words "$2") is gone"
    [ "$1" = new ] || has_limits "$2" "$3" || refuse_limits "$2"
    [ "$1" != borrowed ] || is_empty "$2" || has_limits "$2" "$5" ||
        refuse "$(in_words "$2") has members now"
}

# A workload that has restarted is in the default class, wherever the plan found it.
check_workload() {
    name=$1 from=$2 to=$3
    shift 3
    [ "$(threads_of "$@")" ] || refuse "$name is not running"
    for thread in $(threads_of "$@" | listed 0 "$from" | listed 0 "$to" | listed 0 ''); do
        [ ! -e "/proc/$thread" ] || refuse "thread $thread of $name is not in $(in_words "$from")"
    done
}

find_class() { [ "$folder" != "$resctrl/$2" ] || known=yes; }

check_before_apply() {
    remedy="Make a new plan with 'rdt-trace size'."
    each_class check_class
    each_class check_changed_limits
    for folder in "$resctrl"/* "$resctrl"/.[!.]*; do
        [ -e "$folder/schemata" ] && [ "$(cat "$folder/mode")" != pseudo-locksetup ] || continue
        known=''
        each_class find_class
        [ "$known" ] || refuse "it has a new class, ${folder##*/}"
    done
    each_workload check_workload
}

check_before_undo() {
    remedy='Undo the later change first.'
    each_class check_changed_limits
}
)sh";

constexpr std::string_view kChanging = R"sh(
# set_limits CLASS LIMITS. Under mba_MBps, older kernels take 4294967295, which means no cap, for 4.
set_limits() {
    for line in $2; do
        has_limits "$1" "$line" || echo "$line" 2>/dev/null >"$resctrl/$1/schemata" || return
        case $line in *4294967295*)
            has_limits "$1" "$line" ||
                echo "$line" | sed s/4294967295/4294967290/g >"$resctrl/$1/schemata" || return
            ;;
        esac
    done
}

# The kernel lets no mask overlap that of an exclusive class, so one write may have to wait for
# another. Each is therefore tried in a first pass, and must succeed in the second.
write_class() {
    ! exists "$1" || set_limits "$1" "$2" || [ "$pass" = first ] ||
        die "resctrl refused $2 for $(in_words "$1"): $(cat "$resctrl/info/last_cmd_status")"
}

# move_threads CLASS COMMAND... moves the threads that the command prints. It repeats that, because
# a thread that has not been moved yet may start another.
move_threads() {
    class=$1 rounds=0 moved=yes
    shift
    while [ "$moved" ] && [ $((rounds += 1)) -le 100 ]; do
        moved=''
        for thread in $("$@"); do
            if echo "$thread" 2>/dev/null >"$resctrl/$class/tasks"; then
                moved=yes
            elif [ -e "/proc/$thread" ]; then
                die "cannot move thread $thread: $(cat "$resctrl/info/last_cmd_status")"
            fi
        done
    done
}

make_class() {
    [ "$1" = existing ] || exists "$2" || mkdir "$resctrl/$2" ||
        die "cannot make the class $2: $(cat "$resctrl/info/last_cmd_status")"
}
change_class() { write_class "$2" "$5"; }
still_outside() { threads_of "$@" | listed 0 "$to"; }
move_in() {
    to=$3
    shift 3
    move_threads "$to" still_outside "$@"
}

still_inside() { threads_of "$@" | listed 1 "$to"; }
move_back() {
    from=$2 to=$3
    shift 3
    exists "$from" || from=''
    [ "$from" = "$to" ] || ! exists "$to" || move_threads "$from" still_inside "$@"
}
# Tasks that have left their workload since it was moved go to the default class.
give_up_class() {
    if [ "$1" = new ] && exists "$2"; then
        rmdir "$resctrl/$2"
    elif [ "$1" = borrowed ] && has_limits "$2" "$5"; then
        move_threads '' cat "$resctrl/$2/tasks"
    fi
}
restore_class() { write_class "$2" "$4"; }

# If a step fails or is interrupted, this undoes the earlier ones.
apply() {
    trap undo EXIT
    trap 'exit 1' HUP INT TERM
    each_class make_class
    for pass in first second; do each_class change_class; done
    each_workload "$1"
    trap - EXIT
}

undo() {
    each_workload move_back
    each_class give_up_class
    for pass in first second; do each_class restore_class; done
}
)sh";

constexpr std::string_view kMain = R"sh(
case $#:${1:-} in
    0: | 1:apply) must_lock; check_before_apply; apply move_in; say_applied ;;
    1:undo) must_lock; check_before_undo; undo; say_undone ;;
    *) die 'give no argument to apply the partition, or undo to take it back' ;;
esac
)sh";

std::string_view kind_in_words(ClassChange::Kind kind) {
    if (kind == ClassChange::Kind::kExisting) return "existing";
    return kind == ClassChange::Kind::kNew ? "new" : "borrowed";
}

std::string tables(const PlanChanges& changes) {
    std::string text =
        "\n# Each row has a class's kind and name, the limits that it keeps, and its other limits "
        "before and\n# under the plan.\neach_class() {\n";
    for (const ClassChange& it : changes.classes)
        text += fmt::format("    \"$1\" {} {} '{}' '{}' '{}'\n", kind_in_words(it.kind),
                            shell_word(it.name), on_one_line(it.untouched()),
                            on_one_line(it.to_restore()), on_one_line(it.to_write()));
    std::string rows;
    for (const Placement& it : changes.placements)
        if (!it.targets.empty())
            rows += fmt::format("    \"$1\" {} {} {} {}\n", shell_word(it.monitor.name),
                                shell_word(it.from), shell_word(it.to), threads_of_arguments(it));
    return fmt::format(
        "{}}}\n\n# Each row has a workload's name, its class before and under the plan, and its "
        "tasks.\neach_workload() {{\n{}}}\n",
        text, rows.empty() ? "    :\n" : rows);
}

}  // namespace

std::string script_opening(const PlanChanges& changes, Paragraphs comment) {
    for (const Placement& it : changes.placements)
        if (it.targets.empty())
            comment.push_back(fmt::format(
                "The plan does not say which tasks {} has, so you have to put them in its class.",
                it.monitor.name));
    return fmt::format("#!/bin/sh\n{}set -eu\nresctrl={}\ncgroups={}\n{}",
                       as_comment(comment, "# "), shell_word(changes.layout.resctrl_mount),
                       shell_word(changes.layout.cgroup_mount), kBasics);
}

std::string threads_of_arguments(const Placement& placement) {
    std::string words = "processes";
    if (placement.monitor.kind == TargetKind::kCgroup) words = "cgroups";
    if (placement.monitor.kind == TargetKind::kThread) words = "threads";
    for (const std::string& target : placement.targets) words += ' ' + shell_word(target);
    return words;
}

std::string script_functions(const PlanChanges& changes) {
    return fmt::format("{}{}{}{}", tables(changes), kReading, kChecking, kChanging);
}

std::string as_shell_script(const PlanChanges& changes) {
    Paragraphs comment = describe(changes);
    comment.emplace_back(
        "To apply it, run this script as root. To undo it, run it with the argument undo. Both can "
        "be repeated, and both change nothing if someone has changed the same limits since.");
    comment.emplace_back(
        "It moves the threads that exist, and their children inherit the class. After a workload "
        "restarts or the machine boots, run it again, or use --emit systemd instead.");
    return script_opening(changes, comment) + script_functions(changes) + std::string(kMain);
}

}  // namespace rdt
