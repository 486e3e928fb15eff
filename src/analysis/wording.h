// A verdict in plain sentences, which a colleague can read without the figures behind it.
#pragma once

#include <string>
#include <vector>

#include "analysis/trial.h"

namespace rdt {

// Paragraphs: the answer, the evidence, how sure it is, and what to do next.
std::vector<std::string> put_in_words(const History& history, const Finding& finding,
                                      const std::vector<Trial>& trials, const Verdict& verdict);

}  // namespace rdt
