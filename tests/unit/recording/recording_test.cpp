#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "recording/excerpt.h"
#include "recording/reader.h"
#include "records/json.h"
#include "unit/output/synthetic.h"

namespace rdt {
namespace {

using namespace synthetic;
using testing::HasSubstr;

Records three_seconds() {
    return intervals({{{"web", 0, 2, 100}}, {{"web", 0, 8, 20}}, {{"web", 4, 5, 4}}});
}

Result<Records> read_all(const std::string& text) {
    std::istringstream input(text);
    RecordingReader reader(input);
    Records records;
    while (auto record = TRY(reader.next())) records.push_back(*record);
    return records;
}

Records excerpt_of(const Records& records, TimeRange range) {
    Excerpt excerpt(range);
    Records kept;
    for (const Record& record : records) excerpt.add(record, kept);
    excerpt.finish(kept);
    return kept;
}

TEST(Reader, OpensAFileCutAnywhereUpToItsLastWholeRecord) {
    const Records records = three_seconds();
    const std::string text = render(make_json(), records);
    for (size_t size = text.find('\n'); size < text.size(); size += 7) {
        const auto whole =
            std::count(text.begin(), text.begin() + static_cast<long>(size) + 1, '\n');
        const Result<Records> read = read_all(text.substr(0, size));
        ASSERT_TRUE(read) << size;
        ASSERT_TRUE(*read == Records(records.begin(), records.begin() + whole)) << size;
    }
    EXPECT_TRUE(read_all(text + std::string(10'000, '\0')) == records);
}

TEST(Reader, TakesCrlfBlankLinesAByteOrderMarkAndUnknownRecords) {
    const Records records = three_seconds();
    std::string text = "\xef\xbb\xbf";
    for (const Record& record : records) text += to_json(record) + " \r\n\r\n{\"type\":\"new\"}\n";
    EXPECT_TRUE(read_all(text) == records);
}

// Returns the names that the reader finds in an owner that an older release wrote as `joined`.
std::vector<std::string> owner_read_from(const std::string& joined, const Records& before) {
    const std::string line = R"({"type":"owners","start_ns":0,"end_ns":1,"shares":[{"cpu":0,)"
                             R"("owner":")" +
                             joined + R"(","busy_ns":1}]})";
    const Records read = read_all(render(make_json(), before) + line).value();
    return std::get<Owners>(read.back()).shares.at(0).owner.names;
}

TEST(Reader, SplitsAnOlderJoinedOwnerByTheMonitorsThatItHasSeen) {
    using testing::ElementsAre;
    Records run = {header({{"a"}, {"a+b"}, {"c"}, {"g++"}})};
    EXPECT_THAT(owner_read_from("a+c", run), ElementsAre("a", "c"));
    EXPECT_THAT(owner_read_from("a+b", run), ElementsAre("a+b"));
    EXPECT_THAT(owner_read_from("a+b+c", run), ElementsAre("a+b", "c"));
    EXPECT_THAT(owner_read_from("g+++a", run), ElementsAre("g++", "a"));
    EXPECT_THAT(owner_read_from("resctrl:x+a", run), ElementsAre("resctrl:x+a"));
    EXPECT_THAT(owner_read_from("", run), ElementsAre());

    run.emplace_back(Event{.kind = EventKind::kMonitorAdded, .added = MonitorInfo{"late"}});
    run.emplace_back(summary({"late"}));
    EXPECT_THAT(owner_read_from("a+late", run), ElementsAre("a", "late"));
    run.emplace_back(Tick{});
    EXPECT_THAT(owner_read_from("a+late", run), ElementsAre("a+late"));
}

TEST(Excerpt, SumsTheWaitsAndTheirLengthsOverARange) {
    Records records = three_seconds();
    for (uint64_t second = 1; Record & record : records) {
        auto* it = std::get_if<Sample>(&record);
        if (it == nullptr) continue;
        set_waits(*it, {behind("hog", 10 * second), behind(std::to_string(second), 1)},
                  second * kMillisecond);
        it->steal_ns = second++;
    }
    const Records kept = excerpt_of(records, {.from_ns = kSecond});
    const auto& sum = std::get<Sample>(kept.at(kept.size() - 2));
    EXPECT_EQ(sum.wait_ns, 52);
    EXPECT_EQ(sum.waits, (std::vector{behind("hog", 50), behind("2", 1), behind("3", 1)}));
    EXPECT_EQ(sum.wait_lengths, (WaitLengths{{{2 * kMillisecond, 1}, {3 * kMillisecond, 1}},
                                             (3 * kMillisecond) - 1}));
    EXPECT_EQ(sum.steal_ns, 5);
}

TEST(Excerpt, HasNoWaitsIfThoseOfOneIntervalWereLost) {
    Records records = three_seconds();
    for (uint64_t second = 0; Record & record : records)
        if (auto* it = std::get_if<Sample>(&record); it != nullptr && ++second != 2)
            set_waits(*it, {behind("hog", 10)}, kMillisecond);
    const Records kept = excerpt_of(records, {.from_ns = kSecond});
    const auto& sum = std::get<Sample>(kept.at(kept.size() - 2));
    EXPECT_EQ(sum.wait_ns, std::nullopt);
    EXPECT_EQ(sum.waits, std::nullopt);
}

TEST(Reader, ReadsLinesOfEveryLengthAroundItsBuffer) {
    for (size_t size = 3980; size < 4040; ++size) {
        const Records records = {header(), Event{.detail = std::string(size, 'x')}, end()};
        ASSERT_TRUE(read_all(render(make_json(), records)) == records) << size;
    }
}

TEST(Reader, SaysHowToReadACompressedFile) {
    std::istringstream compressed("\x1f\x8b\x08 and more\n");
    EXPECT_THAT(RecordingReader(compressed).next().error().message,
                testing::HasSubstr("zcat FILE"));
}

TEST(Reader, KeepsTheRunsOfAFileApart) {
    const Records whole = {header(), summary({"web"}), end()};
    const std::vector<Records> runs = {whole, three_seconds(), whole};
    std::string text;
    for (const Records& run : runs) text += render(make_json(), run);
    std::istringstream input(text + R"({"type":"hea)");
    RecordingReader reader(input);
    for (size_t i = 0; i < runs.size(); i++) {
        Records read;
        while (const auto record = reader.next().value()) read.push_back(*record);
        EXPECT_TRUE(read == runs[i]) << i;
        EXPECT_FALSE(reader.next().value());
        EXPECT_EQ(reader.complete(), runs[i] == whole);
        EXPECT_EQ(reader.next_run(), i + 1 < runs.size());
    }
}

TEST(Reader, SaysWhatIsWrongWithAFile) {
    const auto message = [](const std::string& text) { return read_all(text).error().message; };
    const std::string first = to_json(header()) + '\n';
    const std::string last = to_json(end()) + '\n';
    EXPECT_THAT(message(" \n"), HasSubstr("empty"));
    EXPECT_THAT(message("PERFILE2\n"), HasSubstr("not a recording"));
    EXPECT_THAT(message(R"({"type":"header","version":"1"})"), HasSubstr("the field version"));
    EXPECT_THAT(message(last), HasSubstr("not a recording"));
    EXPECT_THAT(message(R"({"type":"header","version":2})"), HasSubstr("newer"));
    EXPECT_THAT(message(first + "\n{\"type\":\"tick\"}\n" + last), HasSubstr("line 3 is damaged"));
    EXPECT_THAT(message(first + last + last), HasSubstr("line 3 follows the end of a run"));
    EXPECT_THAT(message(first + std::string(kMaxRecordBytes + 9, 'x')), HasSubstr("longer than"));
}

TEST(Excerpt, LeavesAWholeRunAlone) {
    Records records = three_seconds();
    records.insert(records.end(), {summary({"web", 0, 1, 1}), end(3)});
    EXPECT_TRUE(excerpt_of(records, {}) == records);
}

TEST(Excerpt, SumsUpARunThatWasCutOff) {
    Records records = three_seconds();
    records.pop_back();
    const Records kept = excerpt_of(records, {});
    ASSERT_EQ(kept.size(), records.size() + 3);
    EXPECT_TRUE(std::holds_alternative<Tick>(kept[records.size()]));
    const auto& web = std::get<Sample>(kept[records.size() + 1]);
    EXPECT_TRUE(web.summary);
    EXPECT_EQ(web.total, Figure::exact(124 * kMebibyte));
    EXPECT_EQ(web.domains.at(1).total, Figure::exact(4 * kMebibyte));
    EXPECT_EQ(web.occupancy,
              (Occupancy{Figure::exact(5 * kMebibyte), 5 * kMebibyte, 8 * kMebibyte}));
    EXPECT_EQ(std::get<End>(kept.back()), end(3));
}

TEST(Excerpt, ARangeGetsItsOwnSummariesAndKeepsItsDoubts) {
    Records records = three_seconds();
    std::get<Sample>(records[7]).total = Figure::unavailable(Reason::kCounterFell);
    records.insert(records.end(), {summary({"web"}), end(3)});
    const Records kept = excerpt_of(records, {.from_ns = kSecond});
    ASSERT_EQ(kept.size(), 9);
    const auto& web = std::get<Sample>(kept[7]);
    EXPECT_EQ(web.start_ns, kStartNs + kSecond);
    EXPECT_EQ(web.local, Figure::exact(18 * kMebibyte));
    EXPECT_EQ(
        web.total,
        (Figure{20 * kMebibyte, 20 * kMebibyte, {}, Quality::kLowerBound, Reason::kCounterFell}));
}

constexpr TimeRange kAnyRange{.to_ns = 1000 * kSecond};

std::vector<Sample> summaries_in(const Records& records) {
    std::vector<Sample> found;
    for (const Record& record : records)
        if (const auto* it = std::get_if<Sample>(&record); it != nullptr && it->summary)
            found.push_back(*it);
    return found;
}

Sample only_summary(const Records& records, TimeRange range) {
    const std::vector<Sample> found = summaries_in(excerpt_of(records, range));
    EXPECT_EQ(found.size(), 1);
    return found.at(0);
}

Sample spanning(Sample it, uint64_t from_ms, uint64_t to_ms) {
    it.start_ns = kStartNs + (from_ms * kMillisecond);
    it.end_ns = kStartNs + (to_ms * kMillisecond);
    return it;
}

Figure at_least(uint64_t mebibytes) {
    return {mebibytes * kMebibyte,
            mebibytes * kMebibyte,
            {},
            Quality::kLowerBound,
            Reason::kRecordsLost};
}

Event added(const std::string& name, uint64_t time_ms) {
    return {.kind = EventKind::kMonitorAdded,
            .monitor = name,
            .time_ns = kStartNs + (time_ms * kMillisecond),
            .added = MonitorInfo{name, TargetKind::kCgroup, "/" + name}};
}

Tick tick(uint64_t second) {
    return {kStartNs + (second * kSecond), kStartNs + ((second + 1) * kSecond)};
}

TEST(Excerpt, ASumOverAMissingSampleIsALowerBound) {
    for (const auto& [second, left] : {std::pair(0, 24), {1, 104}, {2, 120}}) {
        SCOPED_TRACE(second);
        Records records = three_seconds();
        records.erase(records.begin() + 1 + (3L * second));
        EXPECT_EQ(only_summary(records, {}).total, at_least(left));

        records.insert(records.end(), {spanning(summary({"web"}), 0, 3000), end(3)});
        const Sample web = only_summary(records, kAnyRange);
        EXPECT_EQ(web.total, at_least(left));
        EXPECT_EQ(web.domains.at(0).local.value().high, std::nullopt);
        EXPECT_EQ(web.end_ns - web.start_ns, 3 * kSecond);
        EXPECT_EQ(web.occupancy.value().value.has_value(), second != 2);
    }
}

TEST(Excerpt, AMissingIntervalMattersOnlyInsideTheRange) {
    Records records = three_seconds();
    records.erase(records.begin() + 4, records.begin() + 7);
    EXPECT_EQ(only_summary(records, {.from_ns = 1900 * kMillisecond}).total,
              Figure::exact(4 * kMebibyte));
    EXPECT_EQ(only_summary(records, {.to_ns = 1100 * kMillisecond}).total,
              Figure::exact(100 * kMebibyte));
    EXPECT_EQ(only_summary(records, {.from_ns = kSecond}).total, at_least(4));
    EXPECT_EQ(only_summary(records, {kSecond, 2 * kSecond}).total,
              Figure::unavailable(Reason::kRecordsLost));
}

TEST(Excerpt, ASampleThatLacksAFigureLeavesALowerBound) {
    Records records = three_seconds();
    std::get<Sample>(records[4]).total.reset();
    EXPECT_EQ(only_summary(records, {}).total, at_least(104));
}

TEST(Excerpt, RepeatedRecordsCountOnce) {
    const Records clean = three_seconds();
    for (long first = 1; first < std::ssize(clean); ++first) {
        for (long last = first + 1; last <= std::ssize(clean); ++last) {
            Records records = clean;
            records.insert(records.begin() + last, clean.begin() + first, clean.begin() + last);
            ASSERT_TRUE(only_summary(records, kAnyRange) == only_summary(clean, kAnyRange));
            ASSERT_EQ(std::get<End>(excerpt_of(records, {}).back()), end(3));
        }
    }
}

TEST(Excerpt, ANameThatComesBackGetsASummaryForEachLifeAsItEnds) {
    const Records records = {header(),
                             tick(0),
                             added("job", 1100),  // noticed after its birth
                             spanning(sample({"job", 0, 0, 1}), 900, 1200),
                             spanning(summary({"job"}), 900, 1200),
                             added("job", 1700),
                             spanning(sample({"job", 0, 0, 2}), 1700, 2000),
                             tick(1),
                             spanning(sample({"job", 0, 0, 4}), 2000, 2500),
                             spanning(summary({"job"}), 1700, 2500),
                             tick(2),
                             end(3)};
    const Records kept = excerpt_of(records, kAnyRange);
    EXPECT_TRUE(std::get<Sample>(kept.at(4)).summary);
    const std::vector<Sample> lives = summaries_in(kept);
    ASSERT_EQ(lives.size(), 2);
    EXPECT_EQ(lives[0].total, Figure::exact(kMebibyte));
    EXPECT_EQ(lives[1].total, Figure::exact(6 * kMebibyte));
    EXPECT_EQ(lives[1].end_ns - lives[1].start_ns, 800 * kMillisecond);

    // Only the life that has a part in the range is announced.
    const Records late = excerpt_of(records, {.from_ns = 2 * kSecond});
    EXPECT_EQ(std::get<Event>(late.at(1)), added("job", 1700));
    EXPECT_EQ(summaries_in(late).size(), 1);
}

TEST(Excerpt, ACgroupsSummaryShowsThatItsFirstSampleIsMissing) {
    const Records records = {header(),
                             tick(0),
                             added("job", 1100),
                             sample({"job", 0, 0, 2}, 1),
                             tick(1),
                             spanning(summary({"job"}), 400, 2000),
                             end(2)};
    EXPECT_EQ(only_summary(records, kAnyRange).total, at_least(2));
}

TEST(Excerpt, ASummaryEndsWhenItsProcessLastRan) {
    Records records = three_seconds();
    records.insert(records.end(), {spanning(summary({"web"}), 0, 2200), end(3)});
    const Sample web = only_summary(records, {.from_ns = kSecond});
    EXPECT_EQ(web.total, Figure::exact(24 * kMebibyte));
    EXPECT_EQ(web.end_ns - web.start_ns, 1200 * kMillisecond);
}

}  // namespace
}  // namespace rdt
