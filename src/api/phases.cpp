#include "api/phases.h"

#include <utility>

#include "base/text.h"

namespace rdt {
namespace {

void add(std::optional<Figure>& sum, const std::optional<Figure>& part) {
    if (part) sum = sum ? *sum + *part : *part;
}

void add(PhaseUsage& sum, const Sample& sample) {
    sum.elapsed_ns += sample.end_ns - sample.start_ns;
    sum.enabled_ns += sample.enabled_ns;
    sum.running_ns += sample.running_ns;
    sum.borrowed_ns += sample.borrowed_ns;
    add(sum.total, sample.total);
    add(sum.local, sample.local);
    sum.occupancy = sample.occupancy;
}

}  // namespace

Result<> Phases::begin(const std::string& phase) {
    if (phase.size() > kMaxNameBytes)
        return fail(ENAMETOOLONG, "a phase's name may have at most {} bytes", kMaxNameBytes);
    if (open_.contains(phase))
        return fail(EALREADY, "the phase '{}' has already begun; end it first", printable(phase));
    if (phases_.size() == kMaxPhases && !phases_.contains(phase))
        return fail(ENOSPC, "there are already {} phases; reuse their names", kMaxPhases);
    TRY(cut());
    phases_.try_emplace(phase);
    open_.insert(phase);
    return {};
}

Result<> Phases::end(const std::string& phase) {
    if (!open_.contains(phase))
        return fail(ENOENT, "cannot end the phase '{}': it has not begun", printable(phase));
    TRY(cut());
    open_.erase(phase);
    return {};
}

Result<PhaseUsage> Phases::of_phase(const std::string& monitor, const std::string& phase) const {
    const auto found = phases_.find(phase);
    if (found == phases_.end()) return fail(ENOENT, "no phase is named '{}'", printable(phase));
    if (open_.contains(phase))
        return fail(EBUSY, "cannot read the phase '{}' until it ends", printable(phase));
    return find(found->second, monitor);
}

Result<PhaseUsage> Phases::until_now(const std::string& monitor) {
    TRY(cut());
    return find(whole_, monitor);
}

Result<std::optional<Conflict>> Phases::next_conflict() {
    if (conflicts_.empty()) absorb(TRY(session_->poll()));
    if (std::exchange(conflicts_lost_, false))
        return fail(EOVERFLOW, "some conflicts were dropped; take them more often");
    if (conflicts_.empty()) return std::nullopt;
    Conflict oldest = std::move(conflicts_.front());
    conflicts_.pop_front();
    return oldest;
}

Result<> Phases::finish() {
    TRY(session_->finish());
    return {};
}

Result<> Phases::cut() {
    absorb(TRY(session_->sample()));
    return {};
}

void Phases::absorb(Records records) {
    for (Record& record : records) {
        if (const auto* sample = std::get_if<Sample>(&record); sample && !sample->summary) {
            add(whole_[sample->monitor], *sample);
            for (const std::string& phase : open_) add(phases_[phase][sample->monitor], *sample);
        } else if (auto* conflict = std::get_if<Conflict>(&record)) {
            if (conflicts_.size() < kMaxConflicts)
                conflicts_.push_back(std::move(*conflict));
            else
                conflicts_lost_ = true;
        } else if (const auto* event = std::get_if<Event>(&record)) {
            conflicts_lost_ |= event->kind == EventKind::kRecordsLost;
        }
    }
}

Result<PhaseUsage> Phases::find(const ByMonitor& usage, const std::string& monitor) const {
    const std::string name = printable(monitor);
    if (const auto found = usage.find(name); found != usage.end()) return found->second;
    if (whole_.contains(name))
        return fail(ESRCH, "the monitor '{}' had ended before the phase began", name);
    return fail(ENOENT, "no monitor is named '{}'", name);
}

}  // namespace rdt
