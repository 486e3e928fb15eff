// Runs the suites that belong to the machine that was booted; see vm_test.h.
#include <gtest/gtest.h>
#include <sys/prctl.h>

#include <cstdlib>
#include <iostream>
#include <string>

#include "base/text.h"
#include "lab/calls.h"

namespace {

// "RotationOnFewRmids" belongs to "few-rmids".
std::string_view profile_of(std::string_view suite) {
    for (const std::string_view profile : rdt::split(LAB_PROFILES, ",")) {
        std::string suffix = "On";
        for (const std::string_view word : rdt::split(profile, "-")) {
            suffix += static_cast<char>(std::toupper(word.front()));
            suffix += word.substr(1);
        }
        if (suite.ends_with(suffix)) return profile;
    }
    return "intel";
}

}  // namespace

int main(int argc, char** argv) {
    testing::InitGoogleTest(&argc, argv);
    if (GTEST_FLAG_GET(list_tests)) return RUN_ALL_TESTS();

    // The fixture removes every cgroup and resctrl group, which only a throw-away machine can bear.
    const char* booted = std::getenv("RDT_LAB_PROFILE");
    if (booted == nullptr || !rdt::lab::present()) {
        std::cerr << "These tests run only in the lab: scripts/vm " << *argv << '\n';
        return 1;
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    std::string filter = GTEST_FLAG_GET(filter);
    if (filter.find('-') == std::string::npos) filter += '-';
    const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
    for (int index = 0; index < tests.total_test_suite_count(); ++index) {
        const std::string suite = tests.GetTestSuite(index)->name();
        if (profile_of(suite) != booted) filter += ":" + suite + ".*";
    }
    GTEST_FLAG_SET(filter, filter);

    const int status = RUN_ALL_TESTS();
    if (tests.test_to_run_count() != 0) return status;
    std::cerr << "No test matches on the profile " << booted << '\n';
    return 1;
}
