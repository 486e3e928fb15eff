// src/recording reads what `record` and `stat -j` wrote: the JSON Lines of one or more runs, each
// from its Header to its End. It is safe on any input, opens a file that a crash has cut off, and
// needs no more memory for a long run than for a short one. A sum over missing samples is marked as
// a lower bound.
//
// This file has the reader. excerpt.h cuts a run to a range of time, and sum.h adds up its samples.
// idle.h shortens a recording in which most monitors are idle.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "recording/idle.h"
#include "recording/owner_names.h"
#include "records/records.h"

namespace rdt {

// A compressed recording begins with these bytes.
constexpr std::string_view kGzipMagic = "\x1f\x8b";

// One run after another.
class RecordSource {
public:
    virtual ~RecordSource() = default;

    // Returns the next record of the current run, or nothing once that run has no more. A run's
    // first record is always a Header.
    virtual Result<std::optional<Record>> next() = 0;
    // Call this once next() has returned nothing. It moves on to the next run, if there is one.
    virtual bool next_run() = 0;
    // Whether the current run has been read to its proper end.
    [[nodiscard]] virtual bool complete() const = 0;
    // How much has been read, in the source's own unit.
    [[nodiscard]] virtual uint64_t progress() const = 0;
};

// Reads JSON Lines. A crash can leave a partial last line, which is no error.
class RecordingReader final : public RecordSource {
public:
    explicit RecordingReader(std::istream& input);

    Result<std::optional<Record>> next() override;
    bool next_run() override;
    [[nodiscard]] bool complete() const override { return complete_; }
    [[nodiscard]] uint64_t progress() const override { return bytes_read_; }

private:
    // Returns the next line that is not blank, or an empty one at the end of the input.
    Result<std::string_view> next_line();
    Result<std::optional<Record>> next_as_written();
    std::optional<Record> end_run();

    std::istream* input_;
    std::vector<char> buffer_;
    std::optional<Record> next_header_;  // It has been read, but belongs to the next run.
    OwnerNames owner_names_;
    IdleRestorer idle_;
    bool omits_idle_ = false;  // The current interval has left out the samples of idle monitors.
    Records restored_;         // Those samples and their Tick, with the next one at the back.
    std::vector<DomainInfo> l3s_;  // Those of the current run.
    bool abridged_ = false;        // Its samples may leave some of them out.
    uint64_t line_number_ = 0;
    uint64_t bytes_read_ = 0;
    bool begun_ = false;
    bool after_tick_ = false;
    bool complete_ = false;
};

}  // namespace rdt
