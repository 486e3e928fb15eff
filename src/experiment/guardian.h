// A second process, which undoes an experiment that has died or is past its time.
#pragma once

#include <memory>

#include "base/fd.h"
#include "experiment/linux_files.h"

namespace rdt {

// Files whose journal a guardian watches. One experiment at a time can have them.
class GuardedFiles final : public LinuxFiles {
public:
    // It forks, so call it before any thread starts, and before there is anything to inherit.
    static Result<std::unique_ptr<GuardedFiles>> open();
    GuardedFiles(Fd lock, Fd guardian, int pid)
        : lock_(std::move(lock)), guardian_(std::move(guardian)), pid_(pid) {}
    GuardedFiles(const GuardedFiles&) = delete;
    GuardedFiles& operator=(const GuardedFiles&) = delete;
    // Waits for the guardian to go, so that the next experiment can start at once.
    ~GuardedFiles() override;

    // Fails once the guardian has died, so that nothing more is changed.
    Result<> save_journal(const std::string& bytes) override;

private:
    Fd lock_;
    Fd guardian_;
    int pid_;
};

// What an experiment changed that died with its guardian, in phrases. Usually nothing.
enum class Leftovers : bool { kList, kUndo };
Result<std::vector<std::string>> find_leftovers(Leftovers action);

}  // namespace rdt
