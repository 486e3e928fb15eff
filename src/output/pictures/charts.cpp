#include "output/pictures/charts.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "output/escape.h"
#include "output/grid.h"
#include "output/notes.h"
#include "output/pictures/clock.h"
#include "output/pictures/style.h"
#include "output/units.h"

namespace rdt {
namespace {

constexpr double kWidth = 1000;
constexpr double kLeft = 64;
constexpr double kRight = 36;
constexpr double kAbove = 8;
constexpr double kBelow = 24;
constexpr double kChartHeight = 150;
constexpr double kLoneHeight = 90;
constexpr double kHour = 3600;
// The opacity of all the bands of a chart together. More would drown the lines where bands overlap.
constexpr double kBandsOpacity = 0.2;

constexpr size_t kGrey = kColours.size() - 1;  // This is the colour of (other).
constexpr std::string_view kUndrawn = "#444444";
constexpr std::string_view kRed = "#c00000";

double clock_step(double range, double steps) {
    if (range <= 10 * steps) return round_step(range, steps);
    if (range <= 30 * steps) return 30;
    for (const double minutes : {1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720})
        if (60 * minutes * steps >= range) return 60 * minutes;
    return 24 * kHour * round_step(range / (24 * kHour), steps);
}

// Merges bins, so that the strips of any number of CPUs fit in a page of modest size.
Timeline::Bins<Timeline::CpuBin> coarsened(const Timeline::Bins<Timeline::CpuBin>& bins,
                                           size_t cpus) {
    constexpr size_t kMostBoxes = 2400;
    const size_t factor = bins.empty() ? 1 : 1 + (bins.rbegin()->first * cpus / kMostBoxes);
    Timeline::Bins<Timeline::CpuBin> merged;
    for (const auto& [index, bin] : bins)
        if (const auto [at, fresh] = merged.try_emplace(index / factor, bin); !fresh)
            at->second.merge(bin);
    return merged;
}

}  // namespace

Charts::Charts(const Timeline& timeline, Timeline::Span span, uint64_t realtime_ns,
               std::vector<std::string> leads, std::optional<Timeline::Span> shaded)
    : timeline_(&timeline),
      span_{span.start, std::max(span.end, span.start + 1e-3)},
      leads_(std::move(leads)),
      shaded_(shaded) {
    unix_seconds_ = to_seconds(realtime_ns);
    zone_seconds_ =
        static_cast<double>(fmt::localtime(static_cast<time_t>(realtime_ns / kSecond)).tm_gmtoff);
    overall_ = cast(std::nullopt);
}

// Each line is drawn again on top, within stripes of its own. So where lines coincide they take
// turns, and none is hidden or moved.
std::string Charts::definitions() {
    constexpr size_t kStripe = 4;
    std::string svg = "<svg class=definitions>";
    for (size_t colour = 0; colour < kColours.size(); colour++) {
        svg += fmt::format("<clipPath id=stripes{}><path d=\"", colour);
        for (size_t left = colour * kStripe; static_cast<double>(left) < kWidth;
             left += kStripe * kColours.size())
            svg += fmt::format("M{0} -9h{1}v999h-{1}Z", left, kStripe);
        svg += "\"/></clipPath>\n";
    }
    return svg + "</svg>\n";
}

Charts::Cast Charts::cast(std::optional<int> l3) const {
    // A monitor of CPUs often repeats the line of a task on them, so it comes last.
    std::vector<std::tuple<std::ptrdiff_t, bool, double, double, double, std::string>> ranked;
    for (const auto& [name, track] : timeline_->monitors())
        if (const auto* bins = track.in(l3); bins != nullptr && name != kOtherMonitor)
            ranked.emplace_back(std::ranges::find(leads_, name) - leads_.begin(), track.of_cpus,
                                -Timeline::largest(*bins, &Timeline::MonitorBin::traffic),
                                -Timeline::largest(*bins, &Timeline::MonitorBin::occupancy),
                                -Timeline::largest(*bins, &Timeline::MonitorBin::cpus), name);
    std::ranges::sort(ranked);
    Cast cast{
        l3, {}, ranked.size() - std::min(ranked.size(), kGrey) + (l3 ? 0 : timeline_->forgotten())};
    ranked.resize(std::min(ranked.size(), kGrey));
    for (const auto& entry : ranked) {
        const auto& name = std::get<std::string>(entry);
        const auto known = std::ranges::find(overall_.members, name, &Cast::Member::name);
        cast.members.push_back({name, known != overall_.members.end() ? known->colour : kGrey});
    }
    size_t free = 0;
    for (Cast::Member& it : cast.members) {
        while (it.colour == kGrey &&
               std::ranges::count(cast.members, free, &Cast::Member::colour) > 0)
            free++;
        if (it.colour == kGrey) it.colour = free;
    }
    if (const auto other = timeline_->monitors().find(std::string(kOtherMonitor));
        other != timeline_->monitors().end() && other->second.in(l3) != nullptr)
        cast.members.push_back({other->first, kGrey});
    return cast;
}

Charts::Cast Charts::alone(const std::string& monitor) const {
    Cast cast{.members = overall_.members};
    std::erase_if(cast.members, [&](const Cast::Member& it) { return it.name != monitor; });
    return cast;
}

double Charts::x(double seconds) const {
    const double share = (seconds - span_.start) / std::max(span_.end - span_.start, 1e-3);
    return kLeft + (std::clamp(share, 0.0, 1.0) * (kWidth - kLeft - kRight));
}

double Charts::Scale::y(double value) const { return height * (1 - (std::min(value, top) / top)); }

std::string_view Charts::colour_of(const Owner& owner) const {
    if (owner.names.empty() || owner.names.front() == kOtherMonitor) return kColours[kGrey];
    for (const std::string& name : owner.names)
        if (const auto at = std::ranges::find(overall_.members, name, &Cast::Member::name);
            at != overall_.members.end() && at->colour != kGrey)
            return kColours.at(at->colour);
    return kUndrawn;
}

std::string Charts::legend(const Cast& cast) {
    std::string html = "<p class=legend>";
    for (const auto& [name, colour] : cast.members)
        html +=
            fmt::format("<span data-monitor=\"{1}\"><i style=\"background:{0}\"></i>{1}</span> ",
                        kColours.at(colour), escape_html(name));
    if (cast.left_out > 0)
        html += fmt::format("<span>{} smaller monitors, not charted</span>", cast.left_out);
    return html + "</p>\n";
}

std::string_view Charts::line_colour(size_t colour) { return kColours.at(colour); }

Charts::Scale Charts::scale_for(double most, double height) {
    const double step = round_step(most, height > kLoneHeight ? 5 : 3);
    return {(std::floor(most / step) + 1) * step, step, height};
}

std::string Charts::value_axis(const Scale& scale) {
    std::string svg;
    for (int i = 0; i <= std::lround(scale.top / scale.step); ++i)
        svg += fmt::format(
            "<path class=\"grid\" d=\"M{0} {1:.1f}H{2}\"/>"
            "<text x=\"{3}\" y=\"{1:.1f}\" dy=\"4\" text-anchor=\"end\">{4:g}</text>\n",
            kLeft, scale.y(i * scale.step), kWidth - kRight, kLeft - 8, i * scale.step);
    return svg;
}

// Puts the time axis around a chart.
std::string Charts::frame(double height, std::string_view unit, const std::string& contents) const {
    constexpr int kMostTicks = 12;
    const double length = span_.end - span_.start;

    std::string svg = fmt::format(
        "<svg viewBox=\"0 {} {} {}\" role=\"img\" data-unit=\"{}\" data-axis=\"{} {} {:.3f} {:.3f} "
        "{:.3f}\">\n",
        -kAbove, kWidth, height + kAbove + kBelow, unit, kLeft, kWidth - kRight, span_.start,
        span_.end, unix_seconds_);
    const double step = clock_step(length, kMostTicks - 1);
    const double local = unix_seconds_ + zone_seconds_;
    for (int i = 0; i < kMostTicks; ++i) {
        const double time = ((std::ceil((span_.start + local) / step) + i) * step) - local;
        if (time > span_.end) break;
        svg += fmt::format("<path class=\"grid\" d=\"M{:.1f} 0V{}\"/>{}\n", x(time), height + 4,
                           axis_label(unix_seconds_ + time, step,
                                      fmt::format(R"(x="{:.1f}" y="{}" text-anchor="middle")",
                                                  x(time), height + 18)));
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

// A line has steps, because a figure stands for its whole interval. A missing value breaks it.
Charts::Series Charts::series(const Timeline::Bins<Timeline::MonitorBin>& bins, Measure measure,
                              Scale scale) const {
    Series series;
    std::optional<double> pen;  // The time at which the line so far ends.
    for (const auto& [index, bin] : bins) {
        const Band& it = bin.*measure;
        const auto value = it.value();
        const auto high = it.high();
        if (value)
            series.line +=
                fmt::format("{}{:.1f} {:.1f}H{:.1f}", pen && x(bin.start) - x(*pen) < 1 ? 'L' : 'M',
                            x(bin.start), scale.y(*value), x(bin.end));
        pen = value ? std::optional(bin.end) : std::nullopt;
        if (it.empty()) continue;
        series.open = series.open || (value && !high);
        // An idle monitor gets no band, because its wide bounds would cover the monitors that are
        // at work.
        if (high && *high > it.low() && bin.busy)
            series.band += fmt::format("M{:.1f} {:.1f}H{:.1f}V{:.1f}H{:.1f}Z", x(bin.start),
                                       scale.y(it.low()), x(bin.end), scale.y(*high), x(bin.start));
        series.figures += fmt::format("{:.1f} {:.1f} {}", x(bin.start), x(bin.end),
                                      value ? format_number(*value) : "-");
        if (high != it.low())
            series.figures += fmt::format(" {} {}", format_number(it.low(), Round::kDown),
                                          high ? format_number(*high, Round::kUp) : "-");
        series.figures += ';';
    }
    return series;
}

std::string Charts::lines(const Cast& cast, Measure measure, std::string_view unit) {
    const auto bins_of = [&](const std::string& name) {
        return timeline_->monitors().at(name).in(cast.l3);
    };
    double most = 0;
    for (const Cast::Member& it : cast.members)
        most = std::max(most, Timeline::largest(*bins_of(it.name), measure));
    if (most <= 0) return {};
    const Scale scale = scale_for(most, cast.members.size() == 1 ? kLoneHeight : kChartHeight);
    const double opacity = kBandsOpacity / static_cast<double>(cast.members.size());

    std::string svg;
    if (shaded_)
        svg += box(*shaded_, 0, scale.height, kRed, 0.05, "from the first harm to the last");
    svg += value_axis(scale);
    charts_drawn_++;
    std::string lines;
    std::string stripes;
    for (const auto& [name, colour] : cast.members | std::views::reverse) {
        const Series it = series(*bins_of(name), measure, scale);
        const std::string who = escape_html(name);
        const std::string id = fmt::format("line-{}-{}", charts_drawn_, colour);
        // The bounds of (other) often span the whole chart, and would hide everyone else's.
        if (colour != kGrey)
            svg += fmt::format(
                "<path class=\"band\" data-monitor=\"{}\" fill=\"{}\" opacity=\"{:.3f}\" "
                "d=\"{}\"/>\n",
                who, kColours.at(colour), opacity, it.band);
        lines += fmt::format(
            "<path id=\"{0}\" class=\"line{1}\" data-monitor=\"{2}\" stroke=\"{3}\" d=\"{4}\" "
            "data-figures=\"{5}\"/>\n",
            id, it.open ? " open" : "", who, kColours.at(colour), it.line, it.figures);
        stripes += fmt::format("<use href=\"#{}\" clip-path=\"url(#stripes{})\"/>\n", id, colour);
    }
    return frame(scale.height, unit, svg + lines + stripes);
}

std::string Charts::cpus() const {
    std::map<int, double> tops;
    for (const auto* by_cpu : {&timeline_->owners(), &timeline_->conflicts()})
        for (const auto& [cpu, bins] : *by_cpu) tops[cpu];
    if (tops.empty()) return {};

    constexpr size_t kRoomyCpus = 32;
    constexpr size_t kLongestTip = 80;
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
        for (const auto& [index, bin] : coarsened(bins, tops.size())) {
            const auto main =
                std::ranges::max_element(bin.busy, {}, [](const auto& it) { return it.second; });
            const double share =
                std::clamp(main->second / std::max(bin.end - bin.start, 1e-9), 0.0, 1.0);
            if (share >= 0.01)
                svg +=
                    box(bin, tops[cpu], 0.68 * row, colour_of(main->first), 0.1 + (0.9 * share),
                        fmt::format("{} {:.0f}%", trim(fit(owner_name(main->first), kLongestTip)),
                                    100 * share));
        }
    }
    for (const auto& [cpu, bins] : timeline_->conflicts())
        for (const auto& [index, bin] : coarsened(bins, tops.size()))
            svg += box(bin, tops[cpu] + (0.72 * row), 0.16 * row, kRed, 1,
                       fmt::format("conflicts: {} ms lost", format_number(1000 * bin.lost)));
    return frame(height, "", svg);
}

}  // namespace rdt
