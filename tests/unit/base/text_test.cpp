#include "base/text.h"

#include <gmock/gmock.h>

namespace rdt {
namespace {

TEST(CpuList, TakesSpacesRepeatsAndLineEnds) {
    EXPECT_THAT(*parse_cpu_list(" 8, 0 - 2,,1\r\n"), testing::ElementsAre(0, 1, 2, 8));
    EXPECT_EQ(format_cpu_list({0, 1, 2, 8, 10, 11}), "0-2,8,10-11");
}

TEST(CpuList, RefusesNonsenseAndHugeRanges) {
    for (const char* text : {"3-1", "a", "1-", "-1", "1 2", "0-99999999999"})
        EXPECT_FALSE(parse_cpu_list(text)) << text;
}

TEST(Printable, EscapesWhatATerminalWouldObey) {
    EXPECT_EQ(printable("a\n\x1b[2J\xff"), "a\\x0a\\x1b[2J\\xff");
    EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
    EXPECT_EQ(printable(std::string_view("a\0b", 3)), "a\\x00b");
    EXPECT_EQ(printable("naïve \"名\""), "naïve \"名\"");
}

}  // namespace
}  // namespace rdt
