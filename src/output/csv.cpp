// CSV in two dialects: ours, with a row for each figure, and the columns of pqos.
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "output/format.h"
#include "output/rows.h"
#include "output/units.h"
#include "records/names.h"
#include "records/ratios.h"

namespace rdt {
namespace {

// Quoted as in RFC 4180, with an apostrophe before what a spreadsheet would run as a formula.
std::string field(std::string_view text, std::string_view separator, bool always_quote = false) {
    const size_t first = text.find_first_not_of(' ');
    const bool formula = first != std::string_view::npos && first == text.find_first_of("=+-@");
    std::string escaped = formula ? "'" : "";
    for (const char c : text) escaped.append(c == '"' ? 2 : 1, c);
    const bool quote = always_quote || text.find_first_of("\",;") != std::string_view::npos ||
                       escaped.find(separator) != std::string::npos;
    return quote ? '"' + escaped + '"' : escaped;
}

template <class T>
std::string or_empty(const std::optional<T>& number) {
    return number ? fmt::to_string(*number) : "";
}

class Csv : public Format {
public:
    Csv(Split split, std::string separator) : split_(split), separator_(std::move(separator)) {}

    void add(const Record& record, std::string& out) override {
        if (const auto* header = std::get_if<Header>(&record)) {
            start_ns_ = header->time_ns;
            line({"type", "time", "elapsed_ns", "monitor", "l3", "package", "event", "value", "low",
                  "high", "quality", "reason", "mean", "peak", "enabled_ns", "running_ns",
                  "borrowed_ns", "busy_ns", "conflict_ns"},
                 out);
        } else if (const auto* sample = std::get_if<Sample>(&record)) {
            add_sample(*sample, out);
        }
    }

private:
    void line(std::initializer_list<std::string_view> fields, std::string& out) const {
        std::string_view before;
        for (const std::string_view text : fields) {
            out += std::exchange(before, separator_);
            out += field(text, separator_);
        }
        out += '\n';
    }

    void add_sample(const Sample& sample, std::string& out) const {
        const auto figure_line = [&](const Row& row, std::string_view event, const Occupancy& it) {
            using fmt::to_string;
            line({sample.summary ? "summary" : "sample",
                  fmt::format("{:.6f}", seconds_between(start_ns_, sample.end_ns)),
                  to_string(sample.end_ns - sample.start_ns), sample.monitor, or_empty(row.l3),
                  or_empty(row.package), event, or_empty(it.value), to_string(it.low),
                  or_empty(it.high), name_of(it.quality), name_of(it.reason), or_empty(it.mean),
                  or_empty(it.peak), to_string(row.enabled_ns), to_string(row.running_ns),
                  to_string(row.borrowed_ns), to_string(row.busy_ns), to_string(row.conflict_ns)},
                 out);
        };
        for (const Row& row : rows_of(sample, split_)) {
            if (row.occupancy) figure_line(row, "llc_occupancy_bytes", *row.occupancy);
            if (row.total) figure_line(row, "mbm_total_bytes", {*row.total});
            if (row.local) figure_line(row, "mbm_local_bytes", {*row.local});
            if (row.remote) figure_line(row, "mbm_remote_bytes", {*row.remote});
        }
        for (const auto& [name, figure] : sample.core) figure_line({sample}, name, {figure});
    }

    Split split_;
    std::string separator_;
    uint64_t start_ns_ = 0;
};

class PqosCsv : public Format {
public:
    void add(const Record& record, std::string& out) override {
        if (const auto* header = std::get_if<Header>(&record)) {
            begin(*header, out);
        } else if (const auto* sample = std::get_if<Sample>(&record)) {
            if (!sample->summary && sample->monitor != kOtherMonitor) add_sample(*sample, out);
        }
    }

private:
    [[nodiscard]] bool counted(const char* event) const {
        return std::ranges::count(header_.events.core, event) > 0;
    }

    void begin(const Header& header, std::string& out) {
        header_ = header;
        for (const MonitorInfo& monitor : header.monitors) monitors_[monitor.name] = monitor;
        const auto on_cpus = [](const MonitorInfo& it) {
            return it.kind == TargetKind::kCpu || it.kind == TargetKind::kSystem ||
                   it.name == kOtherMonitor;
        };
        with_pids_ = header.monitors.empty() || !std::ranges::all_of(header.monitors, on_cpus);
        out += with_pids_ ? "Time,PID,Core" : "Time,Core";
        if (counted("cycles") && counted("instructions")) out += ",IPC";
        if (counted("cache-misses")) out += ",LLC Misses";
        if (header.events.occupancy) out += ",LLC[KB]";
        if (header.events.local) out += ",MBL[MB/s]";
        if (header.events.remote) out += ",MBR[MB/s]";
        if (header.events.total) out += ",MBT[MB/s]";
        out += '\n';
    }

    // pqos knows only pids and cores, so anything else goes by its name.
    [[nodiscard]] std::string identity(const Sample& sample) const {
        const auto found = monitors_.find(sample.monitor);
        const bool has_ids = found != monitors_.end() && !found->second.target.empty() &&
                             sample.kind != TargetKind::kCgroup &&
                             sample.kind != TargetKind::kResctrlGroup &&
                             sample.kind != TargetKind::kComm && sample.kind != TargetKind::kSystem;
        std::string id = field(has_ids ? found->second.target : sample.monitor, ",", true);
        if (!with_pids_) return id;
        const bool cpus = sample.kind == TargetKind::kCpu || sample.kind == TargetKind::kSystem;
        return cpus ? "\"\"," + id : id + ",\"\"";
    }

    void add_sample(const Sample& sample, std::string& out) const {
        // From the header's one reading of the wall clock, so that a step cannot reorder rows.
        const auto time =
            static_cast<time_t>((header_.realtime_ns + sample.end_ns - header_.time_ns) / kSecond);
        out += fmt::format("{:%F %T},{}", fmt::localtime(time), identity(sample));
        const auto add = [&](const std::optional<Figure>& figure, double scale, int decimals) {
            out += ',';
            if (figure && figure->value)
                out +=
                    fmt::format("{:.{}f}", static_cast<double>(*figure->value) * scale, decimals);
        };
        if (counted("cycles") && counted("instructions")) {
            const auto ipc = instructions_per_cycle(sample);
            out += ipc ? fmt::format(",{:.2f}", *ipc) : ",";
        }
        if (counted("cache-misses")) {
            const auto misses = sample.core.find("cache-misses");
            add(misses == sample.core.end() ? Figure{} : misses->second, 1, 0);
        }
        if (header_.events.occupancy) add(sample.occupancy, 1.0 / 1024, 1);
        if (header_.events.local) add(sample.local, rate_scale(sample), 1);
        if (header_.events.remote) add(sample.remote, rate_scale(sample), 1);
        if (header_.events.total) add(sample.total, rate_scale(sample), 1);
        out += '\n';
    }

    Header header_;
    std::map<std::string, MonitorInfo> monitors_;
    bool with_pids_ = false;
};

}  // namespace

std::unique_ptr<Format> make_csv(Split split, std::string separator) {
    return std::make_unique<Csv>(split, std::move(separator));
}

std::unique_ptr<Format> make_pqos_csv() { return std::make_unique<PqosCsv>(); }

}  // namespace rdt
