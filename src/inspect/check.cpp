#include "inspect/check.h"

#include <fmt/format.h>

#include "base/text.h"
#include "records/names.h"

namespace rdt {

std::string format_check(const Check& check) {
    std::string text(trim(fmt::format("{:<5} {:<16} {}", name_of(check.verdict), check.name,
                                      printable(check.finding))));
    if (!check.expected.empty()) text += "; expected " + check.expected;
    if (!check.remedy.empty()) text += fmt::format("\n{:<22} Fix: {}", "", printable(check.remedy));
    return text + '\n';
}

}  // namespace rdt
