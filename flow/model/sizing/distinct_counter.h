// Counts the distinct ids of each table in a trace of any length, in bounded memory. Each distinct
// id is one first-time miss.

#ifndef LARDER_FLOW_MODEL_SIZING_DISTINCT_COUNTER_H_
#define LARDER_FLOW_MODEL_SIZING_DISTINCT_COUNTER_H_

#include <cstddef>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "flow/model/sizing/id_sampler.h"

namespace larder {

// Remembers the ids whose ranks are below a limit, and halves the limit whenever they are too many.
// Counts are exact until then, and afterwards their sum has a relative error of about
// 1 / sqrt(capacity). Thread-compatible.
class DistinctCounter {
 public:
  DistinctCounter(size_t tables, size_t capacity) : tables_(tables), capacity_(capacity) {}

  void Add(const RankedIds& lookup);

  // For each table, the number of distinct ids in the sample at `rate`.
  std::vector<double> CountsAt(double rate) const;

 private:
  size_t tables_;
  size_t capacity_;
  double limit_ = 1;
  // A rank has 53 random bits, so it serves as the identity of a table's id.
  absl::flat_hash_map<double, int> table_of_rank_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SIZING_DISTINCT_COUNTER_H_
