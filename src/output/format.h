// Records in, bytes out. A format does no I/O, and its memory does not grow with the run's length.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "records/records.h"

namespace rdt {

class Format {
public:
    Format() = default;
    Format(const Format&) = delete;
    Format& operator=(const Format&) = delete;
    virtual ~Format() = default;

    // Appends to `out` whatever this record completes.
    virtual void add(const Record& record, std::string& out) = 0;
    // Once no more records will come, for a format that spans several runs.
    virtual void finish(std::string& /*out*/) {}
};

// Lambdas as one visitor of a Record.
template <class... Cases>
struct Overloaded : Cases... {
    using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

// One row per monitor, or per monitor and L3 domain or socket.
enum class Split : uint8_t { kNone, kDomain, kSocket };

std::unique_ptr<Format> make_json();
std::unique_ptr<Format> make_table(Split split);
std::unique_ptr<Format> make_csv(Split split, std::string separator);

// Only a run's Verdict or Curves.
std::unique_ptr<Format> make_answer();
// The means of several runs, with their spread.
std::unique_ptr<Format> make_repeats();

// A line for each conflict, event and switch, and then the table of summaries.
std::unique_ptr<Format> make_log(Split split);

}  // namespace rdt
