// Runs the command lines that the README, the docs and --help show, so that they cannot rot.
#include <filesystem>
#include <iostream>
#include <optional>
#include <regex>

#include "base/text.h"
#include "vm/support/vm_test.h"

namespace rdt::vm {
namespace {

namespace fs = std::filesystem;

bool has(const std::string& text, const char* pattern) {
    return std::regex_search(text, std::regex(pattern));
}

std::string replace(const std::string& text, const char* pattern, const std::string& by) {
    return std::regex_replace(text, std::regex(pattern), by);
}

// The lines that call rdt-trace or bpftool, but for synopses, which have [options] or PLACEHOLDERS.
Args commands_in(const std::string& text) {
    const std::regex command(
        R"(\s*(?:[$#] )?(?:sudo )?((?:rdt-trace|bpftool) [a-z-]\S*(?: \S+)*).*)");
    const std::string joined = replace(text, R"(\s*\\\n\s*)", " ");
    Args commands;
    for (const std::string_view line : split(joined, "\n")) {
        std::match_results<std::string_view::const_iterator> match;
        if (line.size() > 400 || !std::regex_match(line.begin(), line.end(), match, command))
            continue;
        const std::string unquoted = replace(match[1], "'[^']*'|/ENGINE/", "");
        if (!has(unquoted, R"(\[|<\w+>|\b[A-Z]{3,}\b|\.\.\.)")) commands.push_back(match[1]);
    }
    return commands;
}

std::string code_blocks(const std::string& markdown) {
    std::string code;
    bool inside = false;
    for (const std::string_view line : split(markdown, "\n")) {
        if (line.starts_with("```"))
            inside = !inside;
        else if (inside)
            code += fmt::format("{}\n", line);
    }
    return code;
}

// Creates the cgroups and resctrl groups that a command names.
void create_targets(const std::string& command) {
    const std::regex target(
        R"((-G|--for-each-cgroup|--victim|--resctrl-group)[ =]'?(?:[\w.-]+=)?(?:/sys/fs/\w+)?/?([^ ']+))");
    for (std::sregex_iterator at(command.begin(), command.end(), target), end; at != end; ++at) {
        const std::string paths = replace((*at)[2], R"(\*)", "any");
        for (const std::string_view path : split(paths, ","))
            fs::create_directories(fs::path((*at)[1] == "--resctrl-group" ? kResctrl : kCgroups) /
                                   path);
    }
}

// The same command line, about this machine's processes, and short.
std::string adapt(std::string command, const Workload& workload) {
    if (!has(command, "^rdt-trace pqos"))
        command = replace(command, R"((-[pt] (?:[\w.-]+=)?)(?:[\d,]+|\$\([^)]*\)))",
                          "$01" + workload.id());
    command = replace(command, R"((llc|mbt):\[12,34\])", "$1:[" + workload.id() + "]");
    if (has(command, "^rdt-trace pqos")) return replace(command, R"( -t \S+)", "") + " -t 1";
    command = replace(command, R"(--probe (?:'[^']*'|\S+))", "--probe true");
    command = replace(command, R"((before|after)\.rdt)", "night.rdt");
    command = replace(command, R"(--monitor \S+)", "--monitor '*'");
    if (has(command, "^rdt-trace size") && !has(command, "--dry-run")) command += " --dry-run";
    command = replace(command, R"( -- .*)", " -- rdt-workload --steps 300");
    command = replace(command, R"(--duration \S+)", "--duration 1s");
    command = replace(command, R"(--from \S+)", "--from 0s");
    if (!has(command, " -- |--duration|--help"))
        command = replace(command, "^rdt-trace (stat|trace|record|why)\\b", "$& --duration 1s");
    return command;
}

// An engine's pins are named after its pid.
std::optional<int> waiting_engine() {
    for (const auto& engine :
         subdirectories(std::string(kPins)).value_or(std::vector<Subdirectory>())) {
        const int pid = std::stoi(engine.name);
        if (has(read_file(fmt::format("/proc/{}/wchan", pid)).value_or(""), "poll")) return pid;
    }
    return std::nullopt;
}

Outcome run_documented(std::string command) {
    std::optional<RdtTrace> engine;
    if (command.starts_with("bpftool")) {
        engine.emplace(Args{"stat", "-j", "-C", "0"});
        const std::string name = engine->wait_for_header()["engine"].text();
        const Json slot =
            Json::parse(shell(fmt::format("bpftool map dump pinned {}/{}/slots", kPins, name)))[0];
        command =
            replace(replace(command, "ENGINE", name), R"(key \d+)", "key " + slot["key"].dump());
    }
    if (!has(command, "^rdt-trace (top|serve)") || has(command, "--help|--duration"))
        return run({"bash", "-o", "pipefail", "-c", command});

    Process terminal({"script", "--quiet", "--return", "--command", command, "/dev/null"},
                     {.env = {"TERM=xterm", "SHELL=/bin/bash"}});
    std::optional<int> pid;
    terminal.wait_while_running("the engine", [&] { return (pid = waiting_engine()).has_value(); });
    kill(*pid, SIGTERM);
    return terminal.finish();
}

// Files that one command writes stay for the next.
void expect_to_work(const Args& commands) {
    fs::current_path(kScratch);
    Workload workload({.sleep_us = 5000});
    workload.start();
    for (const std::string& command : commands) create_targets(command);
    Cgroup("system.slice/redis.service").add(workload.pid());
    for (const std::string& command : commands) {
        std::cout << command << std::endl;
        if (has(command, "^rdt-trace size"))
            Cgroup(has(command, "redis") ? "system.slice/redis.service" : "pods/web")
                .add(workload.pid());
        const Outcome outcome = run_documented(adapt(replace(command, " +(#.*|&)$", ""), workload));
        EXPECT_EQ(outcome.status, 0) << command << '\n' << outcome.out << outcome.err;
        lab::reset();  // a self-test starts the slow simulated cache
    }
    fs::current_path(SOURCE_DIR);
}

using SlowDocs = VmTest;

TEST_F(SlowDocs, TheReadmeAndTheManualWork) {
    Args commands = commands_in(code_blocks(must(read_file(SOURCE_DIR "/README.md"))));
    ASSERT_FALSE(commands.empty());
    for (const fs::path& page : fs::directory_iterator(SOURCE_DIR "/docs")) {
        if (page.extension() == ".md")
            commands = commands + commands_in(code_blocks(must(read_file(page))));
    }
    expect_to_work(commands);
}

TEST_F(SlowDocs, TheExamplesInHelpWork) {
    Args commands;
    for (const std::string name : {"stat", "why", "size", "trace", "top", "record", "report",
                                   "serve", "status", "audit", "doctor", "pqos"}) {
        const Args examples = commands_in(shell("rdt-trace " + name + " --help"));
        EXPECT_FALSE(examples.empty()) << name;
        commands = commands + examples;
    }
    expect_to_work(commands);
}

}  // namespace
}  // namespace rdt::vm
