#include "analysis/masks.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <tuple>
#include <utility>

#include "base/text.h"

namespace rdt {
namespace {

uint64_t run_of(int ways, int shift) { return ((uint64_t{1} << ways) - 1) << shift; }

int count(uint64_t mask) { return std::popcount(mask); }

uint64_t parse_mask(const std::string& text) { return parse_number(text, 16).value_or(0); }

const ResctrlClass* find_class(const CacheLayout& layout, const std::string& name) {
    const auto found = std::ranges::find(layout.classes, name, &ResctrlClass::name);
    return found == layout.classes.end() ? nullptr : &*found;
}

// One mask of an existing class, which has to stay out of the services' own ways.
struct Holder {
    const ResctrlClass* owner = nullptr;
    std::string resource;
    uint64_t mask = 0;
    int must_keep = 0;         // How many ways it keeps at least.
    uint64_t untouchable = 0;  // These ways it keeps in any case.
};

// Lays out one L3.
class L3Layout {
public:
    L3Layout(const CacheLayout& layout, const CacheLayout::L3& l3, std::span<const Grant> grants,
             std::optional<int> max_ways)
        : layout_(layout),
          l3_(l3.id),
          device_ways_(l3.device_ways),
          min_ways_(std::max(layout.min_ways, 1)),
          default_mask_(mask_in(layout.classes.front().schemata, l3.id)) {
        for (const ResctrlClass& it : layout.classes)
            if (matters(it, grants)) add_holders(it, grants, max_ways);
    }

    // Sets a block of ways aside for the service, and returns its mask.
    std::optional<uint64_t> set_aside(const SizedService& service, int ways) {
        if (ways < min_ways_) return std::nullopt;
        const ResctrlClass* own = own_class(layout_, service);
        const ResctrlClass* home = own != nullptr ? own : find_class(layout_, service.origin);
        const uint64_t home_mask = mask_in(home->schemata, l3_);
        // Whoever gave a class of its own some of the devices' ways has accepted that.
        const uint64_t avoided = device_ways_ & ~(home->name.empty() ? 0 : home_mask);
        std::optional<std::tuple<int, int, int, uint64_t>> best;
        for (int shift = 0; shift <= layout_.ways - ways; shift++) {
            const uint64_t block = run_of(ways, shift);
            if ((block & taken_) != 0) continue;
            const std::optional<int> lost = ways_lost(taken_ | block);
            if (!lost) continue;
            const std::tuple cost(count(block & avoided), *lost, count(block & ~home_mask), block);
            if (!best || cost < *best) best = cost;
        }
        if (!best) return std::nullopt;
        taken_ |= std::get<3>(*best);
        return std::get<3>(*best);
    }

    // Returns a few of the ways that the service's class keeps. They are the highest that devices
    // do not write to, because the next service will take its ways from the low end.
    [[nodiscard]] std::optional<uint64_t> confine(const SizedService& service, int ways) const {
        if (ways < min_ways_) return std::nullopt;
        const uint64_t origin = mask_in(find_class(layout_, service.origin)->schemata, l3_);
        for (const uint64_t room : {remainder(origin, taken_), remainder(default_mask_, taken_)})
            for (const uint64_t usable : {room & ~device_ways_, room})
                for (int shift = layout_.ways - ways; shift >= 0; shift--)
                    if ((run_of(ways, shift) & ~usable) == 0) return run_of(ways, shift);
        return std::nullopt;
    }

    // Writes the masks of the classes that lose ways. The map is by name, and has every class.
    void narrow(std::map<std::string, Schemata>& schemata) const {
        for (const Holder& it : holders_)
            if (const uint64_t rest = remainder(it.mask, taken_); rest != it.mask)
                schemata[it.owner->name][it.resource][l3_] = fmt::format("{:x}", rest);
    }

private:
    [[nodiscard]] bool gets_new_masks(const Grant& grant) const {
        return grant.own_ways.contains(l3_) || grant.confined_ways.contains(l3_);
    }

    // An empty class is in nobody's way, unless the kernel reserves its ways, or it is the
    // partition of a service that is not running now.
    [[nodiscard]] bool matters(const ResctrlClass& it, std::span<const Grant> grants) const {
        if (it.name.empty() || it.mode != ClassMode::kShareable) return true;
        for (const Grant& grant : grants)
            if (own_class(layout_, grant.service) == &it && gets_new_masks(grant)) return false;
        return it.has_tasks || !it.cpus.empty() || (mask_in(it.schemata, l3_) & default_mask_) == 0;
    }

    // Returns the ways that make a class a partition: those that the default class cannot use, or
    // all of them if it has been confined to half of the cache or less.
    [[nodiscard]] uint64_t partition_of(const ResctrlClass& it,
                                        std::span<const Grant> grants) const {
        const uint64_t mask = mask_in(it.schemata, l3_);
        if (it.mode != ClassMode::kShareable) return mask;
        const auto leaves_it = [&](const Grant& grant) {
            return grant.service.origin == it.name && grant.own_ways.contains(l3_);
        };
        if (mask == default_mask_ || std::ranges::any_of(grants, leaves_it)) return 0;
        return 2 * count(mask) <= layout_.ways ? mask : mask & ~default_mask_;
    }

    void add_holders(const ResctrlClass& it, std::span<const Grant> grants,
                     std::optional<int> max_ways) {
        const uint64_t partition = partition_of(it, grants);
        for (const auto& [resource, values] : it.schemata) {
            if (!resource.starts_with("L3") || !values.contains(l3_)) continue;
            const uint64_t mask = parse_mask(values.at(l3_));
            const int may_lose = std::max(count(mask) / 2, max_ways.value_or(0));
            holders_.push_back({&it, resource, mask, std::max(count(mask) - may_lose, min_ways_),
                                mask & partition});
        }
    }

    // Returns what is left of a mask without the taken ways. That is its longest contiguous part,
    // because most processors accept no other masks.
    [[nodiscard]] uint64_t remainder(uint64_t mask, uint64_t taken) const {
        if ((mask & taken) == 0) return mask;
        const auto worth = [&](uint64_t run) {
            return std::pair(count(run), count(run & ~device_ways_));
        };
        uint64_t best = 0;
        for (uint64_t left = mask & ~taken; left != 0;) {
            const uint64_t run = left & ~(left + (left & -left));
            if (worth(run) > worth(best)) best = run;
            left &= ~run;
        }
        return best;
    }

    // Returns how many ways the classes lose in all, or nothing if one would lose too much.
    [[nodiscard]] std::optional<int> ways_lost(uint64_t taken) const {
        int lost = 0;
        for (const Holder& it : holders_) {
            if ((it.mask & taken) == 0) continue;
            const uint64_t rest = remainder(it.mask, taken);
            const bool only_devices = (rest & ~device_ways_) == 0 && (it.mask & ~device_ways_) != 0;
            if (count(rest) < it.must_keep || (it.untouchable & ~rest) != 0 || only_devices)
                return std::nullopt;
            lost += count(it.mask & ~rest);
        }
        return lost;
    }

    const CacheLayout& layout_;
    int l3_;
    uint64_t device_ways_;
    int min_ways_;
    uint64_t default_mask_;
    std::vector<Holder> holders_;
    uint64_t taken_ = 0;  // The services' own ways so far.
};

// The kernel lets no other class have the masks of an exclusive one, so nothing can start from it.
bool can_start_from(const CacheLayout& layout, const Grant& grant) {
    const ResctrlClass* origin = find_class(layout, grant.service.origin);
    const auto has_l3 = [&](const auto& entry) {
        return std::ranges::count(layout.l3s, entry.first, &CacheLayout::L3::id) == 1;
    };
    return origin != nullptr && origin->mode == ClassMode::kShareable &&
           std::ranges::all_of(grant.own_ways, has_l3) &&
           std::ranges::all_of(grant.confined_ways, has_l3);
}

// Adds each grant's mask in this L3 to `masks`. Services that have a class of their own choose
// first, so that they stay where they are.
bool place(L3Layout& cache, int l3, const CacheLayout& layout, std::span<const Grant> grants,
           std::vector<std::map<int, uint64_t>>& masks) {
    const auto keep = [&](size_t i, std::optional<uint64_t> mask) {
        if (mask) masks[i][l3] = *mask;
        return mask.has_value();
    };
    for (const bool settled : {true, false})
        for (size_t i = 0; i < grants.size(); i++) {
            const Grant& it = grants[i];
            if (it.own_ways.contains(l3) && (own_class(layout, it.service) != nullptr) == settled &&
                !keep(i, cache.set_aside(it.service, it.own_ways.at(l3))))
                return false;
        }
    for (size_t i = 0; i < grants.size(); i++) {
        const Grant& it = grants[i];
        if (it.confined_ways.contains(l3) &&
            !keep(i, cache.confine(it.service, it.confined_ways.at(l3))))
            return false;
    }
    return true;
}

}  // namespace

uint64_t mask_in(const Schemata& schemata, int l3) {
    uint64_t mask = 0;
    for (const auto& [resource, values] : schemata)
        if (resource.starts_with("L3") && values.contains(l3)) mask |= parse_mask(values.at(l3));
    return mask;
}

// The prefix keeps the name apart from resctrl's own, such as "info". The length leaves room for a
// number, within the 63 characters that Kubernetes allows.
std::string class_name_for(const std::string& monitor) {
    constexpr size_t kMaxLength = 58;
    const auto is_alnum = [](unsigned char c) { return std::isalnum(c) != 0; };
    std::string name = ("for-" + monitor).substr(0, kMaxLength);
    std::ranges::replace_if(name, [&](unsigned char c) { return !is_alnum(c) && c != '.'; }, '-');
    while (!is_alnum(static_cast<unsigned char>(name.back()))) name.pop_back();
    return name;
}

const ResctrlClass* own_class(const CacheLayout& layout, const SizedService& service) {
    if (service.alone && !service.origin.empty()) return find_class(layout, service.origin);
    const ResctrlClass* it = find_class(layout, class_name_for(service.monitor.name));
    return it != nullptr && it->mode == ClassMode::kShareable && !it->has_tasks && it->cpus.empty()
               ? it
               : nullptr;
}

std::optional<Masks> lay_out(const CacheLayout& layout, std::span<const Grant> grants,
                             std::optional<int> max_ways) {
    if (layout.ways < 1 || layout.ways > kMostWays || layout.classes.empty() ||
        !std::ranges::all_of(grants, [&](const Grant& it) { return can_start_from(layout, it); }))
        return std::nullopt;
    std::map<std::string, Schemata> after;
    for (const ResctrlClass& it : layout.classes) after[it.name] = it.schemata;
    std::vector<std::map<int, uint64_t>> masks(grants.size());
    for (const CacheLayout::L3& l3 : layout.l3s) {
        L3Layout cache(layout, l3, grants, max_ways);
        if (!place(cache, l3.id, layout, grants, masks)) return std::nullopt;
        cache.narrow(after);
    }

    Masks result;
    for (size_t i = 0; i < grants.size(); i++) {
        Schemata& schemata = result.granted.emplace_back(after[grants[i].service.origin]);
        for (const auto& [l3, mask] : masks[i])
            for (const std::string& resource : layout.l3_resources)
                schemata[resource][l3] = fmt::format("{:x}", mask);
        for (const auto& [resource, values] : grants[i].service.caps)
            for (const auto& [domain, value] : values) schemata[resource][domain] = value;
    }
    for (const ResctrlClass& it : layout.classes) {
        const auto owns_it = [&](const Grant& grant) {
            return own_class(layout, grant.service) == &it;
        };
        if (after[it.name] != it.schemata && std::ranges::none_of(grants, owns_it))
            result.narrowed.push_back({.name = it.name,
                                       .role = ClassRole::kNarrowed,
                                       .before = it.schemata,
                                       .schemata = after[it.name]});
    }
    return result;
}

int most_ways(const CacheLayout& layout, const SizedService& service, int l3,
              std::optional<int> max_ways) {
    for (int ways = std::min({layout.ways, kMostWays, max_ways.value_or(kMostWays)}); ways > 0;
         ways--) {
        const Grant grant{.service = service, .own_ways = {{l3, ways}}};
        if (lay_out(layout, {&grant, 1}, max_ways)) return ways;
    }
    return 0;
}

}  // namespace rdt
