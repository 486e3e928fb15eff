// The notes under a table: one for each cause of doubt, however many rows it concerns.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "output/rows.h"
#include "records/records.h"

namespace rdt {

class Footnotes {
public:
    // Call this for each monitor, so that no remedy offers to pin one that is pinned already.
    void meet(const MonitorInfo& monitor);
    // Returns the marks for a row, such as "[1][3]". `usage` is `sample` or a part of it.
    std::string mark(const Header& header, const Sample& sample, const Row& usage);
    [[nodiscard]] bool explains(Reason reason) const;

    // Returns the notes for the rows so far. `tick` says how many RMIDs the run has.
    [[nodiscard]] std::string text(const Header& header, const Tick& tick) const;

private:
    struct Note {
        Reason reason = Reason::kNone;
        std::string cause;
        std::vector<std::string>
            bounds;  // Those of the first few rows whose bounds are informative.
        size_t more_bounds = 0;
        std::set<std::string> rising;
        std::string unpinned;  // The busiest monitor with this note that is not pinned.
        uint64_t unpinned_busy_ns = 0;
        bool only_other = true;
    };

    void add_row(Note& note, const Header& header, const Sample& sample, const Row& usage) const;
    [[nodiscard]] std::string fix(const Note& note, const Header& header, const Tick& tick) const;

    std::vector<Note> notes_;
    std::set<std::string> pinned_;
};

}  // namespace rdt
