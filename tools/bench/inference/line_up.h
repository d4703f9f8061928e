// Loads one model into each contestant of the inference suite: Larder's C++ library, the rival
// runtimes, and Larder's other interfaces.

#ifndef LARDER_TOOLS_BENCH_INFERENCE_LINE_UP_H_
#define LARDER_TOOLS_BENCH_INFERENCE_LINE_UP_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/signature.h"
#include "tools/bench/harness/time_in_turns.h"
#include "tools/bench/options.h"

namespace larder {

// Says who a contestant is.
struct Entrant {
  std::string name;
  // A rival's version, once the rival has loaded a model.
  std::string version;
  // Whether it is another runtime, and not an interface to Larder.
  bool is_rival = false;
};

struct LineUp {
  // The first contestant is Model::Run with resident tables, and the others are those that the
  // options choose. Only a failure of the first is an error. If another cannot load the model, it
  // reports that at its first turn. PyTorch takes part only if `is_dlrm_with_bags`.
  static absl::StatusOr<LineUp> Load(const std::string& path, bool is_dlrm_with_bags,
                                     const BenchOptions& options);

  Signature signature;
  std::vector<Contestant> contestants;
  std::vector<Entrant> entrants;  // One for each contestant.
};

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_INFERENCE_LINE_UP_H_
