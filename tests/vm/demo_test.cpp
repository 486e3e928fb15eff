// What scripts/demo shows.
#include "vm/support/vm_test.h"

namespace rdt::vm {
namespace {

using testing::HasSubstr;

using DemoOnCache = VmTest;

TEST_F(DemoOnCache, ShowsAConflictAndNamesTheStreamer) {
    const Outcome demo =
        Process({SOURCE_DIR "/scripts/lab/scenes"}).finish(std::chrono::minutes{3});
    EXPECT_EQ(demo.status, 0) << demo.err;
    EXPECT_THAT(demo.out, HasSubstr("task-over-cpu"));
    EXPECT_THAT(demo.out, HasSubstr("because of pods/streamer"));
}

}  // namespace
}  // namespace rdt::vm
