#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "base/text.h"

namespace rdt {

// Into a zeroed field of a published map, cut to fit.
inline void copy_name(std::string_view name, std::span<char> field) {
    std::ranges::copy(name.substr(0, field.size() - 1), field.begin());
}

// A task's name, from the ledger.
inline std::string name_in(std::span<const char> field) {
    return printable({field.begin(), std::ranges::find(field, '\0')});
}

}  // namespace rdt
