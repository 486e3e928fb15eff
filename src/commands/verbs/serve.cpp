// `serve` runs one engine that other commands share, exports its monitors as metrics, and keeps
// their history.
#include "service/serve.h"

#include <algorithm>

#include "base/text.h"
#include "commands/defaults.h"
#include "commands/exit_status.h"
#include "commands/observed_session.h"
#include "commands/observer.h"
#include "commands/undo_watch.h"
#include "commands/values.h"
#include "commands/verb.h"
#include "commands/verdict_events.h"
#include "history/background.h"

namespace rdt {
namespace {

// The usual size holds a day of a hundred busy pods. The least holds a few minutes of a few.
constexpr uint64_t kUsualHistoryBytes = 512 << 20;
constexpr uint64_t kLeastHistoryBytes = 1'000'000;

struct ServeOptions {
    TargetOptions targets;
    CountingOptions counting;
    std::string listen;
    bool sums_l3s = false;
    std::string history;
    std::optional<uint64_t> history_bytes;
    bool allow_users = false;
    std::optional<uint32_t> user_quota;
    bool stay_up = false;
};

class Serve final : public MonitoringVerb {
public:
    Syntax syntax() override {
        const Flags serving = {
            text_flag("--listen", "ADDR:PORT", "Export Prometheus metrics here", options_.listen)
                .with_details("No port is opened without this flag."),
            switch_flag("--sum-l3", "Export each monitor's sums over all L3s, for fewer series",
                        options_.sums_l3s),
            text_flag("--history", "DIR",
                      "Keep what is measured here, for `why --from` and `report`", options_.history)
                .with_details("Without targets, every workload is monitored.")
                .completing(Completion::kFile),
            {"--history-size", "SIZE", "The most that the history may take (default 512MiB)",
             [this](const std::string& typed) -> Result<> {
                 options_.history_bytes = TRY(parse_size(typed));
                 return {};
             }},
            switch_flag("--allow-users", "Let other users monitor their own processes",
                        options_.allow_users),
            count_flag("--user-quota", "Monitors for each such user (default 8)",
                       options_.user_quota),
            switch_flag("--stay-up", "If it cannot monitor, say why in a metric and keep trying",
                        options_.stay_up)
                .with_details("The server then does not exit, and the metric rdt_not_ready gives "
                              "the cause."),
        };
        return {
            .name = "serve",
            .summary = "Share one engine with other commands, and export metrics",
            .details = "The overlaps between the monitors of those commands are then exact too.",
            .groups = {target_flags(options_.targets),
                       {"Counting", counting_flags(options_.counting)},
                       {"Serving", serving}},
            .examples =
                "  rdt-trace serve --allow-users\n"
                "  rdt-trace serve --listen 127.0.0.1:9910 --for-each-cgroup "
                "'system.slice/*'\n"};
    }

    [[nodiscard]] Result<> check() const override {
        if (options_.user_quota && !options_.allow_users)
            return fail_usage("--user-quota has no effect alone; add --allow-users");
        if (options_.sums_l3s && options_.listen.empty())
            return fail_usage("--sum-l3 has no effect alone; add --listen");
        if (options_.history_bytes && options_.history.empty())
            return fail_usage("--history-size has no effect alone; add --history");
        if (options_.history_bytes.value_or(kUsualHistoryBytes) < kLeastHistoryBytes)
            return fail_usage("--history-size is too small; the least is 1MB");
        return {};
    }

    Result<RunPlan> plan(Host& host) const override {
        const bool keeps_history = !options_.history.empty();
        RunPlan plan =
            TRY(plan_monitors(host, options_.targets, options_.counting,
                              keeps_history ? DefaultTargets::kWorkloads : DefaultTargets::kNone));
        Request& request = plan.request;
        add_other_monitor(request);
        // `why --from` needs to know who ran where. The owners of CPUs are dear on a large machine,
        // and only add which monitors overlap, which the paths of cgroups show too.
        request.cpu_times = keeps_history;
        request.owners =
            keeps_history && std::ranges::any_of(request.targets, [](const Target& it) {
                return it.kind != TargetKind::kCgroup;
            });
        if (request.events.core.empty() && (keeps_history || !options_.listen.empty())) {
            request.events.core.assign(kVerdictEvents.begin(), kVerdictEvents.end());
            request.core_optional = true;
        }
        return plan;
    }

    Result<int> run(const Context& context) const override {
        const RunPlan planned = TRY(plan(context.platform.host()));
        const Signals signals = TRY(Signals::block());
        raise_descriptor_limit();
        Messages messages;
        const UndoWatch undo_watch;
        ServerSettings settings = {.own = planned.request,
                                   .listen = std::string(trim(options_.listen)),
                                   .sums_l3s = options_.sums_l3s,
                                   .complete_header = describe_machine,
                                   .allow_users = options_.allow_users,
                                   .stay_up = options_.stay_up,
                                   .keep_waiting = wait_until_stopped(signals, messages),
                                   .log = [&](const std::string& line) { messages.say(line); }};
        if (options_.user_quota) settings.user_quota = *options_.user_quota;
        if (!options_.history.empty())
            settings.open_history = [&] {
                return keep_history(std::string(trim(options_.history)),
                                    options_.history_bytes.value_or(kUsualHistoryBytes),
                                    settings.log);
            };
        const Result<> served = serve(settings, signals.fd());
        if (!served) messages.say(served.error().message);
        messages.flush({.stopped = true});
        return served ? 0 : exit_status_of(served.error());
    }

private:
    ServeOptions options_;
};

}  // namespace

std::unique_ptr<Verb> make_serve() { return std::make_unique<Serve>(); }

}  // namespace rdt
