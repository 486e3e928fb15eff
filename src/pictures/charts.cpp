#include "pictures/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "output/notes.h"
#include "output/units.h"

namespace rdt {
namespace {

constexpr double kWidth = 1000;
constexpr double kLeft = 64;
constexpr double kRight = 20;
constexpr double kAbove = 8;
constexpr double kBelow = 24;
constexpr double kChartHeight = 170;

// Okabe and Ito's colours, which most colour-blind readers can tell apart, and two more.
constexpr auto kColours = std::to_array<std::string_view>(
    {"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6a3d9a", "#8c6d31"});
constexpr std::string_view kGrey = "#999999";
constexpr std::string_view kUndrawn = "#444444";
constexpr std::string_view kRed = "#c00000";

// 1, 2 or 5 times a power of ten, so that about `steps` of them cover `range`.
double round_step(double range, double steps) {
    const double rough = std::max(range, 1e-3) / steps;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    for (const double factor : {1, 2, 5})
        if (factor * power >= rough) return factor * power;
    return 10 * power;
}

double y(double value, double top) { return kChartHeight * (1 - (std::min(value, top) / top)); }

}  // namespace

std::string escape_html(std::string_view text) {
    std::string escaped;
    for (const char c : text) {
        const bool special = std::string_view("<>&\"'").find(c) != std::string_view::npos;
        escaped += special ? fmt::format("&#{};", int{c}) : std::string(1, c);
    }
    return escaped;
}

Charts::Charts(const Timeline& timeline, Timeline::Span span, const std::string& victim)
    : timeline_(&timeline), span_{span.start, std::max(span.end, span.start + 1e-3)} {
    // A CPU often repeats the line of a task on it, and must not be drawn over that.
    std::vector<std::tuple<bool, bool, double, double, std::string>> ranked;
    for (const auto& [name, bins] : timeline.monitors())
        if (name != kOtherMonitor)
            ranked.emplace_back(name != victim, !bins.empty() && bins.begin()->second.of_cpus,
                                -Timeline::largest(bins, &Timeline::MonitorBin::traffic),
                                -Timeline::largest(bins, &Timeline::MonitorBin::occupancy), name);
    std::ranges::sort(ranked);
    ranked.resize(std::min(ranked.size(), kColours.size()));
    for (const auto& entry : ranked) drawn_.push_back(std::get<std::string>(entry));
    if (timeline.monitors().contains(std::string(kOtherMonitor)))
        drawn_.emplace_back(kOtherMonitor);
}

double Charts::x(double seconds) const {
    const double share = (seconds - span_.start) / std::max(span_.end - span_.start, 1e-3);
    return kLeft + (std::clamp(share, 0.0, 1.0) * (kWidth - kLeft - kRight));
}

std::string_view Charts::colour_of(std::string_view owner) const {
    if (owner.empty() || owner == kOtherMonitor) return kGrey;
    std::vector<std::string_view> names = split(owner, "+");
    names.insert(names.begin(), owner);
    for (const std::string_view name : names)
        if (const auto at = std::ranges::find(drawn_, name);
            at != drawn_.end() && name != kOtherMonitor)
            return kColours.at(static_cast<size_t>(at - drawn_.begin()));
    return kUndrawn;
}

std::string Charts::legend() const {
    std::string html = "<p class=legend>";
    const auto entry = [&](std::string_view colour, std::string_view name) {
        html += fmt::format("<span><i style=\"background:{}\"></i>{}</span> ", colour,
                            escape_html(name));
    };
    for (const std::string& name : drawn_) entry(colour_of(name), name);
    if (const size_t more = timeline_->monitors().size() + timeline_->forgotten() - drawn_.size();
        more > 0)
        entry(kUndrawn, fmt::format("{} smaller monitors, not charted", more));
    return html + "</p>\n";
}

// The time axis around a chart.
std::string Charts::frame(double height, const std::string& contents) const {
    constexpr int kMostTicks = 12;
    std::string svg = fmt::format("<svg viewBox=\"0 {} {} {}\" role=\"img\">\n", -kAbove, kWidth,
                                  height + kAbove + kBelow);
    const double step = round_step(span_.end - span_.start, kMostTicks - 1);
    for (int i = 0; i < kMostTicks; ++i) {
        const double time = (std::ceil(span_.start / step) + i) * step;
        if (time > span_.end) break;
        svg += fmt::format(
            "<path class=\"grid\" d=\"M{0:.1f} 0V{1}\"/>"
            "<text x=\"{0:.1f}\" y=\"{2}\" text-anchor=\"middle\">{3:g} s</text>\n",
            x(time), height + 4, height + 18, time);
    }
    return svg + contents + "</svg>\n";
}

std::string Charts::box(const Timeline::Span& span, double top, double height,
                        std::string_view colour, double opacity, std::string_view tip) const {
    return fmt::format(
        "<rect x=\"{:.1f}\" y=\"{:.1f}\" width=\"{:.1f}\" height=\"{:.1f}\" fill=\"{}\" "
        "opacity=\"{:.2f}\"><title>{}</title></rect>\n",
        x(span.start), top, std::max(x(span.end) - x(span.start), 0.5), height, colour, opacity,
        escape_html(tip));
}

// Steps, not slopes: a figure stands for its whole interval. A null breaks the line.
std::string Charts::series(const std::string& monitor, Band Timeline::MonitorBin::* band,
                           double top) const {
    std::string line;
    std::string bounds;
    bool drawing = false;
    // The bounds of (other) often span the whole chart, and would hide everyone else's.
    const bool banded = monitor != kOtherMonitor;
    for (const auto& [index, bin] : timeline_->monitors().at(monitor)) {
        const Band& it = bin.*band;
        const auto value = it.value();
        if (value)
            line += fmt::format("{}{:.1f} {:.1f}H{:.1f}", drawing ? 'L' : 'M', x(bin.start),
                                y(*value, top), x(bin.end));
        drawing = value.has_value();
        if (const auto high = it.high(); high && *high > it.low() && banded)
            bounds += fmt::format("M{0:.1f} {1:.1f}H{2:.1f}V{3:.1f}H{0:.1f}Z", x(bin.start),
                                  y(it.low(), top), x(bin.end), y(*high, top));
    }
    const bool open = std::ranges::any_of(timeline_->monitors().at(monitor), [&](const auto& it) {
        return (it.second.*band).value() && !(it.second.*band).high();
    });
    return fmt::format(
        "<path class=\"band\" fill=\"{0}\" d=\"{1}\"/>\n"
        "<path class=\"line{2}\" stroke=\"{0}\" d=\"{3}\"><title>{4}</title></path>\n",
        colour_of(monitor), bounds, open ? " open" : "", line, escape_html(monitor));
}

std::string Charts::lines(Band Timeline::MonitorBin::* band,
                          const std::optional<Timeline::Span>& shaded) const {
    double most = 0;
    for (const std::string& name : drawn_)
        most = std::max(most, Timeline::largest(timeline_->monitors().at(name), band));
    const double step = round_step(most, 5);
    const int steps = static_cast<int>(most / step) + 1;

    std::string svg;
    if (shaded) svg += box(*shaded, 0, kChartHeight, kRed, 0.05, "from the first harm to the last");
    for (int i = 0; i <= steps; ++i)
        svg += fmt::format(
            "<path class=\"grid\" d=\"M{0} {1:.1f}H{2}\"/>"
            "<text x=\"{3}\" y=\"{1:.1f}\" dy=\"4\" text-anchor=\"end\">{4:g}</text>\n",
            kLeft, y(i, steps), kWidth - kRight, kLeft - 8, i * step);
    for (auto name = drawn_.rbegin(); name != drawn_.rend(); ++name)
        svg += series(*name, band, steps * step);
    return frame(kChartHeight, svg);
}

std::string Charts::cpus() const {
    std::map<int, double> tops;
    for (const auto* by_cpu : {&timeline_->owners(), &timeline_->conflicts()})
        for (const auto& [cpu, bins] : *by_cpu) tops[cpu];
    if (tops.empty()) return {};

    constexpr size_t kRoomyCpus = 32;
    const double row = tops.size() <= kRoomyCpus ? 22 : 12;
    std::string svg;
    double height = 0;
    for (auto& [cpu, top] : tops) {
        top = std::exchange(height, height + row);
        svg +=
            fmt::format("<text x=\"{}\" y=\"{:.1f}\" dy=\"4\" text-anchor=\"end\">CPU {}</text>\n",
                        kLeft - 8, top + (0.4 * row), cpu);
    }
    for (const auto& [cpu, bins] : timeline_->owners()) {
        for (const auto& [index, bin] : bins) {
            const auto main =
                std::ranges::max_element(bin.busy, {}, [](const auto& it) { return it.second; });
            const double share =
                std::clamp(main->second / std::max(bin.end - bin.start, 1e-9), 0.0, 1.0);
            if (share >= 0.01)
                svg += box(bin, tops[cpu], 0.68 * row, colour_of(main->first), 0.1 + (0.9 * share),
                           fmt::format("{} {:.0f}%", owner_name(main->first), 100 * share));
        }
    }
    for (const auto& [cpu, bins] : timeline_->conflicts())
        for (const auto& [index, bin] : bins)
            svg += box(bin, tops[cpu] + (0.72 * row), 0.16 * row, kRed, 1,
                       fmt::format("conflicts: {} ms lost", format_number(1000 * bin.lost)));
    return frame(height, svg);
}

}  // namespace rdt
