#include <gmock/gmock.h>

#include <utility>

#include "output/comparison.h"
#include "output/grid.h"
#include "output/notes.h"
#include "output/pqos.h"
#include "output/rows.h"
#include "output/units.h"
#include "records/names.h"
#include "unit/output/synthetic.h"

namespace rdt {
namespace {

using namespace synthetic;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

Figure estimate(uint64_t value, uint64_t low, uint64_t high, Reason reason) {
    return {value * kMebibyte, low * kMebibyte, high * kMebibyte, Quality::kEstimated, reason};
}

TEST(Table, MarksEveryDoubtAndSaysWhatToDo) {
    Sample spark = summary({"etl/spark"});
    spark.running_ns = 620 * kMillisecond;
    spark.total = estimate(9800, 6076, 14200, Reason::kParked);
    spark.remote = estimate(410, 0, 14200, Reason::kParked);
    spark.occupancy = Occupancy{Figure::unavailable(Reason::kParked)};
    Sample db = summary({"db/pg", 0, 12, 2140});
    db.classes = {"gold"};
    db.allowed_bytes = 16 * kMebibyte;
    db.occupancy->quality = Quality::kLowerBound;
    db.occupancy->reason = Reason::kLateAttach;
    db.occupancy->high.reset();
    db.occupancy->rising = true;
    db.remote = estimate(35, 34, 36, Reason::kReadSkew);

    EXPECT_EQ(render(make_table(Split::kNone), {header(), spark, db, end()}),
              R"(1.00 s   2 L3 x 32 MiB   RMIDs 5/32   bandwidth in MiB/s   occupancy at end

MONITOR    CLASS    CPUS  LLC MiB    PEAK    OF MASK   TOTAL  REMOTE  MEASURED  NOTE
etl/spark  /        1.00        -       -          -   ~9800    ~410       62%  [1]
db/pg      gold     1.00   >=12.0  >=12.0  75% of 16    2140   ~35.0      100%  [2]

[1] It had to wait for a free hardware counter (RMID); total of etl/spark is 6076..14200.
    Fix: --pin etl/spark
[2] It ran before monitoring began, so its older cache lines are not counted. Occupancy is still
    rising for db/pg.

Own cost: 0 us of CPU, 0 counter reads, 0 lost records
)");
}

std::string table_of(const Sample& it, const Header& start = header(), const End& last = end()) {
    return render(make_table(Split::kNone), {start, it, last});
}

Sample parked(const std::string& monitor) {
    Sample it = summary({monitor, 0, 8, 100});
    it.total = estimate(100, 1, 100'000, Reason::kParked);
    return it;
}

TEST(Table, GivesOneNoteForACauseAndNoBoundsThatSayNothing) {
    Records records = {header()};
    for (int i = 0; i < 13; i++) records.emplace_back(parked(std::to_string(i)));
    records.emplace_back(end());
    const std::string table = render(make_table(Split::kNone), records);
    EXPECT_THAT(table, HasSubstr("\n[1] "));
    EXPECT_THAT(table, Not(HasSubstr("[2]")));
    EXPECT_THAT(table, Not(HasSubstr("100000")));
}

TEST(Table, MarksNoDoubtThatTheDigitsHide) {
    Sample it = summary({"web", 0, 8, 100});
    it.total = {100 * kMebibyte, (100 * kMebibyte) - 64, (100 * kMebibyte) + 64,
                Quality::kEstimated, Reason::kParked};
    EXPECT_THAT(table_of(it), Not(ContainsRegex("~|\\[1]")));
}

TEST(Table, OffersAPinOnlyWhereItWouldWork) {
    Header pinned = header({{"web"}});
    pinned.monitors[0].pinned = true;
    EXPECT_THAT(table_of(parked("web"), pinned), Not(HasSubstr("--pin")));
    End starved = end();
    starved.rmids_used = 32;
    starved.rmids_owned = 0;
    EXPECT_THAT(table_of(parked("web"), header(), starved), HasSubstr("Fix: free RMIDs"));
}

TEST(Table, ShowsACapAndTheShareOfTheMachine) {
    Header known = header();
    known.monitors = {{"system", TargetKind::kSystem}};
    known.capacity = 400 * kMebibyte;
    Sample it = summary({"system", 0, 8, 100});
    it.cap = Cap{.percent = 30};
    EXPECT_THAT(table_of(it, known),
                ContainsRegex("TOTAL +MB CAP.*OF CAPACITY.* 100 +30% .* 25.0%"));
}

Sample waiting_web() {
    Sample it = summary({.monitor = "web", .busy_ns = kSecond / 4});
    set_waits(it, {behind("hog", kSecond / 2),
                   {WaitCause::kQuota, "web", kSecond / 5},
                   behind("cron", kSecond / 20)});
    it.wait_lengths->longest_ns = 80 * kMillisecond;
    return it;
}

TEST(Table, WithoutRdtShowsWaitsAndSaysWhatIsMissing) {
    Header bare = header();
    bare.counters = false;
    bare.no_counters_because = "this processor has no RDT";
    Sample cpu = summary({"cpu0"});
    EXPECT_EQ(render(make_table(Split::kNone), {bare, waiting_web(), cpu, end()}),
              R"(1.00 s   Cache and memory bandwidth are not measured: this processor has no RDT

MONITOR    CPUS    WAIT  P99 ms  MAX ms  WAITED FOR
web        0.25     75%    3.00    80.0  hog 67%, CPU quota 27%
cpu0       1.00

Own cost: 0 us of CPU, 0 lost records
)");
}

TEST(Table, WithRdtShowsWaitsAfterItsColumns) {
    EXPECT_THAT(
        table_of(waiting_web()),
        ContainsRegex("MEASURED +WAIT +P99 ms +MAX ms +WAITED FOR +NOTE\n.* 75% .*hog 67%"));
}

TEST(Csv, HasWaitsAtTheEndOfTheRowsOfAWholeMonitor) {
    const Records records = {header(), waiting_web()};
    EXPECT_THAT(render(make_csv(Split::kNone, ","), records),
                ContainsRegex(",conflict_ns,wait_ns,wait_p99_ns,wait_longest_ns,waited_for\n[^\n]*"
                              ",750000000,3000000,80000000,\"hog 67%, CPU quota 27%\"\n"));
    EXPECT_THAT(render(make_csv(Split::kDomain, ","), records), Not(HasSubstr("hog")));
}

TEST(Comparison, ShowsTheTailOfTheWaits) {
    RunSeries before;
    RunSeries after;
    for (int run = 0; run < 2; run++) {
        Sample better = waiting_web();
        set_waits(better, {behind("hog", kSecond / 100)}, kMillisecond);
        ASSERT_TRUE(before.add_summary(waiting_web()) && after.add_summary(better));
        before.end_run(false);
        after.end_run(false);
    }
    const std::string table = format_comparison_table(compare_runs(before, after, "before"));
    EXPECT_THAT(table, ContainsRegex("waiting ms [^\n]* -740 to -740 ms +lower"));
    EXPECT_THAT(table, ContainsRegex("p99 wait ms +~3.00 [^\n]* ~1.00 [^\n]* lower"));
    EXPECT_THAT(table, ContainsRegex("longest wait ms +80.0 [^\n]* lower"));
}

TEST(Repeats, GiveTheMeanAndItsStandardError) {
    const std::unique_ptr<Format> format = make_repeats();
    std::string text;
    for (const uint64_t mib : {90, 110})
        render(format, {header(), summary({"web", 0, 8, mib}), end()});
    format->finish(text);
    EXPECT_THAT(text, ContainsRegex("^2 runs.* 100 \\+-10.0%"));
}

TEST(Repeats, MakeNoZeroOfWhatIsOnlyAtLeastZero) {
    Sample late = summary({"web", 0, 0, 7});
    late.occupancy = Occupancy{{.value = 0, .quality = Quality::kLowerBound}};
    const std::unique_ptr<Format> format = make_repeats();
    std::string text;
    for (const Record& record : Records{header(), late, end()}) format->add(record, text);
    format->finish(text);
    EXPECT_THAT(text, ContainsRegex("web +1.00 +- +- +- +7.00"));
}

// The table of runs that ended with these occupancies.
std::string repeated(const std::vector<Figure>& levels) {
    const std::unique_ptr<Format> format = make_repeats();
    std::string text;
    for (const Figure& level : levels) {
        Sample it = summary({"web", 0, 0, 7});
        it.occupancy = Occupancy{level};
        for (const Record& record : Records{header(), it, end()}) format->add(record, text);
    }
    format->finish(text);
    return text;
}

TEST(Repeats, KeepALowerBoundOneUnlessARunIsEstimated) {
    const Figure nearly_two = {.value = (2 * kMebibyte) - 1, .quality = Quality::kLowerBound};
    const Figure guess = {
        .value = 2 * kMebibyte, .high = 4 * kMebibyte, .quality = Quality::kEstimated};
    EXPECT_THAT(repeated({nearly_two, Figure::exact(2 * kMebibyte)}),
                ContainsRegex("web +1.00 \\+-0.0% +>=1.99 .* 100%"));
    EXPECT_THAT(repeated({nearly_two, guess, nearly_two}), HasSubstr(" ~2.00 "));
}

TEST(Table, TheNoteOfARowSaysWhichL3ItsBoundsAreOf) {
    Sample it = summary({"web"});
    DomainUsage second;
    second.l3 = 1;
    second.occupancy = Occupancy{{0, 0, 1 << 20, Quality::kLowerBound, Reason::kLateAttach}};
    it.domains = {second};
    EXPECT_THAT(render(make_table(Split::kDomain), {header(), it, end()}),
                ContainsRegex("of web in L3[ \n]+1 is 0"));
}

TEST(Table, ExplainsEveryReason) {
    for (size_t i = 1; i < names_of(Reason{}).size(); ++i) {
        const auto reason = static_cast<Reason>(i);
        Sample it = summary({"web"});
        it.total = Figure::unavailable(reason);
        const bool silent = reason == Reason::kReadSkew || reason == Reason::kNoCounters;
        const std::string table = render(make_table(Split::kNone), {header(), it, end()});
        EXPECT_FALSE(explain(reason).cause.empty()) << name_of(reason);
        EXPECT_EQ(table.find("\n[1] ") == std::string::npos, silent) << table;
    }
}

std::string table_in_steps(const Sample& it, uint64_t unit_bytes = 81'920) {
    Header stepped = header();
    stepped.unit_bytes = unit_bytes;
    return render(make_table(Split::kNone), {stepped, it, end()});
}

TEST(Table, NotesAFigureOfOnlyAFewSteps) {
    Sample it = summary({"web", 0, 8, 0});
    EXPECT_THAT(table_in_steps(it),
                HasSubstr("[1] Counters move in steps of 80.0 KiB, so a figure of fewer than 5"));
    EXPECT_THAT(table_in_steps(it, 64), Not(HasSubstr("[1]")));
    it.total = Figure::exact(uint64_t{5} * 81'920);
    EXPECT_THAT(table_in_steps(it), Not(HasSubstr("[1]")));
    EXPECT_THAT(table_in_steps(summary({"web"})), HasSubstr("a figure of fewer than 5"));
    EXPECT_THAT(table_in_steps(summary({.monitor = "idle", .busy_ns = 0})), Not(HasSubstr("[1]")));
}

TEST(Table, NotesStepsInTotalButNotInRemote) {
    Sample it = summary({"web", 0, 8, 100});
    it.remote = estimate(25, 24, 26, Reason::kCounterStep);
    EXPECT_THAT(table_in_steps(it), Not(HasSubstr("[1]")));
    it.total = estimate(100, 99, 101, Reason::kCounterStep);
    EXPECT_THAT(table_in_steps(it), HasSubstr("may belong to another monitor; total of"));
}

TEST(Table, TellsWriteBacksInTheDifferenceFromARedefinedEvent) {
    Sample it = summary({"web", 0, 8, 100});
    it.remote = Figure::unavailable(Reason::kEventConfig);
    EXPECT_THAT(table_of(it), HasSubstr("write-backs"));
    it.local = it.remote;
    EXPECT_THAT(table_of(it), HasSubstr("other kinds"));
}

TEST(Table, QuotesANameInAFixForTheShell) {
    EXPECT_THAT(table_of(parked("a'b; {}")), HasSubstr(R"(--pin 'a'\''b; {}')"));
}

TEST(Table, NeverAdvisesPinningWhatRemains) {
    Sample it = summary({std::string(kOtherMonitor)});
    for (size_t i = 1; i < names_of(Reason{}).size(); ++i) {
        it.total = Figure::unavailable(static_cast<Reason>(i));
        EXPECT_THAT(table_of(it), Not(HasSubstr("--pin")));
    }
}

TEST(Table, RatesUseTheTimeThatPassed) {
    Sample late = sample({"web", 0, 1, 1000});
    late.end_ns += 3 * kSecond;
    EXPECT_THAT(render(make_table(Split::kNone), {header(), late, Tick{}}),
                ContainsRegex("4.000 +web .* 250 "));
}

TEST(Table, PrintsTitlesOnceAndExplainsReasonsSeenOnlyInIntervals) {
    Records records = intervals({{{"web"}}, {{"web"}}});
    std::get<Sample>(records[1]).total = Figure::unavailable(Reason::kCounterFell);
    records.insert(records.end(), {summary({"web"}), end(2)});
    const std::string table = render(make_table(Split::kNone), records);
    EXPECT_EQ(table.find("TIME"), table.rfind("TIME"));
    EXPECT_THAT(table, HasSubstr("counter-fell: A counter went backwards"));
}

TEST(Table, TalliesConflictsAndEvents) {
    const Conflict conflict{2, "core2", "web", 5, 9, "nginx", "task-over-cpu", 0, 0, kSecond, 3};
    const Event event{EventKind::kGroupRemoved, "web", kStartNs + kSecond, "its group is gone"};
    const Records records = {header(), conflict, conflict, event, event, end()};
    const std::string table = render(make_table(Split::kNone), records);
    EXPECT_THAT(table, HasSubstr("core2 lost 2.00 s to web on CPU 2, in 6 switches"));
    EXPECT_THAT(table,
                HasSubstr("At 1.000 s: web: its group is gone (event group-removed, first of 2)"));
    EXPECT_THAT(render(make_log(Split::kNone), records),
                HasSubstr("core2 lost 1.00 s to web (nginx/9, 3 switches, RMID 5, task-over-cpu)"));
}

TEST(Table, DerivesIpcAndMpki) {
    Header with_core = header();
    with_core.events.core = {"cycles", "instructions", "cache-misses"};
    Sample it = summary({"web"});
    it.core = {{"cycles", Figure::exact(4000)},
               {"instructions", Figure::exact(6000)},
               {"cache-misses", {30, 15, {}, Quality::kEstimated, Reason::kMultiplexed}}};
    EXPECT_THAT(render(make_table(Split::kNone), {with_core, it, end()}),
                ContainsRegex("IPC +MPKI.*\n.* 1.50 +~5.00 +4000 +6000 +~30 "));
}

TEST(Rows, ASocketSumsItsDomainsButHasNoKnownPeak) {
    Sample it = sample({"web", 0, 3, 100});
    it.domains[1].total = estimate(50, 10, 70, Reason::kShared);
    const std::vector<Row> rows = rows_of(it, Split::kSocket);
    ASSERT_EQ(rows.size(), 1);
    EXPECT_EQ(rows[0].total, estimate(150, 110, 170, Reason::kShared));
    EXPECT_EQ(rows[0].occupancy, (Occupancy{Figure::exact(3 * kMebibyte), 3 * kMebibyte}));
    EXPECT_EQ(rows_of(it, Split::kDomain)[1].l3, 4);
}

TEST(Units, RoundingNeverBreaksABound) {
    EXPECT_EQ(format_bounds({.low = 1999, .high = 2001}, 0.001), "1.99..2.01");
    EXPECT_EQ(format_figure(Figure{1999, 1999, {}, Quality::kLowerBound}, 0.001), ">=1.99");
    EXPECT_EQ(format_percent(9999, 10000), "99%");
    EXPECT_EQ(format_percent(1, 10000), "<1%");
}

TEST(Grid, CountsCellsNotBytes) {
    EXPECT_EQ(display_width("naïve名"), 7);
    EXPECT_EQ(fit("名名名", 5), "名名 ");
    EXPECT_EQ(fit("é", 3, Align::kRight), "  é");
}

TEST(Csv, LeavesNullsEmptyAndKeepsNamesText) {
    Sample it = summary({"=cmd|\"a\",b"});
    it.total = Figure::unavailable(Reason::kCounterError);
    const std::string csv = render(make_csv(Split::kNone, ","), {header(), it});
    EXPECT_THAT(csv, HasSubstr(R"(summary,1.000000,1000000000,"'=cmd|""a"",b",,,mbm_total_bytes,)"
                               ",0,,unavailable,counter-error,,,1000000000,"));
    EXPECT_THAT(render(make_csv(Split::kDomain, "."), {header(), summary({"a.b"})}),
                HasSubstr(R"(summary."1.000000".1000000000."a.b".4.0.)"));
}

TEST(PqosCsv, HasTheColumnsAndUnitsOfPqos) {
    Header cores = header();
    cores.monitors = {{"cpu0-1", TargetKind::kCpu, "0-1"}};
    Sample it = sample({"cpu0-1", 0, 2, 100});
    it.kind = TargetKind::kCpu;
    EXPECT_THAT(
        render(make_pqos(), {cores, it, Tick{it.start_ns, it.end_ns}, summary({"cpu0-1"}), end()}),
        testing::MatchesRegex(R"(Time,Core,LLC\[KB],MBL\[MB/s],MBR\[MB/s],MBT\[MB/s])"
                              "\n2023-11-1. ..:..:21,\"0-1\",2048.0,75.0,25.0,100.0\n"));

    cores.monitors[0].kind = TargetKind::kProcess;
    cores.events.core = {"cycles", "instructions", "cache-misses"};
    EXPECT_THAT(render(make_pqos(), {cores}),
                testing::StartsWith("Time,PID,Core,IPC,LLC Misses,LLC[KB],"));
}

TEST(PqosCsv, ListsATasksCpusAndLeavesOutASliver) {
    Sample it = sample({"web", 0, 2, 100});
    it.cpus = {1, 3};
    it.remote = Figure::unavailable(Reason::kCounterFell);
    const Records records = {header({{"web"}}), it, Tick{it.start_ns, it.end_ns}, it,
                             Tick{it.end_ns, it.end_ns + kMillisecond}};
    EXPECT_THAT(render(make_pqos(), records),
                testing::MatchesRegex("[^\n]*\n[^\n]*,\"web\",\"1,3\",2048.0,75.0,,100.0\n"));
    EXPECT_THAT(render(make_pqos({.null = "nan"}), records), HasSubstr(",75.0,nan,100.0\n"));
}

}  // namespace
}  // namespace rdt
