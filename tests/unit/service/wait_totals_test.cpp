#include "service/wait_totals.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "service/metrics.h"

namespace rdt {
namespace {

using enum WaitCause;
using testing::HasSubstr;
using testing::Not;

class Waits : public testing::Test {
protected:
    void pass_second(const std::vector<WaitPart>& parts) {
        totals.add(parts, now_ns, now_ns + kSecond);
        now_ns += kSecond;
    }
    [[nodiscard]] std::optional<uint64_t> behind(const std::string& name) const {
        for (const WaitPart& part : totals.series())
            if (part.cause == kNeighbour && part.by == name) return part.ns;
        return std::nullopt;
    }
    static std::vector<WaitPart> crowd(const char* prefix, size_t size, uint64_t ns) {
        std::vector<WaitPart> parts(size);
        for (size_t i = 0; i < size; i++) parts[i] = {kNeighbour, prefix + std::to_string(i), ns};
        return parts;
    }

    WaitTotals totals;
    uint64_t now_ns = 1000 * kSecond;
};

TEST_F(Waits, AreExportedByCauseAndCulpritWithNamesAsText) {
    Totals all;
    Sample sample{.monitor = "web", .end_ns = kSecond};
    all.add(sample);
    const auto text = [&] {
        std::ostringstream out;
        write_metrics(all, out);
        return out.str();
    };
    EXPECT_THAT(text(), Not(HasSubstr("rdt_wait_")));

    sample.waits = {{kNeighbour, "[a\"b]", kSecond / 4}, {kQuota, "pod", kSecond / 2}};
    all.add(sample);
    all.add(sample);
    for (const char* series :
         {R"(cause="neighbour",by="[a\"b]",namespace="",pod="",container=""} 0.5)",
          R"(cause="quota",by="pod",namespace="",pod="",container=""} 1)",
          R"(cause="self",by="",namespace="",pod="",container=""} 0)"})
        EXPECT_THAT(text(), HasSubstr(fmt::format("\nrdt_wait_seconds_total{{monitor=\"web\",{}\n",
                                                  series)));
}

TEST_F(Waits, PassingKernelThreadsGetNoSeries) {
    pass_second(crowd("kworker", 20, 1000));
    EXPECT_EQ(behind("(other)"), 20'000);
    EXPECT_EQ(behind("kworker0"), std::nullopt);
}

TEST_F(Waits, ASlightButSteadyCulpritGetsASeries) {
    for (int second = 0; second < 120; second++) pass_second({{kNeighbour, "drip", 200'000}});
    EXPECT_GT(behind("drip"), 0);
    EXPECT_EQ(behind("drip").value_or(0) + behind("(other)").value_or(0), 120 * 200'000);
}

TEST_F(Waits, ALateHogTakesTheSmallestCulpritsPlaceWhichLaterCountsOn) {
    std::vector<WaitPart> batch = crowd("batch", WaitTotals::kNamed, kSecond / 10);
    batch.back() = {kNeighbour, "least", kSecond / 20};
    pass_second(batch);
    pass_second({{kNeighbour, "equal", kSecond / 20}});
    EXPECT_EQ(behind("equal"), std::nullopt);

    pass_second({{kNeighbour, "hog", kSecond / 2}});
    EXPECT_EQ(behind("hog"), kSecond / 2);
    EXPECT_EQ(behind("least"), std::nullopt);

    pass_second({{kNeighbour, "least", kSecond}});
    EXPECT_EQ(behind("least"), kSecond + (kSecond / 20));
}

TEST_F(Waits, HaveAHistogramWhoseBucketsAddUp) {
    Totals all;
    Sample sample{.monitor = "web", .end_ns = kSecond, .wait_ns = kSecond / 4};
    sample.wait_lengths = {{{4096, 7}, {1 << 20, 2}, {3 << 19, 1}, {1 << 28, 1}}};
    all.add(sample);
    all.add(sample);
    std::ostringstream out;
    write_metrics(all, out);
    for (const char* line :
         {"seconds histogram\n", R"(le="0.000131072"} 14)", R"(le="0.001048576"} 18)",
          R"(le="0.134217728"} 20)", R"(le="+Inf"} 22)", R"(container=""} 0.5)"})
        EXPECT_THAT(out.str(), HasSubstr(line));
}

// This follows the series as Prometheus would, over three hours of culprits that come and go.
TEST_F(Waits, NeverFallLoseNothingAndStayBounded) {
    constexpr uint64_t kLookBackNs = 300 * kSecond;
    struct Seen {
        uint64_t ns = 0;
        uint64_t time_ns = 0;
    };
    std::mt19937_64 random(1);
    std::map<std::pair<WaitCause, std::string>, Seen> seen;
    uint64_t waited_ns = 0;
    uint64_t increase_ns = 0;
    size_t restarts = 0;
    for (int second = 0; second < 3 * 3600; second++) {
        std::vector<WaitPart> parts = {{kSelf, {}, random() % 1000}};
        for (int i = 0; i < 3; i++)
            parts.push_back({i == 0 ? kQuota : kNeighbour,
                             std::to_string(((second / 60) + (random() % 8) + (100 * i)) % 40),
                             random() % 20 == 0 ? kSecond / 10 : random() % 1000});
        for (const WaitPart& part : parts) waited_ns += part.ns;
        pass_second(parts);

        const std::vector<WaitPart> series = totals.series();
        ASSERT_LE(series.size(), WaitTotals::kNamed + 5);
        for (const WaitPart& part : series) {
            Seen& last = seen[{part.cause, part.by.value_or("")}];
            if (now_ns - last.time_ns > WaitTotals::kRememberedNs + kSecond)
                restarts += std::exchange(last.ns, 0) > 0 ? 1 : 0;
            ASSERT_GE(part.ns, last.ns) << second;
            increase_ns += part.ns - last.ns;
            last = {part.ns, now_ns};
        }
        ASSERT_EQ(increase_ns, waited_ns) << second;
    }
    EXPECT_GT(restarts, 0);
    EXPECT_GT(WaitTotals::kRememberedNs, kLookBackNs);
}

}  // namespace
}  // namespace rdt
