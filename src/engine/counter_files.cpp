#include "engine/counter_files.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/text.h"

namespace rdt {
namespace {

Reading reading_of(std::string_view text) {
    if (const auto value = parse_number(text)) return {*value};
    if (trim(text) == "Unavailable") return {0, Reason::kCounterUnavailable};
    if (trim(text) == "Unassigned") return {0, Reason::kCounterUnassigned};
    return {0, Reason::kCounterError};
}

}  // namespace

CounterFiles::CounterFiles(const Domains& domains) : domains_(domains) {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    first_spared_fd_ = static_cast<int>(std::min<rlim_t>(limit.rlim_cur / 2, INT32_MAX));
}

void CounterFiles::use(const ResctrlFs* resctrl) { resctrl_ = resctrl; }

void CounterFiles::add_group(Rmid rmid, std::string path, bool control) {
    groups_[rmid].path = std::move(path);
    groups_[rmid].control = control;
}

void CounterFiles::close_files() {
    for (auto& [rmid, group] : groups_) group.files.clear();
}

Reading CounterFiles::read(Rmid rmid, DomainId domain, Counter counter) {
    if (resctrl_ == nullptr) return {0, Reason::kUnmounted};
    const ResctrlFeatures& features = resctrl_->features();
    if (!std::array{features.total, features.local, features.occupancy}[counter])
        return {0, Reason::kUnsupported};
    const auto found = groups_.find(rmid);
    if (found == groups_.end()) return {0, Reason::kGroupRemoved};
    Group& group = found->second;

    // If a control group has no counter, the kernel reports its children's sum as if it had. An
    // administrator can change that at any moment, so look on both sides of the read.
    const auto lacks_counter = [&] {
        return features.assignable && group.control && counter != kOccupancy &&
               !resctrl_->has_counters(group.path);
    };
    if (lacks_counter()) return {0, Reason::kCounterUnassigned};
    const Reading reading = read_file(group, domain, counter);
    if (reading.gap == Reason::kNone && lacks_counter()) return {0, Reason::kCounterUnassigned};
    if (reading.gap == Reason::kCounterUnassigned) unassigned_.push_back(rmid);
    return reading;
}

Reading CounterFiles::read_file(Group& group, DomainId domain, Counter counter) {
    constexpr std::array kFiles{"mbm_total_bytes", "mbm_local_bytes", "llc_occupancy"};
    const int l3 = domains_.all()[domain].l3;
    const auto missing = [&] {
        return Reading{
            0, resctrl_->directory(group.path) ? Reason::kDomainOffline : Reason::kGroupRemoved};
    };

    Fd file;
    if (auto kept = group.files.extract({domain, counter})) {
        file = std::move(kept.mapped());
    } else {
        const std::string name = fmt::format("mon_data/mon_L3_{:02}/{}", l3, kFiles[counter]);
        auto opened = open_file(group_file(group.path, name), O_RDONLY, resctrl_->root());
        if (!opened)
            return opened.error().code == ENOENT ? missing() : Reading{0, Reason::kCounterError};
        file = std::move(*opened);
    }

    std::array<char, 32> text{};
    const ssize_t size = ::pread(file.get(), text.data(), text.size(), 0);
    reads_++;
    if (size < 0) return missing();
    // The kernel hands out the lowest free number, so this leaves the upper half to others.
    if (file.get() < first_spared_fd_)
        group.files.emplace(std::pair(domain, counter), std::move(file));
    return reading_of({text.data(), static_cast<size_t>(size)});
}

}  // namespace rdt
