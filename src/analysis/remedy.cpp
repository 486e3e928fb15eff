#include "analysis/remedy.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/crowd.h"
#include "base/text.h"
#include "base/time.h"
#include "records/identity.h"

namespace rdt {
namespace {

// These three are the kernel's.
constexpr uint32_t kDefaultWeight = 100;
constexpr uint32_t kMaxWeight = 10'000;
constexpr uint64_t kDefaultPeriodNs = 100 * kMillisecond;

// A new quota or request exceeds the measured demand by this factor. Less would throttle the next
// small peak, and more would reserve CPUs that stand idle.
constexpr double kHeadroom = 1 + kMinorShare;

// Returns the least CPU request from which the kubelet makes this weight. It maps 1,024 shares a
// CPU, from 2 to 262,144, linearly to the weights from 1 to 10,000.
double request_of(uint32_t weight) {
    return weight <= 1 ? 0 : ((((weight - 1) * 262'142.0) / (kMaxWeight - 1)) + 2) / 1024;
}

double round_up_to_tenth(double cpus) { return std::max(std::ceil((10 * cpus) - 1e-6), 1.0) / 10; }

// For "a/b", returns "a" and "a/b".
std::vector<std::string> levels_of(std::string_view path) {
    std::vector<std::string> levels;
    for (const std::string_view name : split(path, "/"))
        levels.push_back((levels.empty() ? "" : levels.back() + '/') + std::string(name));
    return levels;
}

std::vector<std::string> levels_of(const MonitorInfo* monitor) {
    if (monitor == nullptr || monitor->kind != TargetKind::kCgroup) return {};
    return levels_of(monitor->target);
}

bool is_in_pod(const std::vector<std::string>& levels) {
    return !levels.empty() && !identify(levels.back()).pod_uid.empty();
}

// Nothing needs doing about a culprit whose cgroup has gone.
bool has_gone(const Collector& collector, const std::string& name) {
    return collector.info(name) == nullptr && !collector.is_bare_task(name);
}

// Whether most of the waiting is behind a crowd, and would outlast a remedy for each culprit.
bool is_lost_in_crowd(const Collector& collector, const Finding& finding, const Verdict& verdict) {
    if (verdict.cause != Cause::kCpu || !crowd_in(finding)) return false;
    std::vector<std::string> culprits;
    for (size_t i = 0; i < std::min(verdict.suspects.size(), kMostListed); i++)
        if (const Accused& it = verdict.suspects[i];
            it.confirmed.value_or(true) && !has_gone(collector, it.monitor))
            culprits.push_back(it.monitor);
    return 2 * share_behind(finding, culprits) < 1;
}

class Adviser {
public:
    Adviser(const Collector& collector, const Finding& finding, const MonitorInfo& victim)
        : collector_(collector),
          during_(finding.during),
          victim_(victim),
          levels_(levels_of(&victim)) {
        for (const DomainInfo& l3 : collector.header().domains)
            all_cpus_.insert(l3.cpus.begin(), l3.cpus.end());
    }

    std::vector<Remedy> take() { return std::move(remedies_); }

    void against_quota() {
        const Delays::Loss* worst = nullptr;
        const MonitorInfo* owner = nullptr;
        for (const auto& [source, loss] : during_.delays.losses) {
            if (!loss.quota || (worst != nullptr && loss.seconds <= worst->seconds)) continue;
            worst = &loss;
            owner = collector_.info(source.by);
        }
        if (worst == nullptr || worst->quota->period_ns == 0) return;
        const CpuQuota& quota = *worst->quota;
        const std::vector<std::string> levels = levels_of(quota.cgroup);
        if (levels.empty()) return;
        const double now =
            static_cast<double>(quota.quota_ns) / static_cast<double>(quota.period_ns);
        // The victim may have been idle for much of a long interval, which must not dilute its
        // need.
        const double at_work = std::min(during_.seconds, during_.busy + during_.delays.harm());
        // A victim that shares the quota with others needs more than its own demand.
        const double wanted = kHeadroom * (now + (worst->seconds / at_work));
        const double cpus = round_up_to_tenth(std::max(within_machine(wanted), kHeadroom * now));
        if (!is_in_pod(levels) || !has_pod_names())
            return add(SetQuota{.cgroup = levels.back(),
                                .cpus = cpus,
                                .period_ns = quota.period_ns,
                                .on_v1 = quota.on_v1.value_or(false)});
        add(ResizePod{victim_.pod_namespace.value_or(""), victim_.pod.value_or(""),
                      owner != nullptr && owner->container ? owner->container : victim_.container,
                      is_guaranteed() ? std::optional(cpus) : std::nullopt, cpus});
    }

    void against_neighbour(const std::string& name) {
        if (has_gone(collector_, name)) return;
        const std::vector<std::string> theirs = levels_of(collector_.info(name));
        if (is_in_pod(levels_)) {
            // A request counts only against other pods.
            if (is_in_pod(theirs) && raise_request()) return;
        } else if (has_weight() && raise_weight(theirs)) {
            return;
        }
        if (!is_in_pod(theirs) && move(name, spare_cpus())) return;
        if (!is_in_pod(levels_) && raise_weight(theirs)) return;
        cap(name, theirs);
    }

    // Only a setting of the victim's own also holds against neighbours that are yet to come.
    void against_crowd() {
        if (is_in_pod(levels_))
            raise_request();
        else
            raise_weight({});
    }

    void against_sibling(const std::string& name) {
        if (!is_in_pod(levels_of(collector_.info(name)))) move(name, cpus_on_other_cores());
    }

    // Moves a culprit off every L3 that the victim used or, for bandwidth, off every such package.
    void against_memory_user(const std::string& name, bool whole_package) {
        const std::vector<DomainInfo>& domains = collector_.header().domains;
        std::set<int> cpus = all_cpus_;
        for (const DomainInfo& used : domains)
            for (const DomainInfo& it : domains)
                if (during_.busy_by_l3.contains(used.l3) &&
                    (it.l3 == used.l3 || (whole_package && it.package == used.package)))
                    for (const int cpu : it.cpus) cpus.erase(cpu);
        if (!is_in_pod(levels_of(collector_.info(name)))) move(name, {cpus.begin(), cpus.end()});
    }

private:
    void add(Remedy remedy) {
        if (std::ranges::count(remedies_, remedy) == 0) remedies_.push_back(std::move(remedy));
    }

    [[nodiscard]] double within_machine(double cpus) const {
        return all_cpus_.empty() ? cpus : std::min(cpus, static_cast<double>(all_cpus_.size()));
    }

    [[nodiscard]] bool has_pod_names() const { return victim_.pod_namespace && victim_.pod; }

    // A resize may not change a pod's class of service, which shows in the path of its cgroup.
    [[nodiscard]] bool is_best_effort() const {
        return victim_.target.find("besteffort") != std::string::npos;
    }
    [[nodiscard]] bool is_guaranteed() const {
        return !is_best_effort() && victim_.target.find("burstable") == std::string::npos;
    }

    // systemd turns the controller on when it is given a weight. Elsewhere it may not be possible
    // to, as on a host that has bound the controller to cgroup v1.
    [[nodiscard]] bool has_weight() const {
        return during_.cpu_weight || (!levels_.empty() && !identify(levels_.back()).unit.empty());
    }

    [[nodiscard]] std::vector<int> cpus_beside(const std::set<int>& used) const {
        std::vector<int> spare;
        if (!used.empty()) std::ranges::set_difference(all_cpus_, used, std::back_inserter(spare));
        return spare;
    }

    [[nodiscard]] std::vector<int> cpus_on_other_cores() const {
        std::set<int> used = during_.ran_on;
        if (const auto& cores = collector_.header().cores)
            for (const std::vector<int>& core : *cores)
                if (std::ranges::find_first_of(core, during_.ran_on) != core.end())
                    used.insert(core.begin(), core.end());
        return cpus_beside(used);
    }

    // An SMT sibling is better than the victim's own CPU, if there is nothing else.
    [[nodiscard]] std::vector<int> spare_cpus() const {
        const std::vector<int> apart = cpus_on_other_cores();
        return apart.empty() ? cpus_beside(during_.ran_on) : apart;
    }

    bool raise_request() {
        if (!has_pod_names() || is_best_effort() || !during_.cpu_weight) return false;
        // Newer runtimes map a container's request on a curve, for which this is an upper bound.
        const double now = request_of(*during_.cpu_weight);
        const double demand =
            (during_.busy + during_.delays.total(Delay::kNeighbour).seconds) / during_.seconds;
        const double cpus =
            round_up_to_tenth(within_machine(std::max(kHeadroom * demand, kClearFactor * now)));
        if (cpus < kHeadroom * now) return false;
        add(ResizePod{victim_.pod_namespace.value_or(""), victim_.pod.value_or(""),
                      victim_.container, cpus,
                      is_guaranteed() ? std::optional(cpus) : std::nullopt});
        return true;
    }

    // Where the culprit's cgroup is unknown, the two may compete at any level.
    bool raise_weight(const std::vector<std::string>& theirs) {
        auto first = std::ranges::mismatch(levels_, theirs).in1;
        if (first == levels_.end()) return false;
        const auto end = theirs.empty() ? levels_.end() : first + 1;
        const double lost = during_.delays.total(Delay::kNeighbour).seconds;
        const double factor =
            std::max(kClearFactor, lost / std::max(kHarmful * during_.busy, lost / kMaxWeight));
        bool raised = false;
        for (; first != end; ++first) {
            const bool of_ancestor = *first != levels_.back();
            const std::optional<uint32_t> from = of_ancestor ? std::nullopt : during_.cpu_weight;
            const double now = from.value_or(kDefaultWeight);
            if (kClearFactor * now > kMaxWeight) continue;
            const double hundreds = std::ceil(std::min<double>(factor * now, kMaxWeight) / 100);
            add(RaiseWeight{*first, from, 100 * static_cast<uint32_t>(hundreds), of_ancestor,
                            !during_.cpu_weight});
            raised = true;
        }
        return raised;
    }

    bool move(const std::string& name, std::vector<int> cpus) {
        MonitorInfo culprit{name, TargetKind::kComm};
        if (const MonitorInfo* known = collector_.info(name)) culprit = *known;
        // A task with a slash in its name, such as ksoftirqd/3, is a kernel thread bound to its
        // CPU.
        else if (collector_.is_bare_task(name) && name.find('/') == std::string::npos)
            culprit.target = name.substr(1, name.size() - 2);
        if (cpus.empty() || culprit.target.empty() || !follows_tasks(culprit.kind)) return false;
        add(MoveCulprit{std::move(culprit), std::move(cpus)});
        return true;
    }

    void cap(const std::string& name, const std::vector<std::string>& theirs) {
        const auto found = during_.delays.losses.find({Delay::kNeighbour, name});
        if (theirs.empty() || found == during_.delays.losses.end()) return;
        const Delays::Loss& loss = found->second;
        const double cpus = round_up_to_tenth(loss.neighbour_cpus.value() / kClearFactor);
        if (cpus < loss.neighbour_cpus.value())
            add(SetQuota{theirs.back(), cpus, kDefaultPeriodNs, name, !loss.neighbour_weight});
    }

    const Collector& collector_;
    const IntervalStats& during_;
    const MonitorInfo& victim_;
    std::vector<std::string> levels_;  // Those of the victim's cgroup, if it is one.
    std::set<int> all_cpus_;
    std::vector<Remedy> remedies_;
};

}  // namespace

std::vector<Remedy> remedies_for(const Collector& collector, const Finding& finding,
                                 const Verdict& verdict) {
    const MonitorInfo* victim = collector.info(verdict.monitor);
    if (victim == nullptr) return {};
    Adviser adviser(collector, finding, *victim);
    if (finding.delay == Delay::kQuota) adviser.against_quota();
    const bool crowded = is_lost_in_crowd(collector, finding, verdict);
    if (crowded) adviser.against_crowd();
    for (size_t i = 0; i < std::min(verdict.suspects.size(), kMostListed); i++) {
        const Accused& it = verdict.suspects[i];
        if (!it.confirmed.value_or(true) || (crowded && it.cause == Cause::kCpu)) continue;
        if (it.cause == Cause::kCpu)
            adviser.against_neighbour(it.monitor);
        else if (it.cause == Cause::kSmt)
            adviser.against_sibling(it.monitor);
        else if (it.confirmed == true && it.cause != Cause::kUnknown)
            adviser.against_memory_user(it.monitor, it.cause == Cause::kBandwidth);
    }
    return adviser.take();
}

std::vector<PodShare> pod_shares(const Collector& collector, const Finding& finding) {
    std::vector<PodShare> shares;
    for (const Culprit& culprit : finding.culprits) {
        const std::string& name = culprit.suspect.monitor;
        if (culprit.cause != Cause::kCpu || finding.during.delays.behind(name) <= 0) continue;
        const std::vector<std::string> levels = levels_of(collector.info(name));
        const Delays::Loss& loss = finding.during.delays.losses.at({Delay::kNeighbour, name});
        if (levels.empty() || !identify(levels.back()).is_pod || !loss.neighbour_weight) continue;
        // The weight is rounded down, so the request lies below that of the next weight.
        const uint32_t weight = std::min(*loss.neighbour_weight, kMaxWeight);
        const double most = request_of(weight + 1);
        const double used = loss.neighbour_cpus.value();
        shares.push_back(
            {name, weight <= 1 ? 0 : (request_of(weight) + most) / 2, used, used > most});
    }
    return shares;
}

}  // namespace rdt
