// One workload is one row and one suspect, however its host lays its cgroups out.
#include "records/workloads.h"

#include <gmock/gmock.h>

#include "experiment/why.h"
#include "machine/locate.h"
#include "output/verdict_text.h"
#include "sim/answers/stage.h"

namespace rdt::sim {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

struct Workload {
    std::string name;  // It is empty for tasks that are in no workload.
    std::vector<std::string> cgroups;
    std::string typed;  // This is a shorter name that `why` has to accept too.
};

struct Layout {
    std::string title;
    std::vector<Workload> workloads;
    // These only group others, but their paths do not say so. They have an idle row if they are
    // born during a run.
    std::vector<std::string> idle_if_born;
};

void PrintTo(const Layout& layout, std::ostream* out) { *out << layout.title; }

std::string id(char digit) { return std::string(64, digit); }

std::string uid(char digit, char dash = '-') {
    return fmt::format("{0}{1}{2}{1}{2}{1}{2}{1}{0}{2}", std::string(8, digit), dash,
                       std::string(4, digit));
}

std::string pod_slice(const std::string& parent, char digit) {
    return fmt::format("{}-pod{}.slice", parent, uid(digit, '_'));
}

std::string in_containerd(char pod, char container) {
    return fmt::format("system.slice/containerd.service/{}:cri-containerd:{}",
                       pod_slice("kubepods-burstable", pod), id(container));
}

std::string in_kind(char pod) {
    return fmt::format("kubelet.slice/kubelet-kubepods.slice/{}/cri-containerd-{}.scope",
                       pod_slice("kubelet-kubepods", pod), id(pod));
}

std::vector<Layout> layouts() {
    const std::string user = "user.slice/user-1000.slice/user@1000.service/";
    const std::string slurm = "system.slice/slurmstepd.scope/";
    const std::string shop = R"(machine.slice/machine-qemu\x2d2\x2dshop.scope/libvirt/)";
    const std::string node = "system.slice/docker-" + id('d') + ".scope/";
    return {
        {"Libvirt",
         {{"shop", {shop + "emulator", shop + "vcpu0", shop + "vcpu1"}},
          {"db", {R"(machine.slice/machine-qemu\x2d3\x2ddb.scope/libvirt)"}}}},
        {"Proxmox",
         {{"100", {"qemu.slice/100.scope"}, "100.scope"},
          {"101", {"qemu.slice/101.scope"}},
          {"102", {"lxc/102/ns/init.scope", "lxc/102/ns/system.slice/cron.service"}},
          {"103", {"lxc/103/ns"}},
          {"", {"lxc.monitor/102"}}}},
        {"Incus",
         {{"first",
           {"lxc.payload.first/system.slice/cron.service",
            "lxc.payload.first/system.slice/docker-" + id('a') + ".scope"}},
          {"second", {"lxc.payload.second/system.slice/cron.service"}},
          {"", {"lxc.monitor.first"}}}},
        {"Nomad",
         {{"web-aaaaaaaa", {"nomad.slice/share.slice/" + uid('a') + ".web.scope"}},
          {"web-bbbbbbbb", {"nomad.slice/share.slice/" + uid('b') + ".web.scope"}},
          {"db.v2-aaaaaaaa", {"nomad.slice/reserve.slice/" + uid('a') + ".db.v2.scope"}, "db.v2"}}},
        {"TemplateUnits",
         {{"postgresql@15-main.service",
           {"system.slice/system-postgresql.slice/postgresql@15-main.service"},
           "postgresql@15-main"},
          {"postgresql@16-test.service",
           {"system.slice/system-postgresql.slice/postgresql@16-test.service"}},
          {"", {"system.slice/boot.mount"}}}},
        {"RootlessPodman",
         {{id('a'), {user + "user.slice/libpod-" + id('a') + ".scope/container"}, "aaaa"},
          {id('b'), {user + "user.slice/libpod-" + id('b') + ".scope/container"}},
          {"user@1000.service",
           {user + "init.scope", user + "user.slice/libpod-conmon-" + id('a') + ".scope"}},
          {"user@1000.service/sync.service", {user + "app.slice/sync.service"}, "sync.service"},
          {"session-3.scope", {"user.slice/user-1000.slice/session-3.scope"}}}},
        {"InsideKind", {{uid('a'), {in_kind('a')}}, {uid('b'), {in_kind('b')}}}},
        {"OutsideKind",
         {{id('d'), {node + "init.scope", node + "kubelet.slice/kubelet.service"}},
          {uid('a'), {node + in_kind('a')}},
          {uid('b'), {node + in_kind('b')}}}},
        {"PodsInContainerdsService",
         {{"containerd.service", {"system.slice/containerd.service"}},
          {uid('a'), {in_containerd('a', '1'), in_containerd('a', '2')}},
          {uid('b'),
           {"kubepods.slice/" + pod_slice("kubepods-burstable", 'b'), in_containerd('b', '3')}}}},
        {"Slurm",
         {{"slurmstepd.scope/job_7",
           {slurm + "job_7/step_0/user/task_0", slurm + "job_7/step_batch/slurm"},
           "job_7"},
          {"slurmstepd.scope/job_8", {slurm + "job_8/step_0/user/task_0"}},
          {"slurmstepd.scope/s8FT3K2M", {slurm + "s8FT3K2M/a/task_0", slurm + "s8FT3K2M/b"}},
          {"slurmstepd.scope/system", {slurm + "system"}}},
         {"slurmstepd.scope"}},
        {"JobsInAService",
         {{"condor.service", {"system.slice/condor.service"}},
          {"condor.service/htcondor/slot1_1", {"system.slice/condor.service/htcondor/slot1_1"}},
          {"condor.service/htcondor/slot1_2", {"system.slice/condor.service/htcondor/slot1_2"}},
          {"pbs.service/jobs/nightly", {"pbs.service/jobs/nightly"}, "nightly"}},
         {"pbs.service"}},
        {"ServicesWithParts",
         {{"systemd-udevd.service", {"system.slice/systemd-udevd.service/udev"}},
          {"mail.service", {"system.slice/mail.service/main", "system.slice/mail.service/queue"}},
          {"systemd-nspawn@box.service",
           {"machine.slice/systemd-nspawn@box.service/supervisor",
            "machine.slice/systemd-nspawn@box.service/payload/system.slice/cron.service"}}}},
        {"PlainCgroups",
         {{"tenants", {"tenants"}},
          {"tenants/acme1/web", {"tenants/acme1/web"}, "web"},
          {"tenants/acme1/db", {"tenants/acme1/db"}},
          {"boxes/red", {"boxes/red/init.scope", "boxes/red/system.slice/cron.service"}}},
         {"tenants/acme1", "boxes"}},
    };
}

// Every cgroup of the layout has one task, and they run one after another.
struct Layouts : testing::TestWithParam<Layout> {
    void make_tasks() {
        for (const Workload& workload : GetParam().workloads)
            for (const std::string& path : workload.cgroups)
                tasks.emplace_back(workload.name.empty() ? kOtherMonitor : workload.name,
                                   &world.spawn({}, nullptr, &world.make_cgroup(path)));
    }

    // The scene's checkers know monitors only by their paths, so these tests check the times.
    Client& open(std::vector<Pattern> patterns = {every_workload()}) {
        scene.checks = false;
        return scene.open(scene.declare({.patterns = std::move(patterns)}));
    }

    // Returns the CPU time of each workload.
    std::map<std::string, uint64_t> run_tasks() {
        std::map<std::string, uint64_t> ran_ns = {{std::string(kOtherMonitor), 0}};
        world.pass(200 * kMillisecond);
        for (const auto& [name, task] : tasks) {
            world.start(*task);
            world.pass(world.between(10, 50) * kMillisecond);
            world.stop(*task);
            world.pass(kMillisecond);  // The ledger gives even an empty slice a nanosecond.
            ran_ns[name] += task->ran_ns;
        }
        return ran_ns;
    }

    std::map<std::string, uint64_t> rows(Client& client) {
        scene.close(client);
        EXPECT_EQ(scene.failure, "");
        std::map<std::string, uint64_t> busy_ns;
        for (const Record& record : client.records) {
            const auto* it = std::get_if<Sample>(&record);
            if (it == nullptr || !it->summary) continue;
            EXPECT_TRUE(busy_ns.emplace(it->monitor, it->busy_ns).second) << it->monitor;
        }
        return busy_ns;
    }

    Scene scene;
    World& world = scene.world;
    Process process{world, scene.resctrl};
    ControlModel kernel{world, scene.resctrl, {}};
    Controls controls = open_sim_controls(process, kernel);
    std::vector<std::pair<std::string, Task*>> tasks;
};

TEST_P(Layouts, EachWorkloadIsOneRow) {
    make_tasks();
    Client& client = open();
    const auto ran_ns = run_tasks();
    EXPECT_EQ(rows(client), ran_ns);
}

TEST_P(Layouts, AlsoIfItIsBornDuringTheRun) {
    Client& client = open();
    make_tasks();
    auto ran_ns = run_tasks();
    for (const std::string& name : GetParam().idle_if_born) ran_ns[name] = 0;
    EXPECT_EQ(rows(client), ran_ns);
}

TEST_P(Layouts, WhyFindsItsVictimUnderTheNameOfItsRow) {
    make_tasks();
    std::vector<Pattern> patterns = {every_workload()};
    std::set<std::string> names = {std::string(kOtherMonitor)};
    for (const Workload& workload : GetParam().workloads) {
        for (const std::string& typed : {workload.name, workload.typed}) {
            if (typed.empty()) continue;
            const Result<Located> victim = locate(*controls.cgroups, typed);
            ASSERT_TRUE(victim) << typed << ": " << victim.error().message;
            EXPECT_EQ(name_as(victim->identity, victim->pattern.kind), workload.name);
            patterns.push_back(victim->pattern);
            add_neighbours(patterns, victim->identity.path);
            names.insert(workload.name);
        }
    }
    for (const auto& [name, busy_ns] : rows(open(patterns)))
        EXPECT_EQ(names.erase(name), 1) << name;
    EXPECT_THAT(names, IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Hosts, Layouts, testing::ValuesIn(layouts()),
                         [](const auto& it) { return it.param.title; });

using Workloads = Layouts;

TEST_F(Workloads, ASliceHasARowOnlyForTasksOfItsOwn) {
    for (const auto& [name, path] : {std::pair("batch.slice", "batch.slice"),
                                     std::pair("etl.service", "batch.slice/etl.service")})
        tasks.emplace_back(name, &world.spawn({}, nullptr, &world.make_cgroup(path)));
    world.make_cgroup("empty.slice");
    Client& client = open();
    const auto ran_ns = run_tasks();
    EXPECT_EQ(rows(client), ran_ns);
}

TEST_F(Workloads, ANameThatSeveralHaveIsRefused) {
    for (const char digit : {'a', 'b'})
        world.make_cgroup("nomad.slice/" + uid(digit) + ".web.scope");
    EXPECT_THAT(locate(*controls.cgroups, "web").error().message,
                HasSubstr("could be web-aaaaaaaa or web-bbbbbbbb"));
}

// A victim, and a neighbour that streams through its cache.
struct Suspects : testing::Test {
    Suspects() { stage.run(stage.add(kVictim, 0, {15 << 20, 4, 0.02})); }

    Verdict confirm(const Pattern& pattern = every_workload()) {
        stage.open_patterns({pattern, {.glob = kVictim}});
        return verdict_of(
            ask_why(stage, stage.controls, stage.store, {kVictim, 2 * kSecond, Depth::kConfirm})
                .value());
    }
    [[nodiscard]] std::set<std::string> frozen() const {
        std::set<std::string> cgroups;
        for (const ControlModel::Pause& pause : stage.kernel.pauses) cgroups.insert(pause.cgroup);
        return cgroups;
    }

    Stage stage{1, {.ways = 6}};
};

TEST_F(Suspects, ABusyGuestIsFrozenWithoutItsQuietSibling) {
    stage.run(stage.add("qemu.slice/101.scope", 1, {.stream = 10}));
    stage.add("qemu.slice/100.scope", 2, {});
    const Verdict verdict = confirm();
    ASSERT_EQ(verdict.suspects.size(), 1);
    EXPECT_EQ(verdict.suspects[0].monitor, "101");
    EXPECT_EQ(verdict.suspects[0].confirmed, true);
    EXPECT_EQ(frozen(), std::set<std::string>{"qemu.slice/101.scope"});
}

TEST_F(Suspects, AMonitorThatHoldsTwoWorkloadsIsNeverFrozen) {
    stage.run(stage.add("qemu.slice/101.scope", 1, {.stream = 10}));
    stage.add("qemu.slice/100.scope", 2, {});
    const Verdict verdict = confirm({PatternKind::kCgroup, "qemu.slice"});
    EXPECT_THAT(verdict.text,
                Contains(HasSubstr("more than one workload, such as 100.scope and 101.scope")));
    EXPECT_EQ(stage.kernel.changes, 0);
}

TEST_F(Suspects, APodWithoutACgroupIsFrozenWholeAndWithoutItsRuntime) {
    for (const char container : {'1', '2'}) {
        Identity identity = identify(in_containerd('a', container));
        identity.pod_namespace = "shop";
        identity.pod = "batch";
        stage.world.named[identity.path] = identity;
    }
    stage.run(stage.add(in_containerd('a', '1'), 1, {.stream = 10}));
    stage.add(in_containerd('a', '2'), 2, {});
    stage.add(in_containerd('b', '3'), 3, {});
    stage.add("system.slice/containerd.service", 4, {});
    const Verdict verdict = confirm();
    ASSERT_EQ(verdict.suspects.size(), 1);
    EXPECT_EQ(verdict.suspects[0].monitor, "shop/batch");
    EXPECT_EQ(verdict.suspects[0].confirmed, true);
    EXPECT_EQ(frozen(), (std::set{in_containerd('a', '1'), in_containerd('a', '2')}));
}

}  // namespace
}  // namespace rdt::sim
