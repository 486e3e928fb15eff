#include "vm/support/check.h"

#include <algorithm>
#include <thread>

namespace rdt::vm {

void wait_until(std::string_view what, const std::function<bool()>& condition,
                std::chrono::seconds deadline) {
    using std::chrono::milliseconds;
    const auto end = std::chrono::steady_clock::now() + deadline;
    for (milliseconds pause{2}; !condition(); pause = std::min(2 * pause, milliseconds{25})) {
        if (std::chrono::steady_clock::now() > end)
            throw std::runtime_error(fmt::format("timed out waiting for {}", what));
        std::this_thread::sleep_for(pause);
    }
}

}  // namespace rdt::vm
