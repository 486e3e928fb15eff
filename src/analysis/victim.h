// What --victim adds to a run: suspects in the victim's summary, and a Verdict before the End.
#pragma once

#include <string>

#include "analysis/history.h"

namespace rdt {

class VictimFinder {
public:
    explicit VictimFinder(std::string victim, TimeRange range = {})
        : history_(std::move(victim), range) {}

    // Give it every record in order, also those outside the range.
    void observe(const Record& record) { history_.observe(record); }
    // Puts its answer into records that are on their way out, in place of an earlier one.
    void annotate(Records& records) const;

    [[nodiscard]] Verdict verdict() const;
    [[nodiscard]] const std::string& victim() const { return history_.witness().victim(); }
    [[nodiscard]] bool victim_seen() const { return history_.witness().victim_seen(); }

private:
    History history_;
};

}  // namespace rdt
