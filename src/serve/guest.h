// What a user other than root may ask of the server: to watch their own processes, and no more.
#pragma once

#include <cstddef>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "records/request.h"
#include "serve/peer.h"
#include "serve/proc_task.h"

namespace rdt {

constexpr uint64_t kShortestGuestInterval = 10 * kMillisecond;
constexpr size_t kMaxGuestIds = 32;  // in one request

// The request as a guest may have it.
Result<Request> restrict_to_guest(Request request);

// The tasks that a guest watches.
class GuestTasks {
public:
    // Fails unless they and their descendants are all the peer's.
    static Result<GuestTasks> hold(const Request& request, const Peer& peer);

    // Fails if one has exited, after which its id may have meant another task.
    Result<> check_alive() const;

    // Fails if one of them, or a descendant, has ceased to be the peer's.
    Result<> check_owner() const;

private:
    struct Held {
        int id = 0;
        bool descendants = false;
        ProcTask task;
    };

    Peer peer_;
    std::vector<Held> held_;
};

}  // namespace rdt
