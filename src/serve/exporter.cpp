#include "serve/exporter.h"

#include <arpa/inet.h>
#include <prometheus/exposer.h>

#include <mutex>
#include <utility>

#include "base/text.h"
#include "serve/metrics.h"

namespace rdt {
namespace {

struct Address {
    std::string host;
    uint64_t port = 0;
};

// Strict, because the HTTP server gives commas and suffixes meanings of its own.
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

class SharedTotals final : public prometheus::Collectable {
public:
    void add(const Records& records) {
        const std::lock_guard lock(mutex_);
        for (const Record& record : records) totals_.add(record);
    }

    // Formats a copy, so that the engine's thread never waits for that.
    std::vector<prometheus::MetricFamily> Collect() const override {
        std::unique_lock lock(mutex_);
        const Totals copy = totals_;
        lock.unlock();
        return metrics_of(copy);
    }

private:
    mutable std::mutex mutex_;
    Totals totals_;
};

class HttpExporter final : public Exporter {
public:
    explicit HttpExporter(const Address& address)
        : host_(address.host),
          exposer_({"listening_ports", fmt::format("{}:{}", address.host, address.port),
                    "num_threads", "4", "request_timeout_ms", "5000"}) {
        exposer_.RegisterCollectable(totals_);
    }

    void consume(const Records& records) override { totals_->add(records); }

    void show_instead(std::shared_ptr<prometheus::Collectable> metrics) override {
        exposer_.RemoveCollectable(shown_);
        shown_ = metrics ? std::move(metrics) : totals_;
        exposer_.RegisterCollectable(shown_);
    }

    [[nodiscard]] std::string url() const override {
        return fmt::format("http://{}:{}/metrics", host_, exposer_.GetListeningPorts().at(0));
    }

private:
    std::string host_;
    std::shared_ptr<SharedTotals> totals_ = std::make_shared<SharedTotals>();
    std::shared_ptr<prometheus::Collectable> shown_ = totals_;
    prometheus::Exposer exposer_;
};

}  // namespace

Result<std::unique_ptr<Exporter>> Exporter::listen(const std::string& address) {
    const Address parsed = TRY(parse_address(address));
    try {
        return std::make_unique<HttpExporter>(parsed);
    } catch (const std::runtime_error&) {
        return fail(EADDRINUSE,
                    "cannot listen on {}:{}: the port is taken, or the address is not this "
                    "machine's; choose another --listen",
                    parsed.host, parsed.port);
    }
}

}  // namespace rdt
