#include "flow/synthetic/dlrm_requests.h"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <utility>

#include "absl/random/distributions.h"

namespace larder {
namespace {

constexpr double kZipfExponent = 1.05;

}  // namespace

DlrmRequests::DlrmRequests(DlrmSpec spec, uint64_t seed)
    : spec_(std::move(spec)),
      random_(seed),
      stride_(static_cast<uint64_t>(static_cast<double>(spec_.rows) / std::numbers::phi)) {
  while (std::gcd(stride_, spec_.rows) != 1) ++stride_;
}

std::vector<Tensor> DlrmRequests::NextBatch(int64_t rows) {
  std::vector<float> dense(rows * DlrmSpec::kDenseFeatures);
  for (float& value : dense) value = absl::Gaussian<float>(random_);
  std::vector<int64_t> offsets(rows);
  for (int64_t row = 0; row < rows; ++row) offsets[row] = row * kIdsPerBag;

  std::vector<Tensor> inputs = {Tensor::Of<float>({rows, DlrmSpec::kDenseFeatures}, dense)};
  for (int table = 0; table < spec_.tables; ++table) {
    inputs.push_back(NextIds(table, spec_.bags ? rows * kIdsPerBag : rows));
    if (spec_.bags) inputs.push_back(Tensor::Of<int64_t>({rows}, offsets));
  }
  return inputs;
}

Tensor DlrmRequests::NextIds(int table, int64_t count) {
  absl::zipf_distribution<uint64_t> rank(spec_.rows - 1, kZipfExponent);
  std::vector<int64_t> ids(count);
  for (int64_t& id : ids) id = static_cast<int64_t>((rank(random_) + table) * stride_ % spec_.rows);
  return Tensor::Of<int64_t>({count}, ids);
}

}  // namespace larder
