#include "serve/cgroup_labels.h"

#include <algorithm>

#include "base/text.h"

namespace rdt {
namespace {

bool made_of(std::string_view text, std::string_view characters) {
    return text.find_first_not_of(characters) == std::string_view::npos;
}

// "podUID" with the cgroupfs driver; "kubepods-burstable-podUID.slice", with underscores for
// dashes, with systemd's. A static pod's uid is a plain hash.
std::string pod_uid(std::string_view name) {
    if (name.ends_with(".slice"))
        name = name.substr(0, name.rfind('.')).substr(name.rfind('-') + 1);
    if (!name.starts_with("pod")) return {};
    std::string uid(name.substr(3));
    std::ranges::replace(uid, '_', '-');
    return (uid.size() == 32 || uid.size() == 36) && made_of(uid, "0123456789abcdef-") ? uid : "";
}

// "ID", "RUNTIME-ID.scope" or "SLICE:RUNTIME:ID". conmon only watches the container it is named
// for.
std::string_view container_id(std::string_view name) {
    if (name.find("conmon-") != std::string_view::npos) return {};
    if (name.ends_with(".scope")) name = name.substr(0, name.rfind('.'));
    name.remove_prefix(name.find_last_of("-:") + 1);
    return name.size() == 64 && made_of(name, "0123456789abcdef") ? name : "";
}

}  // namespace

std::map<std::string, std::string> cgroup_labels(std::string_view path) {
    std::map<std::string, std::string> labels;
    for (const std::string_view name : split(path, "/")) {
        if (name.ends_with(".service") || name.ends_with(".scope") || name.ends_with(".slice"))
            labels["unit"] = name;
        if (const auto uid = pod_uid(name); !uid.empty()) labels["pod_uid"] = uid;
        if (const auto id = container_id(name); !id.empty()) labels["container_id"] = id;
    }
    return labels;
}

}  // namespace rdt
