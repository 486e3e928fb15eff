#include "client/session.h"

#include <utility>

#include "client/local_session.h"

namespace rdt {

Result<std::unique_ptr<Session>> Session::open(const Request& request, Patience patience) {
    auto engine = TRY(Engine::create({.counters = request.counters,
                                      .max_rmids = request.max_rmids,
                                      .patience = std::move(patience)}));
    return open_local_session(std::move(engine), request);
}

}  // namespace rdt
