#include "experiment/journal.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/text.h"
#include "machine/schemata.h"

namespace rdt {
namespace {

using Json = nlohmann::json;

std::string file_of(const Setting& it) {
    return it.folder + (it.resource.empty() ? "/cgroup.freeze" : "/schemata");
}

Result<uint64_t> value_of(Files& files, const Setting& it) {
    std::string text = TRY(files.read(file_of(it)));
    if (!it.resource.empty()) text = parse_schemata(text)[it.resource][it.l3];
    if (const auto value = parse_number(text, 16)) return *value;
    return fail(ENOENT, "{} no longer has {} {}", file_of(it), it.resource, it.l3);
}

Result<> put(Files& files, const Setting& it, uint64_t value) {
    return files.write(file_of(it), it.resource.empty()
                                        ? fmt::format("{}\n", value)
                                        : fmt::format("{}:{}={:x}\n", it.resource, it.l3, value));
}

// A thread that has exited in the meantime is no failure.
Result<> move_thread(Files& files, int tid, const std::string& class_folder) {
    Result<> moved = files.write(class_folder + "/tasks", fmt::format("{}\n", tid));
    return !moved && moved.error().code == ESRCH ? Result<>() : std::move(moved);
}

// A cgroup or a class that has been removed needs no undoing.
Result<> unless_gone(Result<> result) {
    const int code = result ? 0 : result.error().code;
    return code == ENOENT || code == ENODEV ? Result<>() : std::move(result);
}

// An experiment in a cgroup namespace knows a cgroup by another path than the host does. The inode
// is the same for both, and the kernel does not reuse it.
std::optional<std::string> find_cgroup(Files& files, const std::string& root, uint64_t inode) {
    for (std::vector<std::string> folders = {root}; !folders.empty();) {
        std::string folder = std::move(folders.back());
        folders.pop_back();
        if (files.inode(folder) == inode) return folder;
        for (const auto& name : files.folders_in(folder).value_or(std::vector<std::string>()))
            folders.push_back(fmt::format("{}/{}", folder, name));
    }
    return std::nullopt;
}

bool stays_below_its_mount(const std::string& path) {
    return (path.empty() || path.starts_with('/')) && path.find('\0') == std::string::npos &&
           (path + '/').find("/../") == std::string::npos;
}

}  // namespace

Journal::Journal(Files& files)
    : files_(files), cgroup_root_(files.cgroup_root()), resctrl_root_(files.resctrl_root()) {}

const std::string& Journal::root_of(Kind kind) const {
    return kind == Kind::kFreezer ? cgroup_root_ : resctrl_root_;
}

// The journal's folder is shared with containers, and their root user may be less trusted than the
// process that undoes the journal.
bool Journal::is_harmless(const Change& change) {
    const auto is_narrower = [&](uint64_t mask) { return (mask & ~change.usual) == 0; };
    switch (change.kind) {
        case Kind::kFreezer:
            return change.setting.resource.empty() && change.usual == 0;
        case Kind::kMask:
            return change.setting.resource.starts_with("L3") &&
                   std::ranges::all_of(change.ours, is_narrower);
        case Kind::kClass:
            return true;
    }
    return false;
}

// The format is CBOR, because a path need not be UTF-8.
Result<Journal> Journal::load(Files& files) try {
    Journal journal(files);
    const std::string bytes = TRY(files.load_journal());
    if (bytes.empty()) return journal;
    const Json json = Json::from_cbor(bytes);
    journal.until_ns_ = json.at("until_ns");
    for (const Json& it : json.at("changes")) {
        Change change = {it.at("kind"),
                         {it.at("folder"), it.at("resource"), it.at("l3")},
                         it.at("inode"),
                         it.at("usual"),
                         it.at("ours")};
        if (!stays_below_its_mount(change.setting.folder) || !is_harmless(change))
            return fail(EINVAL,
                        "the journal lists a change to '{}' that no experiment makes; `rdt-trace "
                        "doctor` says what to do",
                        printable(change.setting.folder));
        change.setting.folder.insert(0, journal.root_of(change.kind));
        journal.changes_.push_back(std::move(change));
    }
    return journal;
} catch (const Json::exception& error) {
    return fail(EINVAL, "the journal is damaged ({}); `rdt-trace doctor` says what to do",
                printable(error.what()));
}

Result<> Journal::save() {
    Json json = {{"until_ns", until_ns_}};
    for (const Change& it : changes_)
        json["changes"].push_back({{"kind", it.kind},
                                   {"folder", it.setting.folder.substr(root_of(it.kind).size())},
                                   {"resource", it.setting.resource},
                                   {"l3", it.setting.l3},
                                   {"inode", it.inode},
                                   {"usual", it.usual},
                                   {"ours", it.ours}});
    std::string bytes;
    if (!changes_.empty()) Json::to_cbor(json, bytes);
    return files_.save_journal(bytes);
}

Result<> Journal::renew(uint64_t time_ns) {
    expire_at(time_ns);
    return save();
}

Result<> Journal::set(Kind kind, const Setting& setting, uint64_t usual, uint64_t value) {
    auto change = std::ranges::find(changes_, setting, &Change::setting);
    const uint64_t inode = files_.inode(setting.folder);
    const uint64_t now = TRY(value_of(files_, setting));
    if (change == changes_.end() ? now != usual
                                 : now != change->ours.back() || inode != change->inode) {
        // Drop the entry, so that the undo keeps the administrator's change.
        if (change != changes_.end()) changes_.erase(change);
        TRY(save());
        return fail(ESTALE, "something else has changed {}", printable(file_of(setting)));
    }
    if (now == value) return {};
    if (change == changes_.end()) change = changes_.insert(change, {kind, setting, inode, usual});
    change->ours = {now, value};
    TRY(save());
    TRY(put(files_, setting, value));
    if (now == usual) return {};
    // From now on, the earlier value can only be somebody else's choice.
    change->ours = {value};
    return save();
}

Result<> Journal::freeze(const std::string& cgroup_folder) {
    return set(Kind::kFreezer, {cgroup_folder}, 0, 1);
}

Result<> Journal::set_masks(const std::vector<MaskChange>& masks) {
    ChangeLock lock(files_);
    for (const MaskChange& it : masks) {
        TRY(lock.take());
        TRY(set(Kind::kMask, it.setting, it.usual, it.value));
    }
    return {};
}

Result<> Journal::make_class(const std::string& origin) {
    ChangeLock lock(files_);
    TRY(lock.take());
    if (files_.inode(class_folder()) != 0)
        return fail(EEXIST, "{} exists already; remove it if nothing uses it", class_folder());
    changes_.push_back({Kind::kClass, {origin}});
    TRY(save());
    return files_.make_folder(class_folder());
}

Result<> Journal::limit_class(const std::vector<std::string>& schemata_lines) {
    ChangeLock lock(files_);
    for (const std::string& line : schemata_lines) {
        TRY(lock.take());
        TRY(files_.write(class_folder() + "/schemata", line + '\n'));
    }
    return {};
}

Result<> Journal::move_to_class(const std::vector<int>& tids) {
    ChangeLock lock(files_);
    for (const int tid : tids) {
        TRY(lock.take());
        TRY(move_thread(files_, tid, class_folder()));
    }
    return {};
}

// A thread that is born meanwhile inherits the class, so this lists the class until it is empty.
Result<> Journal::empty_class(const std::string& origin, ChangeLock& lock) {
    constexpr int kPasses = 8;
    for (int pass = 0;; pass++) {
        lock.release();  // the listing walks every thread of the machine
        const std::vector<int> tids = TRY(ids_in(files_, class_folder() + "/tasks"));
        if (tids.empty()) return {};
        if (pass == kPasses)
            return fail(EBUSY, "cannot empty {}: it still has {} threads after {} passes",
                        class_folder(), tids.size(), kPasses);
        // If their class has been removed, they go where the kernel put its other threads.
        const std::string& home = files_.inode(origin) != 0 ? origin : resctrl_root_;
        Result<> all;
        for (const int tid : tids) {
            lock.take_for_undo();
            if (Result<> moved = move_thread(files_, tid, home); !moved && all)
                all = fail(EBUSY, "cannot move thread {} back from {}: {}", tid, class_folder(),
                           printable(moved.error().message));
        }
        TRY(std::move(all));
    }
}

Result<> Journal::restore(const Setting& setting, const Change& change) {
    const uint64_t now = TRY(value_of(files_, setting));
    if (now == change.usual || std::ranges::count(change.ours, now) == 0) return {};
    return put(files_, setting, change.usual);
}

Result<> Journal::revert(const Change& change, Keep keep, ChangeLock& lock) {
    const std::string& folder = change.setting.folder;
    if (change.kind == Kind::kClass) {
        TRY(empty_class(folder, lock));
        if (keep == Keep::kEmptyClass) return {};
        lock.take_for_undo();
        return files_.remove_folder(class_folder());
    }
    if (change.kind == Kind::kMask) lock.take_for_undo();
    if (files_.inode(folder) == change.inode) return restore(change.setting, change);
    if (change.kind == Kind::kFreezer)
        if (const auto found = find_cgroup(files_, cgroup_root_, change.inode))
            return restore({*found}, change);
    return {};
}

Result<> Journal::revert() {
    ChangeLock lock(files_);
    Result<> all;
    for (const Change& change : changes_ | std::views::reverse)
        if (Result<> done = unless_gone(revert(change, Keep::kNothing, lock)); !done && all)
            all = done;
    return all;
}

Result<> Journal::undo(Keep keep) {
    if (changes_.empty()) return {};
    ChangeLock lock(files_);
    Result<> all;
    for (size_t i = changes_.size(); i-- > 0;) {
        const Result<> done = unless_gone(revert(changes_[i], keep, lock));
        if (!done && all) all = done;
        if (done && (keep == Keep::kNothing || changes_[i].kind != Kind::kClass))
            changes_.erase(changes_.begin() + static_cast<std::ptrdiff_t>(i));
    }
    lock.release();
    const Result<> saved = save();
    return all ? saved : all;
}

std::vector<std::string> Journal::describe() const {
    std::vector<std::string> lines;
    for (const Change& it : changes_) {
        const std::string folder = printable(it.setting.folder);
        if (it.kind == Kind::kClass)
            lines.push_back(
                fmt::format("made the class {} for threads of {}", class_folder(), folder));
        else if (it.kind == Kind::kFreezer)
            lines.push_back(fmt::format("froze {}", folder));
        else
            lines.push_back(fmt::format("changed {}:{}={:x} of {}", printable(it.setting.resource),
                                        it.setting.l3, it.usual, folder));
    }
    return lines;
}

}  // namespace rdt
