#include "service/exporter.h"

#include <CivetServer.h>
#include <arpa/inet.h>
#include <malloc.h>
#include <prometheus/counter.h>
#include <prometheus/registry.h>
#include <prometheus/summary.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <utility>

#include "base/text.h"
#include "io/gzip.h"
#include "service/metrics.h"

namespace rdt {
namespace {

struct Address {
    std::string host;
    uint64_t port = 0;
};

// The address is checked strictly, because the HTTP server gives commas and suffixes meanings of
// its own.
Result<Address> parse_address(std::string_view text) {
    const size_t colon = text.rfind(':');
    const auto port = parse_number(trim(text.substr(colon + 1)));
    std::string host = lowercase(trim(text.substr(0, colon)));
    if (host.empty()) host = "0.0.0.0";
    if (host == "localhost") host = "127.0.0.1";
    const bool v6 = host.starts_with('[') && host.ends_with(']');
    const std::string bare = v6 ? host.substr(1, host.size() - 2) : host;
    in6_addr parsed{};
    if (colon == std::string_view::npos || !port || *port > UINT16_MAX ||
        ::inet_pton(v6 ? AF_INET6 : AF_INET, bare.c_str(), &parsed) != 1)
        return fail_usage(
            "--listen wants ADDR:PORT, such as 127.0.0.1:9910 or [::1]:9910, not '{}'",
            printable(text));
    return Address{host, *port};
}

// A client refuses an encoding by giving it a weight of 0.
bool accepts_gzip(const mg_connection* connection) {
    const char* header = mg_get_header(connection, "Accept-Encoding");
    const std::string encodings = lowercase(header == nullptr ? "" : header);
    return std::ranges::any_of(split(encodings, ","), [](std::string_view encoding) {
        const std::vector<std::string_view> words = split(encoding, ";=");
        return !words.empty() && words[0] == "gzip" &&
               (words.size() < 3 || words[2].find_first_not_of("0.") != std::string_view::npos);
    });
}

// Sends what is written to it as the chunks of a reply, so that no scrape is ever in memory
// all at once.
class Reply final : public std::streambuf {
public:
    explicit Reply(mg_connection* connection) : connection_(connection) {
        setp(buffer_.begin(), buffer_.end());
        if (accepts_gzip(connection)) gzip_.emplace();
        mg_response_header_start(connection, 200);
        mg_response_header_add_lines(connection,
                                     "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                                     "Transfer-Encoding: chunked\r\nVary: Accept-Encoding\r\n");
        if (gzip_) mg_response_header_add_lines(connection, "Content-Encoding: gzip\r\n");
        mg_response_header_send(connection);
    }

    // Returns how many bytes were sent.
    size_t finish() {
        sync();
        if (gzip_) send(gzip_->finish());
        mg_send_chunk(connection_, "", 0);
        return sent_;
    }

private:
    bool send(std::string_view bytes) {
        sent_ += bytes.size();
        return bytes.empty() ||
               mg_send_chunk(connection_, bytes.begin(), static_cast<unsigned>(bytes.size())) > 0;
    }
    int sync() override {
        const std::string_view text(pbase(), pptr());
        setp(buffer_.begin(), buffer_.end());
        return (gzip_ ? send(gzip_->add(text)) : send(text)) ? 0 : -1;
    }
    int_type overflow(int_type c) override {
        return sync() == 0 ? sputc(traits_type::to_char_type(c)) : traits_type::eof();
    }

    mg_connection* connection_;
    std::optional<Gzip> gzip_;
    std::array<char, 16384> buffer_{};
    size_t sent_ = 0;
};

class HttpExporter final : public Exporter, CivetHandler {
public:
    HttpExporter(const Address& address, bool sums_l3s)
        : totals_{.sums_l3s = sums_l3s},
          host_(address.host),
          server_({"listening_ports", fmt::format("{}:{}", address.host, address.port),
                   "num_threads", "4", "request_timeout_ms", "5000"}) {
        server_.addHandler("/metrics", this);
    }

    void consume(const Records& records) override {
        const std::lock_guard lock(mutex_);
        for (const Record& record : records) totals_.add(record);
    }

    void show_instead(std::shared_ptr<prometheus::Collectable> metrics) override {
        const std::lock_guard lock(mutex_);
        instead_ = std::move(metrics);
    }

    [[nodiscard]] std::string url() const override {
        return fmt::format("http://{}:{}/metrics", host_, port_);
    }

private:
    // This formats a copy of the totals, so that the engine's thread never waits for a scrape.
    bool handleGet(CivetServer* /*server*/, mg_connection* connection) override {
        const uint64_t start_ns = now_ns();
        Reply reply(connection);
        std::ostream out(&reply);
        prometheus::TextSerializer().Serialize(out, own_.Collect());
        if (const auto metrics = shown_instead())
            prometheus::TextSerializer().Serialize(out, metrics->Collect());
        else
            write_metrics(copy_of_totals(), out);
        bytes_.Increment(static_cast<double>(reply.finish()));
        scrapes_.Increment();
        latencies_.Observe(static_cast<double>(now_ns() - start_ns) / 1000);
        // Each of the HTTP server's threads would otherwise keep the memory of a whole scrape.
        ::malloc_trim(0);
        return true;
    }

    std::shared_ptr<prometheus::Collectable> shown_instead() {
        const std::lock_guard lock(mutex_);
        return instead_;
    }

    Totals copy_of_totals() {
        const std::lock_guard lock(mutex_);
        return totals_;
    }

    prometheus::Counter& counter(const char* name, const char* help) {
        return prometheus::BuildCounter().Name(name).Help(help).Register(own_).Add({});
    }

    std::mutex mutex_;
    Totals totals_;
    std::shared_ptr<prometheus::Collectable> instead_;
    prometheus::Registry own_;
    prometheus::Counter& scrapes_ = counter("exposer_scrapes_total", "Scrapes.");
    prometheus::Counter& bytes_ = counter("exposer_transferred_bytes_total", "Bytes scraped.");
    prometheus::Summary& latencies_ =
        prometheus::BuildSummary()
            .Name("exposer_request_latencies")
            .Help("Time for a scrape, in microseconds.")
            .Register(own_)
            .Add({}, prometheus::Summary::Quantiles{{0.5, 0.05}, {0.9, 0.01}, {0.99, 0.001}});
    std::string host_;
    CivetServer server_;  // This is declared after all that its threads use.
    int port_ = server_.getListeningPorts().at(0);
};

}  // namespace

Result<std::unique_ptr<Exporter>> Exporter::listen(const std::string& address, bool sums_l3s) {
    const Address parsed = TRY(parse_address(address));
    try {
        return std::make_unique<HttpExporter>(parsed, sums_l3s);
    } catch (const std::runtime_error&) {
        return fail(ErrorKind::kAddressInUse,
                    "cannot listen on {}:{}: the port is taken, or the address is not this "
                    "machine's; choose another --listen",
                    parsed.host, parsed.port);
    }
}

}  // namespace rdt
