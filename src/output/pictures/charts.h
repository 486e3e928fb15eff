// Draws a timeline as inline SVG. All charts share one axis, which shows the time on the wall
// clock.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "output/pictures/timeline.h"

namespace rdt {

class Charts {
public:
    using Measure = Band Timeline::MonitorBin::*;
    // The monitors that some charts show, in one L3 or in all.
    struct Cast {
        struct Member {
            std::string name;
            size_t colour = 0;
        };
        std::optional<int> l3;
        std::vector<Member> members;
        size_t left_out = 0;
    };

    // The monitors in `leads` are always drawn, and then the largest. The span `shaded` is marked.
    Charts(const Timeline& timeline, Timeline::Span span, uint64_t realtime_ns,
           std::vector<std::string> leads, std::optional<Timeline::Span> shaded);

    // Returns the definitions that every chart refers to. A page needs them once.
    static std::string definitions();

    // Chooses as many monitors as there are colours. A monitor keeps its colour from one L3 to the
    // next if it can.
    [[nodiscard]] Cast cast(std::optional<int> l3) const;
    [[nodiscard]] Cast alone(const std::string& monitor) const;
    [[nodiscard]] const Cast& overall() const { return overall_; }
    [[nodiscard]] static std::string legend(const Cast& cast);

    // Stacks what the victim lost on top of the time that it ran, with a legend. It is empty if the
    // victim has no waits. The stalls of `slowdown` are taken out of its running time, in the span
    // that is shaded.
    [[nodiscard]] std::string victims_time(const std::optional<Slowdown>& slowdown) const;

    // Draws a line for each monitor, with its bounds as a band. It is empty if all lines are 0.
    [[nodiscard]] std::string lines(const Cast& cast, Measure measure, std::string_view unit);

    // Draws a strip for each CPU, coloured by its main owner, with conflicts underneath.
    [[nodiscard]] std::string cpus() const;

private:
    struct Scale {
        double top = 1;
        double step = 1;
        double height = 0;
        [[nodiscard]] double y(double value) const;
    };
    struct Series {
        std::string line;
        std::string band;
        std::string figures;  // The start, end, value and bounds of each bin, for the script.
        bool open = false;    // Some bin has no upper bound.
    };

    static Scale scale_for(double most, double height);
    static std::string value_axis(const Scale& scale);
    static std::string_view line_colour(size_t colour);
    [[nodiscard]] double x(double seconds) const;
    [[nodiscard]] std::string_view colour_of(const Owner& owner) const;
    [[nodiscard]] std::string frame(double height, std::string_view unit,
                                    const std::string& contents) const;
    [[nodiscard]] std::string box(const Timeline::Span& span, double top, double height,
                                  std::string_view colour, double opacity,
                                  std::string_view tip) const;
    [[nodiscard]] Series series(const Timeline::Bins<Timeline::MonitorBin>& bins, Measure measure,
                                Scale scale) const;

    const Timeline* timeline_;
    Timeline::Span span_;
    double unix_seconds_ = 0;  // The run's start on the wall clock.
    double zone_seconds_ = 0;  // How far the local zone was ahead of UTC then.
    std::vector<std::string> leads_;
    std::optional<Timeline::Span> shaded_;
    Cast overall_;
    size_t charts_drawn_ = 0;  // This gives each line an id of its own.
};

}  // namespace rdt
