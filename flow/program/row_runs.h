// Finds the runs of a batch: consecutive rows in which some of the program's fields stay the same.
// A request that ranks many items for one user is one run, and merged requests are several.

#ifndef LARDER_FLOW_PROGRAM_ROW_RUNS_H_
#define LARDER_FLOW_PROGRAM_ROW_RUNS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// Runs that are shorter than this on average are not reported.
inline constexpr int64_t kShortestRun = 8;

struct RowRuns {
  // Whether each field has the same bits throughout each run.
  std::vector<bool> repeated;
  // The first row of each run, starting with 0.
  std::vector<int64_t> starts;
};

// Chooses the runs, at most `most_runs` of them, that repeat the most bytes. Empty if they repeat
// next to nothing, which usually takes three comparisons a field to tell. Each field must name one
// of the inputs. A field whose input holds strings, has other than `rows` rows or lacks the field's
// columns never repeats.
std::optional<RowRuns> FindRowRuns(absl::Span<const Field> fields, absl::Span<const Tensor> inputs,
                                   int64_t rows, int64_t most_runs);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_ROW_RUNS_H_
