// A timeline as inline SVG.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pictures/timeline.h"

namespace rdt {

std::string escape_html(std::string_view text);

class Charts {
public:
    // Draws the victim, if any, and as many of the largest monitors as there are colours.
    Charts(const Timeline& timeline, Timeline::Span span, const std::string& victim);

    [[nodiscard]] std::string legend() const;

    // A line for each monitor, with its bounds as a band. `shaded` is marked behind them.
    [[nodiscard]] std::string lines(Band Timeline::MonitorBin::* band,
                                    const std::optional<Timeline::Span>& shaded) const;

    // A strip for each CPU, coloured by its main owner, with conflicts underneath.
    [[nodiscard]] std::string cpus() const;

private:
    [[nodiscard]] double x(double seconds) const;
    [[nodiscard]] std::string_view colour_of(std::string_view owner) const;
    [[nodiscard]] std::string frame(double height, const std::string& contents) const;
    [[nodiscard]] std::string box(const Timeline::Span& span, double top, double height,
                                  std::string_view colour, double opacity,
                                  std::string_view tip) const;
    [[nodiscard]] std::string series(const std::string& monitor, Band Timeline::MonitorBin::* band,
                                     double top) const;

    const Timeline* timeline_;
    Timeline::Span span_;
    std::vector<std::string> drawn_;
};

}  // namespace rdt
