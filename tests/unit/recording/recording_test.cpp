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
    for (const Record& record : records)
        if (excerpt.keep(record)) kept.push_back(record);
    for (const Record& record : excerpt.finish()) kept.push_back(record);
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

TEST(Reader, ReadsLinesOfEveryLengthAroundItsBuffer) {
    for (size_t size = 3980; size < 4040; ++size) {
        const Records records = {header(), Event{.detail = std::string(size, 'x')}, end()};
        ASSERT_TRUE(read_all(render(make_json(), records)) == records) << size;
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
    EXPECT_THAT(message(first + last + first), HasSubstr("one run to a file"));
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

}  // namespace
}  // namespace rdt
