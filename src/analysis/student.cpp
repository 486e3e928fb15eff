#include "analysis/student.h"

#include <boost/math/distributions/students_t.hpp>

namespace rdt {

double student_quantile(double tails, double freedom) {
    return quantile(complement(boost::math::students_t(freedom), tails / 2));
}

}  // namespace rdt
