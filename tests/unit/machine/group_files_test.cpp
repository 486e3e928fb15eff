#include "machine/linux/group_files.h"

#include <sys/stat.h>

#include <thread>

#include "unit/machine/fake_tree.h"

namespace rdt {
namespace {

constexpr const char* kAssigned = "mbm_total_bytes:0=e";
constexpr const char* kUnassigned = "mbm_total_bytes:0=_";

// The lab cannot put an administrator's write between two reads of the engine. A FIFO can.
struct AssignableCounter : FakeTree {
    // Reads the default group's counter. Its assignment is `first` at one look, and `then` after.
    [[nodiscard]] Reading read_across(const char* first, const char* then) const {
        put("info/L3_MON/mon_features", "mbm_total_bytes");
        put("info/L3_MON/num_rmids", "256");
        put("info/L3_MON/mbm_assign_mode", "[mbm_event]");
        put("mon_data/mon_L3_00/mbm_total_bytes", "640");
        put("then", then);
        const std::string assignments = root + "/mbm_L3_assignments";
        EXPECT_EQ(::mkfifo(assignments.c_str(), 0600), 0);
        const std::jthread administrator([&] {
            std::ofstream fifo(assignments);
            fifo << first;
            std::filesystem::rename(root + "/then", assignments);
        });

        const ResctrlFs resctrl = ResctrlFs::at(root).value();
        const uint64_t inode = resctrl.inode_of("");
        return GroupFiles().read(resctrl, {"", inode, inode}, 0, kTotal);
    }
};

TEST_F(AssignableCounter, CountsWhileItStaysAssigned) {
    EXPECT_EQ(read_across(kAssigned, kAssigned).value, 640U);
}

TEST_F(AssignableCounter, IsAGapIfUnassignedDuringTheRead) {
    EXPECT_EQ(read_across(kAssigned, kUnassigned).gap, Reason::kCounterUnassigned);
}

TEST_F(AssignableCounter, IsAGapIfAssignedDuringTheRead) {
    EXPECT_EQ(read_across(kUnassigned, kAssigned).gap, Reason::kCounterUnassigned);
}

}  // namespace
}  // namespace rdt
