// Folds repeated conflicts into episodes.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "records/records.h"

namespace rdt {

class Episodes {
public:
    void add(Conflict conflict);

    // Moves out the episodes that have gone quiet or lasted a second; with UINT64_MAX, all.
    void flush(uint64_t now_ns, Records& records);

private:
    using Parties = std::tuple<int, std::string, std::string, std::string, std::optional<uint32_t>>;
    std::map<Parties, std::map<int, Conflict>> open_;  // by thread
};

}  // namespace rdt
