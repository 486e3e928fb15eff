#include "recording/excerpt.h"

#include <algorithm>
#include <utility>

#include "output/format.h"
#include "output/rows.h"

namespace rdt {

void Excerpt::Level::add(const std::optional<Occupancy>& reading, uint64_t duration_ns) {
    if (!reading) return;
    last_ = reading;
    peak_ = std::max({peak_, reading->peak, reading->value});
    if (const auto mean = reading->mean ? reading->mean : reading->value) {
        byte_ns_ += static_cast<long double>(*mean) * duration_ns;
        ns_ += duration_ns;
    }
}

std::optional<Occupancy> Excerpt::Level::summary() const {
    std::optional<Occupancy> summary = last_;
    if (!summary) return summary;
    summary->peak = peak_;
    if (ns_ > 0)
        summary->mean = static_cast<uint64_t>(std::min<long double>(byte_ns_ / ns_, UINT64_MAX));
    return summary;
}

bool Excerpt::covers(uint64_t time_ns) const {
    const uint64_t offset_ns = std::max(time_ns, start_ns_) - start_ns_;
    return offset_ns >= range_.from_ns && offset_ns <= range_.to_ns;
}

bool Excerpt::covers_middle(uint64_t start_ns, uint64_t end_ns) const {
    return covers(start_ns + ((end_ns - start_ns) / 2));
}

void Excerpt::extend(uint64_t start_ns, uint64_t end_ns) {
    if (!span_) span_ = Tick{.start_ns = start_ns};
    span_->start_ns = std::min(span_->start_ns, start_ns);
    span_->end_ns = std::max(span_->end_ns, end_ns);
}

bool Excerpt::keep(const Sample& sample) {
    if (sample.summary) {
        if (whole()) sums_.erase(sample.monitor);
        return whole();
    }
    if (!covers_middle(sample.start_ns, sample.end_ns)) return false;
    extend(sample.start_ns, sample.end_ns);
    unfinished_ = Tick{.start_ns = sample.start_ns, .end_ns = sample.end_ns};

    const auto [at, fresh] = sums_.try_emplace(sample.monitor);
    Sum& sum = at->second;
    if (fresh) {
        sum.order = monitors_seen_++;
        sum.sample.summary = true;
        sum.sample.monitor = sample.monitor;
        sum.sample.kind = sample.kind;
        sum.sample.start_ns = sample.start_ns;
    }
    sum.sample.end_ns = sample.end_ns;
    if (!sample.classes.empty()) sum.sample.classes = sample.classes;
    if (sample.allowed_bytes) sum.sample.allowed_bytes = sample.allowed_bytes;
    const uint64_t duration_ns = sample.end_ns - sample.start_ns;
    add_traffic(sum.sample, sample);
    sum.level.add(sample.occupancy, duration_ns);
    for (const DomainUsage& domain : sample.domains) {
        auto& [usage, level] = sum.domains[domain.l3];
        usage.l3 = domain.l3;
        usage.package = domain.package;
        add_traffic(usage, domain);
        level.add(domain.occupancy, duration_ns);
    }
    for (const auto& [name, figure] : sample.core) {
        Figure& total = sum.sample.core.try_emplace(name, Figure::exact(0)).first->second;
        total = total + figure;
    }
    return true;
}

bool Excerpt::keep(const Record& record) {
    return std::visit(
        Overloaded{
            [&](const Header& header) {
                start_ns_ = latest_ns_ = header.time_ns;
                return true;
            },
            [&](const Sample& sample) { return keep(sample); },
            [&](const Tick& tick) {
                latest_ns_ = std::max(latest_ns_, tick.end_ns);
                if (!unfinished_ && !covers_middle(tick.start_ns, tick.end_ns)) return false;
                const uint64_t start_ns = span_.value_or(tick).start_ns;
                span_ = tick;
                span_->start_ns = std::min(start_ns, tick.start_ns);
                unfinished_.reset();
                return true;
            },
            [&](const End&) { return ended_ = whole(); },
            [&](const Conflict& it) { return covers_middle(it.start_ns, it.end_ns) || whole(); },
            // Whoever reads on needs to know what a monitor is, whenever it came.
            [&](const Event& it) { return it.added || covers(it.time_ns); },
            [&](const Switch& it) { return covers(it.time_ns); },
            [&](const Owners& it) { return covers_middle(it.start_ns, it.end_ns); },
        },
        record);
}

Records Excerpt::finish() {
    if (ended_) return {};
    const Tick span = span_.value_or(Tick{.start_ns = start_ns_, .end_ns = start_ns_});
    Records records;
    if (unfinished_)
        records.emplace_back(Tick{unfinished_->start_ns, unfinished_->end_ns, span.rmids_used,
                                  span.rmids_owned, span.cost});

    std::map<size_t, Sample> in_order;
    for (auto& [name, sum] : std::exchange(sums_, {})) {
        sum.sample.occupancy = sum.level.summary();
        sum.sample.cost = span.cost;
        for (auto& [l3, domain] : sum.domains) {
            domain.first.occupancy = domain.second.summary();
            sum.sample.domains.push_back(domain.first);
        }
        in_order[sum.order] = std::move(sum.sample);
    }
    for (auto& [order, summary] : in_order) records.emplace_back(std::move(summary));
    records.emplace_back(End{span});
    return records;
}

}  // namespace rdt
