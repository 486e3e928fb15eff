#pragma once

#include <algorithm>
#include <span>
#include <string_view>

namespace rdt {

// Into a zeroed field of a published map, cut to fit.
inline void copy_name(std::string_view name, std::span<char> field) {
    std::ranges::copy(name.substr(0, field.size() - 1), field.begin());
}

}  // namespace rdt
