#include "machine/linux/runtime_names.h"

#include <dirent.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "base/text.h"

namespace rdt {
namespace {

using Json = nlohmann::json;

constexpr size_t kLongestName = 253;  // Kubernetes's own limit
constexpr size_t kLargestFile = 8 << 20;
constexpr std::string_view kBundles = "run/containerd/io.containerd.runtime.v2.task";

// A slash would let a name pass for another pod's.
std::string checked(std::string_view name) {
    return std::string(name.size() > kLongestName || name.find('/') != std::string_view::npos
                           ? std::string_view()
                           : name);
}

std::string text_at(const Json& object, const char* key) {
    const auto found = object.find(key);
    return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

// The host's files, each listed or parsed once.
class Files {
public:
    explicit Files(Fd root) : root_(std::move(root)) {}

    // /var/log/pods/NAMESPACE_POD_UID
    void name_pod(Identity& identity) {
        const auto parts = split(entry("var/log/pods", '_', identity.pod_uid), "_");
        if (parts.size() != 2 || checked(parts[0]).empty()) return;
        identity.pod_namespace = parts[0];
        identity.pod = checked(parts[1]);
    }

    void name_container(Identity& identity) {
        const std::string& id = identity.container_id;
        if (!identity.pod_uid.empty()) return name_in_pod(identity);
        const std::string docker = text_at(
            parse(fmt::format("{}/containers/{}/config.v2.json", docker_root(), id)), "Name");
        identity.container = checked(docker.substr(docker.starts_with('/') ? 1 : 0));
        if (identity.container.empty()) identity.container = checked(podman_name(identity));
        for (const std::string& space :
             identity.container.empty() ? list(std::string(kBundles)) : std::vector<std::string>())
            if (const std::string name = text_at(annotations(space, id), "nerdctl/name");
                !name.empty())
                identity.container = checked(name);
    }

    // containerd's own clients choose any id, and get the cgroup NAMESPACE/ID.
    void find_plain_container(Identity& identity) const {
        const auto parts = split(identity.path, "/");
        if (parts.size() != 2 || !open(fmt::format("{}/{}/config.json", kBundles, identity.path)))
            return;
        identity.container = checked(parts[1]);
        identity.is_container = !identity.container.empty();
    }

private:
    // A link on the host must not lead into this process's own root, nor a pipe make it wait.
    [[nodiscard]] Fd open(const std::string& path) const {
        const open_how how{.flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY,
                           .resolve = RESOLVE_IN_ROOT};
        return Fd(
            static_cast<int>(::syscall(SYS_openat2, root_.get(), path.c_str(), &how, sizeof how)));
    }

    [[nodiscard]] Json parse(const std::string& path) const {
        const Fd file = open(path);
        struct stat status{};
        if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
            std::cmp_greater(status.st_size, kLargestFile))
            return {};
        std::string text(static_cast<size_t>(status.st_size), '\0');
        if (::read(file.get(), text.data(), text.size()) != status.st_size) return {};
        // Names are near the top, and the rest would only take memory.
        const auto shallow = [](int depth, Json::parse_event_t, Json&) { return depth <= 3; };
        return Json::parse(text, shallow, /*allow_exceptions=*/false);
    }

    [[nodiscard]] std::vector<std::string> list(const std::string& path) const {
        struct Close {
            void operator()(DIR* it) const { ::closedir(it); }
        };
        std::vector<std::string> names;
        const Fd folder = open(path);
        const std::unique_ptr<DIR, Close> entries(
            folder ? ::fdopendir(::openat(folder.get(), ".", O_DIRECTORY | O_CLOEXEC)) : nullptr);
        // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream
        while (const dirent* found = entries ? ::readdir(entries.get()) : nullptr)
            if (found->d_name[0] != '.') names.emplace_back(found->d_name);
        return names;
    }

    // What comes before the separator, in the name of that folder's entry which ends so.
    const std::string& entry(const std::string& folder, char separator, const std::string& end) {
        const auto [listing, added] = listings_.try_emplace(folder);
        for (const std::string& name : added ? list(folder) : std::vector<std::string>())
            if (const size_t at = name.rfind(separator); at != std::string::npos)
                listing->second[name.substr(at + 1)] = name.substr(0, at);
        return listing->second[end];
    }

    [[nodiscard]] Json annotations(const std::string& space, const std::string& id) const {
        const Json bundle = parse(fmt::format("{}/{}/{}/config.json", kBundles, space, id));
        return bundle.contains("annotations") ? bundle["annotations"] : Json();
    }

    // containerd's bundle is there before the cgroup. The kubelet's link to the log,
    // POD_NAMESPACE_CONTAINER-ID.log, comes later, but for any runtime.
    void name_in_pod(Identity& identity) {
        const Json notes = annotations("k8s.io", identity.container_id);
        identity.sandbox = text_at(notes, "io.kubernetes.cri.container-type") == "sandbox";
        std::vector<std::string> names = {text_at(notes, "io.kubernetes.cri.sandbox-name"),
                                          text_at(notes, "io.kubernetes.cri.sandbox-namespace"),
                                          text_at(notes, "io.kubernetes.cri.container-name")};
        if (!identity.sandbox && names[2].empty()) {
            const auto parts =
                split(entry("var/log/containers", '-', identity.container_id + ".log"), "_");
            if (parts.size() == names.size()) names.assign(parts.begin(), parts.end());
        }
        identity.container = checked(names[2]);
        if (!identity.pod.empty() || checked(names[1]).empty()) return;
        identity.pod = checked(names[0]);
        identity.pod_namespace = names[1];
    }

    const std::string& docker_root() {
        if (docker_root_.empty())
            docker_root_ = text_at(parse("etc/docker/daemon.json"), "data-root");
        if (docker_root_.empty()) docker_root_ = "var/lib/docker";
        return docker_root_;
    }

    // A user's own containers are in user.slice/user-UID.slice, and are listed in their home.
    static std::string podman_root(const std::string& cgroup) {
        constexpr std::string_view kUsers = "user.slice/user-";
        if (!cgroup.starts_with(kUsers)) return "var/lib/containers/storage";
        const auto uid = parse_number(split(cgroup.substr(kUsers.size()) + ".x", ".").front());
        passwd user{};
        passwd* found = nullptr;
        std::array<char, 4096> strings{};
        if (uid.value_or(0) != 0)
            ::getpwuid_r(static_cast<uid_t>(uid.value_or(0)), &user, strings.data(), strings.size(),
                         &found);
        return found == nullptr ? "var/lib/containers/storage"
                                : fmt::format("{}/.local/share/containers/storage", user.pw_dir);
    }

    std::string podman_name(const Identity& identity) {
        const std::string root = podman_root(identity.path);
        const auto [names, added] = listings_.try_emplace(root);
        for (const std::string& store : added ? list(root) : std::vector<std::string>()) {
            if (!store.ends_with("-containers")) continue;
            for (const char* file : {"containers.json", "volatile-containers.json"})
                for (const Json& it : parse(fmt::format("{}/{}/{}", root, store, file)))
                    if (const Json::json_pointer first("/names/0");
                        it.contains(first) && it[first].is_string())
                        names->second[text_at(it, "id")] = it[first];
        }
        return names->second[identity.container_id];
    }

    Fd root_;
    std::string docker_root_;
    std::map<std::string, std::map<std::string, std::string>> listings_;  // by folder and id
};

}  // namespace

void read_runtime_names(const std::string& root, std::span<Identity> identities) {
    Result<Fd> folder = open_file(root, O_PATH | O_DIRECTORY);
    if (!folder) return;
    Files files(std::move(*folder));
    for (Identity& identity : identities) {
        if (identity.lacks_pod()) files.name_pod(identity);
        if (identity.lacks_container()) files.name_container(identity);
        if (!identity.is_container && identity.unit.empty()) files.find_plain_container(identity);
    }
}

}  // namespace rdt
