#include "unit/model/simulation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace rdt {
namespace {

constexpr uint64_t kIntervalNs = 100'000'000;
constexpr Rmid kGold = 1;  // a control group that only unmonitored tasks are in
constexpr Rmid kFirstForeign = 2;
constexpr int kForeignGroups = 3;
constexpr Rmid kFirstSlot = 10;
constexpr uint32_t kFirstCpuMember = 10'000;

std::string wrong(const Figure& figure, uint64_t truth) {
    const uint64_t high = figure.high.value_or(UINT64_MAX);
    const uint64_t value = figure.value.value_or(figure.low);
    const bool exact = figure.quality == Quality::kExact;
    if (figure.low <= std::min(truth, value) && std::max(truth, value) <= high &&
        (exact ? figure.value == truth : figure.reason != Reason::kNone))
        return "";
    return fmt::format("truth {}, but {} in [{}, {}], reason {}", truth, value, figure.low, high,
                       static_cast<int>(figure.reason));
}

}  // namespace

Simulation::Simulation(const Scenario& scenario)
    : scenario_(scenario),
      random_(scenario.seed),
      tasks_(scenario.tasks),
      cpus_(scenario.cpus),
      doubts_(scenario.domains),
      sampler_(*this, scenario.domains),
      domains_(scenario.domains) {
    for (int i = 0; Task & task : tasks_)
        task = {.cpu = i++ % scenario.cpus, .rate = 4U + pick(40)};
    make_monitors();
    groups_[0] = {GroupKind::kControl, 0};
    groups_[kGold] = {GroupKind::kControl, kGold};
    for (int i = 0; i < scenario.slots; i++) {
        slots_.push_back({static_cast<Rmid>(kFirstSlot + i)});
        groups_[slots_.back().rmid] = {GroupKind::kSlot, 0};
    }
    scan(false);
}

void Simulation::make_monitors() {
    const auto task_monitors = static_cast<MonitorId>(scenario_.task_monitors);
    system_ = task_monitors + scenario_.cpu_monitors;
    membership_.run_of.assign(system_ + 2, 1);
    membership_.run_of[system_] = 2;
    membership_.groups = {{system_}};
    membership_.remainders = {system_ + 1};
    meters_.resize(system_ + 2);
    round_truth_ = life_truth_ = {meters_.size(), std::vector<Bytes>(scenario_.domains)};

    std::map<std::vector<MonitorId>, CellId> cells{{{}, kNoCell}};
    const auto cell_of = [&](MonitorId first, MonitorId end, MonitorId own) {
        std::vector<MonitorId> monitors;
        for (MonitorId monitor = first; monitor < end; monitor++)
            if (scenario_.steady ? monitor == own : chance(35)) monitors.push_back(monitor);
        const auto [place, added] = cells.try_emplace(monitors, cells.size());
        if (added) {
            const bool pinned = !scenario_.steady && chance(10);
            membership_.cells[place->second].monitors = monitors;
            demands_[place->second] = {place->second, 0,
                                       pinned ? Priority::kPinned : Priority::kShares, now_};
        }
        return place->second;
    };
    for (MonitorId own = 0; Task & task : tasks_) task.cell = cell_of(0, task_monitors, own++);
    for (MonitorId own = task_monitors; Cpu & cpu : cpus_) {
        cpu.cell = cell_of(task_monitors, system_, own++);
        membership_.of_cpu.push_back(cpu.cell == kNoCell ? std::vector<MonitorId>()
                                                         : membership_.cells[cpu.cell].monitors);
    }
}

void Simulation::run_on(int cpu, uint64_t ns) {
    const Cpu& state = cpus_[cpu];
    const auto domain = static_cast<DomainId>(cpu) % scenario_.domains;
    const bool idle = state.task < 0;
    const Task task = idle ? Task() : tasks_[state.task];
    const Rmid rmid = task.rmid != 0 ? task.rmid : state.rmid;
    const CellId cell = task.cell == kNoCell && task.rmid == 0 ? state.cell : task.cell;
    // A full page loses some keys for the rest of the round.
    if (doubts_[domain] != Reason::kNone ? cell % 2 == 0 : !scenario_.steady && pick(10'000) == 0)
        doubts_[domain] = Reason::kRecordsLost;
    else
        ledger_.push_back({ns, cell, static_cast<uint16_t>(cpu), domain, rmid, idle});
    if (idle) return;
    if (cell != kNoCell) demands_[cell].active_ns = now_;

    const uint64_t total = scenario_.steady ? task.rate * ns : task.rate * ns * pick(4) / (cpu + 1);
    const Bytes bytes{total, scenario_.steady ? total / 2 : total * pick(5) / 4};
    std::set<MonitorId> monitors(membership_.of_cpu[cpu].begin(), membership_.of_cpu[cpu].end());
    if (task.cell != kNoCell)
        monitors.insert(membership_.cells[task.cell].monitors.begin(),
                        membership_.cells[task.cell].monitors.end());
    if (monitors.empty()) monitors.insert(system_ + 1);
    Hardware& hardware = hardware_[{rmid, domain}];
    const bool dropped = untracked_ && chance(20);
    for (const Counter counter : kBandwidth) {
        hardware.counts[counter] += dropped ? 0 : bytes[counter];
        hardware_[{groups_.at(rmid).control, domain}].unread_family[counter] += bytes[counter];
        for (const MonitorId monitor : monitors) {
            hardware.unread[monitor][counter] += bytes[counter];
            life_truth_[monitor][domain][counter] += bytes[counter];
        }
        life_truth_[system_][domain][counter] += bytes[counter];
    }
}

void Simulation::pass(uint64_t ns) {
    for (int cpu = 0; cpu < scenario_.cpus; cpu++) {
        int& running = cpus_[cpu].task;
        const auto runnable = [&](int task) {
            return !quiet_ && tasks_[task].cpu == cpu && !tasks_[task].asleep;
        };
        if (running < 0 || !runnable(running) || chance(reading_ ? 10 : 90)) {
            std::vector<int> queue;
            for (int task = 0; task < scenario_.tasks; task++)
                if (runnable(task)) queue.push_back(task);
            running = queue.empty() ? -1 : queue[pick(static_cast<int>(queue.size()))];
        }
        run_on(cpu, ns);
    }
    now_ += ns;
}

void Simulation::harvest(Rmid rmid, DomainId domain, Counter counter) {
    Hardware& hardware = hardware_[{rmid, domain}];
    for (auto& [monitor, bytes] : hardware.unread)
        round_truth_[monitor][domain][counter] += std::exchange(bytes[counter], 0);
    round_truth_[system_][domain][counter] += std::exchange(hardware.unread_family[counter], 0);
}

// Time passes during a read. As in the kernel, a control group adds the children that it can read.
Reading Simulation::read(Rmid rmid, DomainId domain, Counter counter) {
    if (!quiet_) pass(1 + pick(scenario_.steady ? 10'000 : 200'000));
    if (reading_ && !quiet_ && !scenario_.steady && pick(1000) == 0) toggle_foreign_group();
    if (reading_) harvest(rmid, domain, counter);
    if (reading_) hardware_[{rmid, domain}].read = true;
    if (!groups_.contains(rmid) || std::ranges::count(vanished_, rmid) > 0)
        return {0, Reason::kGroupRemoved};
    Reading reading{0, hardware_[{rmid, domain}].fault};
    for (const auto& [id, group] : groups_) {
        const Hardware& hardware = hardware_[{id, domain}];
        if ((id == rmid || group.control == rmid) && hardware.fault == Reason::kNone)
            reading.value += hardware.counts[counter];
    }
    return reading;
}

void Simulation::toggle_foreign_group() {
    const auto rmid = static_cast<Rmid>(kFirstForeign + pick(kForeignGroups));
    if (std::ranges::count(vanished_, rmid) > 0) return;  // in limbo
    if (groups_.erase(rmid) == 0) {
        groups_[rmid] = {GroupKind::kForeign, 0};
        for (DomainId domain = 0; domain < scenario_.domains; domain++)
            hardware_[{rmid, domain}] = {};
        return;
    }
    vanished_.push_back(rmid);
    for (Task& task : tasks_) task.rmid = task.rmid == rmid ? 0 : task.rmid;
    for (Cpu& cpu : cpus_) cpu.rmid = cpu.rmid == rmid ? 0 : cpu.rmid;
}

void Simulation::mishap() {
    Task& task = tasks_[pick(scenario_.tasks)];
    const auto foreign = static_cast<Rmid>(kFirstForeign + pick(kForeignGroups));
    const Rmid elsewhere = groups_.contains(foreign) ? foreign : 0;
    switch (pick(12)) {
        case 0:
            task.cell = tasks_[pick(scenario_.tasks)].cell;
            break;
        case 1:
            task.rmid = task.cell == kNoCell && chance(50) ? kGold : elsewhere;
            break;
        case 2:
            cpus_[pick(scenario_.cpus)].rmid = elsewhere;
            break;
        case 3:
            if (chance(30)) toggle_foreign_group();
            break;
        case 4: {
            // A counter goes bad while in use.
            const Slice slice = ledger_.empty() ? Slice() : ledger_.back();
            Hardware& hardware = hardware_[{slice.rmid, slice.domain}];
            if (chance(20))
                hardware.fault = chance(50) ? Reason::kCounterError : Reason::kCounterUnavailable;
            if (chance(5) && slice.rmid >= kFirstSlot)
                hardware.counts[pick(2)] += uint64_t{18'000'000'000'000};
            break;
        }
        case 5:
        case 6:
            task.asleep = chance(40);
            break;
        default:
            for (Cpu& cpu : cpus_) cpu.task = -1;
            task.cpu = pick(scenario_.cpus);
    }
}

void Simulation::scan(bool fresh) {
    for (const Rmid rmid : std::exchange(vanished_, {})) {
        if (scenario_.omit != Omit::kRemoval) sampler_.remove(rmid, false);
        for (DomainId domain = 0; domain < scenario_.domains; domain++)
            for (const Counter counter : kBandwidth) harvest(rmid, domain, counter);
    }
    for (auto& [rmid, group] : groups_)
        if (!std::exchange(group.known, true)) sampler_.add(rmid, group.kind, group.control, fresh);
}

void Simulation::move(const Move& move) {
    (move.id < kFirstCpuMember ? tasks_[move.id].rmid : cpus_[move.id - kFirstCpuMember].rmid) =
        move.to;
}

std::vector<Move> Simulation::move_out(std::vector<Slot>& planned) {
    std::vector<Member> members;
    const auto add = [&](uint32_t id, CellId cell, Rmid rmid) {
        if (rmid == 0 || rmid >= kFirstSlot) members.push_back({id, cell, rmid});
    };
    for (uint32_t id = 0; const Task& task : tasks_) add(id++, task.cell, task.rmid);
    for (uint32_t id = kFirstCpuMember; const Cpu& cpu : cpus_) add(id++, cpu.cell, cpu.rmid);
    std::vector<Demand> demands;
    for (const auto& [cell, demand] : demands_)
        if (std::ranges::count(members, cell, &Member::cell) > 0) demands.push_back(demand);

    planned = plan(demands, slots_, now_, kIntervalNs);
    std::vector<Move> moves = route(members, planned);
    for (const Move& out : moves) move({out.id});
    for (auto& [cell, demand] : demands_) {
        const bool holds = std::ranges::count(planned, cell, &Slot::cell) > 0;
        const bool held = std::ranges::count(slots_, cell, &Slot::cell) > 0;
        if (holds != held) demand.since_ns = now_;
        demand.turns += holds && !held ? 1 : 0;
        membership_.cells[cell].parked = !held || !holds;
    }
    return moves;
}

std::string Simulation::round() {
    std::vector<Slot> planned;
    const std::vector<Move> moves = move_out(planned);
    scan(true);

    Sampler::Wishes wishes{.counters = {true, true},
                           .remote = true,
                           .thorough = quiet_,
                           .untracked = untracked_ && scenario_.omit != Omit::kUntracked,
                           .domains = std::vector(scenario_.domains, true),
                           .control = std::vector(scenario_.domains, true)};
    std::vector<Reason> doubts = std::exchange(doubts_, std::vector<Reason>(scenario_.domains));
    reading_ = true;
    sampler_.read(std::exchange(ledger_, {}), wishes, kIntervalNs);
    reading_ = false;
    const bool regrouped = !vanished_.empty();
    if (!regrouped) scan(true);
    const std::vector<Slice> fringe =
        scenario_.omit == Omit::kFringe ? std::vector<Slice>() : ledger_;
    for (size_t domain = 0; domain < doubts.size(); domain++)
        doubts[domain] = std::max(doubts[domain], doubts_[domain]);
    // Bytes that the ledger missed belong to this round, whenever they are read.
    for (auto& [place, hardware] : hardware_)
        if (!std::exchange(hardware.read, false) && doubts[place.second] != Reason::kNone)
            for (const Counter counter : kBandwidth) harvest(place.first, place.second, counter);
    if (scenario_.omit == Omit::kDoubts) std::ranges::fill(doubts, Reason::kNone);
    const Interval interval =
        sampler_.finish(fringe, regrouped && scenario_.omit != Omit::kRegrouping, doubts);

    rates_.learn(interval, membership_);
    const Attribution attribution = attribute(interval, membership_, rates_);
    for (const Share& share : attribution.shares)
        meters_[share.monitor].add(share.bucket->domain, share.tally);
    for (const Guess& guess : attribution.guesses) meters_[guess.monitor].add(guess);
    for (MonitorId monitor = 0; monitor < meters_.size(); monitor++) {
        Sample sample;
        meters_[monitor].close_round(interval.doubts);
        meters_[monitor].take_interval(sample, {.occupancy = false, .remote = false}, domains_);
        const auto truth =
            std::exchange(round_truth_[monitor], std::vector<Bytes>(scenario_.domains));
        if (auto error = check(sample, monitor, truth); !error.empty()) return error;
        exact_samples_ +=
            sample.total.value_or(Figure()).quality == Quality::kExact && sample.busy_ns > 0 ? 1
                                                                                             : 0;
    }

    scan(false);
    slots_ = planned;
    for (const Slot& slot : slots_) sampler_.set_holder(slot.rmid, slot.cell);
    for (const Move& in : moves) move(in);
    return "";
}

std::string Simulation::check(const Sample& sample, MonitorId monitor,
                              const std::vector<Bytes>& truth) {
    Bytes all{};
    std::string error;
    const auto compare = [&](const Usage& usage, const Bytes& bytes) {
        if (usage.total) error += wrong(*usage.total, bytes[kTotal]);
        if (usage.local) error += wrong(*usage.local, bytes[kLocal]);
        if (usage.remote) error += wrong(*usage.remote, bytes[kTotal] - bytes[kLocal]);
    };
    for (size_t domain = 0; domain < truth.size(); domain++) {
        compare(sample.domains[domain], truth[domain]);
        for (const Counter counter : kBandwidth) all[counter] += truth[domain][counter];
    }
    compare(sample, all);
    if (sample.summary && sample.total && all[kTotal] > 0) {
        const auto value = static_cast<double>(sample.total->value.value_or(0));
        worst_error_ =
            std::max(worst_error_, std::abs((value / static_cast<double>(all[kTotal])) - 1));
    }
    return error.empty()
               ? ""
               : fmt::format("monitor {} of {} at {} ns: {}", monitor, meters_.size(), now_, error);
}

std::string Simulation::run(int intervals) {
    constexpr int kSteps = 20;
    quiet_ = false;
    for (int interval = 0; interval < intervals; interval++) {
        const bool was_untracked = untracked_;
        for (auto& [place, hardware] : hardware_)
            if (chance(50)) hardware.fault = Reason::kNone;
        untracked_ = !scenario_.steady && chance(was_untracked ? 50 : 1);
        for (int step = 0; step < kSteps; step++) {
            pass(kIntervalNs / kSteps);
            if (!scenario_.steady && chance(15)) mishap();
        }
        if (auto error = round(); !error.empty()) return error;
    }
    return "";
}

std::string Simulation::finish() {
    quiet_ = true;
    untracked_ = false;
    if (auto error = round(); !error.empty()) return error;
    for (MonitorId monitor = 0; monitor < meters_.size(); monitor++) {
        Sample sample{.summary = true};
        meters_[monitor].revise(membership_, rates_, 0);
        meters_[monitor].summarize(sample, {.occupancy = false}, domains_);
        if (auto error = check(sample, monitor, life_truth_[monitor]); !error.empty()) return error;
    }
    return "";
}

}  // namespace rdt
