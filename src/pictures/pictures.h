// Formats that show a run over time.
#pragma once

#include <memory>
#include <optional>

#include "output/comparison.h"

namespace rdt {

// One page that loads nothing, and whose script only adds to what it shows.
std::unique_ptr<Format> make_html(std::string victim = {}, std::optional<Baseline> before = {});

// A native trace for the Perfetto UI.
std::unique_ptr<Format> make_perfetto();

}  // namespace rdt
