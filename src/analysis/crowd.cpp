#include "analysis/crowd.h"

#include <map>

#include "analysis/thresholds.h"

namespace rdt {

std::optional<Crowd> crowd_in(const Finding& finding) {
    if (finding.cause != Cause::kCpu || finding.delay != Delay::kNeighbour) return std::nullopt;
    const double all = finding.during.delays.total(Delay::kNeighbour).seconds;
    double small = 0;
    std::map<std::string, double> by_parent;
    for (const auto& [source, loss] : finding.during.delays.losses) {
        if (source.delay != Delay::kNeighbour ||
            (source.by != kOtherMonitor && loss.seconds >= kMinorShare * all))
            continue;
        small += loss.seconds;
        // The slash in a task's name, such as [kworker/0:1], is no path.
        if (const size_t slash = source.by.rfind('/');
            slash != std::string::npos && !source.by.starts_with('['))
            by_parent[source.by.substr(0, slash)] += loss.seconds;
    }
    if (2 * small <= all) return std::nullopt;
    Crowd crowd{small / all};
    for (const auto& [parent, seconds] : by_parent)
        if (2 * seconds > small) crowd.parent = parent;
    return crowd;
}

double share_behind(const Finding& finding, const std::vector<std::string>& neighbours) {
    const Delays& delays = finding.during.delays;
    double seconds = 0;
    for (const std::string& name : neighbours) seconds += delays.behind(name);
    return Ratio{seconds, delays.total(Delay::kNeighbour).seconds}.value();
}

}  // namespace rdt
