#include "engine/wait_log.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "machine/names.h"

namespace rdt {
namespace {

// A monitor of processes is taken to be narrower than any of a cgroup.
uint32_t depth_of(const Monitor& monitor) {
    return monitor.follows_processes() ? UINT32_MAX : monitor.target.path.size();
}

}  // namespace

void WaitLog::start() {
    recording_ = recording_ || machine_.ledger->record_waits();
    forget_parties();
}

bool WaitLog::measures(const Monitor& monitor) const {
    return recording_ && follows_tasks(monitor.target.kind) &&
           monitors_.run(monitor.run).request.waits;
}

void WaitLog::copy_undigested() {
    for (const std::span<const wait_entry> page : std::exchange(ended_.pages, {}))
        copied_.insert(copied_.end(), page.begin(), page.end());
}

void WaitLog::take_ended() {
    ensure(ended_.pages.empty(), "a page of waits is copied before BPF fills it again");
    if (recording_) ended_ = machine_.ledger->take_waits();
}

void WaitLog::digest() {
    const Add add =
        std::exchange(just_listed_, false) ? &WaitMeter::add_listed : &WaitMeter::add_ended;
    if (!copied_.empty()) ended_.pages.emplace(ended_.pages.begin(), copied_);
    distribute(std::exchange(ended_.pages, {}), add);
    copied_.clear();
    note_lost(ended_.lost, lost_ended_);
    if (obstacles_.has_grown()) forget_unused_obstacles();
}

void WaitLog::list_open() {
    ensure(ended_.pages.empty() && copied_.empty(),
           "the waits that have ended are digested before the open ones are listed");
    if (!recording_ || !monitors_.any_request(wants_waits)) return;
    const Result<WaitCharges> open = machine_.ledger->list_open_waits();
    if (!open) return note_failed_listing(open.error());
    listing_fails_ = false;
    distribute(open->pages, &WaitMeter::add_open);
    note_lost(open->lost, lost_open_);
    for (Monitor* monitor : monitors_.all()) monitor->waits.settle_open(obstacles_);
    just_listed_ = true;
}

void WaitLog::note_failed_listing(const Error& error) {
    for (Monitor* monitor : monitors_.all()) monitor->waits.miss_open();
    if (std::exchange(listing_fails_, true)) return;
    monitors_.notify_all(
        {.kind = EventKind::kRecordsLost,
         .detail = error.message + "; samples have no waits until that works again"});
}

void WaitLog::add_to(Sample& sample, Monitor& monitor) {
    if (!measures(monitor)) return;
    if (sample.summary)
        monitor.waits.summarize(obstacles_, sample);
    else
        monitor.waits.take_interval(obstacles_, sample, monitors_.run(monitor.run).abridged);
}

// Waiting for memory is most of this work. So each step is done for a whole page, and starts to
// fetch what the next step needs.
void WaitLog::distribute(std::span<const Page> pages, Add add) {
    if (std::exchange(cached_at_, labels_.version()) != labels_.version()) forget_parties();
    for (size_t page = 0; page < pages.size(); page++) {
        address(pages[page], page + 1 < pages.size() ? pages[page + 1] : Page());
        for (const Delivery& delivery : deliveries_) delivery.meter->prefetch();
        for (const auto& [meter, entry, obstacle] : deliveries_)
            (meter->*add)(obstacles_, obstacle, *entry);
    }
}

// Fills `deliveries_` for one page.
void WaitLog::address(Page page, Page next) {
    sides_.clear();
    for (size_t i = 0; const wait_entry& entry : page) {
        if (i < next.size()) {
            __builtin_prefetch(&next[i].waiter);
            __builtin_prefetch(&next[i++].position);
        }
        const auto& [waiter, holder] =
            sides_.emplace_back(range_of(entry.waiter), range_of(entry.holder.labels));
        __builtin_prefetch(parties_.data() + waiter.first);
        __builtin_prefetch(parties_.data() + holder.first);
    }
    deliveries_.clear();
    for (size_t i = 0; const wait_entry& entry : page) {
        const auto [waiter, holder] = sides_[i++];
        const Parties of_waiter = std::span(parties_).subspan(waiter.first, waiter.count);
        const Parties of_holder = std::span(parties_).subspan(holder.first, holder.count);
        for (const Party& party : of_waiter) {
            if (party.meter == nullptr) continue;
            __builtin_prefetch(party.meter);
            deliveries_.push_back(
                {party.meter, &entry, obstacle_of(party, of_waiter, of_holder, entry.holder)});
        }
    }
}

void WaitLog::note_lost(uint64_t lost, uint64_t& lost_before) {
    lost -= std::exchange(lost_before, lost);
    if (lost == 0) return;
    cost_.count_lost_records(lost);
    for (Monitor* monitor : monitors_.all()) monitor->waits.mark_incomplete();
    monitors_.notify_all({.kind = EventKind::kRecordsLost,
                          .detail = fmt::format("{} waits for a CPU were not read in time, so this "
                                                "interval and the summaries have no waits",
                                                lost)});
}

void WaitLog::forget_parties() {
    by_scope_.clear();
    by_labels_.clear();
    parties_.clear();
}

void WaitLog::forget_unused_obstacles() {
    std::vector<bool> used(obstacles_.id_limit());
    for (const Monitor* monitor : monitors_.all()) monitor->waits.mark_used(used);
    for (const Party& party : parties_) used[party.name] = true;
    obstacles_.forget_unused(used);
}

WaitLog::Party WaitLog::party_of(Monitor& monitor) {
    return {.id = monitor.id,
            .depth = depth_of(monitor),
            .run = monitor.run,
            .meter = measures(monitor) ? &monitor.waits : nullptr,
            .name = monitor.hidden() ? Obstacles::kUnknown
                                     : obstacles_.id_of({WaitCause::kNeighbour, monitor.info.name}),
            .sees_names = monitors_.run(monitor.run).trust == Trust::kRoot};
}

inline WaitLog::Range WaitLog::range_of(const wait_labels& packed) {
    const TaskLabels labels{packed.tag, packed.scope,
                            static_cast<uint8_t>(packed.flags >> LEDGER_NAME_SHIFT)};
    const bool known =
        labels.bits() < by_scope_.size() && by_scope_[labels.bits()].first != kNotLookedUp;
    return known ? by_scope_[labels.bits()] : look_up(labels);
}

WaitLog::Range WaitLog::look_up(TaskLabels labels) {
    const bool only_scope = labels.bits() == labels.scope;
    if (only_scope && labels.scope >= by_scope_.size()) by_scope_.resize(labels.scope + 1);
    Range& range = only_scope ? by_scope_[labels.scope] : by_labels_[labels.bits()];
    if (range.first != kNotLookedUp) return range;
    range.first = static_cast<uint32_t>(parties_.size());
    for (const MonitorId id : labels_.monitors_of(labels))
        parties_.push_back(party_of(monitors_[id]));
    range.count = static_cast<uint32_t>(parties_.size()) - range.first;
    return range;
}

ObstacleId WaitLog::obstacle_of(const Party& waiter, Parties of_waiter, Parties of_holder,
                                const wait_holder& holder) {
    if (holder.labels.kind == WAIT_BEHIND_UNKNOWN) return Obstacles::kUnknown;
    if (holder.labels.kind == WAIT_BEHIND_IDLE) return Obstacles::kIdle;
    if (holder.labels.kind == WAIT_BEHIND_QUOTA) return quota_of(waiter, holder);
    if (std::ranges::count(of_holder, waiter.id, &Party::id) > 0) return Obstacles::kSelf;
    // The cgroup that rdt-trace runs in is not to blame for it, whatever its threads are called.
    if (holder.labels.kind == WAIT_BEHIND_ENGINE) return Obstacles::kEngine;
    if (const Party* named = narrowest(of_holder, of_waiter, waiter.run)) return named->name;
    const auto comm = std::bit_cast<std::array<char, sizeof holder.name>>(holder.name);
    if (comm[0] == '\0' || !waiter.sees_names) return Obstacles::kOtherNeighbours;
    return obstacles_.id_of({WaitCause::kNeighbour, "[" + name_in(comm) + "]"});
}

const WaitLog::Party* WaitLog::narrowest(Parties parties, Parties of_waiter, RunId run) {
    const Party* best = nullptr;
    for (const Party& party : parties) {
        if (party.run != run || party.name == Obstacles::kUnknown ||
            std::ranges::count(of_waiter, party.id, &Party::id) > 0)
            continue;
        if (best == nullptr || party.depth > best->depth) best = &party;
    }
    return best;
}

ObstacleId WaitLog::quota_of(const Party& waiter, const wait_holder& holder) {
    // An administrator may change a quota at any time. Reading it less often would save a few
    // system calls, and quote an old value for longer.
    if (time_.now_ns() > quotas_read_ns_ + kSecond) {
        quotas_read_ns_ = time_.now_ns();
        quotas_.clear();
    }
    const auto [place, added] = quotas_.try_emplace(holder.name[1]);
    NamedQuota& known = place->second;
    if (added && (known.quota = machine_.ledger->describe_quota(holder))) {
        Identity identity = identify(known.quota->cgroup);
        machine_.host->look_up_names({&identity, 1});
        known.name = name_as(identity, PatternKind::kContainer);
        if (known.name.empty()) known.name = name_as(identity, PatternKind::kWorkload);
    }
    if (!known.quota) return Obstacles::kUnnamedQuota;

    std::vector<Party> of_cgroup;
    if (const auto path = labels_.paths().find(known.quota->cgroup); path != labels_.paths().end())
        for (const MonitorId id : path->second.monitors)
            of_cgroup.push_back(party_of(monitors_[id]));
    const Party* named = narrowest(of_cgroup, {}, waiter.run);
    const ObstacleId id =
        obstacles_.id_of({WaitCause::kQuota, named != nullptr ? monitors_[named->id].info.name
                                                              : printable(known.name)});
    CpuQuota shown = *known.quota;
    shown.cgroup = printable(shown.cgroup);
    waiter.meter->note_quota(id, shown);
    return id;
}

void WaitLog::verify() const {
    if (cached_at_ != labels_.version()) return;
    for (const Party& party : parties_) {
        ensure(monitors_.contains(party.id), "a wait goes only to a monitor that exists");
        const Monitor& monitor = monitors_[party.id];
        ensure(party.depth == depth_of(monitor) && (party.meter != nullptr) == measures(monitor) &&
                   (monitor.hidden() ? party.name == Obstacles::kUnknown
                                     : obstacles_[party.name].by == monitor.info.name),
               "what is remembered of a monitor for its waits is up to date");
    }
}

}  // namespace rdt
