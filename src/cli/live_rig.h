// An experiment's rig on this machine.
#pragma once

#include <future>

#include "cli/printer.h"
#include "experiment/rig.h"

namespace rdt {

class LiveRig final : public Rig {
public:
    LiveRig(Session& session, Printer& printer, const Signals& signals, Messages& messages,
            std::string probe)
        : session_(session),
          printer_(printer),
          signals_(signals),
          messages_(messages),
          progress_(true, &messages),
          probe_(std::move(probe)) {}

    uint64_t now_ns() override;
    Result<Records> watch_until(uint64_t time_ns) override;
    void start_probe() override;
    Result<std::optional<double>> finish_probe() override;
    Result<> sweep(const std::string& class_folder, const DomainInfo& l3) override;
    void tell(const std::string& line) override;
    void show_progress(const std::string& line) override;

private:
    Result<> keep(Records records);
    // The engine gets its turns meanwhile.
    Result<> work_until(uint64_t time_ns);
    template <class T>
    Result<T> await(std::future<Result<T>> job);

    Session& session_;
    Printer& printer_;
    const Signals& signals_;
    Messages& messages_;
    Progress progress_;
    std::string probe_;
    std::future<Result<double>> probing_;
    Records unseen_;
};

}  // namespace rdt
