// verdict_bench [held-out|tuning FIRST_SEED COUNT]: how often `why` is right on the scenes of
// sim/answers/field.h. With arguments, it also describes each wrong answer, on standard error.
#include <fmt/core.h>

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/heap.h"
#include "base/text.h"
#include "sim/answers/field_score.h"

namespace rdt::sim {
namespace {

// These seeds of the held-out set give the published figures. Once a change has been made to suit
// one of them, move on to seeds that nobody has seen.
constexpr uint64_t kFirstSeed = 100'001;
constexpr uint64_t kScenes = 600;

// The key is the row's place in the table, and its title.
using Row = std::pair<int, std::string_view>;
using Table = std::map<Row, FieldScore>;

std::vector<Row> rows_of(const Setting& it, const Judgement& judgement) {
    const auto plot = static_cast<size_t>(it.plot);
    std::vector<Row> rows = {{0, "all"}, {1, kPlotNames.at(plot)}};
    if (it.rdt) rows.emplace_back(2, it.pmu ? "PMU and RDT" : "RDT only");
    if (!it.rdt) rows.emplace_back(2, it.pmu ? "PMU only" : "neither");
    if (it.pace == VictimPace::kIdle) rows.emplace_back(3, "an idle victim");
    if (it.pace == VictimPace::kBursty) rows.emplace_back(3, "a bursty victim");
    if (it.wanders_by_half) rows.emplace_back(3, "loads wander by half");
    if (it.short_of_rmids) rows.emplace_back(3, "short of RMIDs");
    if (it.plot != Plot::kNoHarm)
        rows.emplace_back(4, judgement.hidden ? "the source is hidden" : "the source shows");
    return rows;
}

std::string share(int count, int of) {
    return of == 0 ? "-" : fmt::format("{:.1f}% of {}", 100.0 * count / of, of);
}

void print(const Table& table, bool confirm) {
    constexpr std::string_view kLine = "{:<22}{:>15}{:>9}{:>10}{:>9}{:>15}{:>15}{:>15}\n";
    fmt::print(kLine, confirm ? "why --confirm" : "why", "right", "cause", "innocent", "culprit",
               "all culprits", "slowdown", "or within");
    fmt::print(kLine, "", "", "unknown", "named", "cleared", "confirmed", "within 5", "a tenth");
    for (const auto& [row, it] : table)
        fmt::print(kLine, row.second, share(it.right, it.scenes), it.undecided, it.innocent_named,
                   confirm ? std::to_string(it.culprit_cleared) : "-",
                   share(it.all_confirmed, confirm ? it.with_culprits : 0),
                   share(it.slowdowns_close, it.slowdowns), share(it.slowdowns_near, it.slowdowns));
}

void measure(SceneSet set, uint64_t first_seed, uint64_t scenes, bool tells_faults) {
    std::map<bool, Table> tables;
    for (uint64_t seed = first_seed; seed < first_seed + scenes; seed++) {
        const FieldCase field(seed, set);
        for (const bool confirm : {false, true}) {
            const Judgement judgement = field.judge(confirm);
            if (tells_faults) fmt::print(stderr, "{}", judgement.faults);
            for (const Row& row : rows_of(field.scene().setting, judgement))
                tables[confirm][row].add(judgement.score);
        }
    }
    for (const auto& [confirm, table] : tables) print(table, confirm);
}

}  // namespace
}  // namespace rdt::sim

int main(int argc, char** argv) {
    using namespace rdt::sim;
    rdt::keep_freed_memory();
    const std::map<std::string_view, SceneSet> sets = {{"held-out", SceneSet::kHeldOut},
                                                       {"tuning", SceneSet::kTuning}};
    const auto set = sets.find(argc == 4 ? argv[1] : "held-out");
    const auto first_seed = argc == 4 ? rdt::parse_number(argv[2]) : kFirstSeed;
    const auto scenes = argc == 4 ? rdt::parse_number(argv[3]) : kScenes;
    if ((argc != 1 && argc != 4) || set == sets.end() || !first_seed || !scenes) {
        fmt::print(stderr, "usage: verdict_bench [held-out|tuning FIRST_SEED COUNT]\n");
        return 2;
    }
    measure(set->second, *first_seed, *scenes, argc == 4);
}
