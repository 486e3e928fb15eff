// What rdt-trace itself says on standard error, and how it exits.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "cli/signals.h"
#include "engine/engine.h"

namespace rdt {

constexpr int kExitUsage = 2;
constexpr int kExitFailure = 125;
constexpr int kExitCannotRun = 126;
constexpr int kExitNotFound = 127;
constexpr int kExitSignalled = 128;  // plus the signal

// One line, whatever names the message holds.
void say(std::string_view message);

// Says once what is being waited for, and gives up at a signal.
Patience patience_until(const Signals& signals);

// A line that rewrites itself on a terminal once the work has taken a while, and goes at the end.
class Progress {
public:
    explicit Progress(bool wanted);
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress() { clear(); }

    [[nodiscard]] bool due() const;
    void show(std::string_view text);
    void clear();

private:
    bool wanted_;
    bool shown_ = false;
    uint64_t next_ns_;
};

}  // namespace rdt
