// Estimates how long a program takes, so that the cheaper of two equivalent programs can be chosen.

#ifndef LARDER_FLOW_PROGRAM_WORK_H_
#define LARDER_FLOW_PROGRAM_WORK_H_

#include <cstdint>

#include "flow/program/program.pb.h"

namespace larder::program {

// For a verified program, whose inputs' first axes have `rows` rows where they vary. Any other axis
// that varies is given a typical length. The unit is the time to read or write one cached element.
double EstimateWork(const Program& program, int64_t rows);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_WORK_H_
