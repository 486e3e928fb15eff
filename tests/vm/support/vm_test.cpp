#include "vm/support/vm_test.h"

#include <sys/wait.h>

#include <filesystem>

#include "base/text.h"

namespace rdt::vm {
namespace {

namespace fs = std::filesystem;

std::string global_settings() {
    std::string settings;
    for (const char* name : {"max_threshold_occupancy", "mbm_assign_mode", "mbm_assign_on_mkdir",
                             "mbm_total_bytes_config", "mbm_local_bytes_config"}) {
        settings += read_file(fmt::format("{}/info/L3_MON/{}", kResctrl, name)).value_or("none");
        settings += '\n';
    }
    return settings;
}

// The test program is a subreaper, so whatever a test left running is, or becomes, its child.
void kill_descendants() {
    wait_until("the test's processes to die", [] {
        const std::string children = must(read_file("/proc/thread-self/children"));
        for (const std::string_view child : split(children, " "))
            kill(std::stoi(std::string(child)), SIGKILL);
        pid_t reaped = 0;
        while ((reaped = waitpid(-1, nullptr, WNOHANG)) > 0) {
        }
        return reaped < 0;
    });
}

void remove_cgroups_below(const std::string& path) {
    for (const Subdirectory& child : must(subdirectories(path))) {
        const std::string folder = path + "/" + child.name;
        remove_cgroups_below(folder);
        wait_until(folder + " to empty", [&] { return rmdir(folder.c_str()) == 0; });
    }
}

void expect_no_pins() {
    if (!fs::exists(kPins)) return;
    for (const auto& entry : fs::directory_iterator(kPins))
        ADD_FAILURE() << "a pin was left behind: " << entry.path();
    fs::remove_all(kPins);
}

}  // namespace

bool engine_is_gone() {
    // The folder of pins may vanish at any moment.
    return Group::slots().empty() &&
           subdirectories(std::string(kPins)).value_or(std::vector<Subdirectory>()).empty();
}

void VmTest::SetUp() {
    // If the kernel warns or hangs, its log then names the test.
    const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
    must(write_file("/dev/kmsg", fmt::format("test {}.{}\n", test.test_suite_name(), test.name())));
    fs::create_directories(kScratch);
    fs::permissions(kScratch, fs::perms::all);
    if (fs::exists(kResctrl) && !resctrl_mounted()) mount_resctrl();
    settings_ = global_settings();
    lab::reset();
}

void VmTest::TearDown() {
    EXPECT_FALSE(IsSkipped()) << "every test can run in the lab, on some profile";
    kill_descendants();
    lab::set_fault(lab::Fault::kNone);
    for (int cpu = 1; cpu < kCpus; ++cpu) set_cpu_online(cpu, true);
    Workload::pin(0, {0, 1, 2, 3});
    expect_no_pins();
    Cgroup("").add(0);
    remove_cgroups_below(std::string(kCgroups));
    // These controllers would change how the next test's cgroups share a CPU. Before Linux 6.2, a
    // task that enters a cgroup with a cpuset is also no longer pinned.
    Cgroup("").write("cgroup.subtree_control", "-cpu -cpuset");
    fs::remove_all(kScratch);
    if (!fs::exists(kResctrl)) return;

    if (!resctrl_mounted()) mount_resctrl();
    for (const Group& slot : Group::slots())
        ADD_FAILURE() << "a slot was left behind: " << slot.name();
    EXPECT_EQ(global_settings(), settings_);
    for (const Group& group : Group::all()) group.remove();
    // Mounting anew restores the root's masks and the mount's options.
    unmount_resctrl();
    mount_resctrl();
    // Limbo drains by itself within a second, so wait only if the next test could run short.
    if (Group("mon_groups").exists() &&
        (rmids_in_limbo() > 8 || Group("info/L3_MON").read("num_rmids") == "8"))
        drain_limbo();
}

}  // namespace rdt::vm
