// pqos knows classes by number. With -I it works through resctrl, where class 0 is the default one
// and class N is the folder COSN. It makes all of those as it starts, and fails if it cannot.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "output/partition/formats.h"
#include "output/partition/shell.h"

namespace rdt {
namespace {

using Numbers = std::map<std::string, uint64_t>;

constexpr std::string_view kFunctions = R"sh(
# assign CLASS KIND TARGET... pqos takes only so many ids at a time, and gives up at the first
# thread that has ended.
assign() {
    class=$1
    shift
    threads_of "$@" | grep -vx 0 | xargs -rn 100 | tr ' ' , | while read -r ids; do
        pqos -I -a "pid:$class=$ids" || for id in $(echo "$ids" | tr , ' '); do
            pqos -I -a "pid:$class=$id" || [ ! -e "/proc/$id" ]
        done
    done
}

# Removes the empty classes that pqos has made, except for those in the given list.
remove_other_classes() {
    for folder in "$resctrl"/COS*; do
        case "$1 " in *" ${folder##*/} "*) continue ;; esac
        [ "$(cat "$folder/tasks" "$folder/cpus_list")" ] || rmdir "$folder"
    done
}
)sh";

Result<Numbers> number_classes(const PlanChanges& changes) {
    Numbers numbers = {{"", 0}};
    for (const ClassChange& it : changes.classes) {
        if (it.is_new() || it.name.empty()) continue;
        const uint64_t number =
            it.name.starts_with("COS") ? parse_number(it.name.substr(3)).value_or(0) : 0;
        if (number == 0 || it.name != fmt::format("COS{}", number))
            return fail_usage("pqos -I does not start while the class {} exists", it.name);
        numbers[it.name] = number;
    }
    uint64_t next = 1;
    for (const ClassChange& it : changes.classes) {
        if (!it.is_new()) continue;
        while (std::ranges::count(numbers, next, &Numbers::value_type::second) != 0) next++;
        numbers[it.name] = next;
    }
    return numbers;
}

// Returns a line of the script, or nothing if there is no value to set.
std::string define_class(const PlanChanges& changes, uint64_t number, const Schemata& values) {
    const char* bandwidth =
        changes.counts_bandwidth_in(BandwidthUnit::kMegabytes) ? "mba_max" : "mba";
    std::vector<std::string> items;
    for (const auto& [resource, by_id] : values) {
        for (const auto& [id, value] : by_id) {
            if (resource == "MB")
                items.push_back(fmt::format("{}@{}:{}={}", bandwidth, id, number, writable(value)));
            else if (resource.starts_with("L3"))  // L3CODE takes the suffix c, and L3DATA takes d.
                items.push_back(fmt::format("llc@{}:{}{}=0x{}", id, number,
                                            lowercase(resource.substr(2, 1)), value));
        }
    }
    return items.empty() ? "" : fmt::format("        pqos -I -e '{}'\n", fmt::join(items, ";"));
}

Paragraphs instructions(PlanChanges changes, const Numbers& numbers) {
    const auto rename = [&](std::string& name) {
        if (!name.empty()) name = fmt::format("COS{}", numbers.at(name));
    };
    for (ClassChange& it : changes.classes) rename(it.name);
    for (Placement& it : changes.placements) rename(it.to);
    Paragraphs text = describe(changes);
    text.emplace_back(
        "To apply it, run this script as root. To undo it, run it with the argument undo.");
    text.emplace_back(
        "pqos moves the threads that exist, and their children inherit the class. After a workload "
        "restarts or the machine boots, run this again. It does not check that the machine is "
        "still as the plan found it.");
    return text;
}

}  // namespace

Result<std::string> as_pqos_script(const PlanChanges& changes) {
    TRY(check_only_l3_and_mb(changes, "pqos"));
    const Numbers numbers = TRY(number_classes(changes));
    std::string apply;
    std::string undo;
    std::string existing;
    for (const ClassChange& it : changes.classes) {
        apply += define_class(changes, numbers.at(it.name), it.to_write());
        undo.insert(0, define_class(changes, numbers.at(it.name), it.to_restore()));
        if (!it.is_new() && !it.name.empty()) existing += ' ' + it.name;
    }
    for (const Placement& it : changes.placements) {
        if (it.targets.empty()) continue;
        const auto assign = [&](const std::string& name) {
            return fmt::format("        assign {} {}\n",
                               numbers.contains(name) ? numbers.at(name) : 0,
                               threads_of_arguments(it));
        };
        apply += assign(it.to);
        undo.insert(0, assign(it.from));
    }
    return fmt::format(
        "{}{}\ncase $#:${{1:-}} in\n"
        "    0: | 1:apply)\n{}        say_applied\n        ;;\n"
        "    1:undo)\n{}        remove_other_classes '{}'\n        say_undone\n        ;;\n"
        "    *) die 'give no argument to apply the partition, or undo to take it back' ;;\n"
        "esac\n",
        script_opening(changes, instructions(changes, numbers)), kFunctions, apply, undo, existing);
}

}  // namespace rdt
