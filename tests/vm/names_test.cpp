// Targets by name, with the files that runtimes leave behind. tests/node has the real runtimes.
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "vm/serving.h"
#include "vm/support/figures.h"

namespace rdt::vm {
namespace {

using Names = VmTest;
using testing::HasSubstr;

Cgroup make_pod(char digit, const std::string& name) {
    const std::string uid(32, digit);
    std::filesystem::create_directories(fmt::format("/var/log/pods/shop_{}_{}", name, uid));
    return Cgroup("kubepods/pod" + uid);
}

// Runs a new process in the cgroup, once that has its RMID.
Ledger work_in(const Cgroup& cgroup, RdtTrace& trace, const std::string& monitor) {
    Workload work({.cpus = {1}});
    cgroup.add(work.pid());
    wait_until("its slot", [&] { return in_slots(work); });
    trace.wait_for_new_sample(monitor);
    work.run(20);
    return work.stop();
}

TEST_F(Names, AUnitAndAPodAreFollowedFromTheirBirthAndOverARestart) {
    RdtTrace trace({"stat", "-j", "-I", "100", "--unit", " Redis/", "--pod", "web"});
    trace.wait_for_output("--unit Redis matches nothing yet");
    Ledger redis;
    for (int life = 0; life < 2; life++) {
        const Cgroup unit("system.slice/redis.service");
        redis = redis + work_in(unit, trace, "redis.service");
        unit.remove();
    }
    const Ledger web = work_in(make_pod('a', "web"), trace, "shop/web");
    make_pod('b', "db");
    const Report report = trace.stop();
    EXPECT_EQ(report.of_type("summary").size(), 2U);
    EXPECT_THAT(report.summary("redis.service")["mbm_total_bytes"], Estimates(redis.total(), 0.02));
    EXPECT_THAT(report.summary("shop/web")["mbm_total_bytes"], Estimates(web.total(), 0.02));
}

TEST_F(Names, SlowMistakesAreExplained) {
    const Cgroup redis("system.slice/redis.service");
    const auto said = [](const Args& arguments) {
        return run(Args{"rdt-trace", "stat", "--duration", "10ms"} + arguments).err;
    };
    EXPECT_THAT(said({"-G", "redis.service"}), HasSubstr("use --unit redis.service"));
    EXPECT_THAT(
        said({"--for-each-cgroup", "redis.service,system.slice/.*"}),
        testing::AllOf(HasSubstr("use --unit redis.service"), HasSubstr("'system.slice/*'")));
    const std::string v1 = scratch_path("v1");
    shell(fmt::format("mkdir {0} && mount -t cgroup -o none,name=old old {0}", v1));
    EXPECT_THAT(said({"-G", v1 + "/web"}), HasSubstr("cgroup v1"));
    EXPECT_THAT(
        run({"unshare", "-m", "sh", "-c", "umount /sys/fs/cgroup; rdt-trace stat --unit a"}).err,
        HasSubstr("this host uses cgroup v1"));
    shell("umount " + v1);
}

TEST_F(Names, SlowAVictimAloneBringsItsNeighbours) {
    const Cgroup redis("system.slice/redis.service");
    make_pod('a', "web");
    const Report report =
        RdtTrace({"stat", "-j", "--duration", "1s", "--victim", "redis"}).finish();
    EXPECT_FALSE(report.summary("redis.service")["suspects"].is_null());
    EXPECT_EQ(report.summary("shop/web")["kind"], "cgroup");
}

std::string replaced(std::string text, const std::map<std::string, std::string>& values) {
    for (const auto& [name, value] : values)
        for (size_t at = 0; (at = text.find(name, at)) != std::string::npos; at += value.size())
            text.replace(at, name.size(), value);
    return text;
}

TEST_F(Names, SlowEveryQueryOfTheDashboardFindsData) {
    Workload web({.cpus = {0}, .sleep_us = 20'000, .occupancy_lines = 10});
    make_pod('a', "web").add(web.pid());
    Serving server({"--listen", "127.0.0.1:9910", "-I", "200", "--pod", "*", "--unit", "typo"});
    web.start();
    const std::string config = scratch_path("prometheus.yml");
    std::ofstream(config) << "scrape_configs: [{job_name: rdt, scrape_interval: 1s, "
                             "static_configs: [{targets: ['127.0.0.1:9910']}]}]";
    Process prometheus({"prometheus", "--config.file=" + config,
                        "--web.listen-address=127.0.0.1:9090",
                        "--storage.tsdb.path=" + scratch_path("data")});

    std::vector<std::string> queries = {R"(rdt_pattern_unmatched{pattern="--unit typo"})",
                                        "rdt_enabled_seconds_total{monitor=\"(other)\"}"};
    const auto dashboard =
        nlohmann::json::parse(std::ifstream(SOURCE_DIR "/scripts/packaging/dashboard.json"));
    for (const auto& panel : dashboard["panels"])
        for (const auto& target : panel.value("targets", nlohmann::json::array()))
            queries.push_back(target["expr"]);
    EXPECT_GT(queries.size(), 15U);
    for (const std::string& query : queries) {
        std::string encoded;
        for (const char c : replaced(query, {{"$instance", "127.0.0.1:9910"},
                                             {"$namespace", "shop"},
                                             {"$pod", "web"},
                                             {"$__rate_interval", "1m"}}))
            encoded += fmt::format("%{:02x}", static_cast<unsigned char>(c));
        const auto answered = [&] {
            const std::string url = "http://127.0.0.1:9090/api/v1/query?query=" + encoded;
            const std::string answer = run({"busybox", "wget", "-qO-", url}).out;
            return answer.find(R"("value":[)") != std::string::npos &&
                   answer.find("NaN") == std::string::npos;
        };
        prometheus.wait_while_running(query, answered, 3 * kDeadline);
    }
}

}  // namespace
}  // namespace rdt::vm
