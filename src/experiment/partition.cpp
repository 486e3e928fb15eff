#include "experiment/partition.h"

#include <algorithm>
#include <bit>

#include "machine/slot_name.h"

namespace rdt {
namespace {

uint64_t longest_run(uint64_t mask) {
    uint64_t longest = 0;
    while (mask != 0) {
        const uint64_t run = mask & ~(mask + (mask & -mask));
        if (std::popcount(run) > std::popcount(longest)) longest = run;
        mask &= ~run;
    }
    return longest;
}

std::optional<Partition> around(const Classes& classes, int l3, uint64_t window) {
    Partition it{window};
    for (const CacheClass& other : classes.all) {
        for (const std::string& resource : classes.resources) {
            const auto line = other.schemata.find(resource);
            if (line == other.schemata.end() || !line->second.contains(l3)) continue;
            const uint64_t usual = parse_number(line->second.at(l3), 16).value_or(0);
            const bool meets = (usual & window) != 0;
            const uint64_t rest = meets ? longest_run(usual & ~window) : usual;
            if (meets && (other.exclusive || std::popcount(rest) < classes.least_ways)) return {};
            if (!other.exclusive) it.others.push_back({{other.folder, resource, l3}, usual, rest});
        }
    }
    return it;
}

int ways_lost(const Partition& it) {
    int lost = 0;
    for (const MaskChange& mask : it.others) lost += std::popcount(mask.usual & ~mask.value);
    return lost;
}

bool holds_any(const std::vector<int>& members, const std::vector<int>& sorted_tids) {
    return std::ranges::any_of(members,
                               [&](int it) { return std::ranges::binary_search(sorted_tids, it); });
}

}  // namespace

Result<Classes> read_classes(Files& files) {
    const std::string root = files.resctrl_root();
    const auto number = [&](const std::string& resource, const char* file, int base) {
        return parse_number(
            files.read(fmt::format("{}/info/{}/{}", root, resource, file)).value_or(""), base);
    };
    Classes classes;
    std::vector<std::string> folders = {root};
    for (const std::string& name : TRY(files.folders_in(root)))
        if (name != "info" && name != "mon_data" && name != "mon_groups")
            folders.push_back(fmt::format("{}/{}", root, name));
    for (const std::string& resource : TRY(files.folders_in(root + "/info"))) {
        if (const auto most = number(resource, "num_closids", 10); most && *most <= folders.size())
            return fail(
                ENOSPC,
                "all {} classes of resctrl are in use, and the test needs one; remove one from {}",
                *most, root);
        const auto mask = number(resource, "cbm_mask", 16);
        if (!mask || !resource.starts_with("L3")) continue;
        classes.resources.push_back(resource);
        classes.ways = std::popcount(*mask);
        classes.least_ways =
            std::max(1, static_cast<int>(number(resource, "min_cbm_bits", 10).value_or(1)));
    }
    if (classes.resources.empty())
        return fail(ENODEV, "this machine cannot partition its L3 (there is no {}/info/L3)", root);
    std::ranges::sort(classes.resources);
    for (const std::string& folder : folders) {
        const std::string mode = TRY(files.read(folder + "/mode"));
        if (mode != "pseudo-locksetup")
            classes.all.push_back({folder, parse_schemata(TRY(files.read(folder + "/schemata"))),
                                   mode != "shareable"});
    }
    return classes;
}

Result<CacheClass> class_of(Files& files, const Classes& classes, const std::vector<int>& tids) {
    std::vector<const CacheClass*> found;
    for (const CacheClass& it : classes.all)
        if (holds_any(TRY(ids_in(files, it.folder + "/tasks")), tids)) found.push_back(&it);
    if (found.empty()) return fail(ESRCH, "it has no threads that can be seen from here");
    if (found.size() > 1)
        return fail(EINVAL,
                    "its threads are in several classes, such as {} and {}; put them in one",
                    printable(found[0]->folder), printable(found[1]->folder));
    const std::string groups = found[0]->folder + "/mon_groups";
    for (const std::string& name : TRY(files.folders_in(groups))) {
        const std::string group = fmt::format("{}/{}", groups, name);
        if (!SlotName::parse(group) &&
            holds_any(ids_in(files, group + "/tasks").value_or(std::vector<int>()), tids))
            return fail(EBUSY,
                        "a change of class would take it from another tool's group, {}; stop that "
                        "tool first",
                        printable(group));
    }
    return *found[0];
}

// Among equally good windows this takes the lowest, because devices write to the highest ways.
std::optional<Partition> partition(const Classes& classes, int l3, int ways) {
    std::optional<Partition> best;
    for (int shift = 0; shift + ways <= classes.ways; shift++) {
        auto it = around(classes, l3, ((uint64_t{1} << ways) - 1) << shift);
        if (it && (!best || ways_lost(*it) < ways_lost(*best))) best = std::move(it);
    }
    return best;
}

}  // namespace rdt
