#include "output/sizing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "analysis/cache_plan.h"
#include "analysis/curve_answer.h"
#include "output/curve_text.h"
#include "output/partition/emit.h"
#include "output/plan_text.h"
#include "records/schemata.h"

namespace rdt {
namespace {

// Gives a curve that recommends some ways its masks under the plan, and the plan's commands.
void add_partition(Curve& curve, const CachePlan& plan) {
    curve.schemata.reset();
    curve.commands.clear();
    if (!curve.recommended_ways) return;
    for (const CachePlan::Shortfall& it : plan.shortfalls)
        if (it.monitor == curve.monitor && it.l3 == curve.l3 && it.ways == 0) return;
    for (const PlannedClass& it : plan.classes) {
        if (!it.service || it.service->monitor.name != curve.monitor ||
            it.role != ClassRole::kProtects)
            continue;
        Schemata masks;
        for (const auto& [resource, values] : it.schemata)
            if (resource.starts_with("L3") && values.contains(curve.l3))
                masks[resource][curve.l3] = values.at(curve.l3);
        curve.schemata = fmt::to_string(fmt::join(schemata_lines(masks), "\n"));
        curve.commands = plan.commands;
    }
}

}  // namespace

Records conclude_sizing(std::vector<Curve> curves, CachePlan plan) {
    for (Curve& curve : curves) {
        if (!curve.all_ways) curve.all_ways = plan.layout.ways;
        answer_curve(curve, plan.limits.max_slowdown);
        curve.text = describe_curve(curve);
    }
    divide_cache(plan, curves);
    plan.text = describe_plan(plan, curves);
    plan.commands.clear();
    if (!plan.classes.empty() && !failed_its_trial(plan)) plan.commands = apply_commands(plan);

    Records records;
    for (Curve& curve : curves) {
        add_partition(curve, plan);
        records.emplace_back(std::move(curve));
    }
    records.emplace_back(std::move(plan));
    return records;
}

Records conclude_sizing(const Records& measured) {
    std::vector<Curve> curves;
    for (const Record& record : measured) {
        if (const auto* curve = std::get_if<Curve>(&record)) curves.push_back(*curve);
        if (const auto* plan = std::get_if<CachePlan>(&record))
            return conclude_sizing(std::move(curves), *plan);
    }
    return {};
}

}  // namespace rdt
