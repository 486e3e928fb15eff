#include "serve/metrics.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <prometheus/text_serializer.h>

#include "base/clock.h"
#include "serve/cgroup_labels.h"
#include "serve/exporter.h"

namespace rdt {
namespace {

using testing::HasSubstr;
using testing::Not;
using Labels = std::map<std::string, std::string>;

Sample second_of(const Figure& total, const std::string& monitor = "web") {
    Sample sample{.monitor = monitor, .end_ns = kSecond};
    sample.domains.push_back({{.enabled_ns = kSecond / 2, .total = total}, 16, 1});
    return sample;
}

std::string text_of(const Totals& totals) {
    return prometheus::TextSerializer().Serialize(metrics_of(totals));
}

std::optional<double> series(const Totals& totals, const std::string& name) {
    const std::string text = text_of(totals);
    const std::string start = "\n" + name + R"({monitor="web",l3="16",package="1"} )";
    const size_t at = text.find(start);
    if (at == std::string::npos) return std::nullopt;
    return std::stod(text.substr(at + start.size()));
}

TEST(Metrics, CountersAddUpWithTheirBounds) {
    Totals totals;
    totals.add(second_of(Figure::exact(100)));
    totals.add(second_of({20, 10, 40, Quality::kEstimated, Reason::kParked}));
    EXPECT_EQ(series(totals, "rdt_mbm_total_bytes_total"), 120);
    EXPECT_EQ(series(totals, "rdt_mbm_total_low_bytes_total"), 110);
    EXPECT_EQ(series(totals, "rdt_mbm_total_high_bytes_total"), 140);
    EXPECT_EQ(series(totals, "rdt_mbm_total_gap_seconds_total"), 0);
    EXPECT_EQ(series(totals, "rdt_enabled_seconds_total"), 1);
    EXPECT_THAT(text_of(totals), Not(HasSubstr("mbm_local")));
}

TEST(Metrics, ANullIsLeftOutAndTheSeriesResumesAfterIt) {
    Totals totals;
    totals.add(second_of(Figure::exact(100)));
    totals.add(second_of(Figure::unavailable(Reason::kCounterError)));
    EXPECT_EQ(series(totals, "rdt_mbm_total_bytes_total"), std::nullopt);
    EXPECT_EQ(series(totals, "rdt_mbm_total_high_bytes_total"), std::nullopt);
    totals.add(second_of(Figure::exact(5)));
    EXPECT_EQ(series(totals, "rdt_mbm_total_bytes_total"), 105);
    EXPECT_EQ(series(totals, "rdt_mbm_total_high_bytes_total"), 105);
    EXPECT_EQ(series(totals, "rdt_mbm_total_gap_seconds_total"), 1);
}

TEST(Metrics, AnEventThatIsNotCountedHasNoSeriesAndNoGap) {
    Totals totals;
    totals.add(second_of(Figure::unavailable(Reason::kUnsupported)));
    EXPECT_THAT(text_of(totals), Not(HasSubstr("mbm_total")));
}

TEST(Metrics, AMissingDomainShowsNoStaleOccupancy) {
    Totals totals;
    Sample sample = second_of(Figure::exact(1));
    sample.domains[0].occupancy = Occupancy{Figure::exact(4096)};
    totals.add(sample);
    EXPECT_EQ(series(totals, "rdt_llc_occupancy_bytes"), 4096);
    totals.add(Sample{.monitor = "web"});
    EXPECT_EQ(series(totals, "rdt_llc_occupancy_bytes"), std::nullopt);
}

TEST(Metrics, AMonitorsSeriesComeAndGoWithIt) {
    Totals totals;
    const std::string name = R"(a"b\x0a.service)";
    totals.add(Event{.kind = EventKind::kMonitorAdded,
                     .added = MonitorInfo{name, TargetKind::kCgroup, name}});
    totals.add(second_of(Figure::exact(1), name));
    EXPECT_THAT(text_of(totals),
                HasSubstr(R"({monitor="a\"b\\x0a.service",unit="a\"b\\x0a.service",l3="16")"));
    totals.add(Sample{.summary = true, .monitor = name});
    EXPECT_THAT(text_of(totals), Not(HasSubstr("monitor=")));
}

TEST(CgroupLabels, KnowsSystemdKubernetesAndContainerRuntimes) {
    const std::string id(64, 'c');
    const std::string uid = "0a1b2c3d-1111-2222-3333-444455556666";
    const std::string slice = "kubepods-burstable-pod0a1b2c3d_1111_2222_3333_444455556666.slice";
    const std::string scope = "cri-containerd-" + id + ".scope";
    EXPECT_EQ(cgroup_labels("/system.slice/nginx.service/workers"),
              (Labels{{"unit", "nginx.service"}}));
    EXPECT_EQ(cgroup_labels("kubepods.slice/" + slice + "/" + scope),
              (Labels{{"unit", scope}, {"pod_uid", uid}, {"container_id", id}}));
    EXPECT_EQ(cgroup_labels("/kubepods/besteffort/pod" + uid + "/" + id),
              (Labels{{"pod_uid", uid}, {"container_id", id}}));
    EXPECT_EQ(cgroup_labels("docker/" + id), (Labels{{"container_id", id}}));
    EXPECT_FALSE(cgroup_labels("crio-conmon-" + id + ".scope").contains("container_id"));
    EXPECT_EQ(cgroup_labels("pods/podcast/abc"), Labels{});
    EXPECT_EQ(cgroup_labels(".slice/-"), (Labels{{"unit", ".slice"}}));
}

TEST(Exporter, TakesAnAddressAsTypedAndRefusesAnythingElse) {
    const auto exporter = Exporter::listen(" LocalHost:0 ").value();
    const std::string url = exporter->url();
    ASSERT_THAT(url, testing::MatchesRegex("http://127.0.0.1:[1-9][0-9]*/metrics"));
    EXPECT_THAT(Exporter::listen(url.substr(7, url.rfind('/') - 7)).error().message,
                HasSubstr("the port is taken"));
    for (const char* address : {"0", "127.0.0.1", "127.0.0.1:65536", "127.0.0.1:0s", "::1:0"})
        EXPECT_TRUE(Exporter::listen(address).error().usage) << address;
}

}  // namespace
}  // namespace rdt
