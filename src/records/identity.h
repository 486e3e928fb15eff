// What a cgroup stands for: a systemd unit, a pod or a container. And which patterns match it.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "records/request.h"

namespace rdt {

struct Identity {
    // From the path alone. A cgroup inside a pod or a container has their ids too.
    std::string path;
    std::string unit;  // if it is one of the system's own units
    std::string pod_uid;
    std::string container_id;
    bool is_pod = false;
    bool is_container = false;

    // From what the runtime leaves on the host; empty until then.
    std::string pod_namespace;
    std::string pod;
    std::string container;
    bool sandbox = false;  // the container that only holds its pod's namespaces
    // Why a file with one of those names could not be read. Empty if none has been written yet.
    std::string unreadable;

    [[nodiscard]] bool lacks_pod() const { return !pod_uid.empty() && pod.empty(); }
    [[nodiscard]] bool lacks_container() const {
        return !container_id.empty() && container.empty() && !sandbox;
    }
    bool operator==(const Identity&) const = default;
};

Identity identify(std::string_view cgroup_path);

// Whether a pattern of this kind would name it by its id, for now.
bool is_nameless(const Identity& identity, PatternKind kind);
// What a pattern of this kind calls it; empty if it is no such thing.
std::string name_as(const Identity& identity, PatternKind kind);

enum class Match : uint8_t { kNo, kOnceNamed, kYes };
Match match(const Pattern& pattern, const Identity& identity);

// Whether a name fits a pattern for units, pods or containers, as people shorten it.
bool fits_name(const Pattern& pattern, const std::string& name);
// "redis" for redis.service, and "web" for shop/web.
bool is_short_for(std::string_view typed, const std::string& name);
bool has_wildcard(std::string_view glob);
std::string escape_glob(std::string_view text);

// As it was typed: "--unit redis".
std::string flag_of(const Pattern& pattern);
// For a pattern that matches none of these: what its user may have meant, or nothing.
std::string suggest(const Pattern& pattern, std::span<const Identity> cgroups);

}  // namespace rdt
