#include "records/json.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <random>

#include "base/text.h"
#include "records/names.h"

namespace rdt {
namespace {

using testing::HasSubstr;

// Structured bindings must name every member, so a field that is added to a record stops this file
// from compiling until it is filled here, and then fails the round trip until it has a JSON name.
#define FILL_MEMBERS(Type, ...)   \
    void fill(Type& it) {         \
        auto& [__VA_ARGS__] = it; \
        fill_each(__VA_ARGS__);   \
    }

class Filler {
public:
    Filler(uint64_t seed, bool raw_text) : random_(seed), raw_text_(raw_text) {}

    template <class T>
    T make() {
        T value{};
        fill(value);
        return value;
    }

private:
    void fill_each(auto&... members) { (fill(members), ...); }

    template <std::integral T>
    void fill(T& number) {
        number = static_cast<T>(random_() >> (random_() % 64));
    }
    void fill(bool& flag) { flag = random_() % 2 == 0; }
    void fill(double& number) { number = std::uniform_real_distribution<>()(random_); }
    template <class T>
        requires std::is_enum_v<T>
    void fill(T& value) {
        value = static_cast<T>(random_() % names_of(value).size());
    }
    void fill(std::string& text) {
        for (auto n = random_() % 8; n > 0; --n) text += static_cast<char>(random_());
        if (!raw_text_) text = printable(text);
    }
    template <class T>
    void fill(std::optional<T>& value) {
        if (make<bool>()) value = make<T>();
    }
    template <class T>
    void fill(std::vector<T>& items) {
        for (auto n = random_() % 3; n > 0; --n) items.push_back(make<T>());
    }
    void fill(std::map<std::string, Figure>& figures) {
        for (const char* name : {"cycles", "instructions", "cache-misses"})
            if (make<bool>()) figures[name] = make<Figure>();
    }
    void fill(Schemata& schemata) {
        for (const char* resource : {"L3", "MB"})
            if (make<bool>()) schemata[resource] = {{0, std::to_string(make<uint8_t>())}, {2, "f"}};
    }

    FILL_MEMBERS(Figure, a, b, c, d, e)
    FILL_MEMBERS(Usage, a, b, c, d, e, f, g, h, i, j)
    FILL_MEMBERS(Cap, a, b)
    FILL_MEMBERS(Origin, a, b, c, d)
    FILL_MEMBERS(Shift, a, b)
    FILL_MEMBERS(Harm, a, b, c, d, e, f, g, h, i, j, k, l, m)
    FILL_MEMBERS(Effect, a, b, c)
    FILL_MEMBERS(Accused, a, b, c, d, e)
    FILL_MEMBERS(CpuTime, a, b)
    FILL_MEMBERS(Slowdown::Part, a, b, c)
    FILL_MEMBERS(Slowdown, a, b, c, d)
    FILL_MEMBERS(Verdict, a, b, c, d, e, f, g, h, i)
    FILL_MEMBERS(CpuQuota, a, b, c, d)
    FILL_MEMBERS(WaitPart, a, b, c, d)
    FILL_MEMBERS(WaitLengths::Bin, a, b)
    FILL_MEMBERS(WaitLengths, a, b)
    FILL_MEMBERS(Curve::Point, a, b, c, d, e, f, g, h, i, j, k, l)
    FILL_MEMBERS(Curve, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
    FILL_MEMBERS(ResctrlClass, a, b, c, d, e)
    FILL_MEMBERS(BandwidthControl, a, b, c, d)
    FILL_MEMBERS(CacheLayout::L3, a, b, c, d)
    FILL_MEMBERS(CacheLayout, a, b, c, d, e, f, g, h, i, j)
    FILL_MEMBERS(SizedService, a, b, c, d, e, f, g, h)
    FILL_MEMBERS(SizeLimits, a, b)
    FILL_MEMBERS(PlannedClass, a, b, c, d, e)
    FILL_MEMBERS(SpeedChange, a, b, c, d, e, f, g)
    FILL_MEMBERS(PlanTrial, a, b, c)
    FILL_MEMBERS(CachePlan::Shortfall, a, b, c, d, e)
    FILL_MEMBERS(CapTrial, a, b, c)
    FILL_MEMBERS(CachePlan, a, b, c, d, e, f, g, h, i)
    FILL_MEMBERS(Cost, a, b, c, d)
    FILL_MEMBERS(Suspect, a, b, c, d, e)
    FILL_MEMBERS(Events, a, b, c, d, e)
    FILL_MEMBERS(DomainInfo, a, b, c, d)
    FILL_MEMBERS(MonitorInfo, a, b, c, d, e, f, g)
    FILL_MEMBERS(Tick, a, b, c, d, e, f, g, h)
    FILL_MEMBERS(Conflict, a, b, c, d, e, f, g, h, i, j, k)
    FILL_MEMBERS(Event, a, b, c, d, e, f, g)
    FILL_MEMBERS(Switch, a, b, c, d, e, f)
    FILL_MEMBERS(Owners::Share, a, b, c)
    FILL_MEMBERS(Owners, a, b, c)
    FILL_MEMBERS(Target, a, b, c, d, e)
    FILL_MEMBERS(Pattern, a, b)
    FILL_MEMBERS(Request, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
    void fill(Header& it) {
        auto& [version, a, b, c, d, e, f, g, h, i, j, k, l, m, n] = it;
        fill_each(a, b, c, d, e, f, g, h, i, j, k, l, m, n);
    }
    void fill(Owner& it) {
        fill(it.names);
        for (std::string& name : it.names) name += make<bool>() ? "+" : "x";  // None is empty.
    }
    void fill(Occupancy& it) { fill_each(static_cast<Figure&>(it), it.mean, it.peak, it.rising); }
    void fill(DomainUsage& it) { fill_each(static_cast<Usage&>(it), it.l3, it.package, it.mask); }
    void fill(Sample& it) {
        fill_each(static_cast<Usage&>(it), it.summary, it.monitor, it.kind, it.start_ns, it.end_ns,
                  it.classes, it.allowed_bytes, it.domains, it.core, it.cost, it.suspects, it.cpus,
                  it.wait_ns, it.waits, it.throttled_ns, it.wait_lengths, it.interrupt_ns,
                  it.steal_ns, it.cpu_weight, it.cpu_times);
    }

    std::mt19937_64 random_;
    bool raw_text_;
};

TEST(Json, EveryRecordSurvivesARoundTrip) {
    EXPECT_TRUE(rc::check([](uint64_t seed) {
        Filler filler(seed, false);
        for (const Record& record :
             Records{filler.make<Header>(), filler.make<Sample>(), filler.make<Tick>(),
                     End{filler.make<Tick>()}, filler.make<Conflict>(), filler.make<Event>(),
                     filler.make<Switch>(), filler.make<Owners>(), filler.make<Verdict>(),
                     filler.make<Curve>(), filler.make<CachePlan>()}) {
            const std::string line = to_json(record);
            const auto back = record_from_json(line);
            const bool same = back && *back == record && line.find('\n') == std::string::npos;
            if (!same) RC_FAIL(line);
        }
    }));
}

TEST(Json, RequestsKeepEveryByteOfTheirPaths) {
    EXPECT_TRUE(rc::check([](uint64_t seed) {
        const auto request = Filler(seed, true).make<Request>();
        const auto back = request_from_json(to_json(request));
        if (!back || *back != request) RC_FAIL(to_json(request));
    }));
}

TEST(Json, FiguresHaveTheirPublishedNames) {
    Sample sample;
    sample.summary = true;
    sample.total = Figure::exact(7);
    sample.remote = Figure::unavailable(Reason::kCounterFell);
    sample.core = {{"cycles", Figure::exact(4)}, {"instructions", Figure::exact(6)}};
    const std::string line = to_json(sample);
    EXPECT_THAT(line, testing::StartsWith(R"({"type":"summary","monitor":"",)"));
    EXPECT_THAT(line, HasSubstr(R"("mbm_total_bytes":{"value":7,"low":7,"high":7,)"
                                R"("quality":"exact","reason":null})"));
    EXPECT_THAT(line, HasSubstr(R"("mbm_remote_bytes":{"value":null,"low":0,"high":null,)"
                                R"("quality":"unavailable","reason":"counter-fell"})"));
    EXPECT_THAT(line, HasSubstr(R"("ipc":1.5)"));
    EXPECT_THAT(line, testing::Not(HasSubstr("mbm_local_bytes")));
}

TEST(Json, TextFromAFileCannotDriveATerminal) {
    const auto record = record_from_json(
        R"({"type":"switch","cpu":0,"time_ns":1,"owner":"\u001b[2J","tid":1,"comm":"","new":1})");
    ASSERT_TRUE(record);
    EXPECT_EQ(std::get<Switch>(*record).owner.text(), "\\x1b[2J");
}

TEST(Json, FieldsMayComeInAnyOrder) {
    const auto record = record_from_json(
        "\xef\xbb\xbf"
        R"({"end_ns":2,"new":{"start_ns":9},"start_ns":1,"shares":[],"type":"owners"})");
    EXPECT_EQ(record.value(), Record(Owners{1, 2}));
}

TEST(Json, TellsDamagedFromUnknownAndNewer) {
    const auto error = [](const std::string& line) { return record_from_json(line).error(); };
    EXPECT_EQ(error(R"({"type":"weather"})").code, ENOMSG);
    EXPECT_EQ(error(R"({"type":"header","version":2})").code, EPROTONOSUPPORT);
    for (const char* line : {"", "[]", "{", "{}", R"({"type":3})", R"({"type":"tick"})"})
        EXPECT_EQ(error(line).code, EBADMSG) << line;
    EXPECT_EQ(error(to_json(Tick{}) + '\0' + "x").code, EBADMSG);
    EXPECT_THAT(error(std::string(100'000, '[') + std::string(100'000, ']')).message,
                HasSubstr("deep"));
    EXPECT_THAT(error(std::string(kMaxRecordBytes + 1, ' ')).message, HasSubstr("longer"));
}

TEST(Json, NamesTheFieldThatDoesNotFit) {
    for (const char* ids : {"[1.5]", "[2147483648]", "[\"1\"]", "1", "null"})
        EXPECT_THAT(
            request_from_json(fmt::format(R"({{"targets":[{{"ids":{}}}]}})", ids)).error().message,
            HasSubstr("targets.ids"));
    EXPECT_FALSE(request_from_json(R"({"interval_ns":-1})"));
    EXPECT_EQ(*request_from_json("{}"), Request{});
}

}  // namespace
}  // namespace rdt
