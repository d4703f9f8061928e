// Matches the tensors that a caller names with a model's inputs or outputs.

#ifndef LARDER_FLOW_MODEL_SCORE_TENSOR_MATCHER_H_
#define LARDER_FLOW_MODEL_SCORE_TENSOR_MATCHER_H_

#include <cstddef>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/signature.h"

namespace larder {

// Serves one call, and borrows its arguments. Errors are InvalidArgument. Not thread-safe.
class TensorMatcher {
 public:
  // `role` is "input" or "output", for messages.
  TensorMatcher(const std::vector<TensorSpec>& specs, std::string_view role)
      : specs_(specs), role_(role), is_taken_(specs.size()) {}

  // Returns the name's position in the specs. Refuses an unknown or a repeated name.
  absl::StatusOr<size_t> Take(std::string_view name);

  // Refuses the call if a name has not been taken.
  absl::Status CheckComplete() const;

 private:
  const std::vector<TensorSpec>& specs_;
  const std::string_view role_;
  std::vector<bool> is_taken_;
  size_t next_ = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SCORE_TENSOR_MATCHER_H_
