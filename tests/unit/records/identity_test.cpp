#include "records/identity.h"

#include <gmock/gmock.h>

namespace rdt {
namespace {

using testing::HasSubstr;
using enum PatternKind;

constexpr std::string_view kUid = "0a1b2c3d-1111-2222-3333-444455556666";
constexpr std::string_view kPodSlice =
    "kubepods-burstable-pod0a1b2c3d_1111_2222_3333_444455556666.slice";

std::string an_id() { return "cafe" + std::string(60, '0'); }

Identity app() {
    Identity identity = identify("kubepods/pod" + std::string(kUid) + "/" + an_id());
    identity.pod_namespace = "shop";
    identity.pod = "web";
    identity.container = "app";
    return identity;
}

TEST(Identity, KnowsPodsUnderEitherDriver) {
    for (const std::string& path :
         {"kubepods/besteffort/pod" + std::string(kUid),
          "kubepods.slice/kubepods-burstable.slice/" + std::string(kPodSlice),
          "system.slice/containerd.service/" + std::string(kPodSlice) +
              ":cri-containerd:" + an_id()})
        EXPECT_EQ(name_as(identify(path), kPod), kUid) << path;
    EXPECT_EQ(name_as(app(), kPod), "");
    EXPECT_EQ(name_as(identify("pods/podcast"), kPod), "");
}

TEST(Identity, KnowsContainersAndMachines) {
    for (const std::string& path :
         {"docker/" + an_id(), "system.slice/docker-" + an_id() + ".scope",
          "machine.slice/libpod-" + an_id() + ".scope", "libpod_parent/libpod-" + an_id()})
        EXPECT_EQ(name_as(identify(path), kContainer), an_id()) << path;
    for (const char* path : {R"(machine.slice/machine-qemu\x2d12\x2dbuild\x2d7.scope)",
                             "machine/qemu-12-build-7.libvirt-qemu"})
        EXPECT_EQ(name_as(identify(path), kContainer), "build-7") << path;
    for (const std::string& path : {"machine.slice/libpod-conmon-" + an_id() + ".scope",
                                    "machine.slice/libpod-" + an_id() + ".scope/container"})
        EXPECT_EQ(name_as(identify(path), kContainer), "") << path;
}

TEST(Identity, UnitsAreTheSystemsOwnAndSlicesOnlyOnRequest) {
    const auto matches = [](const char* glob, const char* path) {
        return match({kUnit, glob}, identify(path)) == Match::kYes;
    };
    for (const char* glob : {"redis", "Redis", "redis.service", "r*s", "*"})
        EXPECT_TRUE(matches(glob, "system.slice/redis.service")) << glob;
    EXPECT_TRUE(matches("getty@*", "system.slice/system-getty.slice/getty@tty1.service"));
    EXPECT_TRUE(matches("system.slice", "system.slice"));
    EXPECT_FALSE(matches("*", "system.slice"));
    EXPECT_FALSE(matches("redis", "system.slice/redis-server.service"));
    EXPECT_FALSE(matches("dbus", "user.slice/user-7.slice/user@7.service/dbus.service"));
}

TEST(Identity, AContainerMatchesByItsNameOrTheStartOfItsId) {
    for (const char* glob : {"app", "web/app", "shop/web/app", "shop/*", "*", "cafe00", "CAFE"})
        EXPECT_EQ(match({kContainer, glob}, app()), Match::kYes) << glob;
    for (const char* glob : {"web", "shop", "ca", "other/web/app"})
        EXPECT_EQ(match({kContainer, glob}, app()), Match::kNo) << glob;
    EXPECT_EQ(match({kContainer, "app"}, identify(app().path)), Match::kOnceNamed);
}

TEST(Identity, SuggestsWhatWasMeant) {
    const std::vector cgroups = {identify("system.slice"), identify("system.slice/redis.service"),
                                 identify("system.slice/cron.service"), app()};
    EXPECT_EQ(suggest({kUnit, "corn"}, cgroups), "the nearest is cron.service");
    EXPECT_EQ(suggest({kPod, "app"}, cgroups), "use --container app");
    EXPECT_EQ(suggest({kCgroup, "redis.service"}, cgroups), "use --unit redis.service");
    EXPECT_EQ(suggest({kCgroup, "sytem.slice/*"}, cgroups), "the nearest is system.slice");
    EXPECT_THAT(suggest({kCgroup, "system.slice/.*"}, cgroups), HasSubstr("'system.slice/*'"));
}

TEST(Identity, ASuggestionSaysWhyNamesMayBeMissing) {
    std::vector cgroups = {identify("system.slice/cron.service"), identify("default/redis")};
    cgroups[1].unreadable = "cannot read a\nb";
    EXPECT_EQ(suggest({kContainer, "redis"}, cgroups),
              R"(some names may be missing: cannot read a\x0ab)");
    EXPECT_EQ(suggest({kPod, "redis"}, cgroups), "");
    EXPECT_EQ(suggest({kUnit, "corn"}, cgroups), "the nearest is cron.service");
}

}  // namespace
}  // namespace rdt
