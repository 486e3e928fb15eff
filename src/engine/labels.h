// Which monitors a thread belongs to. BPF knows a thread by two labels: a tag, which stands for the
// process and thread monitors that cover it, and a scope, for the cgroup monitors.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "engine/roster.h"
#include "machine/linux/bpf_ledger.h"

namespace rdt {

class Labels {
public:
    struct Tag {
        Monitors monitors;
        HomeId origin = 0;  // the foreign group that the thread was stolen from
        auto operator<=>(const Tag&) const = default;
    };

    Labels(BpfLedger& ledger, const Roster& roster) : ledger_(ledger), roster_(roster) {}

    // Tags the threads of new process and thread monitors. Fails if one of their ids is no task.
    Result<> tag_targets(std::span<const MonitorId> monitors);
    Result<> set_origin(ledger_thread& thread, HomeId origin);

    Result<> add_cgroup(MonitorId monitor, const Cgroup& cgroup);
    Result<> move_cgroup(MonitorId monitor, const Cgroup& from, const Cgroup& to);
    void forget(const Monitors& monitors);

    // Frees the labels that nothing has borne since well before `round`.
    void collect(std::span<ledger_thread> census, uint64_t round);

    [[nodiscard]] const Tag& tag(uint16_t id) const;
    [[nodiscard]] Monitors monitors(uint16_t tag, uint16_t scope) const;
    // Changes whenever monitors() may answer differently.
    [[nodiscard]] uint64_t version() const { return version_; }

private:
    struct TagEntry {
        Tag tag;
        ledger_heirs heirs{};
        uint64_t unseen_since = 0;  // a round, or 0
    };
    struct Scope {
        Cgroup cgroup;
        Monitors monitors;  // of this very cgroup
        bool retired = false;
        uint64_t unseen_since = 0;
    };

    void retire(Scope& scope);
    Result<uint16_t> intern(const Tag& tag);
    Result<bool> tag_once(std::span<const MonitorId> monitors, bool first);

    BpfLedger& ledger_;
    const Roster& roster_;
    Tag none_;
    std::map<uint16_t, TagEntry> tags_;
    std::map<Tag, uint16_t> tag_ids_;
    std::map<uint16_t, Scope> scopes_;
    std::map<uint64_t, uint16_t> scope_ids_;  // by cgroup id
    uint16_t last_tag_ = 0;
    uint16_t last_scope_ = 0;
    uint64_t version_ = 0;
};

}  // namespace rdt
