#include "flow/synthetic/dlrm_requests.h"

#include <algorithm>
#include <memory>
#include <numbers>
#include <numeric>
#include <utility>

#include "absl/random/distributions.h"
#include "base/status.h"
#include "flow/io/batches/text/csv_sink.h"

namespace larder {
namespace {

constexpr double kZipfExponent = 1.05;
constexpr int64_t kRowsPerWrite = 4096;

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

absl::Status DlrmRequests::WriteCsv(int64_t rows, const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<BatchSink> file,
                          CreateCsvSink(path, spec_.Inputs()));
  do {
    const Batch batch = {.rows = std::min(rows, kRowsPerWrite)};
    LARDER_RETURN_IF_ERROR(file->Write(batch, NextBatch(batch.rows)));
    rows -= batch.rows;
  } while (rows > 0);
  return file->Commit();
}

}  // namespace larder
