// Stores record these hashes. If the way that one is computed changes, models no longer recognise
// the existing generations that belong to them.

#include "flow/model/tables/fingerprint.h"

#include <algorithm>
#include <cstdint>
#include <future>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/sha256.h"
#include "base/status.h"

namespace larder {
namespace {

constexpr size_t kSamples = 64;
constexpr size_t kSampleBytes = 1024;
constexpr size_t kBlockBytes = size_t{2} << 20;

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

absl::Status ReadBytes(const graph::Weight& weight, size_t begin, size_t size,
                       std::string& buffer) {
  buffer.resize(size);
  if (size == 0) return absl::OkStatus();
  if (weight.file != nullptr)
    return weight.file->ReadAt(weight.offset + static_cast<int64_t>(begin), size, buffer.data());
  weight.bytes->copy(buffer.data(), size, begin);
  return absl::OkStatus();
}

absl::Status AddBytes(const graph::Weight& weight, size_t begin, size_t size, std::string& buffer,
                      Sha256& hash) {
  LARDER_RETURN_IF_ERROR(ReadBytes(weight, begin, size, buffer));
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
  std::string block;
  std::string next_block;
  double done = 0;
  for (const auto& [name, weight] : IdentifyingWeights(model)) {
    AddHeading(name, weight, hash);
    const auto read_next = [&](size_t begin) {
      return ReadBytes(weight, begin, std::min(kBlockBytes, weight.size - begin), next_block);
    };
    LARDER_RETURN_IF_ERROR(read_next(0));
    for (size_t end = 0; end < weight.size;) {
      std::swap(block, next_block);
      end += block.size();
      // One thread must hash all the bytes in order, but another can read them meanwhile.
      std::future<absl::Status> reading;
      if (end < weight.size)
        reading = std::async(std::launch::async | std::launch::deferred, read_next, end);
      hash.Update(block);
      if (reading.valid()) LARDER_RETURN_IF_ERROR(reading.get());
      done += static_cast<double>(block.size());
      if (progress) LARDER_RETURN_IF_ERROR(progress(done / total));
    }
  }
  for (const auto& file : model.files) LARDER_RETURN_IF_ERROR(file->CheckUnmodified());
  return hash.Digest().Hex();
}

}  // namespace larder
