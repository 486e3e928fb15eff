// Student's t distribution, for confidence intervals from few measurements.
#pragma once

namespace rdt {

// Returns the t for which the distribution has `tails` of its weight outside [-t, t]. `tails` must
// lie between 0 and 1, and the degrees of freedom must be positive but need not be whole.
double student_quantile(double tails, double freedom);

}  // namespace rdt
