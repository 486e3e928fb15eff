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

// What has gone needs no undoing.
Result<> unless_gone(Result<> result) {
    const int code = result ? 0 : result.error().code;
    return code == ENOENT || code == ENODEV || code == ESRCH ? Result<>() : std::move(result);
}

}  // namespace

// CBOR, because a path need not be UTF-8.
Result<Journal> Journal::load(Files& files) try {
    Journal journal(files);
    const std::string bytes = TRY(files.load_journal());
    if (bytes.empty()) return journal;
    const Json json = Json::from_cbor(bytes);
    journal.until_ns_ = json.at("until_ns");
    for (const Json& it : json.at("changes"))
        journal.changes_.push_back({it.at("kind"),
                                    {it.at("folder"), it.at("resource"), it.at("l3")},
                                    it.at("inode"),
                                    it.at("usual"),
                                    it.at("ours"),
                                    it.at("origin")});
    return journal;
} catch (const Json::exception& error) {
    return fail(EINVAL, "cannot read the record of an experiment: {}", error.what());
}

Result<> Journal::save() {
    Json json = {{"until_ns", until_ns_}};
    for (const Change& it : changes_)
        json["changes"].push_back({{"kind", it.kind},
                                   {"folder", it.setting.folder},
                                   {"resource", it.setting.resource},
                                   {"l3", it.setting.l3},
                                   {"inode", it.inode},
                                   {"usual", it.usual},
                                   {"ours", it.ours},
                                   {"origin", it.origin}});
    std::string bytes;
    if (!changes_.empty()) Json::to_cbor(json, bytes);
    return files_.save_journal(bytes);
}

Result<> Journal::renew(uint64_t time_ns) {
    expire_at(time_ns);
    return save();
}

Result<> Journal::set(const Setting& setting, uint64_t usual, uint64_t value) {
    auto change = std::ranges::find(changes_, setting, &Change::setting);
    const uint64_t inode = files_.inode(setting.folder);
    const uint64_t now = TRY(value_of(files_, setting));
    if (change == changes_.end() ? now != usual
                                 : now != change->ours.back() || inode != change->inode) {
        // Lest the undo take the new value for an earlier one of ours.
        if (change != changes_.end()) changes_.erase(change);
        TRY(save());
        return fail(ESTALE, "something else has changed {}", printable(file_of(setting)));
    }
    if (now == value) return {};
    if (change == changes_.end())
        change = changes_.insert(change, {Kind::kSetting, setting, inode, usual});
    change->ours = {now, value};
    TRY(save());
    TRY(put(files_, setting, value));
    if (now == usual) return {};
    change->ours = {value};
    return save();
}

Result<> Journal::make_class(const std::string& folder) {
    if (files_.inode(folder) != 0)
        return fail(EEXIST, "{} exists already; remove it if nothing uses it", folder);
    changes_.push_back({Kind::kClass, {folder}});
    TRY(save());
    return files_.make_folder(folder);
}

Result<> Journal::move(const std::vector<int>& tids, const std::string& origin,
                       const std::string& folder) {
    if (std::ranges::count(changes_, Kind::kMove, &Change::kind) == 0) {
        changes_.push_back({.kind = Kind::kMove, .setting = {folder}, .origin = origin});
        TRY(save());
    }
    for (const int tid : tids) {
        Result<> moved = files_.write(folder + "/tasks", fmt::format("{}\n", tid));
        if (!moved && moved.error().code != ESRCH) return moved;
    }
    return {};
}

// A thread that is born meanwhile inherits the class, so this looks again.
Result<> Journal::move_back(const Change& change) {
    constexpr int kPasses = 8;
    for (int pass = 0; pass < kPasses; pass++) {
        const std::vector<int> tids = TRY(ids_in(files_, change.setting.folder + "/tasks"));
        if (tids.empty()) break;
        for (const int tid : tids)
            TRY(unless_gone(files_.write(change.origin + "/tasks", fmt::format("{}\n", tid))));
    }
    return {};
}

Result<> Journal::revert(const Change& change) {
    const Setting& setting = change.setting;
    if (change.kind == Kind::kClass) return files_.remove_folder(setting.folder);
    if (change.kind == Kind::kMove) return move_back(change);
    const uint64_t now = TRY(value_of(files_, setting));
    if (files_.inode(setting.folder) != change.inode || now == change.usual ||
        std::ranges::count(change.ours, now) == 0)
        return {};
    return put(files_, setting, change.usual);
}

Result<> Journal::revert() {
    Result<> all;
    for (const Change& change : changes_ | std::views::reverse)
        if (Result<> done = unless_gone(revert(change)); !done) all = done;
    return all;
}

Result<> Journal::undo(size_t keep) {
    if (changes_.size() <= keep) return {};
    Result<> all;
    for (size_t i = changes_.size(); i-- > keep;) {
        if (Result<> done = unless_gone(revert(changes_[i])))
            changes_.erase(changes_.begin() + static_cast<std::ptrdiff_t>(i));
        else
            all = done;
    }
    TRY(save());
    return all;
}

std::vector<std::string> Journal::describe() const {
    std::vector<std::string> lines;
    for (const Change& it : changes_) {
        const std::string folder = printable(it.setting.folder);
        if (it.kind == Kind::kClass)
            lines.push_back(fmt::format("made the class {}", folder));
        else if (it.kind == Kind::kMove)
            lines.push_back(fmt::format("took threads from {}", printable(it.origin)));
        else if (it.setting.resource.empty())
            lines.push_back(fmt::format("froze {}", folder));
        else
            lines.push_back(fmt::format("changed {}:{}={:x} of {}", it.setting.resource,
                                        it.setting.l3, it.usual, folder));
    }
    return lines;
}

}  // namespace rdt
