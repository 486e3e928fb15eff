// bare-loop FILE...: reads each file every 100 ms and does nothing else, which is the least that
// sampling them can cost.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <span>
#include <thread>
#include <vector>

int main(int argc, char** argv) {
    std::vector<int> files;
    for (const char* path : std::span(argv + 1, argc - 1)) files.push_back(::open(path, O_RDONLY));
    std::array<char, 32> text{};
    std::fputs("reading\n", stderr);
    for (auto due = std::chrono::steady_clock::now();; due += std::chrono::milliseconds(100)) {
        std::this_thread::sleep_until(due);
        for (const int file : files)
            if (::pread(file, text.data(), text.size(), 0) <= 0) return 1;
    }
}
