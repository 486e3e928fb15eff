#include "machine/linux/system_info.h"

#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "base/file.h"
#include "base/text.h"

namespace rdt {
namespace {

std::string contents(const std::string& path) { return read_file(path).value_or(""); }

// Returns the value of the first line of the form "KEY: VALUE".
std::string_view value_of(std::string_view key, std::string_view text) {
    for (const std::string_view line : split(text, "\n"))
        if (const size_t colon = line.find(':'); trim(line.substr(0, colon)) == key)
            return trim(line.substr(colon + 1));
    return {};
}

utsname system_names() {
    utsname names{};
    ::uname(&names);
    return names;
}

}  // namespace

Processor read_processor() {
    // This stops after the first CPU, because the kernel interrupts each CPU that it describes.
    std::ifstream file("/proc/cpuinfo");
    std::string first;
    for (std::string line; std::getline(file, line) && !line.empty();) first += line + '\n';
    const auto number = [&](std::string_view key) {
        return parse_number(value_of(key, first)).value_or(0);
    };
    Processor processor{.vendor = std::string(value_of("vendor_id", first)),
                        .family = number("cpu family"),
                        .model = number("model"),
                        .stepping = number("stepping"),
                        .name = std::string(value_of("model name", first))};
    for (const std::string_view flag : split(value_of("flags", first), " "))
        processor.flags.emplace(flag);
    return processor;
}

// Cores can differ, and none is too slow while it runs at the lowest of their base frequencies.
// acpi_cppc is asked only once, because each read is a call to the firmware.
std::string with_base_frequency(const std::string& name, const std::string& cpus) {
    if (name.ends_with("GHz")) return name;
    std::vector<uint64_t> kilohertz;
    const std::string policies = cpus + "/cpufreq/";
    for (const Subdirectory& it : subdirectories(policies).value_or(std::vector<Subdirectory>()))
        if (const Result<uint64_t> base = read_number(policies + it.name + "/base_frequency"))
            kilohertz.push_back(*base);
    if (kilohertz.empty())
        kilohertz = {1000 * read_number(cpus + "/cpu0/acpi_cppc/nominal_freq").value_or(0)};
    const auto lowest = static_cast<double>(std::ranges::min(kilohertz));
    return lowest > 0 ? fmt::format("{} @ {:.2f}GHz", name, lowest / 1e6) : name;
}

std::string host_name() { return system_names().nodename; }

std::string kernel_release() { return system_names().release; }

std::string kernel_command_line() { return contents("/proc/cmdline"); }

bool kernel_has_btf() { return ::access("/sys/kernel/btf/vmlinux", F_OK) == 0; }

// The file reads like "none [integrity] confidentiality".
std::string lockdown_mode() {
    const std::string modes = contents("/sys/kernel/security/lockdown");
    for (const std::string_view mode : split(modes, " "))
        if (mode.starts_with('[')) return std::string(mode.substr(1, mode.size() - 2));
    return {};
}

std::optional<std::set<std::string_view>> find_kernel_symbols(
    const std::set<std::string_view>& wanted) {
    std::optional<std::set<std::string_view>> found;
    std::ifstream symbols("/proc/kallsyms");
    for (std::string line; std::getline(symbols, line);) {
        if (!found) found.emplace();
        const auto symbol = wanted.find(std::string_view(line).substr(line.rfind(' ') + 1));
        if (symbol != wanted.end()) found->insert(*symbol);
    }
    return found;
}

uint64_t effective_capabilities() {
    return parse_number(value_of("CapEff", contents("/proc/self/status")), 16).value_or(0);
}

}  // namespace rdt
