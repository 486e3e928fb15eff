#include <fmt/core.h>

#include <map>
#include <tuple>

#include "base/text.h"
#include "output/escape.h"
#include "output/pictures/charts.h"
#include "output/pictures/clock.h"
#include "output/pictures/curve_chart.h"
#include "output/pictures/page.h"
#include "output/pictures/pictures.h"
#include "output/units.h"
#include "output/verdict_text.h"

namespace rdt {
namespace {

constexpr std::string_view kPage = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-{0:x}'">
<title>rdt-trace report</title>
<style>{1}</style>
<h1>rdt-trace report</h1>
{2}<script nonce="{0:x}">{3}</script>
</html>
)";

// The table lists this many monitors. More would make a page that browsers are slow to open.
constexpr size_t kMaxRows = 1000;

class Html : public Format {
public:
    Html(std::string victim, std::string comparison)
        : victim_(std::move(victim)), comparison_(std::move(comparison)), timeline_(victim_) {}

    void add(const Record& record, std::string& out) override {
        timeline_.add(record);
        const auto* sample = std::get_if<Sample>(&record);
        if (const auto* verdict = std::get_if<Verdict>(&record)) {
            verdict_ = *verdict;
            victim_ = verdict->monitor;
            return;
        }
        if (const auto* curve = std::get_if<Curve>(&record)) {
            curves_.push_back(*curve);
            return;
        }
        if (const auto* plan = std::get_if<CachePlan>(&record)) {
            plan_ = *plan;
            return;
        }
        if (sample != nullptr && sample->summary) keep_row(*sample);
        if (std::holds_alternative<End>(record)) add_rows();
        if (sample == nullptr && !std::holds_alternative<Tick>(record))
            table_->add(record, summary_);
        if (const auto* header = std::get_if<Header>(&record)) header_ = *header;
        if (const auto* end = std::get_if<End>(&record)) out += page(*end);
    }

private:
    // The victim ranks highest, and then the monitors with the most traffic and CPU time.
    using Rank = std::tuple<bool, uint64_t, uint64_t, size_t>;

    void keep_row(const Sample& summary) {
        const Figure traffic = traffic_of(summary).value_or(Figure{});
        rows_.emplace(Rank{summary.monitor == victim_, traffic.value.value_or(traffic.low),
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

    [[nodiscard]] uint64_t on_wall_clock(uint64_t time_ns) const {
        return header_.realtime_ns + time_ns - header_.time_ns;
    }

    [[nodiscard]] std::string verdict(const End& end) const {
        if (verdict_.text.empty()) return {};
        std::string html =
            fmt::format("<div class=\"verdict{}\">", !names_harm(verdict_.cause) ? " healthy" : "");
        for (const std::string& it : verdict_.text)
            html += is_command(it)
                        ? fmt::format("<pre>{}</pre>\n", escape_html(trim(it)))
                        : fmt::format("<p>{}</p>\n", with_clocks(it, header_.realtime_ns,
                                                                 on_wall_clock(end.end_ns)));
        return html + "</div>\n";
    }

    [[nodiscard]] std::string facts(const End& end) const {
        const Origin origin = header_.origin.value_or(Origin{});
        std::string html = "<dl>";
        const auto add = [&](std::string_view term, const std::string& text) {
            if (!text.empty()) html += fmt::format("<dt>{}<dd>{}\n", term, escape_html(text));
        };
        add("Host", origin.host);
        add("Processor", fmt::format("{}{}{}", origin.processor,
                                     origin.processor.empty() ? "" : ", ", format_caches(header_)));
        add("Kernel", origin.kernel);
        add("Command", origin.command_line);
        return html + fmt::format("<dt>Time<dd>{} to {} ({})\n</dl>\n",
                                  clock_html(on_wall_clock(end.start_ns)),
                                  clock_html(on_wall_clock(end.end_ns)),
                                  format_duration(end.end_ns - end.start_ns));
    }

    static std::string section(std::string_view title, std::string_view note,
                               const std::string& body) {
        return body.empty() ? ""
                            : fmt::format("<h2>{} <small>{}</small></h2>\n{}", escape_html(title),
                                          note, body);
    }

    static std::string chart(std::string_view title, std::string_view unit,
                             const std::string& svg) {
        return svg.empty() ? ""
                           : fmt::format("<h3>{} <small>{}</small></h3>\n{}", title, unit, svg);
    }

    [[nodiscard]] std::string rdt_charts(Charts& charts, const Charts::Cast& cast) const {
        const std::string html =
            chart("Occupancy", "MiB", charts.lines(cast, &Timeline::MonitorBin::occupancy, "MiB"));
        return html + chart(header_.events.total ? "Memory bandwidth" : "Local memory bandwidth",
                            "MiB/s", charts.lines(cast, &Timeline::MonitorBin::traffic, "MiB/s"));
    }

    [[nodiscard]] Charts charts_of(const End& end) const {
        std::vector<std::string> leads = {victim_};
        for (const Accused& it : verdict_.suspects) leads.push_back(it.monitor);
        std::optional<Timeline::Span> harmed;
        if (verdict_.harm.start_ns && verdict_.harm.end_ns)
            harmed = span(*verdict_.harm.start_ns, *verdict_.harm.end_ns);
        return {timeline_, span(end.start_ns, end.end_ns), header_.realtime_ns, leads, harmed};
    }

    [[nodiscard]] std::string rdt_sections(Charts& charts) const {
        if (!header_.counters) return {};
        std::string html = section(victim_,
                                   verdict_.harm.start_ns
                                       ? "on its own scale; shaded from the first harm to the last"
                                       : "on its own scale",
                                   rdt_charts(charts, charts.alone(victim_)));
        for (const DomainInfo& l3 : header_.domains) {
            const Charts::Cast cast = charts.cast(l3.l3);
            if (const std::string drawn = rdt_charts(charts, cast); !drawn.empty())
                html += section(fmt::format("L3 {}", l3.l3),
                                fmt::format("{}, CPUs {}", format_size(l3.size_bytes),
                                            format_cpu_list(l3.cpus)),
                                Charts::legend(cast) + drawn);
        }
        if (html.empty()) return html;
        return html +
               "<p><small>A band shows the bounds of an estimate, and a dashed line has no upper "
               "bound. A break in a line was not measured.</small></p>\n";
    }

    [[nodiscard]] std::string pictures(Charts& charts) const {
        if (timeline_.monitors().empty() && !curves_.empty()) return {};
        if (timeline_.monitors().empty())
            return "<p>This run has no intervals to draw. Record it with -I.</p>\n";
        const Charts::Cast& all = charts.overall();
        const auto with_legend = [&](const std::string& drawn) {
            return drawn.empty() ? "" : Charts::legend(all) + drawn;
        };
        std::string html = Charts::definitions() + rdt_sections(charts);
        std::string cpu_time =
            chart("CPUs kept busy", "", charts.lines(all, &Timeline::MonitorBin::cpus, "CPUs"));
        cpu_time += chart("Waiting for a CPU", "% of the time that it wanted one",
                          charts.lines(all, &Timeline::MonitorBin::waiting, "%"));
        html += section("CPU time", "", with_legend(cpu_time));
        return html +
               section("CPUs",
                       "Who ran longest on each; paler when less busy. Red marks are conflicts.",
                       with_legend(charts.cpus()));
    }

    [[nodiscard]] std::string page(const End& end) const {
        const auto verbatim = [](const std::string& text) {
            return text.empty() ? "" : "<pre>" + escape_html(text) + "</pre>\n";
        };
        Charts charts = charts_of(end);
        const std::string body =
            verdict(end) + sizing_html(curves_, plan_) +
            section(fmt::format("Where the time of {} went", victim_),
                    "milliseconds in each second, summed over its threads",
                    charts.victims_time(verdict_.slowdown)) +
            facts(end) + section("Before and after", "", verbatim(comparison_)) + pictures(charts) +
            section("Summary",
                    summaries_ > kMaxRows
                        ? fmt::format("The {} busiest of {} monitors; report --summary lists all.",
                                      kMaxRows, summaries_)
                        : "",
                    verbatim(summary_));
        // Only the page's own script may run, even if a name should ever escape its quoting.
        return fmt::format(kPage, std::hash<std::string>()(body), kPageStyle, body, kPageScript);
    }

    std::string victim_;
    Verdict verdict_;
    std::vector<Curve> curves_;
    CachePlan plan_;
    std::string comparison_;
    Header header_;
    Timeline timeline_;
    std::unique_ptr<Format> table_ = make_table(Split::kNone);
    std::map<Rank, Sample> rows_;
    size_t summaries_ = 0;
    std::string summary_;
};

}  // namespace

std::unique_ptr<Format> make_html(std::string victim, std::string comparison) {
    return std::make_unique<Html>(std::move(victim), std::move(comparison));
}

}  // namespace rdt
