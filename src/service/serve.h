// The server. It runs one engine for a long time, and shares it with other commands over a socket.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/result.h"
#include "base/time.h"
#include "engine/engine.h"
#include "records/request.h"

namespace rdt {

// Unless the user gives an interval, that of the server's own monitors grows up to this on a large
// machine. A longer one would cost less still, but leave a scrape every 15 s without news.
constexpr uint64_t kLongestOwnIntervalNs = 10 * kSecond;

// Takes the records of the server's own monitors. It may not make its caller wait.
class RecordSink {
public:
    virtual ~RecordSink() = default;
    virtual void consume(Records records) = 0;
};

struct ServerSettings {
    // The server's own monitors, if any. Its `max_rmids` also limits every client. If its
    // counters are optional, the server also runs on a machine without RDT.
    Request own;
    std::string listen;     // ADDR:PORT for Prometheus. If it is empty, no port is opened.
    bool sums_l3s = false;  // The metrics of a monitor are sums over all L3s.
    // If this is set, it is called when the server starts, and the sink gets the server's records.
    std::function<Result<std::unique_ptr<RecordSink>>()> open_history;
    std::function<void(Header&)> complete_header;  // If set, this edits the sink's Header.
    bool allow_users = false;  // Users other than root may monitor their own processes.
    uint32_t user_quota = 8;   // Each of those users may have this many monitors.
    bool stay_up = false;      // If the server cannot start, it keeps trying.
    KeepWaiting keep_waiting;  // This is asked only while the server starts.
    std::function<void(const std::string& line)> log;
};

// Opens the run of the server's own monitors, if it needs one.
Result<std::optional<Engine::RunId>> open_own_run(Engine& engine, const ServerSettings& settings);

// Serves until `stop_fd` is readable.
Result<> serve(const ServerSettings& settings, int stop_fd);

}  // namespace rdt
