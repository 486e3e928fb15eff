// The folder of a history, for the one server that writes it. It keeps the files within a limit on
// their size, and touches no file that does not have the name of a HistoryFile.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/result.h"
#include "history/file.h"

namespace rdt {

class HistoryFolder {
public:
    // Makes the folder if it is missing. Fails if another server writes to it, or if another user
    // could.
    static Result<HistoryFolder> open(const std::string& path, uint64_t limit_bytes);

    // Adds all of the bytes to the file or none, and waits until they are on the disk.
    Result<> append(const HistoryFile& file, std::string_view bytes);
    // Writes a whole file. A reader sees all of it or nothing.
    Result<> replace(const HistoryFile& file, std::string_view bytes);

    // Whether this one file takes all the room that its kind is meant to have.
    [[nodiscard]] bool fills_its_share(const HistoryFile& file) const;
    [[nodiscard]] std::optional<HistoryFile> newest(Detail detail) const;
    [[nodiscard]] uint64_t next_number() const;
    [[nodiscard]] Result<Fd> open_to_read(const HistoryFile& file) const;

private:
    struct Shelf {
        std::map<HistoryFile, uint64_t> sizes;
        uint64_t disk_bytes = 0;
    };

    Shelf& shelf(Detail detail) { return shelves_.at(static_cast<size_t>(detail)); }
    [[nodiscard]] uint64_t disk_bytes() const;
    void note_size(const HistoryFile& file, uint64_t size);
    void remove(HistoryFile file);
    [[nodiscard]] std::optional<HistoryFile> least_needed(const HistoryFile& being_written);
    Result<> make_room(const HistoryFile& file, uint64_t bytes);
    bool give_up_detail(uint64_t bytes);
    Result<> write_at(const std::string& name, uint64_t offset, std::string_view bytes);

    std::string path_;
    Fd folder_;
    uint64_t limit_bytes_ = 0;
    std::array<Shelf, kDetails.size()> shelves_;
};

}  // namespace rdt
