// More monitors than RMIDs, on each kind of hardware.
#include <deque>
#include <random>
#include <set>

#include "vm/support/figures.h"
#include "vm/support/vm_test.h"

namespace rdt::vm {
namespace {

using RotationOnFewRmids = VmTest;
using Rotation = VmTest;
using CountingOnAmd = VmTest;
using CountingOnAbmc = VmTest;
using CountingOnSnc = VmTest;
using CountingOnOccupancyOnly = VmTest;
using CountingOnPseudoLock = VmTest;
using ChaosSlow = VmTest;
using testing::HasSubstr;

// Workloads with different rates, monitored as w0, w1 and so on. They are nice, to keep tests
// short.
struct Crowd {
    Crowd(
        uint32_t size, uint32_t sleep_us,
        uint32_t (*steps_of)(uint32_t) = [](uint32_t i) { return 1 + (i % 7); }) {
        for (uint32_t i = 0; i < size; i++) {
            const Workload& added =
                members.emplace_back(lab::Options{.cpus = {static_cast<int>(i % kCpus)},
                                                  .local_lines = steps_of(i) * lab::kStepLines,
                                                  .sleep_us = sleep_us},
                                     Launch{.wrapper = {"nice", "-n", "19"}});
            targets = targets + Args{"-p", name(i) + "=" + added.id()};
        }
    }
    static std::string name(size_t i) { return "w" + std::to_string(i); }

    void run(uint64_t steps) {
        for (Workload& member : members) member.start();
        for (Workload& member : members) member.advance(steps);
        for (Workload& member : members) member.pause();
    }

    // Until each has had a turn, and there have been `turns` for each. A heavy one keeps its slot.
    void run_turns(RdtTrace& trace, size_t turns) {
        for (Workload& member : members) member.start();
        std::set<std::string> waiting;
        size_t resumed = 0;
        trace.wait_for(
            "turns",
            [&](const Json& record) {
                if (record["kind"] == "parked" && resumed == 0)
                    waiting.insert(record["monitor"].text());
                if (record["kind"] != "resumed") return false;
                waiting.erase(record["monitor"].text());
                return ++resumed >= turns * members.size() && waiting.empty();
            },
            3 * kDeadline);
        for (Workload& member : members) member.pause();
    }

    void expect_all_bounds(const Report& report, const Reasons& injected = {}) const {
        for (size_t i = 0; i < members.size(); i++)
            expect_bounds(report.summary(name(i)), members[i].ledger(), injected);
    }

    std::deque<Workload> members;
    Args targets;
};

std::vector<Group> fill_with_groups(size_t count) {
    std::vector<Group> groups;
    while (groups.size() < count)
        groups.push_back(Group::create_monitor("theirs" + std::to_string(groups.size())));
    return groups;
}

TEST_F(RotationOnFewRmids, Slow24BusyMonitorsTakeTurnsAndThePinnedOneIsExact) {
    Crowd crowd(24, 0, [](uint32_t /*i*/) { return 4U; });
    RdtTrace trace(Args{"stat", "-j", "--pin", "w5"} + crowd.targets);
    trace.wait_for_header();
    const std::vector<Group> pool = Group::slots();
    EXPECT_EQ(pool.size(), 6U);  // the root has one, and one stays free
    crowd.run_turns(trace, 7);   // the host stalls virtual CPUs, so single turns are noisy
    EXPECT_THAT(Group::slots(), testing::UnorderedElementsAreArray(pool));
    const Report report = trace.stop();

    crowd.expect_all_bounds(report);
    expect_exact(report.summary("w5"), crowd.members[5].ledger());
    std::vector<double> errors;
    for (size_t i = 0; i < crowd.members.size(); i++) {
        if (i == 5) continue;
        const Json summary = report.summary(Crowd::name(i));
        EXPECT_GT(summary["running_ns"].number(), 0U);
        EXPECT_FALSE(summary["llc_occupancy_bytes"]["high"].is_null());
        errors.push_back(error_of(summary["mbm_total_bytes"], crowd.members[i].ledger().total()));
    }
    std::ranges::sort(errors);
    EXPECT_LT(errors[errors.size() / 2], 0.15);
    print_error("median error", errors[errors.size() / 2]);
    print_error("worst error", errors.back());
}

// Twelve busy processes share each of two CPUs with rdt-trace, which so waits for a CPU after every
// read. The lightest moves a counter by one step in 40 ms of its CPU time.
TEST_F(RotationOnFewRmids, EstimatesOnASaturatedMachineAreWithinATenth) {
    std::deque<Workload> busy;
    Args arguments{"stat", "-j"};
    for (uint32_t i = 0; i < 24; i++) {
        busy.emplace_back(lab::Options{.cpus = {static_cast<int>(i % 2)},
                                       .local_lines = 3 + (5 * i),
                                       .remote_lines = 0,
                                       .sleep_us = 0,
                                       .fractions = true});
        arguments = arguments + Args{"-p", Crowd::name(i) + "=" + busy.back().id()};
    }
    RdtTrace trace(arguments, {.wrapper = {"taskset", "-c", "0,1"}});
    trace.wait_for_header();
    for (Workload& member : busy) member.start();
    busy.front().advance(5000);  // half a second of its CPU time, so 6 s in all
    busy.front().advance(5000);
    for (Workload& member : busy) member.pause();
    const Report report = trace.stop();

    std::vector<double> errors;
    std::vector<double> scaling_errors;
    for (size_t i = 0; i < busy.size(); i++) {
        const Json summary = report.summary(Crowd::name(i));
        const Json total = summary["mbm_total_bytes"];
        const uint64_t truth = busy[i].ledger().total();
        const double scaled = total["low"].real() * summary["enabled_ns"].real() /
                              std::max(summary["running_ns"].real(), 1.0);
        errors.push_back(error_of(total, truth));
        scaling_errors.push_back(std::abs((scaled / static_cast<double>(truth)) - 1));
    }
    std::ranges::sort(errors);
    std::ranges::sort(scaling_errors);
    print_error("saturated, median error", errors[errors.size() / 2]);
    print_error("saturated, worst error", errors.back());
    print_error("saturated, median error of plain scaling", scaling_errors[errors.size() / 2]);
    EXPECT_LT(errors[errors.size() / 2], 0.1);
}

TEST_F(RotationOnFewRmids, HeavyMonitorsKeepAnRmidAndOneThatTurnsHeavyGetsOne) {
    Crowd crowd(17, 20'000, [](uint32_t i) { return i < 2 ? 1000U : 1U; });
    Workload late({.cpus = {3}, .local_lines = 4000 * lab::kStepLines, .sleep_us = 20'000});
    RdtTrace trace(Args{"stat", "-j", "-I", "500", "-p", "late=" + late.id()} + crowd.targets);
    trace.wait_for_header();
    const auto keeps_a_slot = [&](const std::string& name) {
        int in_a_row = 0;
        return trace.wait_for(name + " to keep a slot", [&](const Json& record) {
            if (record["type"] != "sample" || record["monitor"] != name) return false;
            const bool own = record["running_ns"].number() > 0 && record["borrowed_ns"] == 0U &&
                             !record["llc_occupancy_bytes"]["value"].is_null();
            in_a_row = own ? in_a_row + 1 : 0;
            return in_a_row == 3;
        });
    };
    for (Workload& member : crowd.members) member.start();
    keeps_a_slot("w0");
    const uint64_t from_ns = keeps_a_slot("w1")["end_ns"].number();
    late.start();
    const Json kept = keeps_a_slot("late");
    late.pause();
    for (Workload& member : crowd.members) member.pause();
    const Report report = trace.stop();

    crowd.expect_all_bounds(report);
    expect_bounds(report.summary("late"), late.ledger());
    double certain = 0;
    double truth = 0;
    for (size_t i = 0; i < crowd.members.size(); i++) {
        certain += report.summary(Crowd::name(i))["mbm_total_bytes"]["low"].real();
        truth += static_cast<double>(crowd.members[i].ledger().total());
    }
    EXPECT_GT(certain / truth, 0.9);
    print_error("certain", certain / truth);
    constexpr double kThreeSamples = 1.5;
    std::printf("seconds until it keeps a slot: %.1f\n",
                (static_cast<double>(kept["end_ns"].number() - from_ns) / 1e9) - kThreeSamples);
}

TEST_F(RotationOnFewRmids, WithNoRmidTheRunGoesOnAndTakesOneThatComesFree) {
    const std::vector<Group> theirs = fill_with_groups(7);
    Workload holder({.occupancy_lines = 1 << 18});
    theirs[0].add(holder.pid());
    holder.run(1);
    Workload web({.cpus = {0}});
    RdtTrace trace({"stat", "-j", "-I", "100", "--max-rmids", "1", "-p", "web=" + web.id()});
    EXPECT_THAT(trace.wait_for_event("rmids-short")["detail"].text(), HasSubstr("ENOSPC"));
    web.start();
    const Json blind = trace.wait_for("a parked sample", [](const Json& record) {
        return record["type"] == "sample" && record["mbm_total_bytes"]["high"].number() > 0;
    });
    EXPECT_TRUE(blind["mbm_total_bytes"]["value"].is_null()) << blind;
    EXPECT_EQ(blind["mbm_total_bytes"]["reason"], "parked");

    theirs[0].remove();
    EXPECT_THAT(trace.wait_for_event("rmids-short")["detail"].text(), HasSubstr("EBUSY"));
    lab::reset();
    trace.wait_for_event("resumed", "web");
    web.advance(50);
    web.pause();
    const Json summary = trace.stop().summary("web");
    expect_bounds(summary, web.ledger());
    EXPECT_GT(summary["mbm_total_bytes"]["low"].number(), 0U);
}

TEST_F(Rotation, TurnsKeepEveryThreadInItsClass) {
    const Group gold = Group::create_control("gold");
    Crowd crowd(4, 1000);
    gold.add({crowd.members[0].pid(), crowd.members[1].pid()});
    RdtTrace trace(Args{"stat", "-j", "--max-rmids", "2"} + crowd.targets);
    trace.wait_for_header();
    crowd.run_turns(trace, 3);
    crowd.expect_all_bounds(trace.stop());
    for (size_t i = 0; i < 4; i++) {
        EXPECT_EQ(crowd.members[i].ledger().closids().size(), 1U);
        EXPECT_EQ(Group::of_thread(crowd.members[i].pid()), i < 2 ? gold : Group());
    }
}

TEST_F(CountingOnAmd, IsExactInEachL3OfOnePackage) {
    const WorkloadCommand job({.threads = 2, .cpus = {0, 2}, .steps = 30});
    const Json summary =
        RdtTrace(Args{"stat", "-j", "--"} + job.command()).finish().summary("command");
    expect_exact(summary, job.ledger());
    EXPECT_EQ(domain(summary, 0)["package"], domain(summary, 1)["package"]);
}

TEST_F(CountingOnAmd, StaysWithinTheTrackedPoolAndDropsItsUpperBoundsBeyond) {
    fill_with_groups(57);
    Crowd crowd(4, 1000);
    RdtTrace trace(Args{"stat", "-j", "-I", "100"} + crowd.targets);
    trace.wait_for_header();
    EXPECT_EQ(Group::slots().size(), 2U);
    crowd.run_turns(trace, 2);
    EXPECT_FALSE(trace.wait_for_new_sample("w0")["mbm_total_bytes"]["high"].is_null());

    for (int i = 0; i < 12; i++) Group::create_monitor("more" + std::to_string(i));
    trace.wait_for_new_sample("w0");
    crowd.run(100);
    const Report report = trace.stop();
    crowd.expect_all_bounds(report, {"untracked", "counter-unavailable"});
    EXPECT_TRUE(report.summary("w0")["mbm_total_bytes"]["high"].is_null());
}

TEST_F(CountingOnAbmc, AssignsCountersAndTakesTurnsOnThem) {
    const Group info("info/L3_MON");
    const std::string free_before = info.read("available_mbm_cntrs");
    for (const char* on_mkdir : {"0", "1"}) {
        info.write("mbm_assign_on_mkdir", on_mkdir);
        Crowd crowd(9, 1000);
        RdtTrace trace(Args{"stat", "-j", "--pin", "w0"} + crowd.targets);
        EXPECT_THAT(trace.wait_for_event("rmids-short")["detail"].text(), HasSubstr("counters"));
        EXPECT_EQ(Group::slots().size(), 6U);  // of 16 counters, the root has 2 and 2 stay free
        crowd.run_turns(trace, 1);
        const Report report = trace.stop();
        crowd.expect_all_bounds(report);
        expect_exact(report.summary("w0"), crowd.members[0].ledger());
        EXPECT_FALSE(report.summary("w8")["mbm_total_bytes"]["high"].is_null());
        EXPECT_EQ(info.read("available_mbm_cntrs"), free_before);
    }
}

TEST_F(CountingOnAbmc, GroupWithoutCountersIsAGapAndALostCounterIsAssignedAgain) {
    const Group theirs = Group::create_monitor("theirs");
    theirs.write("mbm_L3_assignments", "mbm_total_bytes:*=_");
    Crowd crowd(2, 1000);
    theirs.add(crowd.members[0].pid());
    RdtTrace trace(Args{"stat", "-j", "-I", "100", "-a"} + crowd.targets);
    trace.wait_for_header();
    const Group slot = Group::slots().at(0);
    slot.write("mbm_L3_assignments", "mbm_total_bytes:*=_");
    crowd.members[1].start();
    wait_until("the counter is back",
               [&] { return slot.read("mbm_L3_assignments").find("=_") == std::string::npos; });
    crowd.run(20);
    const Report report = trace.stop();
    crowd.expect_all_bounds(report, {"counter-unassigned"});
    EXPECT_TRUE(report.summary("w0")["mbm_total_bytes"]["value"].is_null());
    EXPECT_EQ(report.summary("w0")["mbm_total_bytes"]["reason"], "counter-unassigned");
    EXPECT_THAT(report.summary("system")["mbm_total_bytes"],
                Bounds(crowd.members[0].ledger().total() + crowd.members[1].ledger().total(),
                       {"counter-unassigned"}));
}

// As after a switch to mbm_event mode. The default group's files then show its children's sum.
TEST_F(CountingOnAbmc, DefaultGroupWithoutCountersIsAGapUntilItGetsThem) {
    Group().write("mbm_L3_assignments", "mbm_total_bytes:*=_\nmbm_local_bytes:*=_");
    Workload web({.cpus = {0}});
    Workload stranger({.cpus = {0}});
    RdtTrace trace({"stat", "-j", "-I", "100", "-a", "-p", "web=" + web.id()});
    trace.wait_for_header();
    web.run(20);
    stranger.run(20);
    const Ledger unseen = stranger.ledger();

    Group().write("mbm_L3_assignments", "mbm_total_bytes:*=e\nmbm_local_bytes:*=e");
    wait_until("counting to recover", [&] {
        return trace.wait_for_new_sample("system")["mbm_total_bytes"]["quality"] == "exact";
    });
    stranger.run(30);
    const Report report = trace.stop();
    expect_exact(report.summary("web"), web.ledger());
    const Json system = report.summary("system")["mbm_total_bytes"];
    EXPECT_EQ(system["reason"], "counter-unassigned");
    EXPECT_THAT(system,
                Bounds(web.ledger().total() + stranger.ledger().total(), {"counter-unassigned"}));
    EXPECT_GE(system["low"].number(), (stranger.ledger() - unseen).total());
    EXPECT_TRUE(system["high"].is_null());
}

TEST_F(CountingOnSnc, CountsNothingTwice) {
    const WorkloadCommand job({.threads = 2, .cpus = {0, 2}, .steps = 30, .occupancy_lines = 512});
    const Report report =
        RdtTrace(Args{"stat", "-j", "-a", "--as", "job", "--"} + job.command()).finish();
    EXPECT_EQ(report.summary("job")["domains"].size(), 1U);
    for (const char* name : {"job", "system"}) {
        expect_exact(report.summary(name), job.ledger());
        EXPECT_THAT(report.summary(name)["llc_occupancy_bytes"],
                    IsExactly(job.ledger().occupancy()));
    }
}

TEST_F(CountingOnOccupancyOnly, BandwidthIsNullWithAReason) {
    const WorkloadCommand job({.cpus = {0}, .steps = 5, .occupancy_lines = 512});
    const Json summary =
        RdtTrace(Args{"stat", "-j", "--"} + job.command()).finish().summary("command");
    EXPECT_THAT(summary["llc_occupancy_bytes"], IsExactly(job.ledger().occupancy()));
    EXPECT_TRUE(summary["mbm_total_bytes"]["value"].is_null());
    EXPECT_EQ(summary["mbm_total_bytes"]["reason"], "unsupported");
}

TEST_F(CountingOnPseudoLock, CopesWithEveryClosidInUseUnderOddNames) {
    Group::create_control("locked").write("mode", "pseudo-locksetup");
    std::vector<Group> classes;
    for (const char* name : {"with space", "rdt-trace-1-000001-1", "=\"\x1b[2J\xff", "mon_groups2"})
        classes.push_back(Group::create_control(name));
    while (classes.size() + 2 < std::stoul(Group("info/L3").read("num_closids")))
        classes.push_back(Group::create_control("c" + std::to_string(classes.size())));
    Workload web({.threads = 4});
    for (size_t i = 0; i < 4; i++) classes[i].add(web.tids()[i]);
    RdtTrace trace({"stat", "-j", "-a", "-p", "web=" + web.id()});
    trace.wait_for_header();
    web.run(20);
    const Report report = trace.stop();
    expect_exact(report.summary("web"), web.ledger());
    // The sum has the own counter of the root and of each class, in every L3 that a thread visits.
    expect_exact(report.summary("system"), web.ledger(), 1 + web.tids().size());
    for (const Group& group : classes) EXPECT_TRUE(group.exists());
}

// Every change of cgroup is made while the workload is paused, so that the truth is known.
TEST_F(ChaosSlow, BreaksNoBound) {
    std::mt19937 random(GTEST_FLAG_GET(random_seed));
    const auto pick = [&](size_t count) { return static_cast<int>(random() % count); };
    const std::vector<Cgroup> pods{Cgroup("a"), Cgroup("b"), Cgroup("")};
    const Group gold = Group::create_control("gold");
    std::deque<Workload> tasks;
    Args arguments{"stat", "-j",   "-I", "100",     "--max-rmids", "5",    "-G", "a,b",
                   "-C",   "c0=0", "-C", "c12=1-2", "-C",          "c3=3", "-a"};
    for (const Spawn spawn : {Spawn::kNone, Spawn::kNone, Spawn::kProcesses, Spawn::kThreads}) {
        tasks.emplace_back(lab::Options{.threads = 2, .sleep_us = 3000, .spawn = spawn});
        arguments = arguments + Args{"-p", Crowd::name(tasks.size() - 1) + "=" + tasks.back().id()};
    }
    std::vector<int> pod_of(tasks.size(), 2);
    std::vector<Ledger> counted(tasks.size());
    std::vector<Ledger> of_pod(pods.size());
    const auto settle = [&](size_t task) {
        tasks[task].pause();
        of_pod[pod_of[task]] = of_pod[pod_of[task]] + (tasks[task].ledger() - counted[task]);
        counted[task] = tasks[task].ledger();
    };

    RdtTrace trace(arguments);
    trace.wait_for_header();
    std::optional<Group> foreign;
    std::array<bool, kCpus> offline{};
    for (Workload& task : tasks) task.start();
    for (int move = 0; move < 80; move++) {
        const size_t index = pick(tasks.size());
        Workload& task = tasks[index];
        const int cpu = pick(kCpus);
        switch (pick(6)) {
            case 0:
                settle(index);
                pods[pod_of[index] = pick(pods.size())].add(task.pid());
                task.start();
                break;
            case 1:
                if (!offline[cpu]) task.pin({cpu});
                break;
            case 2:
                // Never the last of a domain: groups come and go here; see offline_last_cpu().
                if (cpu >= 2 && !offline[cpu ^ 1])
                    set_cpu_online(cpu, !(offline[cpu] = !offline[cpu]));
                break;
            case 3:
                (cpu == 0 ? gold : Group()).add(task.tids()[pick(2)]);
                break;
            case 4:
                if (foreign) foreign->remove();
                foreign = foreign ? std::nullopt : std::optional(Group::create_monitor("theirs"));
                break;
            default:
                if (!foreign) break;
                Group().add(task.pid());
                foreign->add(task.pid());
                if (!offline[cpu]) foreign->set_cpus(std::to_string(cpu));
        }
        task.advance(10);
    }
    Ledger all;
    for (size_t task = 0; task < tasks.size(); task++) {
        settle(task);
        all = all + counted[task];
    }
    const Report report = trace.stop();

    const Reasons injected = {"group-removed"};
    for (size_t task = 0; task < tasks.size(); task++)
        expect_bounds(report.summary(Crowd::name(task)), counted[task], injected);
    expect_bounds(report.summary("a"), of_pod[0], injected);
    expect_bounds(report.summary("b"), of_pod[1], injected);
    expect_bounds(report.summary("c0"), all.on_cpu(0), injected);
    expect_bounds(report.summary("c12"), all.on_cpu(1) + all.on_cpu(2), injected);
    expect_bounds(report.summary("c3"), all.on_cpu(3), injected);
    expect_bounds(report.summary("system"), all, injected);
    EXPECT_GT(report.summary("system")["mbm_total_bytes"]["low"].number(), all.total() / 2);
}

}  // namespace
}  // namespace rdt::vm
