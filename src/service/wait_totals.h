// The running totals of one monitor's waits, which become rdt_wait_seconds_total.
//
// A server runs for months, and every task's name is a possible culprit. So only the few culprits
// that have lately caused the most waiting have a series of their own, and the others are counted
// under "(other)". Each nanosecond is added to exactly one series, and never moves to another, so
// no series ever falls.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/time.h"
#include "records/waits.h"

namespace rdt {

class WaitTotals {
public:
    // More would name more culprits, at the cost of that many series for every monitor.
    static constexpr size_t kNamed = 6;
    // A culprit's series ends after it has caused no wait for this long. A shorter time would break
    // the series of an occasional culprit into pieces.
    static constexpr uint64_t kQuietNs = 600 * kSecond;
    // The count of a series that has ended is kept for longer than Prometheus looks back. So one
    // that starts again from 0 is never taken for the old one.
    static constexpr uint64_t kRememberedNs = 360 * kSecond;

    // Adds the parts of one interval, the longest of which comes first.
    void add(const std::vector<WaitPart>& parts, uint64_t start_ns, uint64_t end_ns);

    // Returns the series to export. There are none until waits have been measured.
    [[nodiscard]] std::vector<WaitPart> series() const;

private:
    using Key = std::pair<WaitCause, std::string>;
    struct Culprit {
        uint64_t ns = 0;           // The value of its series.
        double recent_ns = 0;      // The waits that it caused, fading with their age.
        uint64_t seen_ns = 0;      // When it last caused one.
        uint64_t exported_ns = 0;  // When it last had a series.
        bool named = false;
    };

    // Returns the total that this part is added to.
    uint64_t& total_for(const WaitPart& part, uint64_t span_ns, uint64_t now_ns);
    // Ends the series of a far smaller culprit, if that is the only way to make room.
    bool make_room_for(const Culprit& newcomer);
    void forget(uint64_t now_ns);

    std::map<Key, uint64_t> permanent_;  // The causes without a name, and "(other)".
    std::map<Key, Culprit> culprits_;
    uint64_t unfaded_ns_ = 0;  // The time by which `recent_ns` has still to fade.
};

}  // namespace rdt
