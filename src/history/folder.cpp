#include "history/folder.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <tuple>

#include "base/file.h"
#include "base/text.h"
#include "history/archive.h"

namespace rdt {
namespace {

constexpr const char* kUnfinished = "unfinished.rdt.gz.tmp";
constexpr uint64_t kBlockBytes = 4096;
// The sums of this many minutes, a day and an hour, are kept before any finer file.
constexpr size_t kPreferredMinutes = size_t{25} * 60;
// Beyond that, they get this many times the room of each finer kind. More would keep more days, and
// fewer hours in detail.
constexpr uint64_t kWeightOfMinutes = 3;
// No more than a month of one kind is kept, however small the files. A longer list is slow to read.
constexpr size_t kMostFiles = size_t{31} * 24 * 60;

uint64_t on_disk(uint64_t size) { return (size + kBlockBytes - 1) / kBlockBytes * kBlockBytes; }

}  // namespace

Result<HistoryFolder> HistoryFolder::open(const std::string& path, uint64_t limit_bytes) {
    HistoryFolder self;
    self.path_ = printable(path);
    self.limit_bytes_ = limit_bytes;
    if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST)
        return fail_errno("create the folder {} for the history", self.path_);
    self.folder_ = TRY(open_file(path, O_RDONLY | O_DIRECTORY));
    struct stat status{};
    if (::fstat(self.folder_.get(), &status) != 0) return fail_errno("look at {}", self.path_);
    if (status.st_uid != ::geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
        return fail(ErrorKind::kDenied,
                    "cannot keep the history in {}: other users can write there; give --history a "
                    "folder of its own",
                    self.path_);
    if (::flock(self.folder_.get(), LOCK_EX | LOCK_NB) != 0)
        return fail(ErrorKind::kAddressInUse,
                    "another rdt-trace serve keeps its history in {}; choose another folder",
                    self.path_);
    ::unlinkat(self.folder_.get(), kUnfinished, 0);
    for (const HistoryFile& file : TRY(FolderArchive(path).list()))
        if (::fstatat(self.folder_.get(), file.name().c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0)
            self.note_size(file, static_cast<uint64_t>(status.st_size));
    return self;
}

Result<> HistoryFolder::append(const HistoryFile& file, std::string_view bytes) {
    TRY(make_room(file, bytes.size()));
    const auto found = shelf(file.detail).sizes.find(file);
    const uint64_t size = found == shelf(file.detail).sizes.end() ? 0 : found->second;
    TRY(write_at(file.name(), size, bytes));
    // A new file outlasts a power cut only once its name is on the disk too.
    if (size == 0) ::fsync(folder_.get());
    note_size(file, size + bytes.size());
    return {};
}

Result<> HistoryFolder::replace(const HistoryFile& file, std::string_view bytes) {
    TRY(make_room(file, bytes.size()));
    TRY(write_at(kUnfinished, 0, bytes));
    if (::renameat(folder_.get(), kUnfinished, folder_.get(), file.name().c_str()) != 0)
        return fail_errno("create {}/{}", path_, file.name());
    note_size(file, bytes.size());
    return {};
}

Result<> HistoryFolder::write_at(const std::string& name, uint64_t offset, std::string_view bytes) {
    const auto write = [&]() -> Result<> {
        const int flags = O_WRONLY | O_NOFOLLOW | O_CLOEXEC | (offset == 0 ? O_CREAT | O_TRUNC : 0);
        const Fd file(::openat(folder_.get(), name.c_str(), flags, 0600));
        size_t done = 0;
        for (ssize_t size = 0; file && done < bytes.size(); done += static_cast<size_t>(size)) {
            size = ::pwrite(file.get(), &bytes[done], bytes.size() - done,
                            static_cast<off_t>(offset + done));
            if (size <= 0) break;
        }
        if (done == bytes.size() && ::fdatasync(file.get()) == 0) return {};
        Failure failure = fail_errno("write the history in {}", path_);
        if (offset == 0)
            ::unlinkat(folder_.get(), name.c_str(), 0);
        else
            std::ignore = ::ftruncate(file.get(), static_cast<off_t>(offset));
        return failure;
    };
    Result<> written = write();
    if (written.failed_with(ErrorKind::kExhausted) && give_up_detail(bytes.size())) return write();
    return written;
}

// On a full disk, only files whose minute has been summed are deleted. Otherwise a program that
// goes on filling the disk would wipe out the whole history.
bool HistoryFolder::give_up_detail(uint64_t bytes) {
    const uint64_t before = disk_bytes();
    for (const Detail detail : {Detail::kFull, Detail::kTenSeconds}) {
        const auto& sizes = shelf(detail).sizes;
        for (auto it = sizes.begin(); it != sizes.end() && before - disk_bytes() <= bytes;)
            if (const HistoryFile file = (it++)->first;
                shelf(Detail::kMinute).sizes.contains(file.with(Detail::kMinute)))
                remove(file);
    }
    return disk_bytes() < before;
}

Result<> HistoryFolder::make_room(const HistoryFile& file, uint64_t bytes) {
    if (const auto& sizes = shelf(file.detail).sizes; sizes.size() > kMostFiles)
        remove(sizes.begin()->first);
    while (disk_bytes() + on_disk(bytes) > limit_bytes_) {
        const std::optional<HistoryFile> victim =
            on_disk(bytes) > limit_bytes_ ? std::nullopt : least_needed(file);
        if (!victim)
            return fail(EFBIG, "cannot write the history in {}: {}", path_,
                        "--history-size is too small for one minute; raise it, or raise -I");
        remove(*victim);
    }
    return {};
}

// A file with every interval is the only copy while it is written, but not while it is summed.
std::optional<HistoryFile> HistoryFolder::least_needed(const HistoryFile& being_written) {
    std::optional<HistoryFile> victim;
    uint64_t most_bytes = 0;
    for (const Detail detail : kDetails) {
        const Shelf& it = shelf(detail);
        if (it.sizes.empty() || it.sizes.begin()->first == being_written) continue;
        uint64_t bytes = it.disk_bytes;
        if (detail == Detail::kMinute)
            bytes = it.sizes.size() > kPreferredMinutes ? bytes / kWeightOfMinutes : 0;
        if (victim && bytes <= most_bytes) continue;
        victim = it.sizes.begin()->first;
        most_bytes = bytes;
    }
    return victim;
}

uint64_t HistoryFolder::disk_bytes() const {
    uint64_t sum = 0;
    for (const Shelf& it : shelves_) sum += it.disk_bytes;
    return sum;
}

void HistoryFolder::note_size(const HistoryFile& file, uint64_t size) {
    Shelf& it = shelf(file.detail);
    it.disk_bytes += on_disk(size) - on_disk(std::exchange(it.sizes[file], size));
}

void HistoryFolder::remove(HistoryFile file) {
    ::unlinkat(folder_.get(), file.name().c_str(), 0);
    note_size(file, 0);
    shelf(file.detail).sizes.erase(file);
}

bool HistoryFolder::fills_its_share(const HistoryFile& file) const {
    const auto& sizes = shelves_.at(static_cast<size_t>(file.detail)).sizes;
    const auto found = sizes.find(file);
    return found != sizes.end() && found->second >= limit_bytes_ / (kWeightOfMinutes + 2);
}

std::optional<HistoryFile> HistoryFolder::newest(Detail detail) const {
    const auto& sizes = shelves_.at(static_cast<size_t>(detail)).sizes;
    return sizes.empty() ? std::nullopt : std::optional(sizes.rbegin()->first);
}

uint64_t HistoryFolder::next_number() const {
    uint64_t last = 0;
    for (const Detail detail : kDetails)
        last = std::max(last, newest(detail).value_or(HistoryFile{}).number);
    return last + 1;
}

Result<Fd> HistoryFolder::open_to_read(const HistoryFile& file) const {
    return open_file(file.name(), O_RDONLY | O_NOFOLLOW, folder_.get());
}

}  // namespace rdt
