// The commands that a verdict advises for a victim that loses CPU time.
#include <gmock/gmock.h>

#include "unit/output/waiting.h"

namespace rdt {
namespace {

using namespace synthetic;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string into(const std::string& value, const std::string& file) {
    return "echo " + value + R"sh( > "$(findmnt -fnt cgroup2 -o TARGET)")sh" + file;
}

TEST_F(Waiting, AQuotaIsRaisedWhereItIsSet) {
    steady(200 * kMs, {quota("system.slice", "system.slice", 800 * kMs)});
    EXPECT_THAT(commands, ElementsAre("systemctl set-property system.slice CPUQuota=120%"));
    monitors = {cgroup("web", "my web")};
    steady(200 * kMs, {quota("my web/app", "my web/app", 800 * kMs)});
    EXPECT_THAT(commands, ElementsAre(into("'120000 100000'", "'/my web/app/cpu.max'")));
    monitors = {pod("web", 'a', "kubepods/pod")};
    monitors[0].container = "app";
    steady(200 * kMs, {quota("shop/web", monitors[0].target, 800 * kMs)});
    EXPECT_THAT(
        commands,
        ElementsAre(testing::EndsWith(
            R"('{"spec":{"containers":[{"name":"app","resources":{"requests":{"cpu":"1200m"},"limits":{"cpu":"1200m"}}}]}}')")));
}

TEST_F(Waiting, AQuotaIsRaisedToWhatTheVictimWantsWhileItWorks) {
    steady(50 * kMs, {quota("system.slice", "system.slice", 200 * kMs)});
    EXPECT_THAT(commands, ElementsAre("systemctl set-property system.slice CPUQuota=120%"));
}

TEST_F(Waiting, AQuotaOnCgroupV1IsRaisedInThatHierarchy) {
    const auto on_v1 = [](const std::string& path) {
        WaitPart part = quota(path, path, 800 * kMs);
        part.quota.value().on_v1 = true;
        return part;
    };
    steady(200 * kMs, {on_v1("system.slice")});
    EXPECT_THAT(commands, ElementsAre("systemctl set-property system.slice CPUQuota=120%"));
    steady(200 * kMs, {on_v1("my web")});
    EXPECT_THAT(text, HasSubstr("(cpu.cfs_quota_us is 20000)"));
    EXPECT_THAT(commands,
                ElementsAre(R"sh(echo 120000 > "$(findmnt -fnt cgroup -O cpu -o TARGET)")sh"
                            "'/my web/cpu.cfs_quota_us'"));
}

TEST_F(Waiting, AgainstACrowdTheVictimIsStrengthenedAndNoMinorCulpritIsMoved) {
    monitors = {cgroup("web", "web"), cgroup("db", "db")};
    weight.reset();
    const auto beside_jobs = [&](int jobs) {
        std::vector<WaitPart> parts = {behind("db", 150 * kMs)};
        for (int job = 0; job < jobs; job++)
            parts.push_back(behind("ci/job-" + std::to_string(job), 25 * kMs));
        steady(400 * kMs, parts);
    };
    beside_jobs(14);
    EXPECT_THAT(accused, Contains("db"));
    EXPECT_THAT(text, HasSubstr("70% of its waiting behind others was spread over many small or "
                                "short-lived neighbours, mostly in ci, so"));
    EXPECT_THAT(commands, ElementsAre(HasSubstr("+cpu"), HasSubstr("/web/cpu.weight")));
    beside_jobs(4);
    EXPECT_THAT(text, HasSubstr("The next step deals with only 60% of its waiting"));
    EXPECT_THAT(commands, ElementsAre(HasSubstr("/db -name cgroup.threads")));
}

TEST_F(Waiting, ANameWithAControlCharacterGetsNoCommandButOneThatSystemdEscapedDoes) {
    monitors = {cgroup("web", R"(we\x0ab)"), cgroup("hog", "hog")};
    beside("hog");
    EXPECT_THAT(commands, IsEmpty());
    EXPECT_THAT(text, HasSubstr("Next: reserve 1.0 CPUs for it"));
    monitors = {unit(R"(my\x2dweb.service)"), unit("hog.service")};
    beside("hog.service");
    EXPECT_THAT(commands,
                ElementsAre(R"(systemctl set-property 'my\x2dweb.service' CPUWeight=1000)"));
}

TEST_F(Waiting, TheWeightIsRaisedWhereTheTwoAreSiblings) {
    monitors[1] = cgroup("batch", "batch/job");
    beside("batch");
    EXPECT_THAT(commands, ElementsAre("systemctl set-property system.slice CPUWeight=1000"));
    monitors[0] = cgroup("web", "batch/it's $(web)");
    beside("batch");
    EXPECT_THAT(commands, ElementsAre(into("1000", R"('/batch/it'\''s $(web)/cpu.weight')")));
}

TEST_F(Waiting, WithoutAUsableWeightTheCulpritIsMovedOrLimited) {
    monitors = {cgroup("web", "web"), cgroup("hog", "hog")};
    others["hog"].busy_ns = 3 * kSecond;
    weight.reset();
    beside("hog");
    EXPECT_THAT(commands,
                ElementsAre(testing::EndsWith(
                    "/hog -name cgroup.threads -exec cat {} + | xargs -rn1 taskset -pc 1-3")));
    beside("[g++ x]");
    EXPECT_THAT(commands, ElementsAre(R"(pgrep -wx -- 'g\+\+ x' | xargs -rn1 taskset -pc 1-3)"));
    victims_cpus = {0, 1, 2, 3};
    beside("hog");
    EXPECT_THAT(commands, ElementsAre(into("+cpu", "/cgroup.subtree_control"),
                                      into("1000", "/web/cpu.weight")));
    weight = 10'000;
    others["hog"].cpu_weight = 100;
    beside("hog");
    EXPECT_THAT(commands, ElementsAre(into("'150000 100000'", "/hog/cpu.max")));
}

TEST_F(Waiting, APodRaisesItsRequestAndLearnsWhetherTheCulpritTookMoreThanItsOwn) {
    monitors = {pod("web", 'a'), pod("batch", 'b')};
    weight = 4;
    others["shop/batch"].busy_ns = 1900 * kMs;
    others["shop/batch"].cpu_weight = 20;  // The kubelet gives this to a request of 500m.
    beside("shop/batch");
    EXPECT_THAT(text, HasSubstr("shop/batch requests about 0.50 CPUs and used 1.90 CPUs, which is "
                                "more than its share"));
    EXPECT_THAT(commands, ElementsAre(HasSubstr(R"(resources/requests/cpu","value":"1200m")")));
    others["shop/batch"].cpu_weight = 79;
    beside("shop/batch");
    EXPECT_THAT(text, HasSubstr("which is within its share"));
}

}  // namespace
}  // namespace rdt
