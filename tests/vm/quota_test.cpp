// A pod that is throttled by cpu.max waits for that quota, and not for whoever runs meanwhile.
#include "vm/wait_checks.h"

namespace rdt::vm {
namespace {

using Waits = VmTest;
using SlowWaits = VmTest;

constexpr const char* kSlice = "slice";
constexpr const char* kPod = "slice/pod";
constexpr const char* kContainer = "slice/pod/app";

// The pod's container spins on CPU 0, and one of the three cgroups allows it 20 ms in every 100.
// A bystander spins on the same CPU, and takes all the rest.
struct ThrottledPod {
    explicit ThrottledPod(const char* limited_cgroup) : limited(limited_cgroup) {
        Workload::pin(0, {3});
        for (const char* parent : {"", kSlice, kPod})
            Cgroup(parent).write("cgroup.subtree_control", "+cpu");
        Cgroup(kContainer).add(app.pid());
        Cgroup("bystander").add(bystander.pid());
        rest(app);
        limited.write("cpu.max", "20000 100000");
        bystander.start();
    }

    [[nodiscard]] double throttled_ns() const {
        const std::string text = must(read_file(limited.path() + "/cpu.stat"));
        constexpr std::string_view kField = "throttled_usec ";
        return 1000 * std::stod(text.substr(text.find(kField) + kField.size()));
    }

    Cgroup limited;
    Workload app{spinner(0)};
    Workload bystander{spinner(0)};
};

// Since Linux 6.18, run_delay leaves throttled time out. The container always wants to run, though,
// so on any kernel it waits whenever it is not running.
void expect_to_wait_for_the_quota_of(const char* limited) {
    ThrottledPod scene(limited);
    RdtTrace trace({"stat", "-j", "-I", "300", "-G", fmt::format("pod={},bystander", kPod)});
    trace.wait_for_header();
    scene.app.start();
    scene.app.advance(10);
    double elapsed_ns = 0;
    double runnable_ns = 0;
    trace.wait_for_new_sample("pod");
    trace.wait_for("a second of samples", [&](const Json& sample) {
        if (sample["type"] != "sample" || sample["monitor"] != "pod") return false;
        runnable_ns += sample["wait_ns"].real() + sample["busy_ns"].real();
        return (elapsed_ns += length_ns(sample)) > 1e9;
    });
    rest(scene.app);
    const Report report = trace.stop();

    const Json summary = report.summary("pod");
    SCOPED_TRACE(summary["waits"]);
    expect_to_add_up(report, "pod");
    EXPECT_THAT(runnable_ns, IsWithin(0.02, elapsed_ns));
    EXPECT_THAT(waited_ns(summary, "quota"), IsWithin(0.1, scene.throttled_ns()));
    // With equal weights, the bystander gets about as much as the pod while the pod is not
    // throttled. In all, it runs for four times as long.
    EXPECT_LT(waited_ns(summary, "neighbour", "bystander"), 2 * summary["busy_ns"].real());
    for (const Json& part : summary["waits"].items()) {
        if (part["cause"] != "quota") continue;
        EXPECT_EQ(part["cpu_max"]["cgroup"], limited);
        EXPECT_EQ(part["cpu_max"]["quota_ns"], 20'000'000U);
        EXPECT_EQ(part["cpu_max"]["period_ns"], 100'000'000U);
    }
}

TEST_F(Waits, GoToTheQuotaOfAContainerBelowThePod) { expect_to_wait_for_the_quota_of(kContainer); }
TEST_F(SlowWaits, GoToThePodsOwnQuota) { expect_to_wait_for_the_quota_of(kPod); }
TEST_F(SlowWaits, GoToTheQuotaOfACgroupAboveThePod) { expect_to_wait_for_the_quota_of(kSlice); }

// With the least weight, the bystander runs only while the pod is throttled, and so does no harm.
void expect_why_to_quote_the_quota_of(const char* limited) {
    ThrottledPod scene(limited);
    Cgroup("bystander").write("cpu.weight", "1");
    scene.app.start();
    const Report report = RdtTrace({"why", kPod, "-j", "--duration", "2s"}).finish();
    ASSERT_EQ(report.of_type("verdict").size(), 1U) << report.err;
    const Json verdict = report.of_type("verdict").front();
    SCOPED_TRACE(verdict);
    EXPECT_EQ(verdict["cause"], "self");
    EXPECT_EQ(verdict["suspects"].size(), 0U);
    EXPECT_THAT(verdict["text"].dump(), testing::HasSubstr("20.0 ms in every 100 ms"));
    EXPECT_THAT(verdict["commands"].dump(),
                testing::HasSubstr(fmt::format("/{}/cpu.max", limited)));
}

TEST_F(SlowWaits, WhyQuotesTheContainersQuota) { expect_why_to_quote_the_quota_of(kContainer); }
TEST_F(SlowWaits, WhyQuotesThePodsQuota) { expect_why_to_quote_the_quota_of(kPod); }
TEST_F(SlowWaits, WhyQuotesTheQuotaAboveThePod) { expect_why_to_quote_the_quota_of(kSlice); }

// Moves the cpu controller to cgroup v1, with one cgroup. The kernel lets a controller change
// hierarchies only once its removed cgroups have been freed, which takes a moment.
struct CpuOnV1 {
    CpuOnV1() {
        shell("mkdir " + root);
        wait_until("the cpu controller to be free", [&] {
            return run({"mount", "-t", "cgroup", "-o", "cpu", "cpu", root}).status == 0;
        });
        shell("mkdir " + limited);
    }
    CpuOnV1(const CpuOnV1&) = delete;
    CpuOnV1& operator=(const CpuOnV1&) = delete;
    ~CpuOnV1() {
        wait_until("its tasks to end", [&] { return run({"rmdir", limited}).status == 0; });
        wait_until("its cgroup to be freed",
                   [] { return shell(R"(awk '$1 == "cpu" { print $3 }' /proc/cgroups)") == "1"; });
        shell("umount " + root);
        wait_until("the cpu controller to return", [] {
            return run({"grep", "-qw", "cpu", "/sys/fs/cgroup/cgroup.controllers"}).status == 0;
        });
    }

    const std::string root = scratch_path("cpu");
    const std::string limited = root + "/limited";
};

TEST_F(SlowWaits, WhysCommandRaisesAQuotaOnCgroupV1) {
    const CpuOnV1 cpu;
    Workload app(spinner(0));
    Cgroup("web").add(app.pid());
    must(write_file(cpu.limited + "/cgroup.procs", app.id()));
    must(write_file(cpu.limited + "/cpu.cfs_quota_us", "20000"));
    app.start();
    const Report report = RdtTrace({"why", "web", "-j", "--duration", "2s"}).finish();
    ASSERT_EQ(report.of_type("verdict").size(), 1U) << report.err;
    const Json verdict = report.of_type("verdict").front();
    ASSERT_EQ(verdict["commands"].size(), 1U) << verdict;
    shell(verdict["commands"].items().front().text());
    EXPECT_GE(std::stoi(must(read_file(cpu.limited + "/cpu.cfs_quota_us"))), 100'000);
}

}  // namespace
}  // namespace rdt::vm
