#include <fmt/chrono.h>

#include <map>
#include <tuple>

#include "base/clock.h"
#include "output/notes.h"
#include "output/units.h"
#include "pictures/charts.h"
#include "pictures/pictures.h"

namespace rdt {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>rdt-trace report</title>
<style>
body { max-width: 1000px; margin: 20px auto; padding: 0 16px; font: 15px/1.4 sans-serif;
       color: #222; background: #fff; overflow-wrap: anywhere }
h1 { font-size: 22px; margin: 0 }
h2 { font-size: 16px; margin: 14px 0 2px }
p { margin: 6px 0 }
small { font-size: 13px; font-weight: normal; color: #666 }
pre { font-size: 13px; overflow-x: auto }
svg text { font-size: 12px; fill: #555 }
td { padding-right: 12px }
.verdict { border-left: 4px solid #c00000; background: #faf3f3; padding: 4px 12px; margin: 10px 0 }
.legend span { display: inline-block; margin-right: 14px }
.legend i { display: inline-block; width: 11px; height: 11px; margin-right: 5px }
.grid { stroke: #e6e6e6 }
.line { fill: none; stroke-width: 2 }
.open { stroke-dasharray: 6 2 }
.band { opacity: 0.15 }
</style>
<h1>rdt-trace report</h1>
)";

constexpr size_t kMaxRows = 1000;

class Html : public Format {
public:
    void add(const Record& record, std::string& out) override {
        timeline_.add(record);
        const auto* sample = std::get_if<Sample>(&record);
        if (sample != nullptr && sample->suspects) victim_ = *sample;
        if (sample != nullptr && sample->summary) keep_row(*sample);
        if (std::holds_alternative<End>(record)) add_rows();
        if (sample == nullptr && !std::holds_alternative<Tick>(record))
            table_->add(record, summary_);
        if (const auto* header = std::get_if<Header>(&record)) header_ = *header;
        if (const auto* end = std::get_if<End>(&record)) out += page(*end);
    }

private:
    // The victim, and then the monitors with the most traffic and CPU time.
    using Rank = std::tuple<bool, uint64_t, uint64_t, size_t>;

    void keep_row(const Sample& summary) {
        const Figure traffic = traffic_of(summary).value_or(Figure{});
        rows_.emplace(Rank{summary.suspects.has_value(), traffic.value.value_or(traffic.low),
                           summary.busy_ns, summaries_++},
                      summary);
        if (rows_.size() > kMaxRows) rows_.erase(rows_.begin());
    }

    void add_rows() {
        std::map<size_t, const Sample*> in_order;
        for (const auto& [rank, summary] : rows_) in_order[std::get<3>(rank)] = &summary;
        for (const auto& [order, summary] : in_order) table_->add(*summary, summary_);
    }

    [[nodiscard]] Timeline::Span span(uint64_t start_ns, uint64_t end_ns) const {
        return {seconds_between(header_.time_ns, start_ns),
                seconds_between(header_.time_ns, end_ns)};
    }

    [[nodiscard]] std::string verdict() const {
        if (!victim_.suspects) return {};
        std::string rows;
        for (const Suspect& it : *victim_.suspects)
            rows += fmt::format(
                "<tr><td>{0}<td><progress value=\"{1:.3f}\"></progress><td>{2:.0f}%<td>L3 {3}\n",
                escape_html(it.monitor), it.score, 100 * it.score, it.l3);
        return fmt::format("<div class=verdict><p>{}</p>\n<table>{}</table></div>\n",
                           escape_html(describe_suspects(victim_, header_)), rows);
    }

    [[nodiscard]] std::string page(const End& end) const {
        const Charts charts(timeline_, span(end.start_ns, end.end_ns), victim_.monitor);
        std::optional<Timeline::Span> harmed;
        if (victim_.suspects && !victim_.suspects->empty())
            harmed = span(victim_.suspects->front().start_ns, victim_.suspects->front().end_ns);

        std::string html(kHead);
        html += fmt::format("<small>{:%F %T} UTC, {}, {}</small>\n",
                            fmt::gmtime(static_cast<time_t>(header_.realtime_ns / kSecond)),
                            format_duration(end.end_ns - end.start_ns), format_caches(header_));
        html += verdict() + charts.legend();
        const auto section = [&](std::string_view title, std::string_view note,
                                 const std::string& body) {
            if (!body.empty())
                html += fmt::format("<h2>{} <small>{}</small></h2>\n{}", title, note, body);
        };
        const Events& events = header_.events;
        if (timeline_.monitors().empty()) {
            html += "<p>This run has no intervals to draw. Record it with -I.</p>\n";
        } else if (header_.counters) {
            if (events.occupancy)
                section("L3 occupancy", "MiB. Bands are bounds; a dashed line lacks an upper one.",
                        charts.lines(&Timeline::MonitorBin::occupancy, harmed));
            if (events.total || events.local)
                section(events.total ? "Memory bandwidth" : "Local memory bandwidth",
                        fmt::format("MiB/s. A break in a line was not measured.{}",
                                    harmed ? " Shaded: from the first harm to the last." : ""),
                        charts.lines(&Timeline::MonitorBin::traffic, harmed));
        }
        section("CPUs", "The main RMID owner; paler when less busy. Red marks are conflicts.",
                charts.cpus());
        section("Summary",
                summaries_ > kMaxRows
                    ? fmt::format("The {} busiest of {} monitors; report --summary lists all.",
                                  kMaxRows, summaries_)
                    : "",
                "<pre>" + escape_html(summary_) + "</pre>\n");
        return html + "</html>\n";
    }

    Header header_;
    Timeline timeline_;
    Sample victim_;
    std::unique_ptr<Format> table_ = make_table(Split::kNone);
    std::map<Rank, Sample> rows_;
    size_t summaries_ = 0;
    std::string summary_;
};

}  // namespace

std::unique_ptr<Format> make_html() { return std::make_unique<Html>(); }

}  // namespace rdt
