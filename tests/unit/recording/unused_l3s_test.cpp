#include "recording/unused_l3s.h"

#include <gtest/gtest.h>

#include <sstream>

#include "base/time.h"
#include "output/rows.h"
#include "recording/reader.h"
#include "recording/sum.h"
#include "records/json.h"

namespace rdt {
namespace {

constexpr uint64_t kCacheBytes = 1000;

Header three_l3s() {
    return {
        .domains = {{0, 0, {0}, kCacheBytes}, {1, 0, {1}, kCacheBytes}, {2, 1, {2}, kCacheBytes}}};
}

// It ran only in L3 1, and holds 200 bytes there.
Sample in_one_l3(const Figure& whole_occupancy) {
    Sample sample{.monitor = "web", .end_ns = kSecond};
    DomainUsage& usage = sample.domains.emplace_back(DomainUsage{.l3 = 1});
    sample.enabled_ns = usage.enabled_ns = 1;
    sample.total = usage.total = Figure::exact(64);
    sample.local = usage.local = Figure::unavailable(Reason::kUnsupported);
    usage.occupancy = Occupancy{Figure::exact(200)};
    sample.occupancy = Occupancy{whole_occupancy};
    return sample;
}

Sample read_back(const Sample& sample, bool abridged) {
    std::stringstream text;
    text << to_json(three_l3s()) << '\n'
         << (abridged ? kAbridgedLine : "") << '\n'
         << to_json(sample) << '\n';
    RecordingReader reader(text);
    EXPECT_TRUE(reader.next().value());
    return std::get<Sample>(reader.next().value().value());
}

TEST(UnusedL3s, AreReadBackEmptyOnlyFromAnAbridgedRecording) {
    const Sample given = in_one_l3(Figure::exact(200));
    EXPECT_EQ(read_back(given, false), given);
    const Sample read = read_back(given, true);
    ASSERT_EQ(read.domains.size(), 3U);
    EXPECT_EQ(read.domains[1], given.domains[0]);
    const DomainUsage& unused = read.domains[2];
    EXPECT_EQ(unused.package, 1);
    EXPECT_EQ(unused.total, Figure::exact(0));
    EXPECT_EQ(unused.local, Figure::unavailable(Reason::kUnsupported));
    EXPECT_EQ(unused.remote, std::nullopt);
    EXPECT_EQ(unused.occupancy, (Occupancy{Figure::exact(0), 0, 0}));
}

TEST(UnusedL3s, MayHoldLinesFromBeforeTheServerStarted) {
    const Sample read =
        read_back(in_one_l3({200, 200, 2100, Quality::kLowerBound, Reason::kLateAttach}), true);
    const std::vector<Row> sockets = rows_of(read, Split::kSocket);
    ASSERT_EQ(sockets.size(), 2U);
    EXPECT_EQ(sockets[0].occupancy.value().high, 200 + kCacheBytes);
    EXPECT_EQ(sockets[1].occupancy.value().high, kCacheBytes);
    EXPECT_EQ(sockets[1].occupancy.value().reason, Reason::kLateAttach);
}

TEST(UnusedL3s, CountAsEmptyInTheMeanOfASum) {
    Sample before{.monitor = "web", .end_ns = 9 * kSecond};
    before.occupancy = Occupancy{Figure::exact(0)};
    Sample after = in_one_l3(Figure::exact(200));
    after.start_ns = before.end_ns;
    after.end_ns = 10 * kSecond;
    SampleSum sum;
    sum.add(before);
    sum.add(after);
    EXPECT_EQ(sum.summary({"web"}, {}).domains.at(0).occupancy.value().mean, 20U);
}

}  // namespace
}  // namespace rdt
