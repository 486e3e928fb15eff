// Leaves the samples of idle monitors out of a recording, and puts them back.
//
// Most of a large machine's monitors are idle in most intervals, and then have the same sample each
// time, apart from its times. An interval that has the line kIdleLine says that every monitor
// without a sample there had its last idle sample again. A reader that does not know the line skips
// it and finds samples missing, so that its sums are still right as lower bounds.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "records/records.h"

namespace rdt {

constexpr std::string_view kIdleLine = R"({"type":"idle"})";

// Turns the intervals of one recording into lines.
class IdleOmitter {
public:
    using Write = std::function<void(std::string_view line)>;

    // The last record of `interval` is its Tick. The lines have no newline.
    void write(const Records& interval, const Write& write_line);

private:
    struct Idle {
        Sample sample;
        uint64_t sampled_in = 0;  // The last interval in which the monitor had any sample.
        bool omitted = false;     // That interval's sample has not been written.
    };

    // Returns false if the sample must be written.
    bool omit(const Sample& sample, const Tick& tick, const Write& write_line);

    std::unordered_map<std::string, Idle> monitors_;
    uint64_t interval_ = 0;
};

class IdleRestorer {
public:
    // Give it every record that the recording has, in order.
    void note(const Record& record);
    // Returns the samples that were left out. Call it before note() gets this Tick.
    [[nodiscard]] Records omitted_before(const Tick& tick) const;

private:
    struct Idle {
        Sample sample;
        uint64_t sampled_in = 0;
    };

    std::map<std::string, Idle> monitors_;
    uint64_t interval_ = 0;
};

}  // namespace rdt
