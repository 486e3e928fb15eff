// Looking through the hierarchy of cgroups.
#pragma once

#include <algorithm>

#include "base/path.h"
#include "machine/host.h"

namespace rdt {

// The cgroups that a path of globs matches, or all of them, sorted and with their names.
inline Result<std::vector<Identity>> list_cgroups(Host& host,
                                                  const std::optional<std::string>& glob) {
    std::vector<std::string> found;
    std::vector<std::pair<std::string, size_t>> open{{"", 0}};  // and how much of the glob is used
    while (!open.empty()) {
        const auto [path, at] = std::move(open.back());
        open.pop_back();
        if (!glob || at >= glob->size()) found.push_back(path);
        if (glob && at >= glob->size()) continue;
        const std::string part = glob ? glob->substr(at, glob->find('/', at) - at) : "";
        const auto names = host.cgroups_in(path);
        if (!names && (names.error().code == ENOENT || names.error().code == ENODEV)) continue;
        for (const std::string& name : TRY(names))
            if (!glob || matches_glob(part, name))
                open.emplace_back(path + (path.empty() ? "" : "/") + name, at + part.size() + 1);
    }
    std::ranges::sort(found);
    std::vector<Identity> identities(found.size());
    std::ranges::transform(found, identities.begin(), identify);
    host.look_up_names(identities);
    return identities;
}

}  // namespace rdt
