// What `status` sees of a CPU that is switching. These call its code, since the command takes too
// long to start to catch many switches.
#include <map>
#include <utility>

#include "inspect/inventory.h"
#include "vm/support/ping_pong.h"
#include "vm/support/vm_test.h"

namespace rdt::vm {
namespace {

using MidSwitch = VmTest;

// A switch names the next task before it loads that task's RMID.
TEST_F(MidSwitch, ATaskIsShownWithItsOwnRmid) {
    Workload::pin(0, {0});
    Inspector inspector;
    must(inspector.look());
    PingPong game(2);
    std::map<uint32_t, std::string> owners;
    for (const int tid : {game.tid(0), game.tid(1)}) {
        Group::create_monitor(std::to_string(tid)).add(tid);
        owners[tid] = fmt::format("resctrl:/mon_groups/{}", tid);
    }
    game.allow(UINT32_MAX);
    int sightings = 0;
    wait_until("50 sightings of the players", [&] {
        const Inventory inventory = must(inspector.look_with_cpus());
        const CpuStatus& cpu = inventory.cpus.at(2);
        const bool player = owners.contains(cpu.tid);
        EXPECT_EQ(inventory.owner_of(cpu.rmid), player ? owners[cpu.tid] : "resctrl:/") << cpu.comm;
        return player && ++sightings == 50;
    });
}

// Tasks that share an RMID share a slice, which each switch renames in place.
TEST_F(MidSwitch, ATaskIsShownWithItsOwnName) {
    Workload::pin(0, {0});
    const auto ledger = must(BpfLedger::load(true));
    PingPong game(2);
    game.allow(UINT32_MAX);
    int misnamed = 0;
    int changes = 0;
    uint32_t last_tid = 0;
    wait_until("2,000 changes of task", [&] {
        for (int look = 0; look < 10'000 && changes < 2000; look++) {
            const ledger_slice running = ledger->running(2);
            for (const size_t i : {0, 1})
                if (std::cmp_equal(running.tid, game.tid(i)) !=
                    (std::string_view(running.comm) == PingPong::kNames[i]))
                    misnamed++;
            if (std::exchange(last_tid, running.tid) != running.tid) changes++;
        }
        return changes == 2000;
    });
    EXPECT_EQ(misnamed, 0);
}

}  // namespace
}  // namespace rdt::vm
