#include "history/keeper.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "history/compressed_recording.h"

namespace rdt {
namespace {

// The wall clock has been set if it has moved this far against the monotonic one. The two are read
// a moment apart, so a lower value would take a delay between the reads for a step.
constexpr int64_t kClockStepNs = 250 * kMillisecond;
constexpr uint64_t kTenSecondsNs = 10 * kSecond;

}  // namespace

HistoryKeeper::Period::Period(const HistoryFile& full_file, const Header& first)
    : file(full_file),
      header(first),
      full(first, 0),
      ten_seconds(first.events),
      minute(first.events) {
    if (2 * first.interval_ns < kTenSecondsNs) tens.emplace(first, kTenSecondsNs);
}

void HistoryKeeper::Period::sum(const Records& interval) {
    if (!tens) return minute.add(interval);
    ten_seconds.add(interval);
    if (ends_step(header, std::get<Tick>(interval.back()), kTenSecondsNs)) end_ten_seconds();
}

void HistoryKeeper::Period::end_ten_seconds() {
    const Records interval = ten_seconds.take();
    if (tens) tens->add(interval);
    minute.add(interval);
}

HistoryKeeper::HistoryKeeper(HistoryFolder folder, Log log)
    : folder_(std::move(folder)), log_(std::move(log)) {
    recover();
}

void HistoryKeeper::recover() {
    const std::optional<HistoryFile> full = folder_.newest(Detail::kFull);
    if (!full || folder_.newest(Detail::kMinute) >= full->with(Detail::kMinute)) return;
    Result<Fd> file = folder_.open_to_read(*full);
    if (!file) return;
    CompressedRecording recording(std::move(*file));
    Records interval;
    for (auto record = recording.next(); record && *record; record = recording.next()) {
        if (!period_) period_.emplace(*full, std::get<Header>(**record));
        if (std::holds_alternative<Tick>(interval.emplace_back(std::move(**record))))
            period_->sum(std::exchange(interval, {}));
    }
    end_period();
}

void HistoryKeeper::add(Records records, uint64_t offset_ns) {
    for (Record& record : records) {
        if (auto* header = std::get_if<Header>(&record)) {
            header_ = std::move(*header);
            for (const MonitorInfo& it : std::exchange(header_.monitors, {}))
                monitors_[it.name] = it;
        } else if (std::holds_alternative<Tick>(pending_.emplace_back(std::move(record)))) {
            write_interval(pending_, offset_ns);
            pending_.clear();
        }
    }
}

void HistoryKeeper::write_interval(const Records& interval, uint64_t offset_ns) {
    const Tick& tick = std::get<Tick>(interval.back());
    const uint64_t old_offset_ns = clock_offset(header_);
    const bool stepped = std::abs(static_cast<int64_t>(offset_ns - old_offset_ns)) > kClockStepNs;
    // A sum may not span intervals that are missing.
    if (stepped || tick.start_ns != last_end_ns_) end_period();
    last_end_ns_ = tick.end_ns;

    if (!period_) begin_period(tick, stepped ? offset_ns : old_offset_ns);
    period_->full.add(interval);
    const Result<> written = folder_.append(period_->file, period_->full.take());
    for (const Record& record : interval) follow_monitors(record);
    period_->sum(interval);
    report(written);
    // A file cannot be deleted until it has been summed, so a large one would push out the sums.
    if (!written || ends_step(header_, tick, kPeriodNs) || folder_.fills_its_share(period_->file))
        end_period();
}

void HistoryKeeper::begin_period(const Tick& first, uint64_t offset_ns) {
    header_.time_ns = first.start_ns;
    header_.realtime_ns = first.start_ns + offset_ns;
    Header header = header_;
    header.interval_ns = first.interval_ns.value_or(header.interval_ns);
    for (const auto& [name, monitor] : monitors_) header.monitors.push_back(monitor);
    period_.emplace(HistoryFile{folder_.next_number(), header.realtime_ns / kSecond}, header);
}

// The sum of the minute is written last, because it marks the period as finished.
void HistoryKeeper::end_period() {
    if (!period_) return;
    const HistoryFile full = period_->file;
    period_->end_ten_seconds();
    // A reader takes another file in place of these, if they are missing.
    if (period_->tens)
        std::ignore = folder_.replace(full.with(Detail::kTenSeconds), period_->tens->take());
    FileEncoder minute(period_->header, kPeriodNs);
    minute.add(period_->minute.take());
    if (Result<> it = folder_.replace(full.with(Detail::kMinute), minute.take()); !it) report(it);
    period_.reset();
}

void HistoryKeeper::follow_monitors(const Record& record) {
    if (const auto* event = std::get_if<Event>(&record); event != nullptr && event->added)
        monitors_[event->added->name] = *event->added;
    if (const auto* sample = std::get_if<Sample>(&record); sample != nullptr && sample->summary)
        monitors_.erase(sample->monitor);
}

// The log gets one line when writing begins to fail, and one when it works again.
void HistoryKeeper::report(const Result<>& written) {
    if (std::exchange(failing_, !written) == !written) return;
    log_(written ? "the history is being written again"
                 : written.error().message + "; monitoring goes on, and the history has a gap");
}

}  // namespace rdt
