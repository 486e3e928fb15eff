// Untrusted text that must stay text.
#pragma once

#include <string>
#include <string_view>

namespace rdt {

// Quoted as in RFC 4180, with an apostrophe before what a spreadsheet would run as a formula.
std::string csv_field(std::string_view text, std::string_view separator, bool always_quote = false);

// For HTML and XML.
std::string escape_html(std::string_view text);

}  // namespace rdt
