// Which monitors each of the ledger's labels stands for.
//
// BPF knows a thread by three labels:
//   - Its tag stands for the process and thread monitors that cover it. A child inherits it.
//   - Its scope stands for the path of its nearest monitored cgroup.
//   - Its name label stands for the name of its process, if a monitor follows that name.
//
// The ledger reports CPU time under these labels some time after it was spent. So a label that goes
// out of use keeps its meaning until all that time has arrived.
#pragma once

#include <array>
#include <map>
#include <span>
#include <unordered_map>

#include "engine/bits_map.h"
#include "engine/monitor_table.h"
#include "machine/ledger.h"

namespace rdt {

struct TaskLabels {
    uint16_t tag = 0;
    uint16_t scope = 0;
    uint8_t name = 0;

    static TaskLabels of(const ledger_key& key) { return {key.tag, key.scope, name_label(key)}; }
    static TaskLabels of(const ledger_thread& it) { return {it.tag, it.scope, it.name}; }
    [[nodiscard]] uint64_t bits() const {
        return uint64_t{name} << 32 | uint64_t{tag} << 16 | scope;
    }
    bool operator==(const TaskLabels&) const = default;
};

struct Tag {
    Monitors monitors;
    HomeId stolen_from = 0;  // The foreign group that the thread was in before --steal took it.
    auto operator<=>(const Tag&) const = default;
};

class Labels {
public:
    // A path of the cgroup hierarchy that has monitors.
    struct Path {
        Monitors monitors;
        uint64_t cgroup = 0;  // The id of the cgroup at that path, or 0 while there is none.
        uint16_t scope = 0;
        uint64_t changed_round = 0;  // The round in which `cgroup` last changed.
    };
    using Paths = std::map<std::string, Path, std::less<>>;
    struct Name {
        std::string text;  // This is empty while the label is free.
        Monitors monitors;
    };

    Labels(const EngineTime& time, const MonitorTable& monitors, Ledger& ledger)
        : time_(time), monitors_(monitors), ledger_(ledger) {}

    [[nodiscard]] Monitors monitors_of(TaskLabels labels) const;
    // This number changes whenever the meaning of a label may have changed.
    [[nodiscard]] uint64_t version() const { return version_; }
    // Call this when a monitor has been named or shown, has lost one of its cgroups, or has been
    // matched by another pattern.
    void reconsider(const Monitor& monitor);
    // Changes of tags and scopes reach BPF only when this is called.
    Result<> flush();
    [[nodiscard]] bool scopes_flushed() const { return new_scopes_.empty(); }
    void remove_monitors(const Monitors& ids);

    // Tags.
    [[nodiscard]] const Tag& tag(uint16_t id) const;
    Result<> retag(ledger_thread& thread, const Tag& tag);
    // `threads` must list every thread that has a tag. Tags that stand for nothing are taken off.
    void expire_tags(std::span<ledger_thread> threads);

    // Scopes.
    [[nodiscard]] const Paths& paths() const { return paths_; }
    [[nodiscard]] std::optional<std::string> path_of_cgroup(uint64_t cgroup) const;
    // Those of the monitor's paths at which there is a cgroup now.
    [[nodiscard]] std::vector<std::string> live_paths(const Monitor& monitor) const;
    void add_path(Monitor& monitor, const std::string& path);
    // Says which cgroup is at a monitored path now. 0 means none.
    Result<> bind_path(const std::string& path, uint64_t cgroup);
    // BPF gives each new cgroup a temporary scope. It is taken away again soon, unless the cgroup
    // has been given a scope of its own by then.
    void add_newborn(const CgroupChange& birth);
    void replace_newborn(uint16_t scope) { scopes_[scope].cgroup = 0; }
    // Notes that time has arrived under this scope. Returns true, once in a round, if the scope is
    // retired, which means that a task has kept it by never switching.
    bool note_scope_in_use(uint16_t scope);
    void expire_scopes();

    // Process names.
    Result<> watch_name(const Monitor& monitor);
    [[nodiscard]] const Name& name(uint8_t label) const { return names_[label]; }

    void verify() const;

private:
    struct TagEntry {
        Tag tag;
        ledger_heirs heirs{};
        uint64_t unused_since = 0;  // A round, or 0 while some thread has the tag.
    };
    struct Scope {
        std::string path;
        uint64_t cgroup = 0;         // The cgroup that BPF gives this scope to, if any.
        uint64_t retired_round = 0;  // Since this round, it is kept only for time yet to arrive.
        mutable std::optional<Monitors>
            monitors;  // Those of `path`, once they have been looked up.
    };
    struct Retag {
        uint32_t tid = 0;
        uint16_t from = 0;
        uint16_t to = 0;
    };

    Result<uint16_t> id_of(const Tag& tag);
    [[nodiscard]] Monitors monitors_at(std::string_view path) const;
    void forget_changed_paths() const;
    void leave_path(MonitorId id, const std::string& path);

    const EngineTime& time_;
    const MonitorTable& monitors_;
    Ledger& ledger_;
    uint64_t version_ = 0;

    Tag no_tag_;
    std::map<uint16_t, TagEntry> tags_;
    std::map<Tag, uint16_t> tag_ids_;
    uint16_t last_tag_ = 0;

    BitsMap<Scope> scopes_;
    // The scopes at and below these paths have to look up their monitors again.
    mutable std::vector<std::string> changed_paths_;
    Paths paths_;
    std::unordered_map<uint64_t, std::string> path_of_cgroup_;
    uint16_t last_scope_ = 0;

    std::array<Name, LEDGER_MAX_NAMES> names_;

    // The changes that flush() has yet to make. A scope of 0 takes the cgroup's scope away.
    std::vector<uint16_t> new_tags_;
    std::vector<Retag> retags_;
    std::vector<std::pair<uint64_t, uint16_t>> new_scopes_;
};

}  // namespace rdt
