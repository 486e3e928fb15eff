#include "output/escape.h"

#include <fmt/core.h>

namespace rdt {

std::string csv_field(std::string_view text, std::string_view separator, bool always_quote) {
    const size_t first = text.find_first_not_of(' ');
    const bool formula = first != std::string_view::npos && first == text.find_first_of("=+-@");
    std::string escaped = formula ? "'" : "";
    for (const char c : text) escaped.append(c == '"' ? 2 : 1, c);
    const bool quote = always_quote || text.find_first_of("\",;") != std::string_view::npos ||
                       escaped.find(separator) != std::string::npos;
    return quote ? '"' + escaped + '"' : escaped;
}

std::string escape_html(std::string_view text) {
    std::string escaped;
    for (const char c : text) {
        const bool special = std::string_view("<>&\"'").find(c) != std::string_view::npos;
        escaped += special ? fmt::format("&#{};", int{c}) : std::string(1, c);
    }
    return escaped;
}

}  // namespace rdt
