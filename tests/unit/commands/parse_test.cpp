// What a command line parses to, and what it is refused for.
#include <gmock/gmock.h>

#include "base/time.h"
#include "commands/clock_time.h"
#include "commands/values.h"
#include "unit/commands/planned.h"

namespace rdt {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Words names(const Words& arguments) {
    Words all;
    for (const Target& target : planned(arguments).request.targets) all.push_back(target.name);
    return all;
}

TEST(Targets, GlobsComeInListsAsTyped) {
    using enum PatternKind;
    EXPECT_THAT(
        planned({"stat", "--for-each-cgroup", R"(a.service, b\,c,)", "--pod", "/shop/web/\r\n"})
            .request.patterns,
        ElementsAre(Pattern{kCgroup, "a.service"}, Pattern{kCgroup, R"(b\,c)"},
                    Pattern{kPod, "shop/web"}));
    EXPECT_THAT(refusal({"stat", "--unit", " , "}), HasSubstr("empty"));
    EXPECT_THAT(planned({"stat", "--unit", "db-*", "--pin", "db-7"}).request.pins,
                ElementsAre("db-7"));
}

TEST(Targets, KeepTheirOrderAndGetDistinctNames) {
    EXPECT_THAT(names({"stat", "-p", "7", "-C0-3", "-G", "a,db=b", "-p7", "-a", "-t", "x=8,9",
                       "--resctrl-group=/sys/fs/resctrl/gold/"}),
                ElementsAre("pid7", "cpu0-3", "a", "db", "pid7#2", "system", "x", "gold"));
    EXPECT_THAT(names({"stat", "-G", "web", "-p", "web=1"}), ElementsAre("web#2", "web"));
    EXPECT_THAT(names({"stat"}), ElementsAre("system"));
}

TEST(Targets, AreTakenAsPeopleTypeThem) {
    const RunPlan options =
        planned({"stat", "-p", " db = 12\n34, 12 ", "-G", "/sys/fs/cgroup//a=b/", "-e",
                 " LLC_Occupancy, ", "--format", "JSON", "--pin", "/a=b/"});
    EXPECT_EQ(options.request.targets.at(0), (Target{"db", TargetKind::kProcess, {12, 34}}));
    EXPECT_EQ(options.request.targets.at(1).name, "a=b");
    EXPECT_THAT(options.request.pins, ElementsAre("a=b"));
    EXPECT_EQ(options.request.events, (Events{true, false, false, false}));
    EXPECT_THAT(names({"stat", "-G", "=x\x1b\xff"}), ElementsAre("=x\\x1b\\xff"));
}

TEST(Targets, SplitWithNoAggr) {
    EXPECT_THAT(names({"stat", "-C", "1-2", "-p", "db=5,6", "-A"}),
                ElementsAre("cpu1", "cpu2", "db/pid5", "db/pid6"));
    const Request every = planned({"stat", "-aA", "--pin", "cpu3"}).request;
    EXPECT_EQ(every.targets.at(0).kind, TargetKind::kCpu);
    EXPECT_TRUE(every.targets.at(0).ids.empty());
}

TEST(Targets, AreRefusedPastTheLimit) {
    Words arguments{"stat"};
    for (size_t pid = 1; pid <= kMaxMonitors; pid++) arguments.push_back(fmt::format("-p{}", pid));
    EXPECT_EQ(names(arguments).size(), kMaxMonitors);
    arguments.emplace_back("-a");
    EXPECT_THAT(refusal(arguments), HasSubstr("more than 16384 monitors"));
}

TEST(CommandLine, ACommandIsAMonitorWhenAloneOrNamed) {
    EXPECT_THAT(names({"stat", "--", "ls"}), ElementsAre("command"));
    EXPECT_THAT(names({"stat", "-C", "0", "--", "ls"}), ElementsAre("cpu0"));
    EXPECT_THAT(names({"stat", "-C", "0", "--as", "job", "--", "ls"}), ElementsAre("cpu0", "job"));
}

TEST(CommandLine, ACommandKeepsItsOwnArguments) {
    EXPECT_THAT(planned({"stat", "-j", "--", "top", "-j", "[a,b]", "", "--"}).command,
                ElementsAre("top", "-j", "[a,b]", "", "--"));
    EXPECT_THAT(planned({"stat", "-j", "top", "-a", "--help", "--", "x"}).command,
                ElementsAre("top", "-a", "--help", "--", "x"));
}

TEST(CommandLine, OutputsAskOnlyForWhatTheyUse) {
    EXPECT_TRUE(planned({"stat", "-p1"}).request.other);
    EXPECT_FALSE(planned({"stat", "-p1", "-j"}).request.other);
    EXPECT_TRUE(planned({"record", "-o", "f"}).request.owners);
    EXPECT_FALSE(planned({"top"}).request.patterns.empty());
    EXPECT_TRUE(planned({"serve"}).request.targets.empty());
    const RunPlan victim =
        planned({"stat", "-j", "--for-each-cgroup", "pods/*", "--victim", "pods/web/"});
    EXPECT_THAT(victim.request.pins, ElementsAre("pods/web"));
    EXPECT_TRUE(victim.request.other && victim.request.interval_ns > 0 &&
                victim.print.summary_only);
}

TEST(CommandLine, RdtIsOptionalUnlessItIsAskedForByName) {
    for (const Words& arguments : std::vector<Words>{{"stat"},
                                                     {"stat", "-e", "cycles"},
                                                     {"trace"},
                                                     {"top"},
                                                     {"record", "-o", "f"},
                                                     {"serve"},
                                                     {"why", "db", "-p", "db=1"}})
        EXPECT_TRUE(planned(arguments).request.counters_optional) << arguments[0];
    for (const Words& arguments : std::vector<Words>{{"stat", "-e", "cycles,llc"},
                                                     {"stat", "-e", "llc,mbt,mbl,mbr"},
                                                     {"stat", "--resctrl-group", "gold"},
                                                     {"stat", "--format", "pqos-csv"},
                                                     {"serve", "-e", "mbt"},
                                                     {"size", "db", "-p", "db=1"},
                                                     {"pqos"}})
        EXPECT_FALSE(planned(arguments).request.counters_optional) << arguments.back();
    EXPECT_FALSE(planned({"pqos"}).request.waits);
    EXPECT_FALSE(planned({"why", "db", "-p", "db=1", "--no-counters"}).request.counters);
}

TEST(CommandLine, CoreEventsComeOnTop) {
    EXPECT_EQ(planned({"stat", "-e", "cycles", "-e", "cycles,page-faults"}).request.events,
              (Events{.core = {"cycles", "page-faults"}}));
}

// A name that is no workload anywhere shows that parsing has not looked for it.
TEST(CommandLine, TargetsAreResolvedOnlyAfterParsing) {
    for (const Words& arguments :
         {Words{"why", "no-such-workload"}, Words{"top", "--victim", "no-such-workload"},
          Words{"stat", "-p", "4000000", "--per-thread"}}) {
        EXPECT_TRUE(parse_command_line(arguments)) << arguments[0];
        EXPECT_FALSE(plan_of(arguments)) << arguments[0];
    }
}

TEST(CommandLine, Times) {
    EXPECT_EQ(planned({"stat", "-I", "1"}).request.interval_ns, kMillisecond);
    EXPECT_EQ(planned({"stat", "-I", "2s"}).request.interval_ns, 2 * kSecond);
    EXPECT_EQ(planned({"stat", "--duration", " 1.5 Min"}).duration_ns, 90 * kSecond);
    EXPECT_EQ(parse_duration("2 minutes", kSecond), 120 * kSecond);
    for (const char* text : {"", "s", "-1", "nan", "inf", "1e30", "1,5s", "3 moons"})
        EXPECT_FALSE(parse_duration(text, kSecond)) << text;
}

TEST(CommandLine, PqosListsHaveGroupsAndAllLeavesOutTheTotal) {
    const RunPlan it =
        planned({"pqos", "-Im", " ALL:0-1,[3,2] ; mbt:[2,3];llc:0x4;\r\n", "-i5", "-t", "1"});
    EXPECT_THAT(it.print.pqos_layout.groups, testing::SizeIs(4));
    EXPECT_FALSE(it.print.pqos_layout.groups.at("cpu0").events.total);
    EXPECT_TRUE(it.print.pqos_layout.groups.at("cpu3,2").events.total);
    EXPECT_TRUE(it.print.pqos_layout.groups.at("cpu3,2").events.local);
    EXPECT_FALSE(it.print.pqos_layout.groups.at("cpu4").events.local);
    EXPECT_EQ(it.request.interval_ns, 500 * kMillisecond);
    EXPECT_EQ(it.duration_ns, kSecond);
}

TEST(CommandLine, ClockTimesFindTheirPlaceInARecording) {
    const Header header{.realtime_ns = 1'772'409'000 * kSecond};  // 2026-03-01 23:50 UTC
    const auto range = [&](const char* from, const char* to) {
        return range_in(header, parse_when(from).value(), parse_when(to).value()).value();
    };
    EXPECT_EQ(range("23:55Z", " 00:10 utc"), (TimeRange{300 * kSecond, 1200 * kSecond}));
    EXPECT_EQ(range("90s", "2026-03-02T00:00:30Z"), (TimeRange{90 * kSecond, 630 * kSecond}));
    EXPECT_FALSE(parse_when("25:00"));
    EXPECT_THAT(parse_when("3am").error().message, testing::HasSubstr("14:05"));
    const ClockRange ago =
        range_before(0, parse_when(" 15m AGO").value(), parse_when("now").value(), 0).value();
    EXPECT_NEAR(static_cast<double>(ago.to_ns - ago.from_ns) / kSecond, 900, 60);
}

TEST(CommandLine, RefusalsNameTheCause) {
    for (const auto& [arguments, cause] : std::vector<std::pair<Words, std::string>>{
             {{}, "start with one of stat,"},
             {{"stta"}, "'stta' is no subcommand"},
             {{"stat", "--bogus", "ls"}, "unknown flag --bogus"},
             {{"status", "x"}, "unexpected argument 'x'"},
             {{"stat", "--"}, "no command"},
             {{"stat", "-e", "llcc"}, "llc_occupancy"},
             {{"pqos", "-Ix"}, "unknown flag -x"},
             {{"pqos", "--mon-cpu=1"}, "unknown flag --mon-cpu"},
             {{"pqos", "all:0"}, "unexpected argument 'all:0'"},
             {{"pqos", "-m"}, "-m needs a value"},
             {{"pqos", "-i", "0"}, "-i: the least is 1"},
             {{"pqos", "-f", "/"}, "Is a directory"},
             {{"pqos", "-f", "/no/such"}, "cannot read /no/such: No such file"},
             {{"pqos", "-m", "all:[0,1"}, "brackets"},
             {{"pqos", "-m", "all:0", "-p", "all:1"}, "not both"},
             {{"stat", "-I", "0.5"}, "the least is 1 ms"},
             {{"stat", "-p", "nginx"}, "'nginx' is not a pid"},
             {{"stat", "-p", "0"}, "not a pid"},
             {{"stat", "-p", ""}, "empty"},
             {{"stat", "-C", "x="}, "empty"},
             {{"stat", "-G", ","}, "empty"},
             {{"stat", "-p", "a=1", "-C", "a=1"}, "'a' is taken"},
             {{"stat", "-p1", "--pin", "web"}, "this run has pid1"},
             {{"stat", "--for-each-cgroup", "pods/*", "--victim", "web"}, "this run has pods/*"},
             {{"stat", "--as", "x"}, "add -- COMMAND"},
             {{"stat", "-A", "ls"}, "no list to split"},
             {{"stat", "-j", "-x,"}, "choose one"},
             {{"stat", "--per-domain", "--per-socket"}, "choose one"},
             {{"stat", "-x,", "--victim", "system"}, "no place for suspects"},
             {{"record", "-a"}, "add -o FILE"},
             {{"record", "-r", "3", "-o", "f"}, "a run that ends"},
             {{"why", "db", "-o", "f", "--html", "./f"}, "would be overwritten"},
             {{"report"}, "no recording"},
             {{"report", "f", "--compare", "g", "-x,"}, "a table, JSON or a page"},
             {{"report", "f", "--compare", "g", "--run", "2"}, "leave out --run"},
             {{"report", "f", "--from", "2s", "--to", "1s"}, "later than"},
         })
        EXPECT_THAT(refusal(arguments), HasSubstr(cause));
}

TEST(CommandLine, PqosHabitsGetAHint) {
    EXPECT_THAT(refusal({"stat", "-p", "all:1"}), HasSubstr("events go under -e"));
    EXPECT_THAT(refusal({"-m", "all:0-3"}), HasSubstr("pqos's -m is stat -C"));
    EXPECT_THAT(refusal({"stat", "-i", "10"}), HasSubstr("pqos's -i is -I MS"));
    EXPECT_THAT(refusal({"stat", "-t", "10s"}), HasSubstr("pqos's -t is --duration"));
    EXPECT_THAT(refusal({"stat", "-I", "-a"}), HasSubstr("always uses resctrl"));
    EXPECT_EQ(planned({"stat", "-t", std::to_string(getpid())}).warning, "");
}

}  // namespace
}  // namespace rdt
