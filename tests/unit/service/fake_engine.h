#pragma once

#include <sys/eventfd.h>

#include <map>
#include <mutex>
#include <utility>

#include "base/fd.h"
#include "engine/engine.h"

namespace rdt {

// Keeps what it is asked, and gives the records that a test hands it from another thread.
class FakeEngine final : public Engine {
public:
    struct Run {
        Request request;
        Trust trust = Trust::kRoot;
        Records waiting;
        bool exhausted = false;
        uint64_t longest_interval_ns = 0;
    };

    Result<RunId> open(const Request& request, Trust trust) override {
        const std::lock_guard lock(mutex_);
        if (request.targets.empty()) return fail_usage("no targets");
        runs_[++last_] = {request, trust, {Header{}}};
        return last_;
    }

    void abridge(RunId run, uint64_t longest_interval_ns) override {
        const std::lock_guard lock(mutex_);
        runs_.at(run).longest_interval_ns = longest_interval_ns;
    }

    [[nodiscard]] int fd() const override { return wake_.get(); }

    Result<> work() override {
        eventfd_t count = 0;
        eventfd_read(wake_.get(), &count);
        return {};
    }

    Result<> sample(RunId run) override {
        add(run, {Sample{}, Tick{}});
        return {};
    }

    Records take(RunId run) override {
        const std::lock_guard lock(mutex_);
        return std::exchange(runs_.at(run).waiting, {});
    }

    [[nodiscard]] bool exhausted(RunId run) const override { return runs().at(run).exhausted; }

    Result<Records> close(RunId run) override {
        const std::lock_guard lock(mutex_);
        runs_.erase(run);
        return Records{Sample{.summary = true}, End{}};
    }

    void add(RunId run, const Records& records, bool exhausted = false) {
        const std::lock_guard lock(mutex_);
        if (const auto found = runs_.find(run); found != runs_.end()) {
            std::ranges::copy(records, std::back_inserter(found->second.waiting));
            found->second.exhausted = exhausted;
        }
        eventfd_write(wake_.get(), 1);
    }

    [[nodiscard]] std::map<RunId, Run> runs() const {
        const std::lock_guard lock(mutex_);
        return runs_;
    }

private:
    mutable std::mutex mutex_;
    std::map<RunId, Run> runs_;
    RunId last_ = 0;
    Fd wake_{eventfd(0, EFD_NONBLOCK)};
};

}  // namespace rdt
