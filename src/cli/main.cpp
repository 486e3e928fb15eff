#include <iostream>

#include "cli/diagnostics.h"
#include "cli/live.h"
#include "cli/parse.h"
#include "cli/report.h"
#include "inspect/audit.h"
#include "inspect/doctor.h"
#include "inspect/status.h"
#include "serve/serve.h"

namespace rdt {
namespace {

Result<> run_serve(const Options& options) {
    const Signals signals = TRY(Signals::block());
    ServeOptions serving = {.own = options.request,
                            .listen = options.listen,
                            .allow_users = options.allow_users,
                            .patience = patience_until(signals),
                            .log = say};
    if (options.user_quota) serving.user_quota = *options.user_quota;
    return serve(serving, signals.fd());
}

Result<int> run(const std::vector<std::string>& arguments) {
    const Options options = TRY(parse_arguments(arguments));
    const bool json = options.format == FormatName::kJson;
    bool passed = true;
    switch (options.verb) {
        case Verb::kStat:
        case Verb::kTrace:
        case Verb::kTop:
        case Verb::kRecord:
            return run_live(options);
        case Verb::kHelp:
            std::cout << options.help;
            break;
        case Verb::kReport:
            TRY(run_report(options));
            break;
        case Verb::kServe:
            TRY(run_serve(options));
            break;
        case Verb::kStatus:
            TRY(status({.json = json}, std::cout));
            break;
        case Verb::kAudit: {
            const Signals signals = TRY(Signals::block());
            passed =
                TRY(audit({options.duration_ns, options.writes, json}, signals.fd(), std::cout));
            break;
        }
        case Verb::kDoctor:
            passed = TRY(doctor({options.self_test, json}, std::cout));
            break;
    }
    if (!std::cout.flush() && errno != EPIPE) return fail_errno("write to standard output");
    return passed ? 0 : 1;
}

}  // namespace
}  // namespace rdt

int main(int argc, char** argv) try {
    const rdt::Result<int> status = rdt::run({argv + std::min(argc, 1), argv + argc});
    if (status) return *status;
    rdt::say(status.error().message);
    return status.error().usage ? rdt::kExitUsage : rdt::kExitFailure;
} catch (const std::exception& error) {
    // Without a handler the stack would not unwind, and the engine would leave its groups behind.
    rdt::say(error.what());
    return rdt::kExitFailure;
}
