// Measures how far a changed model's outputs lie from the original's on a sample.

#ifndef LARDER_FLOW_MODEL_QUANTIZE_SCORE_DRIFT_H_
#define LARDER_FLOW_MODEL_QUANTIZE_SCORE_DRIFT_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/model/model.h"
#include "flow/model/score/scoring_input.h"

namespace larder {

// The absolute differences of one output's elements. They are infinite where only one of the two
// models gives NaN.
struct OutputDrift {
  std::string output;
  int64_t elements = 0;
  int64_t changed = 0;
  double mean = 0;
  double largest = 0;
};

// Runs the sample through its own model and through `changed`, which takes the same inputs. Outputs
// of strings are left out. `progress` gets the fraction of the sample that was read, and may end
// the work with an error. Fails as Model::Run does, and with FailedPrecondition if an output's
// shapes differ.
absl::StatusOr<std::vector<OutputDrift>> MeasureDrift(
    const ScoringInput& sample, const Model& changed,
    const std::function<absl::Status(double)>& progress);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_QUANTIZE_SCORE_DRIFT_H_
