// The notions that every part of an answer shares: how much is harm, what is minor, what is a
// change, how sure a test must be, and how many measurements it needs.
#pragma once

#include <cstddef>

namespace rdt {

// Every neighbour costs the victim a little, so harm is defined by its size. A slowdown of no more
// than kHarmless is the ordinary noise of a machine, and one of kHarmful or more is harm. Between
// the two, either answer is right. A narrower gap would need more time to decide, and a wider one
// would make the answer mean less.
constexpr double kHarmless = 0.05;
constexpr double kHarmful = 2 * kHarmless;
constexpr double kBorderline = (kHarmless + kHarmful) / 2;

// The least harm must last for this many seconds, or for the whole of a shorter run. A larger one
// may be briefer. A shorter time reports every spike, and a longer one overlooks a short episode.
constexpr double kShortestHarm = 5;

// Anything below this share of what it is compared with is minor. A smaller share acts on noise,
// and a larger one overlooks real parts.
constexpr double kMinorShare = 0.2;
// A culprit has at least this share of the worst one's waits or bytes. Less names bystanders, and
// more misses a second hog, whose harm to a cache is not in proportion to its bytes.
constexpr double kLeastBlame = kMinorShare / 2;

// A figure has changed, rather than wandered, once it has grown or shrunk by this factor. What is
// typical of hardware may be off by as much. A smaller factor would act on noise and on guesses,
// and a larger one would overlook a neighbour that was already busy.
constexpr double kClearFactor = 2;

// The probability that an interval misses the truth, by what depends on it. A smaller one needs
// more measurements, and a larger one is wrong more often.
constexpr double kHintTails = 0.2;       // A mistake costs only time, or is marked as unproved.
constexpr double kReportedTails = 0.05;  // These are the bounds that the user sees.
constexpr double kSingleTails = 0.02;    // A decision rests on a test that is made once.
constexpr double kRepeatedTails = kSingleTails / 10;  // The test has many chances to be wrong.

// Two states differ if they are this many standard deviations apart. Pure noise that is cut in two
// gives up to 3.5, so fewer would find harm in noise. More would miss harm to a noisy victim.
constexpr double kClearDeviations = 4;

// A state needs this many intervals. With fewer, one spike would be harm and one lucky interval the
// baseline. More would miss a short episode.
constexpr size_t kLeastIntervals = 2;
// A decision by pauses needs one more, because it also rests on their spread. Each further round
// would cost a victim that needs long pauses a fifth of the time limit.
constexpr size_t kLeastRounds = kLeastIntervals + 1;

// A workload that fills the L3 this often in a second can take it from others. A lower rate
// suspects light daemons, and a higher one misses a slow scan beside a victim that seldom runs.
constexpr double kFillsPerSecond = 2;

// This share of the time on the clock is as good as none. Less would judge a victim by a few
// wake-ups, and more would give no answer for a lightly loaded server.
constexpr double kNegligibleTime = 0.001;

// An answer lists candidates, or gives remedies, for at most this many neighbours. More would bury
// the ones that matter.
constexpr size_t kMostListed = 6;

}  // namespace rdt
