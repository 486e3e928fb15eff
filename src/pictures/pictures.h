// Formats that show a run over time.
#pragma once

#include <memory>

#include "output/format.h"

namespace rdt {

// One page without scripts or links.
std::unique_ptr<Format> make_html();

// A native trace for the Perfetto UI.
std::unique_ptr<Format> make_perfetto();

}  // namespace rdt
