// Stores record these hashes. If the way that one is computed changes, models no longer recognise
// the existing generations that belong to them.

#include "flow/model/tables/fingerprint.h"

#include <algorithm>
#include <cstdint>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/sha256.h"
#include "base/status.h"

namespace larder {
namespace {

constexpr size_t kSamples = 64;
constexpr size_t kSampleBytes = 1024;
constexpr size_t kBlockBytes = size_t{1} << 20;

std::map<std::string, graph::Weight, std::less<>> IdentifyingWeights(
    const graph::OnnxModel& model) {
  std::map<std::string, graph::Weight, std::less<>> weights = model.weights;
  for (const auto& [name, weight] : model.other_weights) {
    if (weight.has_nibbles()) weights[name] = *weight.bytes;
  }
  return weights;
}

void AddHeading(const std::string& name, const graph::Weight& weight, Sha256& hash) {
  hash.Update(absl::StrCat(name.size(), ":", name, ":", static_cast<int>(weight.type), ":",
                           absl::StrJoin(weight.shape, "x"), ";"));
}

absl::Status AddBytes(const graph::Weight& weight, size_t begin, size_t size, std::string& buffer,
                      Sha256& hash) {
  if (size == 0) return absl::OkStatus();
  if (weight.file == nullptr) {
    hash.Update(std::string_view(*weight.bytes).substr(begin, size));
    return absl::OkStatus();
  }
  buffer.resize(size);
  LARDER_RETURN_IF_ERROR(
      weight.file->ReadAt(weight.offset + static_cast<int64_t>(begin), size, buffer.data()));
  hash.Update(buffer);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> FingerprintOf(const graph::OnnxModel& model) {
  Sha256 hash;
  std::string buffer;
  for (const auto& [name, weight] : IdentifyingWeights(model)) {
    AddHeading(name, weight, hash);
    if (weight.size <= kSamples * kSampleBytes) {
      LARDER_RETURN_IF_ERROR(AddBytes(weight, 0, weight.size, buffer, hash));
      continue;
    }
    const size_t stride = (weight.size - kSampleBytes) / (kSamples - 1);
    for (size_t i = 0; i < kSamples; ++i)
      LARDER_RETURN_IF_ERROR(AddBytes(weight, i * stride, kSampleBytes, buffer, hash));
  }
  return hash.Digest().Hex();
}

std::string FileStampOf(const graph::OnnxModel& model) {
  constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;
  Sha256 hash;
  for (const auto& file : model.files) {
    if (file->version().modified_ns % kNanosecondsPerSecond == 0) return "";
    hash.Update(absl::StrCat(file->size(), "@", file->version().modified_ns, ";"));
  }
  for (const auto& [name, weight] : IdentifyingWeights(model)) {
    if (weight.file != nullptr || weight.size == 0) continue;
    AddHeading(name, weight, hash);
    hash.Update(*weight.bytes);
  }
  return hash.Digest().Hex();
}

absl::StatusOr<std::string> DigestOf(const graph::OnnxModel& model,
                                     const std::function<absl::Status(double)>& progress) {
  double total = 0;
  for (const auto& [name, weight] : IdentifyingWeights(model))
    total += static_cast<double>(weight.size);
  Sha256 hash;
  std::string buffer;
  double done = 0;
  for (const auto& [name, weight] : IdentifyingWeights(model)) {
    AddHeading(name, weight, hash);
    for (size_t begin = 0; begin < weight.size; begin += kBlockBytes) {
      const size_t size = std::min(kBlockBytes, weight.size - begin);
      LARDER_RETURN_IF_ERROR(AddBytes(weight, begin, size, buffer, hash));
      done += static_cast<double>(size);
      if (progress) LARDER_RETURN_IF_ERROR(progress(done / total));
    }
  }
  for (const auto& file : model.files) LARDER_RETURN_IF_ERROR(file->CheckUnmodified());
  return hash.Digest().Hex();
}

}  // namespace larder
