// What a running `serve` tells a client. In a container, that may be all there is to see of RDT.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/result.h"

namespace rdt {

struct ServerAnswer {
    std::string socket;  // printable
    std::optional<Error> refusal;
    std::string engine;
    std::optional<uint32_t> rmids;  // absent without counters
    std::optional<uint32_t> rmids_used;
};

enum class Question : uint8_t {
    kWhoIsThere,    // takes no RMID
    kCountThisTask  // as `stat` would ask
};

// Opens a run and ends it at once. Nothing if no server listens.
std::optional<ServerAnswer> ask_server(Question question);

}  // namespace rdt
