#include "history/reader.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace rdt {
namespace {

uint64_t shifted(uint64_t time_ns, int64_t shift_ns) {
    const uint64_t moved_ns = time_ns + static_cast<uint64_t>(shift_ns);
    return shift_ns < 0 && moved_ns > time_ns ? 0 : moved_ns;
}

void shift(Record& record, int64_t shift_ns) {
    std::visit(
        [&](auto& it) {
            if constexpr (requires { it.start_ns; }) {
                it.start_ns = shifted(it.start_ns, shift_ns);
                it.end_ns = shifted(it.end_ns, shift_ns);
            } else if constexpr (requires { it.time_ns; }) {
                it.time_ns = shifted(it.time_ns, shift_ns);
            }
        },
        record);
}

Sample life_of(const MonitorInfo& monitor, uint64_t start_ns) {
    return {.summary = true,
            .monitor = monitor.name,
            .kind = monitor.kind,
            .start_ns = start_ns,
            .end_ns = start_ns};
}

// A file gives the samples of idle monitors last, so the rows of a table would change places. A
// monitor that comes or goes in this interval stays where it is, between its other records.
void sort_samples(Records& interval) {
    std::set<std::string> changing;
    for (const Record& record : interval) {
        if (const auto* it = std::get_if<Event>(&record); it != nullptr && changes_monitors(*it))
            changing.insert(it->monitor);
        if (const auto* it = std::get_if<Sample>(&record); it != nullptr && it->summary)
            changing.insert(it->monitor);
    }
    std::vector<Sample*> places;
    for (Record& record : interval)
        if (auto* it = std::get_if<Sample>(&record);
            it != nullptr && !changing.contains(it->monitor))
            places.push_back(it);
    std::vector<Sample*> order = places;
    std::ranges::stable_sort(order, {}, [](const Sample* it) {
        return std::pair<bool, std::string_view>(it->monitor == kOtherMonitor, it->monitor);
    });
    if (order == places) return;
    std::vector<Sample> sorted;
    sorted.reserve(order.size());
    for (Sample* it : order) sorted.push_back(std::move(*it));
    for (size_t i = 0; i < places.size(); i++) *places[i] = std::move(sorted[i]);
}

}  // namespace

Result<std::optional<Record>> HistoryReader::next() {
    while (ready_.empty() && !run_over_) {
        // What follows damage is a gap, like any other time that is missing.
        auto record = file_ ? file_->next() : std::nullopt;
        if (record && *record)
            deliver(std::move(**record));
        else
            TRY(open_next_file());
    }
    if (ready_.empty()) return std::nullopt;
    Record record = std::move(ready_.front());
    ready_.pop_front();
    return record;
}

bool HistoryReader::next_run() {
    if (run_ + 1 == runs_.size()) return false;
    run_++;
    next_file_ = 0;
    offset_ns_.reset();
    run_over_ = false;
    return true;
}

Result<> HistoryReader::open_next_file() {
    file_.reset();
    end_interval();
    const std::vector<HistoryFile>& files = runs_.at(run_).files;
    if (next_file_ == files.size()) {
        if (!offset_ns_) return fail(ENODATA, "its files for that time have just been deleted");
        run_over_ = true;
        return {};
    }
    files_read_++;
    std::optional<OpenedFile> opened = TRY(open_with_header(archive_, files[next_file_++]));
    if (!opened) return {};
    file_ = std::move(opened->rest);
    if (offset_ns_)
        continue_run(opened->header);
    else
        begin_run(std::move(opened->header));
    return {};
}

void HistoryReader::begin_run(Header header) {
    offset_ns_ = clock_offset(header);
    shift_ns_ = 0;
    latest_ns_ = header.time_ns;
    alive_.clear();
    for (const MonitorInfo& it : header.monitors) alive_[it.name] = life_of(it, header.time_ns);
    ready_.emplace_back(std::move(header));
}

// A monitor that the new file lacks has ended since its last sample. One that only the new file has
// is announced.
void HistoryReader::continue_run(const Header& header) {
    shift_ns_ = static_cast<int64_t>(clock_offset(header) - *offset_ns_);
    shift_ns_ = std::max(shift_ns_, static_cast<int64_t>(latest_ns_ - header.time_ns));
    const uint64_t start_ns = shifted(header.time_ns, shift_ns_);
    std::map<std::string, Sample> before = std::exchange(alive_, {});
    for (const MonitorInfo& it : header.monitors) {
        if (auto known = before.extract(it.name)) {
            alive_.insert(std::move(known));
            continue;
        }
        alive_[it.name] = life_of(it, start_ns);
        ready_.emplace_back(Event{.kind = EventKind::kMonitorAdded,
                                  .monitor = it.name,
                                  .time_ns = start_ns,
                                  .detail = "The history has it from here on.",
                                  .added = it});
    }
    for (auto& [name, life] : before) ready_.emplace_back(std::move(life));
}

void HistoryReader::deliver(Record record) {
    if (std::holds_alternative<End>(record)) return;
    shift(record, shift_ns_);
    if (const auto* tick = std::get_if<Tick>(&record)) {
        latest_ns_ = std::max(latest_ns_, tick->end_ns);
    } else if (const auto* event = std::get_if<Event>(&record); event != nullptr && event->added) {
        alive_.try_emplace(event->added->name, life_of(*event->added, event->time_ns));
    } else if (const auto* sample = std::get_if<Sample>(&record)) {
        if (sample->summary)
            alive_.erase(sample->monitor);
        else if (const auto life = alive_.find(sample->monitor); life != alive_.end())
            life->second.end_ns = sample->end_ns;
    }
    if (std::holds_alternative<Tick>(interval_.emplace_back(std::move(record)))) end_interval();
}

void HistoryReader::end_interval() {
    sort_samples(interval_);
    std::ranges::move(interval_, std::back_inserter(ready_));
    interval_.clear();
}

}  // namespace rdt
