// What an experiment measures with: a run without an interval of its own, and the user's probe.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "records/records.h"

namespace rdt {

class Rig {
public:
    virtual ~Rig() = default;

    virtual uint64_t now_ns() = 0;
    // Lets time pass and ends the interval: the records since the last call. EINTR once the user
    // has asked to stop.
    virtual Result<Records> watch_until(uint64_t time_ns) = 0;

    // The probe runs beside watch_until(). Its result is in seconds, and absent if there is none.
    virtual void start_probe() = 0;
    virtual Result<std::optional<double>> finish_probe() = 0;

    // Evicts what the ways of a class hold in one L3, by filling them.
    virtual Result<> sweep(const std::string& class_folder, const DomainInfo& l3) = 0;

    virtual void tell(const std::string& line) = 0;
    virtual void show_progress(const std::string& line) = 0;
};

}  // namespace rdt
