// Records to the formats and places that the flags chose, live or from a recording.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/victim.h"
#include "cli/follow.h"
#include "cli/options.h"
#include "cli/sink.h"

namespace rdt {

class Printer : public Consumer {
public:
    static Result<std::unique_ptr<Printer>> open(const Options& options);

    // From now on, a stalled reader is given up on once `stop_fd` is readable.
    void stop_on(int stop_fd) { stop_fd_ = stop_fd; }

    Result<> take(Records records) override;
    [[nodiscard]] pollfd watched() const override;
    bool woken(short events) override { return events == 0; }

    // Whether take() failed only because nobody reads any more, which is no failure of the run.
    [[nodiscard]] bool reader_gone() const { return reader_gone_; }
    [[nodiscard]] bool on_terminal() const;
    [[nodiscard]] uint64_t written() const { return outputs_.front().sink.written(); }

    // Says so if the victim never appeared.
    [[nodiscard]] Result<> check_victim() const;

private:
    struct Output {
        std::unique_ptr<Format> format;
        Sink sink;
        bool summary_only = false;
    };

    std::vector<Output> outputs_;
    std::optional<VictimFinder> victim_;
    int stop_fd_ = -1;
    bool reader_gone_ = false;
};

}  // namespace rdt
