// Reads what /proc and sysfs say about the processor, the kernel and this process's privileges.
// These only describe the machine, so a file that cannot be read gives an empty answer and no
// error.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace rdt {

// The first CPU, as /proc/cpuinfo describes it.
struct Processor {
    std::string vendor;
    uint64_t family = 0;
    uint64_t model = 0;
    uint64_t stepping = 0;
    std::set<std::string> flags;
    std::string name;

    [[nodiscard]] bool has(const std::string& flag) const { return flags.contains(flag); }
    // Cascade Lake and Cooper Lake have the same model number, and count too.
    [[nodiscard]] bool is_skylake_server() const {
        return vendor == "GenuineIntel" && family == 6 && model == 85;
    }
};
Processor read_processor();
// Returns its name with its base frequency, as in "AMD EPYC 7763 64-Core Processor @ 2.45GHz". Many
// of Intel's names end like that already. `cpus` is the kernel's folder of CPUs.
std::string with_base_frequency(const std::string& name,
                                const std::string& cpus = "/sys/devices/system/cpu");

std::string host_name();
std::string kernel_release();
std::string kernel_command_line();
bool kernel_has_btf();
// Returns "none", "integrity" or "confidentiality".
std::string lockdown_mode();
// Returns those of the symbols that the kernel has, or nothing if it does not list its symbols.
std::optional<std::set<std::string_view>> find_kernel_symbols(
    const std::set<std::string_view>& wanted);

// Returns a bit for each capability.
uint64_t effective_capabilities();

}  // namespace rdt
