#pragma once

#include <memory>

#include "client/session.h"

namespace rdt {

// A run in an engine that the session owns.
Result<std::unique_ptr<Session>> open_local_session(std::unique_ptr<Engine> engine,
                                                    const Request& request);

}  // namespace rdt
