#include "cli/diagnostics.h"

#include <iostream>

#include "base/clock.h"
#include "base/text.h"

namespace rdt {
namespace {

constexpr uint64_t kProgressEveryNs = 500 * kMillisecond;
constexpr std::string_view kEraseLine = "\r\033[K";

}  // namespace

void say(std::string_view message) { std::cerr << "rdt-trace: " + printable(message) + '\n'; }

Patience patience_until(const Signals& signals) {
    return [&signals, said = std::make_shared<std::string>()](const std::string& waiting_for) {
        if (std::exchange(*said, waiting_for) != waiting_for) say(waiting_for);
        return !signals.pending();
    };
}

Progress::Progress(bool wanted)
    : wanted_(wanted && isatty(STDERR_FILENO) != 0), next_ns_(now_ns() + kProgressEveryNs) {}

bool Progress::due() const { return wanted_ && now_ns() >= next_ns_; }

void Progress::show(std::string_view text) {
    std::cerr << fmt::format("{}{}", kEraseLine, text);
    shown_ = true;
    next_ns_ = now_ns() + kProgressEveryNs;
}

void Progress::clear() {
    if (std::exchange(shown_, false)) std::cerr << kEraseLine;
}

}  // namespace rdt
