#include "machine/linux/runtime_names.h"

#include <sys/stat.h>

#include "unit/machine/fake_tree.h"

namespace rdt {
namespace {

struct RuntimeNames : FakeTree {
    [[nodiscard]] std::string name(const std::string& path,
                                   PatternKind kind = PatternKind::kContainer) const {
        Identity identity = identify(path);
        read_runtime_names(root, {&identity, 1});
        return name_as(identity, kind);
    }

    std::string uid = std::string(32, 'a');
    std::string id = std::string(64, 'c');
    std::string pod = "kubepods/pod" + uid;
    std::string bundles = "run/containerd/io.containerd.runtime.v2.task/";
    std::string docker = "var/lib/docker/containers/" + id + "/config.v2.json";
};

TEST_F(RuntimeNames, TheKubeletsLogsNameAPodAndItsContainers) {
    put("var/log/pods/shop_web-7_" + uid + "/app/0.log", "");
    EXPECT_EQ(name(pod, PatternKind::kPod), "shop/web-7");
    EXPECT_EQ(name(pod + "/" + id), id);
    put("var/log/containers/web-7_shop_side-car-" + id + ".log", "");
    EXPECT_EQ(name(pod + "/" + id), "shop/web-7/side-car");
}

TEST_F(RuntimeNames, ContainerdsBundlesNameContainersAndTellSandboxes) {
    const std::string notes = R"({"annotations": {"io.kubernetes.cri.sandbox-name": "web",
        "io.kubernetes.cri.sandbox-namespace": "shop", "io.kubernetes.cri.container-)";
    put(bundles + "k8s.io/" + id + "/config.json", notes + R"(name": "app"}})");
    EXPECT_EQ(name(pod + "/" + id), "shop/web/app");
    put(bundles + "k8s.io/" + id + "/config.json", notes + R"(type": "sandbox"}})");
    EXPECT_EQ(name(pod + "/" + id), "");

    put(bundles + "default/redis/config.json", "{}");
    EXPECT_EQ(name("default/redis"), "redis");
    put(bundles + "default/" + id + "/config.json", R"({"annotations": {"nerdctl/name": "db"}})");
    EXPECT_EQ(name("default/" + id), "db");
}

TEST_F(RuntimeNames, DockersRootMayBeMovedOrLinked) {
    put("data/containers/" + id + "/config.v2.json", R"({"Name": "/web"})");
    put("etc/docker/daemon.json", R"({"data-root": "/link"})");
    std::filesystem::create_symlink("/data", root + "/link");
    EXPECT_EQ(name("docker/" + id), "web");
}

TEST_F(RuntimeNames, PodmanListsItsContainers) {
    put("var/lib/containers/storage/vfs-containers/containers.json",
        R"([7, {"id": "x"}, {"names": ["db"], "id": ")" + id + R"("}])");
    EXPECT_EQ(name("machine.slice/libpod-" + id + ".scope"), "db");
}

TEST_F(RuntimeNames, ABadFileLeavesTheId) {
    for (const std::string& text :
         {std::string(R"({"Name": "/we)"), std::string(R"({"Name": 7})"),
          std::string(R"({"Name": "shop/web"})"), std::string(100'000, '['),
          R"({"Name": ")" + std::string(254, 'x') + R"("})"}) {
        put(docker, text);
        EXPECT_EQ(name("docker/" + id), id);
    }
    std::filesystem::remove(root + "/" + docker);
    ASSERT_EQ(::mkfifo((root + "/" + docker).c_str(), 0600), 0);
    EXPECT_EQ(name("docker/" + id), id);
}

}  // namespace
}  // namespace rdt
