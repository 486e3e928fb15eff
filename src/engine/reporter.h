// Writes what the meters hold into the runs' outboxes, as records.
#pragma once

#include <map>

#include "engine/rounds.h"

namespace rdt {

class Reporter {
public:
    Reporter(const Roster& roster, Cells& cells, const Groups& groups, const Domains& domains,
             const Rounds& rounds, std::string engine)
        : roster_(roster),
          cells_(cells),
          groups_(groups),
          domains_(domains),
          rounds_(rounds),
          engine_(std::move(engine)) {}

    // Each is as of the last round. `cost` is the engine's since its start.
    void header(Run& run);
    void interval(Run& run, const Cost& cost);
    void last_sample_and_summary(Monitor& monitor, const Cost& cost);
    void end(Run& run, const Cost& cost);

private:
    void sample(Monitor& monitor);
    void summary(Monitor& monitor, const Cost& cost);
    void owners(Run& run);
    void finish(Sample sample, const Monitor& monitor, const std::set<std::string>& classes);
    std::optional<uint64_t> allowed_bytes(const Sample& sample);
    [[nodiscard]] Tick tick(const Run& run, uint64_t start_ns, const Cost& cost) const;

    const Roster& roster_;
    Cells& cells_;
    const Groups& groups_;
    const Domains& domains_;
    const Rounds& rounds_;
    std::string engine_;
    std::map<std::string, std::map<int, double>> allowed_;  // by class
    uint64_t allowed_ns_ = 0;
};

}  // namespace rdt
