#include "inspect/self_test.h"

#include <emmintrin.h>
#include <unistd.h>

#include <cmath>

#include "client/session.h"
#include "output/units.h"
#include "records/names.h"

namespace rdt {
namespace {

constexpr size_t kLineBytes = 64;
constexpr size_t kBufferBytes = size_t{128} << 20;
// For page walks, prefetching and the coarse units that the hardware counts in.
constexpr double kTolerance = 0.15;

constexpr const char* kRemedy =
    "try again on an idle machine; if it fails again, do not trust this event here";

// Flushed lines must come from memory, however large the cache, and being clean they cause no
// write-back. So reading each once moves exactly the buffer's size.
void flush_from_cache(const std::vector<char>& buffer) {
    for (size_t at = 0; at < buffer.size(); at += kLineBytes) _mm_clflush(&buffer[at]);
    _mm_mfence();
}

void read_every_line(const std::vector<char>& buffer) {
    const volatile char* bytes = buffer.data();
    for (size_t at = 0; at < buffer.size(); at += kLineBytes) static_cast<void>(bytes[at]);
}

Result<std::vector<Check>> stream_and_judge() {
    const std::vector<char> buffer(kBufferBytes, 1);
    flush_from_cache(buffer);
    const Request request{.targets = {{"self-test", TargetKind::kThread, {::gettid()}}},
                          .pins = {"self-test"},
                          .other = false};
    const auto session = TRY(Session::open(request, {}));
    uint64_t l3_bytes = 0;
    for (const Record& record : TRY(session->sample()))
        if (const auto* header = std::get_if<Header>(&record))
            for (const DomainInfo& domain : header->domains) l3_bytes += domain.size_bytes;
    read_every_line(buffer);
    const Records records = TRY(session->sample());
    TRY(session->finish());
    for (const Record& record : records)
        if (const auto* sample = std::get_if<Sample>(&record))
            return judge_self_test(*sample, kBufferBytes, l3_bytes);
    return fail(EPROTO, "the monitor gave no sample");
}

std::string mib(uint64_t bytes) {
    return format_number(static_cast<double>(bytes) / kMiB) + " MiB";
}

bool offered(const std::optional<Figure>& figure) {
    return figure && figure->reason != Reason::kUnsupported;
}

Check judge_traffic(const Figure& figure, uint64_t streamed_bytes) {
    if (figure.quality != Quality::kExact || !figure.value)
        return {"self-test", Verdict::kFail,
                fmt::format("traffic could not be counted exactly: {}", name_of(figure.reason)),
                kRemedy};
    const double error =
        (static_cast<double>(*figure.value) / static_cast<double>(streamed_bytes)) - 1;
    const bool close = std::abs(error) <= kTolerance;
    return {"self-test", close ? Verdict::kOk : Verdict::kFail,
            fmt::format("read {} from memory, and counted {} ({:+.1f}%)", mib(streamed_bytes),
                        mib(*figure.value), 100 * error),
            close ? "" : kRemedy};
}

// How much stays resident is the cache's choice, so only the impossible fails.
Check judge_occupancy(const Figure& figure, uint64_t l3_bytes) {
    if (!figure.value)
        return {"self-test", Verdict::kFail,
                fmt::format("occupancy could not be read: {}", name_of(figure.reason)), kRemedy};
    const double limit = static_cast<double>(l3_bytes) * (1 + kTolerance);
    const bool possible = *figure.value > 0 && static_cast<double>(*figure.value) <= limit;
    return {"self-test", possible ? Verdict::kOk : Verdict::kFail,
            fmt::format("that left {} in {} of L3", mib(*figure.value), mib(l3_bytes)),
            possible ? "" : kRemedy};
}

}  // namespace

std::vector<Check> judge_self_test(const Usage& usage, uint64_t streamed_bytes, uint64_t l3_bytes) {
    std::vector<Check> checks;
    const std::optional<Figure>& traffic = offered(usage.total) ? usage.total : usage.local;
    if (traffic && offered(traffic)) checks.push_back(judge_traffic(*traffic, streamed_bytes));
    if (usage.occupancy && offered(usage.occupancy))
        checks.push_back(judge_occupancy(*usage.occupancy, l3_bytes));
    return checks;
}

std::vector<Check> self_test() {
    auto checks = stream_and_judge();
    if (!checks) return {{"self-test", Verdict::kFail, checks.error().message}};
    return std::move(*checks);
}

}  // namespace rdt
