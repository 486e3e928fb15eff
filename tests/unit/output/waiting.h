// A victim that loses CPU time, in made-up samples of a machine without RDT.
#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "analysis/search.h"
#include "output/phrases.h"
#include "output/verdict_text.h"
#include "unit/output/synthetic.h"

namespace rdt::synthetic {

constexpr uint64_t kMs = kMillisecond;
constexpr std::string_view kBurstable = "kubepods/burstable/pod";

inline MonitorInfo cgroup(const std::string& name, const std::string& path) {
    return {name, TargetKind::kCgroup, path};
}

inline MonitorInfo unit(const std::string& name) { return cgroup(name, "system.slice/" + name); }

inline MonitorInfo pod(const std::string& name, char id, std::string_view start = kBurstable) {
    MonitorInfo it = cgroup("shop/" + name, std::string(start) + std::string(32, id));
    it.pod_namespace = "shop";
    it.pod = name;
    return it;
}

inline WaitPart quota(const std::string& by, const std::string& path, uint64_t ns) {
    return {WaitCause::kQuota, by, ns, CpuQuota{path, 20 * kMs, 100 * kMs}};
}

// The first monitor is the victim, which runs on CPU 0 of four.
struct Waiting : testing::Test {
    using Step = std::function<void(Sample& victim, uint64_t second)>;

    void watch(const Step& step, uint64_t seconds = 10) {
        Header start = header();
        start.counters = false;
        start.no_counters_because = "this processor has no RDT";
        start.monitors = monitors;
        history.emplace(monitors.at(0).name);
        history->observe(start);
        for (uint64_t second = 0; second < seconds; second++) {
            const uint64_t start_ns = kStartNs + (second * kSecond);
            for (const MonitorInfo& it : monitors) {
                Sample sample = others[it.name];
                sample.monitor = it.name;
                sample.kind = it.kind;
                sample.start_ns = start_ns;
                sample.end_ns = start_ns + kSecond;
                if (&it == monitors.data()) {
                    sample.cpu_weight = weight;
                    step(sample, second);
                }
                history->observe(sample);
            }
            Owners owners;
            for (const int cpu : victims_cpus)
                owners.shares.push_back({cpu, {{monitors[0].name}}, 1});
            history->observe(owners);
            history->observe(Tick{start_ns, start_ns + kSecond});
        }
        conclude_with({});
    }

    void conclude_with(Trials trials) {
        conclusion = conclude(history.value(), diagnose(history.value()), std::move(trials));
        verdict = verdict_of(conclusion);
        commands = verdict.commands.value_or(std::vector<std::string>());
        text.clear();
        for (const std::string& paragraph : verdict.text) text += paragraph + '\n';
        accused.clear();
        for (const Accused& it : verdict.suspects)
            if (it.confirmed.value_or(true)) accused.push_back(it.monitor);
    }

    // The same in every second.
    void steady(uint64_t busy_ns, const std::vector<WaitPart>& parts,
                uint64_t length_ns = 3 * kMs) {
        watch([&](Sample& it, uint64_t) {
            it.busy_ns = busy_ns;
            set_waits(it, parts, length_ns);
        });
    }

    void beside(const std::string& hog) { steady(500 * kMs, {behind(hog, 500 * kMs)}); }

    std::string clock(uint64_t second) const {
        return time_of_day(conclusion.header, kStartNs + (second * kSecond));
    }

    std::vector<MonitorInfo> monitors = {unit("web.service"), unit("hog.service")};
    std::map<std::string, Sample> others;
    std::optional<uint32_t> weight = 100;
    std::vector<int> victims_cpus = {0};

    std::optional<History> history;
    Conclusion conclusion;
    Verdict verdict;
    std::string text;
    std::vector<std::string> accused;
    std::vector<std::string> commands;
};

}  // namespace rdt::synthetic
