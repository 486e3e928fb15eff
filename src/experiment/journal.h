// Every change is written down before it is made, so that another process can undo it.
#pragma once

#include <string>
#include <vector>

#include "experiment/files.h"

namespace rdt {

// A cgroup's freezer, or one class's mask in one L3.
struct Setting {
    std::string folder;
    std::string resource;  // such as "L3"; empty for the freezer
    int l3 = 0;
    bool operator==(const Setting&) const = default;
};

class Journal {
public:
    explicit Journal(Files& files) : files_(files) {}
    // What this or an earlier process left.
    static Result<Journal> load(Files& files);

    // Fails with ESTALE if it is neither `usual` nor what was set last: someone else changed it.
    Result<> set(const Setting& setting, uint64_t usual, uint64_t value);
    Result<> make_class(const std::string& folder);
    // Whatever is in `folder` at the undo goes to `origin`.
    Result<> move(const std::vector<int>& tids, const std::string& origin,
                  const std::string& folder);

    // A guardian undoes what is still there at this time, in case this process has been stopped.
    // It holds for the changes that follow.
    void expire_at(uint64_t time_ns) { until_ns_ = time_ns; }
    Result<> renew(uint64_t time_ns);
    [[nodiscard]] uint64_t expiry_ns() const { return until_ns_; }

    // Latest first, all but the first `keep`. What another has changed since stays as it is. It
    // goes on after a failure, and keeps the record of that change.
    Result<> undo(size_t keep = 0);
    // The same, but leaves the record to the process that keeps it.
    Result<> revert();

    [[nodiscard]] std::vector<std::string> describe() const;

private:
    enum class Kind : uint8_t { kSetting, kClass, kMove };
    struct Change {
        Kind kind = Kind::kSetting;
        Setting setting;
        uint64_t inode = 0;  // of the folder, so that a namesake is left alone
        uint64_t usual = 0;
        std::vector<uint64_t> ours;  // it may hold either while a write is under way
        std::string origin;
    };

    Result<> save();
    Result<> revert(const Change& change);
    Result<> move_back(const Change& change);

    Files& files_;
    std::vector<Change> changes_;
    uint64_t until_ns_ = 0;
};

}  // namespace rdt
