#include "vm/support/rdt_trace.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "base/clock.h"

namespace rdt::vm {
namespace {

// Parses the whole lines from `offset` on, and moves it past them.
void parse_lines(std::string_view text, size_t& offset, std::vector<Json>& records) {
    for (size_t end = 0; (end = text.find('\n', offset)) != std::string::npos; offset = end + 1) {
        if (text[offset] == '{') records.push_back(Json::parse(text.substr(offset, end - offset)));
    }
}

std::vector<Json> keep(std::vector<Json> records, std::string_view key, std::string_view value) {
    std::erase_if(records, [&](const Json& record) { return record[key] != value; });
    return records;
}

bool within_bounds(const Json& figure, uint64_t number) {
    return figure["low"].number() <= number &&
           (figure["high"].is_null() || number <= figure["high"].number());
}

bool is_exactly(const Json& figure, uint64_t truth) {
    return figure["quality"] == "exact" && figure["value"] == truth && figure["low"] == truth &&
           figure["high"] == truth && figure["reason"].is_null();
}

bool bounds(const Json& figure, uint64_t truth, const Reasons& injected = {}) {
    if (!figure.contains("low")) return false;
    if (figure["quality"] == "exact") return is_exactly(figure, truth);
    if (figure["reason"].is_null()) return false;
    if (figure["high"].is_null() && std::ranges::count(injected, figure["reason"].text()) == 0)
        return false;
    return within_bounds(figure, truth) &&
           (figure["value"].is_null() || within_bounds(figure, figure["value"].number()));
}

struct FigureMatcher {
    using is_gtest_matcher = void;

    bool MatchAndExplain(const Json& figure, std::ostream* /*out*/) const { return holds(figure); }
    void DescribeTo(std::ostream* out) const { *out << "a figure that " << description; }
    void DescribeNegationTo(std::ostream* out) const { *out << "no figure that " << description; }

    std::string description;
    RdtTrace::Predicate holds;
};

}  // namespace

Report Report::parse(std::string_view text) {
    Report report;
    size_t offset = 0;
    parse_lines(std::string(text) + '\n', offset, report.records);
    return report;
}

std::vector<Json> Report::of_type(std::string_view type) const {
    return keep(records, "type", type);
}

std::vector<Json> Report::samples(std::string_view monitor) const {
    return keep(of_type("sample"), "monitor", monitor);
}

std::vector<Json> Report::events(std::string_view kind) const {
    return keep(of_type("event"), "kind", kind);
}

Json Report::summary(std::string_view monitor) const {
    const std::vector<Json> found = keep(of_type("summary"), "monitor", monitor);
    if (found.size() != 1) {
        throw std::runtime_error(fmt::format("{} summaries of {}; exit status {}\n{:.4000}",
                                             found.size(), monitor, status, err));
    }
    return found.front();
}

Json domain(const Json& sample, int l3) {
    for (const Json& entry : sample["domains"].items()) {
        if (entry["l3"] == static_cast<uint64_t>(l3)) return entry;
    }
    return {};
}

RdtTrace::RdtTrace(const Args& arguments, const Launch& launch)
    : Process(Args{"rdt-trace"} + arguments, launch) {}

RdtTrace::~RdtTrace() {
    signal(SIGTERM);
    signal(SIGCONT);
    try {
        Process::finish(std::chrono::seconds{10});
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
    }
}

const std::vector<Json>& RdtTrace::records() {
    parse_lines(out(), out_parsed_, records_);
    parse_lines(err(), err_parsed_, records_);
    return records_;
}

Json RdtTrace::wait_for(std::string_view what, const Predicate& matches,
                        std::chrono::seconds deadline) {
    const auto arrived = [&] {
        records();
        while (next_record_ < records_.size()) {
            if (matches(records_[next_record_++])) return true;
        }
        return false;
    };
    wait_while_running(what, arrived, deadline);
    return records_[next_record_ - 1];
}

Json RdtTrace::wait_for_header() {
    return wait_for("the header", [](const Json& record) { return record["type"] == "header"; });
}

Json RdtTrace::wait_for_event(std::string_view kind, std::string_view monitor) {
    return wait_for(fmt::format("the event {} {}", kind, monitor), [&](const Json& record) {
        return record["type"] == "event" && record["kind"] == kind &&
               (monitor.empty() || record["monitor"] == monitor);
    });
}

Json RdtTrace::wait_for_new_sample(std::string_view monitor) {
    const uint64_t now = now_ns();
    return wait_for(fmt::format("a new sample of {}", monitor), [&](const Json& record) {
        return record["type"] == "sample" && record["monitor"] == monitor &&
               record["start_ns"].number() >= now;
    });
}

Report RdtTrace::finish(std::chrono::seconds deadline) {
    Outcome outcome = Process::finish(deadline);
    return {std::move(outcome), records()};
}

Report RdtTrace::stop(int signal_number) {
    signal(signal_number);
    return finish();
}

testing::Matcher<const Json&> IsExactly(uint64_t truth) {
    return FigureMatcher{fmt::format("is exactly {}", truth),
                         [=](const Json& figure) { return is_exactly(figure, truth); }};
}

testing::Matcher<const Json&> Bounds(uint64_t truth) {
    return FigureMatcher{fmt::format("has both bounds, which hold {}", truth),
                         [=](const Json& figure) { return bounds(figure, truth); }};
}

testing::Matcher<const Json&> Bounds(uint64_t truth, const Reasons& injected) {
    return FigureMatcher{
        fmt::format("has bounds that hold {}, and an upper one unless its reason is in {}", truth,
                    injected),
        [=](const Json& figure) { return bounds(figure, truth, injected); }};
}

testing::Matcher<const Json&> Estimates(uint64_t truth, double tolerance) {
    const auto close = [=](const Json& figure) {
        const auto wanted = static_cast<double>(truth);
        return bounds(figure, truth) && !figure["value"].is_null() &&
               std::abs(figure["value"].real() - wanted) <= tolerance * wanted;
    };
    return FigureMatcher{
        fmt::format("is within {}% of {}, and has bounds that hold it", 100 * tolerance, truth),
        close};
}

}  // namespace rdt::vm
