// Seeded traffic for a DLRM.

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

// Ids follow Zipf's law with exponent 1.05, and the popular ones lie scattered over each table.
// Dense features are normal. Not thread-safe.
class DlrmRequests {
 public:
  static constexpr int64_t kIdsPerBag = 20;

  DlrmRequests(DlrmSpec spec, uint64_t seed);

  // In the order of DlrmSpec::Inputs.
  std::vector<Tensor> NextBatch(int64_t rows);

  // Writes the next `rows` requests of a model without bags.
  absl::Status WriteCsv(int64_t rows, const std::string& path);

 private:
  Tensor NextIds(int table, int64_t count);

  DlrmSpec spec_;
  std::mt19937_64 random_;
  uint64_t stride_;  // Between ids of neighbouring rank. Coprime to the rows, so it reaches all.
};

}  // namespace larder

#endif  // LARDER_FLOW_SYNTHETIC_DLRM_REQUESTS_H_
