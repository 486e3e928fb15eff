#include "output/comparison.h"

#include <fmt/core.h>

#include <limits>

#include "output/grid.h"
#include "output/units.h"

namespace rdt {
namespace {

struct Scaled {
    std::optional<Figure> figure;
    double scale = 1;

    [[nodiscard]] double low() const {
        return static_cast<double>(figure.value_or(Figure{}).low) * scale;
    }
    [[nodiscard]] double high() const {
        return figure && figure->high ? static_cast<double>(*figure->high) * scale
                                      : std::numeric_limits<double>::infinity();
    }
};

std::vector<std::pair<std::string_view, Scaled>> figures_of(const Sample& it) {
    const double busy = seconds_between(0, it.busy_ns);
    return {
        {"CPUs", {Figure::exact(it.busy_ns), rate_scale(it) * kMiB / 1e9}},
        {"LLC MiB", {it.occupancy, 1 / kMiB}},
        {"MiB/s", {traffic_of(it), rate_scale(it)}},
        {"MiB/CPU s", {busy > 0 ? traffic_of(it) : std::nullopt, busy > 0 ? 1 / kMiB / busy : 0}}};
}

// A change is stated only where the bounds leave no doubt of its direction.
std::string change(const Scaled& before, const Scaled& after) {
    if (!before.figure || !before.figure->value || !after.figure || !after.figure->value)
        return "-";
    const bool doubt =
        doubt_shows(*before.figure, before.scale) || doubt_shows(*after.figure, after.scale);
    if (doubt && before.low() <= after.high() && after.low() <= before.high()) return "unclear";
    const double from = static_cast<double>(*before.figure->value) * before.scale;
    const double to = static_cast<double>(*after.figure->value) * after.scale;
    if (from == 0) return to == 0 ? "+0%" : "from 0";
    return fmt::format("{}{:+.0f}%", doubt ? "~" : "", 100 * (to - from) / from);
}

class Comparison : public Format {
public:
    explicit Comparison(Baseline before) : before_(std::move(before)) {}

    void add(const Record& record, std::string& out) override {
        if (const auto* it = std::get_if<Sample>(&record); it != nullptr && it->summary)
            complete_ = keep_longest(after_, *it) && complete_;
        if (!std::holds_alternative<End>(record)) return;

        std::map<std::string, std::pair<const Sample*, const Sample*>> pairs;
        for (const auto& [name, summary] : before_.summaries) pairs[name].first = &summary;
        for (const auto& [name, summary] : after_) pairs[name].second = &summary;
        Grid grid;
        for (const auto& [name, pair] : pairs) add_rows(grid, name, pair.first, pair.second);
        out += fmt::format("Compared with {}; occupancy is at the end\n\n{}", before_.name,
                           grid.take());
        if (!complete_)
            out += fmt::format("Only the first {} monitors are compared.\n", kMaxMonitors);
    }

private:
    static void add_rows(Grid& grid, const std::string& name, const Sample* before,
                         const Sample* after) {
        const Sample absent;
        const auto old_figures = figures_of(before != nullptr ? *before : absent);
        const auto new_figures = figures_of(after != nullptr ? *after : absent);
        for (size_t i = 0; i < old_figures.size(); i++) {
            const Scaled from = before != nullptr ? old_figures[i].second : Scaled{};
            const Scaled to = after != nullptr ? new_figures[i].second : Scaled{};
            if (!from.figure && !to.figure) continue;
            grid.cell("MONITOR", i == 0 ? name : "", Align::kLeft);
            grid.cell("FIGURE", std::string(old_figures[i].first), Align::kLeft);
            grid.cell("BEFORE", format_figure(from.figure, from.scale));
            grid.cell("AFTER", format_figure(to.figure, to.scale));
            grid.cell("CHANGE", change(from, to));
            grid.end_row();
        }
    }

    Baseline before_;
    std::map<std::string, Sample> after_;
    bool complete_ = true;
};

}  // namespace

bool keep_longest(std::map<std::string, Sample>& summaries, const Sample& summary) {
    if (summaries.size() >= kMaxMonitors && !summaries.contains(summary.monitor)) return false;
    Sample& kept = summaries[summary.monitor];
    if (summary.end_ns - summary.start_ns < kept.end_ns - kept.start_ns) return true;
    kept = summary;
    kept.domains = {};
    return true;
}

std::unique_ptr<Format> make_comparison(Baseline before) {
    return std::make_unique<Comparison>(std::move(before));
}

}  // namespace rdt
