// Generates seeded random inputs for a synthetic DLRM, with skewed ids like those of real traffic.

#ifndef LARDER_FLOW_SYNTHETIC_DLRM_REQUESTS_H_
#define LARDER_FLOW_SYNTHETIC_DLRM_REQUESTS_H_

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "device/tensor.h"
#include "flow/synthetic/dlrm.h"

namespace larder {

// Ids follow Zipf's law with exponent 1.05, and the popular ids are scattered over each table.
// Dense features are normally distributed. Not thread-safe.
class DlrmRequests {
 public:
  static constexpr int64_t kIdsPerBag = 20;

  DlrmRequests(DlrmSpec spec, uint64_t seed);

  // Returns the inputs in the order of DlrmSpec::Inputs.
  std::vector<Tensor> NextBatch(int64_t rows);

 private:
  Tensor NextIds(int table, int64_t count);

  DlrmSpec spec_;
  std::mt19937_64 random_;
  // The distance between ids of neighbouring popularity. It is coprime to the number of rows, so
  // every row has a rank.
  uint64_t stride_;
};

}  // namespace larder

#endif  // LARDER_FLOW_SYNTHETIC_DLRM_REQUESTS_H_
