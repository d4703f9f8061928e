// Collects the outcomes of the inference suite's contests, and lays them out as one table.

#ifndef LARDER_TOOLS_BENCH_INFERENCE_SCOREBOARD_H_
#define LARDER_TOOLS_BENCH_INFERENCE_SCOREBOARD_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "flow/io/formats/text_table.h"
#include "tools/bench/harness/time_in_turns.h"
#include "tools/bench/inference/line_up.h"

namespace larder {

// The contest for one model at one batch size.
struct Comparison {
  std::string model;
  int64_t batch_size = 0;
  // Whether this is the model's largest batch size, at which the models are compared.
  bool is_largest = false;
  std::optional<double> operations;  // Of one batch, if they could be counted.
  // Larder's C++ library comes first.
  std::vector<Entrant> entrants;
  std::vector<Outcome> outcomes;
};

// The table has a row for each comparison, and a column for each entrant of any comparison. A
// speed-up is the fastest rival's median time divided by Larder's. There is none unless some rival
// confirmed Larder's answers. The closing rows give the geometric mean, the best and the worst
// speed-up at the models' largest batches, and the worst of all comparisons. `gemm_rate` is in
// operations a second.
TextTable LayOutScoreboard(const std::vector<Comparison>& comparisons, double gemm_rate);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_INFERENCE_SCOREBOARD_H_
