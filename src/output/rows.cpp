#include "output/rows.h"

#include <algorithm>

namespace rdt {
namespace {

// Two domains need not peak at the same moment, so their sum has no known peak.
void add_occupancy(std::optional<Occupancy>& sum, const std::optional<Occupancy>& part) {
    if (!sum || !part) return;
    Occupancy both{*sum + *part};
    if (sum->mean && part->mean) both.mean = *sum->mean + *part->mean;
    both.rising = sum->rising || part->rising;
    sum = both;
}

}  // namespace

void add_traffic(Usage& sum, const Usage& part) {
    for (const auto time : {&Usage::enabled_ns, &Usage::running_ns, &Usage::borrowed_ns,
                            &Usage::busy_ns, &Usage::conflict_ns})
        sum.*time += part.*time;
    for (const auto event : {&Usage::total, &Usage::local, &Usage::remote}) {
        std::optional<Figure>& so_far = sum.*event;
        if (const auto& more = part.*event) so_far = so_far ? *so_far + *more : *more;
    }
}

std::vector<Row> rows_of(const Sample& sample, Split split) {
    if (split == Split::kNone || sample.domains.empty()) return {Row{sample}};
    std::vector<Row> rows;
    std::map<int, size_t> row_of_package;
    for (const DomainUsage& domain : sample.domains) {
        if (split == Split::kDomain) {
            rows.push_back({domain, domain.l3, domain.package});
        } else if (const auto [at, fresh] = row_of_package.emplace(domain.package, rows.size());
                   fresh) {
            rows.push_back({domain, std::nullopt, domain.package});
        } else {
            add_traffic(rows[at->second], domain);
            add_occupancy(rows[at->second].occupancy, domain.occupancy);
        }
    }
    return rows;
}

}  // namespace rdt
