#include "recording/idle.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <sstream>

#include "base/time.h"
#include "recording/reader.h"
#include "records/json.h"

namespace rdt {
namespace {

// Monitors work, rest, lose cache lines, miss an interval, end and come back, in any order.
Records random_interval(std::mt19937_64& random, const Tick& tick) {
    Records records;
    for (const char* name : {"a", "b", "c"}) {
        Sample sample{.monitor = name, .start_ns = tick.start_ns, .end_ns = tick.end_ns};
        const auto happens = [&] { return random() % 12 == 0; };
        if (happens()) sample.enabled_ns = 1;
        if (happens()) sample.wait_ns = 1;
        if (happens()) sample.occupancy = Occupancy{Figure::exact(64)};
        if (happens()) sample.start_ns++;
        if (!happens()) records.emplace_back(sample);
        if (happens()) records.emplace_back(Sample{.summary = true, .monitor = name});
        if (happens()) records.emplace_back(sample);
    }
    records.emplace_back(tick);
    return records;
}

// Only the order of each monitor's own records is kept.
Records by_monitor(Records interval) {
    std::stable_sort(interval.begin(), interval.end() - 1, [](const Record& a, const Record& b) {
        return std::get<Sample>(a).monitor < std::get<Sample>(b).monitor;
    });
    return interval;
}

TEST(IdleSamples, AreReadBackAsTheyWereGiven) {
    std::mt19937_64 random(1);
    std::vector<Records> intervals;
    std::stringstream text;
    text << to_json(Header{}) << '\n';
    IdleOmitter omitter;
    int shortened = 0;
    for (uint64_t second = 0; second < 3000; second++) {
        intervals.push_back(random_interval(random, {second * kSecond, (second + 1) * kSecond}));
        omitter.write(intervals.back(), [&](std::string_view line) {
            shortened += line == kIdleLine ? 1 : 0;
            text << line << '\n';
        });
    }
    EXPECT_GT(shortened, 1000);

    RecordingReader reader(text);
    ASSERT_TRUE(reader.next().value());
    for (const Records& given : intervals) {
        Records read;
        while (read.empty() || !std::holds_alternative<Tick>(read.back()))
            read.push_back(reader.next().value().value());
        ASSERT_EQ(by_monitor(read), given) << to_json(given.back());
    }
    EXPECT_FALSE(reader.next().value());
}

}  // namespace
}  // namespace rdt
