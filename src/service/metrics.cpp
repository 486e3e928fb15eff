#include "service/metrics.h"

#include <fmt/compile.h>

#include <array>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <utility>

#include "records/names.h"

namespace rdt {
namespace {

using Value = std::optional<uint64_t>;

// The buckets of the histogram of waits. Each is a boundary of the ledger's own, finer bins. More
// would give better quantiles, at the cost of one series each for every monitor.
constexpr std::array<uint64_t, 5> kWaitBucketsNs = {1 << 17, 1 << 20, 1 << 22, 1 << 24, 1 << 27};

double in_seconds(uint64_t ns) { return static_cast<double>(ns) / kSecond; }

// Returns a label as the text format has it, with a comma in front so that labels can be joined.
std::string label(std::string_view name, std::string_view value) {
    std::string text = fmt::format(FMT_COMPILE(",{}=\""), name);
    for (const char c : value) {
        if (c == '\\' || c == '"' || c == '\n') text += '\\';
        text += c == '\n' ? 'n' : c;
    }
    return std::move(text) + '"';
}

using Labels = std::initializer_list<std::string_view>;

// Collects the series of one metric, and writes them when it is destroyed. Metrics are written one
// at a time, because all of them together would take many times the memory of the engine.
// prometheus-cpp's serializer is not used, since it copies and escapes every label of every series.
class Family {
public:
    // The name follows Prometheus's conventions: a counter ends in "_total", and time is in
    // seconds.
    Family(std::ostream& out, const std::string& name, std::string_view help)
        : out_(out),
          name_("rdt_" + name),
          help_(help),
          type_(name.ends_with("_total") ? "counter" : "gauge"),
          is_time_(name.ends_with("_seconds_total")) {}
    Family(const Family&) = delete;
    Family& operator=(const Family&) = delete;
    ~Family() {
        if (!text_.empty())
            out_ << fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help_, type_) << text_;
    }

    void add(Labels labels, Value value) {
        if (!value) return;
        if (is_time_)
            write("", labels, in_seconds(*value));
        else
            write("", labels, *value);
    }

    void add_histogram(std::string_view labels, const WaitLengths& lengths, uint64_t sum_ns) {
        type_ = "histogram";
        if (bucket_labels_.empty())
            for (const uint64_t bound_ns : kWaitBucketsNs)
                bucket_labels_.push_back(label("le", fmt::to_string(in_seconds(bound_ns))));
        write("_count", {labels}, lengths.count());
        write("_sum", {labels}, in_seconds(sum_ns));
        for (size_t bucket = 0; bucket < kWaitBucketsNs.size(); bucket++) {
            uint64_t count = 0;
            for (const WaitLengths::Bin& bin : lengths.histogram)
                count += bin.below_ns <= kWaitBucketsNs.at(bucket) ? bin.count : 0;
            write("_bucket", {labels, bucket_labels_[bucket]}, count);
        }
        write("_bucket", {labels, ",le=\"+Inf\""}, lengths.count());
    }

private:
    void write(std::string_view suffix, Labels labels, auto value) {
        text_.append(name_).append(suffix);
        const size_t start = text_.size();
        for (const std::string_view it : labels) text_ += it;
        if (text_.size() > start) {
            text_[start] = '{';
            text_ += '}';
        }
        fmt::format_to(std::back_inserter(text_), FMT_COMPILE(" {}\n"), value);
    }

    std::ostream& out_;
    std::string name_;
    std::string_view help_;
    std::string_view type_;
    bool is_time_;
    std::vector<std::string> bucket_labels_;
    std::string text_;
};

// The labels that all the series of a monitor have.
//
// When Prometheus scrapes a pod, it gives that pod's namespace, name and container to every series
// that lacks those labels. A monitor would then seem to be part of rdt-trace's own pod. So a
// monitor that has none of its own states them as empty, which `honor_labels` respects.
struct MonitorLabels {
    explicit MonitorLabels(const MonitorTotals& monitor) : own(label("monitor", monitor.name)) {
        for (const auto& [name, value] : monitor.labels) own += label(name, value);
        for (const char* name : {"namespace", "pod", "container"})
            if (!monitor.labels.contains(name)) empty += label(name, "");
    }

    std::string own;
    std::string empty;
};

std::string domain_labels(int l3, int package) {
    if (l3 == kEveryL3) return {};
    return fmt::format(FMT_COMPILE(",l3=\"{}\",package=\"{}\""), l3, package);
}

Value when(bool known, uint64_t value) { return known ? Value(value) : std::nullopt; }

class MetricsWriter {
public:
    MetricsWriter(const Totals& totals, std::ostream& out) : totals_(totals), out_(out) {
        for (const auto& [key, monitor] : totals.monitors)
            monitors_.emplace_back(MonitorLabels(monitor), monitor);
    }

    void machine() {
        {
            Family sizes(out_, "l3_size_bytes", "Size of the L3 cache.");
            for (const DomainInfo& domain : totals_.domains)
                sizes.add({domain_labels(domain.l3, domain.package)},
                          when(domain.size_bytes != 0, domain.size_bytes));
            Family events(out_, "events_total", "Events, by kind.");
            for (const auto& [kind, count] : totals_.events)
                events.add({label("kind", kind)}, count);
        }
        if (totals_.no_counters_because)
            Family(out_, "counters_missing",
                   "Present while the server runs without RDT, with the cause.")
                .add({label("message", *totals_.no_counters_because)}, 1);
        single("intervals_total", "Intervals sampled.", totals_.intervals);
        single("self_dropped_monitors_total", "Ended monitors whose series had to go early.",
               totals_.dropped_early);
        if (totals_.tick) latest(*totals_.tick);
    }

    void times() {
        by_domain("enabled_seconds_total", "CPU time that the monitor wanted counted.",
                  &DomainTotals::enabled_ns);
        by_domain("running_seconds_total", "CPU time counted under the monitor's own RMIDs.",
                  &DomainTotals::running_ns);
        by_domain("borrowed_seconds_total", "CPU time counted under another readable RMID.",
                  &DomainTotals::borrowed_ns);
        by_domain("conflict_seconds_total",
                  "CPU time during which another monitor held a wanted CPU.",
                  &DomainTotals::conflict_ns);
    }

    void bytes(const std::string& event, std::string_view help, FigureTotals DomainTotals::* of) {
        by_domain(event + "_bytes_total", help,
                  [of](const auto& it) { return when((it.*of).latest.value, (it.*of).value); });
        by_domain(event + "_low_bytes_total", "Lower bound of the bytes.",
                  [of](const auto& it) { return when((it.*of).latest.value, (it.*of).low); });
        by_domain(event + "_high_bytes_total",
                  "Upper bound of the bytes, over any range without gap seconds.",
                  [of](const auto& it) { return when((it.*of).latest.high, (it.*of).high); });
        by_domain(event + "_gap_seconds_total", "Wall time with no value or no upper bound.",
                  [of](const auto& it) { return when((it.*of).latest.counted, (it.*of).gap_ns); });
    }

    void occupancy() {
        const auto level = [](const DomainTotals& it) {
            return it.occupancy.value_or(Occupancy());
        };
        by_domain("llc_occupancy_bytes",
                  "L3 lines filled since the monitor began, and still resident.",
                  [&](const auto& it) { return level(it).value; });
        by_domain("llc_occupancy_low_bytes", "Lower bound of the occupancy.", [&](const auto& it) {
            return when(level(it).value || level(it).high, level(it).low);
        });
        by_domain("llc_occupancy_high_bytes", "Upper bound of the occupancy.",
                  [&](const auto& it) { return level(it).high; });
    }

    void sharing() {
        if (!totals_.counters) return;
        Family busy(out_, "l3_busy_monitors", "Monitors that keep half of a CPU busy in the L3.");
        Family held(out_, "l3_largest_holder_bytes",
                    "Lower bound of the occupancy of the monitor that holds most of the L3.");
        for (const auto& [l3, it] : totals_.sharing) {
            const std::string domain = domain_labels(l3, it.package);
            busy.add({domain}, it.busy_monitors);
            if (const auto holder = totals_.monitors.find(it.largest_holder);
                holder != totals_.monitors.end()) {
                const MonitorLabels labels(holder->second);
                held.add({labels.own, domain, labels.empty}, it.held_bytes);
            }
        }
    }

    void classes() {
        Family info(out_, "class_info", "A control group that the monitor runs in.");
        Family allowed(out_, "llc_allowed_bytes",
                       "L3 that its classes' masks allow, where it ran.");
        for (const auto& [labels, monitor] : monitors_) {
            for (const std::string& name : monitor.classes)
                info.add({labels.own, label("class", name), labels.empty}, 1);
            allowed.add({labels.own, labels.empty}, monitor.allowed_bytes);
        }
    }

    void waits() {
        Family waited(out_, "wait_seconds_total",
                      "Time that the monitor's threads were runnable but not running.");
        for (const auto& [labels, monitor] : monitors_)
            for (const WaitPart& part : monitor.waits.series())
                waited.add({labels.own, label("cause", name_of(part.cause)),
                            label("by", part.by.value_or("")), labels.empty},
                           part.ns);
    }

    void wait_lengths() {
        Family lengths(out_, "wait_length_seconds", "How long the single waits for a CPU were.");
        for (const auto& [labels, monitor] : monitors_)
            if (monitor.wait_lengths)
                lengths.add_histogram(labels.own + labels.empty, *monitor.wait_lengths,
                                      monitor.wait_ns);
    }

    void core() {
        Family counts(out_, "core_events_total", "A perf event: exact, or scaled if multiplexed.");
        Family gaps(out_, "core_gap_seconds_total",
                    "Wall time in which it was not counted in full.");
        for (const auto& [labels, monitor] : monitors_)
            for (const auto& [event, it] : monitor.core) {
                const std::string all = labels.own + label("event", event) + labels.empty;
                counts.add({all}, when(it.latest.value, it.value));
                gaps.add({all}, when(it.latest.counted, it.gap_ns));
            }
    }

private:
    void single(const std::string& name, std::string_view help, uint64_t value) {
        Family(out_, name, help).add({}, value);
    }

    void by_domain(const std::string& name, std::string_view help,
                   const std::function<Value(const DomainTotals&)>& value_of) {
        Family family(out_, name, help);
        for (const auto& [labels, monitor] : monitors_)
            for (const auto& [l3, domain] : monitor.domains)
                if (const Value value = value_of(domain))
                    family.add({labels.own, domain_labels(l3, domain.package), labels.empty},
                               value);
    }

    void latest(const Tick& tick) {
        if (totals_.counters) {
            single("rmids", "RMIDs in the machine.", totals_.rmids);
            single("rmids_used", "RMIDs held by any group.", tick.rmids_used);
            single("rmids_owned", "RMIDs held by this server.", tick.rmids_owned);
            single("monitors_waiting", "Monitors that wait for an RMID.", tick.waiting.value_or(0));
        }
        single("self_cpu_seconds_total", "CPU time used by the engine.", tick.cost.cpu_ns);
        single("self_reads_total", "Reads of resctrl counters.", tick.cost.reads);
        single("self_lost_records_total", "Records lost to a full BPF ring or map.",
               tick.cost.lost_records);
        single("self_missed_ticks_total", "Intervals that were merged with the next.",
               tick.cost.missed_ticks);
        Family unmatched(out_, "pattern_unmatched", "A pattern that matches nothing now.");
        if (tick.unmatched)
            for (const std::string& pattern :
                 std::set(tick.unmatched->begin(), tick.unmatched->end()))
                unmatched.add({label("pattern", pattern)}, 1);
    }

    const Totals& totals_;
    std::ostream& out_;
    std::vector<std::pair<MonitorLabels, const MonitorTotals&>> monitors_;
};

}  // namespace

void write_metrics(const Totals& totals, std::ostream& out) {
    MetricsWriter writer(totals, out);
    writer.machine();
    writer.times();
    writer.waits();
    writer.wait_lengths();
    writer.bytes("mbm_total", "Memory traffic: exact, or an estimate.", &DomainTotals::total);
    writer.bytes("mbm_local", "Traffic to local memory: exact, or an estimate.",
                 &DomainTotals::local);
    writer.bytes("mbm_remote", "Traffic to other NUMA nodes: an estimate.", &DomainTotals::remote);
    writer.occupancy();
    writer.sharing();
    writer.classes();
    writer.core();
}

}  // namespace rdt
