// Only what the lab cannot produce is tested on a fake tree.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace rdt {

struct FakeTree : testing::Test {
    void TearDown() override { std::filesystem::remove_all(root); }
    void put(const std::string& path, const std::string& text) const {
        std::filesystem::create_directories(std::filesystem::path(root + "/" + path).parent_path());
        std::ofstream(root + "/" + path) << text << "\n";
    }
    std::string root = testing::TempDir() + "rdt-trace-" + std::to_string(::getpid());
};

}  // namespace rdt
