#include "client/session.h"

#include <utility>

#include "client/local_session.h"
#include "client/protocol.h"
#include "client/remote_session.h"

namespace rdt {
namespace {

using Opened = Result<std::unique_ptr<Session>>;

Opened open_here(const Request& request, Patience patience) {
    auto engine = TRY(start_engine({.counters = request.counters,
                                    .cgroups = names_cgroups(request),
                                    .names = names_processes(request),
                                    .max_rmids = request.max_rmids,
                                    .patience = std::move(patience)}));
    return open_local_session(std::move(engine), request);
}

// For a caller whom the server cannot help. One without privileges is told what would.
Opened open_here_instead(const Request& request, Patience patience, std::string_view remedy) {
    Opened session = open_here(request, std::move(patience));
    if (!session && (session.error().code == EPERM || session.error().code == EACCES))
        session.error().message += fmt::format(" ({})", remedy);
    return session;
}

}  // namespace

// A server's refusal is final: to go around it would be to go around its limits. Only a server
// without counters has none that matter.
Opened Session::open(const Request& request, Patience patience) {
    Result<Fd> socket = connect_to_server(socket_path());
    if (!socket && socket.error().code == ENOENT) return open_here(request, std::move(patience));
    if (!socket && socket.error().code == EACCES)
        return open_here_instead(request, std::move(patience),
                                 "rdt-trace serve admits other users only with --allow-users");
    Opened session = open_remote_session(TRY(std::move(socket)), request, patience);
    if (session || session.error().code != kServerLacksCounters) return session;
    return open_here_instead(request, std::move(patience), session.error().message);
}

}  // namespace rdt
