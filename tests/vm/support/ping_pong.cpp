#include "vm/support/ping_pong.h"

#include <fmt/format.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "lab/calls.h"
#include "vm/support/check.h"
#include "vm/support/workload.h"

namespace rdt::vm {

PingPong::PingPong(int cpu) {
    for (size_t i = 0; i < players_.size(); i++)
        players_[i].thread =
            std::jthread([=, this](const std::stop_token& stop) { play(i, cpu, stop); });
    wait_until("both players", [&] { return tid(0) != 0 && tid(1) != 0; });
}

std::string PingPong::target(size_t i) const { return fmt::format("p{}={}", i, tid(i)); }

void PingPong::await() {
    wait_until(
        "the turns", [&] { return players_[0].turns == limit_ && players_[1].turns == limit_; },
        std::chrono::minutes(10));
}

void PingPong::play(size_t i, int cpu, const std::stop_token& stop) {
    Player& player = players_[i];
    ::pthread_setname_np(::pthread_self(), kNames[i]);
    Workload::pin(::gettid(), {cpu});
    player.tid = ::gettid();
    while (!stop.stop_requested()) {
        if (player.turns == limit_) {
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
            continue;
        }
        if ((players_[0].turns + players_[1].turns) % 2 == i) {
            lab::traffic(lab::kStepLines);
            player.turns++;
        }
        ::sched_yield();
    }
}

}  // namespace rdt::vm
