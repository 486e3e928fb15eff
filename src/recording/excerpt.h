// Turns part of a run into a whole one, with summaries and an End: a time range of a recording, or
// as much as was written before a crash. It remembers only the monitors that are alive.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "recording/sum.h"
#include "records/records.h"
#include "records/time_range.h"

namespace rdt {

class Excerpt {
public:
    explicit Excerpt(TimeRange range) : range_(range) {}

    // Give it every record in order. It appends what belongs to the excerpt to `out`.
    void add(Record record, Records& out);

    // Appends what the excerpt still lacks to be a whole run.
    void finish(Records& out);

    [[nodiscard]] bool has_intervals() const { return span_.has_value(); }

    // How long the recorded run is, as far as it has been seen.
    [[nodiscard]] uint64_t length_ns() const { return latest_ns_ - header_.time_ns; }

    // Samples that were left out because an earlier one covers their time.
    [[nodiscard]] uint64_t repeats() const { return repeats_; }

private:
    // A monitor from its start to its summary. A name that comes back begins a new life.
    struct Life {
        MonitorInfo info;
        size_t order = 0;
        uint64_t next_ns = 0;              // Where its next sample should start.
        std::optional<uint64_t> first_ns;  // The earliest time that its samples account for.
        // Its monitor-added event, which is held back until the monitor appears in the excerpt.
        std::optional<Event> announcement;
        SampleSum sum;
    };

    [[nodiscard]] bool whole() const { return range_ == TimeRange{}; }
    [[nodiscard]] uint64_t offset_of(uint64_t time_ns) const;
    [[nodiscard]] bool covers(uint64_t time_ns) const;
    [[nodiscard]] bool covers_interval(uint64_t start_ns, uint64_t end_ns) const;

    // Whether the record itself belongs to the excerpt.
    bool keep(const Header& header);
    bool keep(const Tick& tick);
    bool keep(const Event& event);
    bool keep_sample(const Sample& sample, Records& out);
    bool keep_summary(const Sample& summary, Records& out);

    Life& begin_life(const MonitorInfo& info, uint64_t start_ns);
    void add_gap(Life& life, uint64_t start_ns, uint64_t end_ns) const;
    void summarize(Life& life, uint64_t end_ns, Records& out) const;

    TimeRange range_;
    Header header_;
    uint64_t latest_ns_ = 0;  // The end of the last Tick.
    std::map<std::string, Life> lives_;
    size_t lives_begun_ = 0;
    uint64_t repeats_ = 0;
    std::optional<Tick> span_;  // Spans the kept intervals, with the last one's RMIDs and cost.
    std::optional<Tick> unfinished_;  // An interval that has samples but no Tick.
    bool ended_ = false;
};

}  // namespace rdt
