// Answers that are drawn from a run's figures. They do not come from the engine.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rdt {

enum class Cause : uint8_t { kUnknown, kNone, kSelf, kCache, kBandwidth, kCpu };

struct Shift {
    double baseline = 0;
    double value = 0;
    bool operator==(const Shift&) const = default;
};

// How the victim differs from its baseline. All is absent if nothing was found.
struct Harm {
    std::optional<uint64_t> start_ns;
    std::optional<uint64_t> end_ns;
    std::optional<int> l3;           // where it ran most
    std::optional<Shift> traffic;    // bytes per second of its CPU time
    std::optional<Shift> occupancy;  // bytes
    std::optional<Shift> wait;       // seconds of waiting for a CPU per second on one
    std::optional<Shift> cpus;       // kept busy
    std::optional<Shift> ipc;
    std::optional<Shift> probe;  // seconds
    bool operator==(const Harm&) const = default;
};

// The share of the harm that goes away without a suspect. Only an experiment narrows the bounds.
struct Effect {
    double value = 0;
    double low = 0;
    double high = 1;
    bool operator==(const Effect&) const = default;
};

struct Accused {
    std::string monitor;
    std::optional<bool> confirmed;  // absent if it was not paused
    Effect effect;
    bool operator==(const Accused&) const = default;
};

struct Verdict {
    std::string monitor;
    Cause cause = Cause::kUnknown;
    Harm harm;
    std::vector<Accused> suspects;        // best first
    std::vector<std::string> candidates;  // not accused, but worth an experiment
    std::vector<std::string> text;        // the same for people, in paragraphs
    bool operator==(const Verdict&) const = default;
};

// How one monitor fares with more and more of one L3 to itself.
struct Curve {
    struct Point {
        int ways = 0;
        uint64_t bytes = 0;
        double traffic = 0;  // bytes per second of its CPU time
        std::optional<uint64_t> occupancy;
        std::optional<double> ipc;
        std::optional<double> probe;  // seconds
        bool settled = true;
        bool operator==(const Point&) const = default;
    };
    std::string monitor;
    int l3 = 0;
    std::vector<Point> points;
    std::optional<int> recommended_ways;  // absent if more cache does not help
    std::optional<std::string> schemata;
    bool steady = true;                 // the first point was the same when it was tried again
    std::vector<std::string> commands;  // shell lines that apply the recommendation
    std::vector<std::string> text;
    bool operator==(const Curve&) const = default;
};

}  // namespace rdt
