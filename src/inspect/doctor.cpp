#include "inspect/doctor.h"

#include <ostream>

#include "inspect/as_json.h"
#include "inspect/diagnose.h"
#include "inspect/flush.h"
#include "inspect/self_test.h"
#include "records/names.h"

namespace rdt {
namespace {

void print(const std::vector<Check>& checks, bool ledger_works, std::ostream& out) {
    for (const Check& check : checks) {
        out << fmt::format("{:<5} {:<16} {}\n", name_of(check.verdict), check.name,
                           printable(check.finding));
        if (!check.remedy.empty())
            out << fmt::format("{:<22} Fix: {}\n", "", printable(check.remedy));
    }
    if (ready(checks))
        out << "\nReady.\n";
    else
        out << "\nNot ready."
            << (ledger_works ? " --no-counters works, and logs conflicts.\n" : "\n");
}

}  // namespace

Result<bool> doctor(const DoctorOptions& options, std::ostream& out) {
    const Facts facts = gather_facts();
    std::vector<Check> checks = diagnose(facts);
    if (options.self_test && ready(checks))
        std::ranges::move(self_test(), std::back_inserter(checks));
    else if (options.self_test)
        checks.push_back({"self-test", Verdict::kFail, "not run, because of the failures above"});
    if (options.json)
        out << as_json(checks) << '\n';
    else
        print(checks, !facts.bpf_error, out);
    TRY(flush(out));
    return ready(checks);
}

}  // namespace rdt
