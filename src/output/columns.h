// The columns that the table and `top` share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "records/records.h"

namespace rdt {

struct NumberCell {
    std::string title;
    std::string text;
    // What the text says, for sorting and for means.
    std::optional<double> value;
    Quality quality = Quality::kExact;  // also where no doubt shows
    bool percent = false;
};

// The numbers of `usage`, which is `sample` or a part of it. The titles depend only on the header
// and on whether it is a summary.
std::vector<NumberCell> number_cells(const Header& header, const Sample& sample, const Usage& usage,
                                     bool whole);

std::string class_cell(const Sample& sample);

}  // namespace rdt
