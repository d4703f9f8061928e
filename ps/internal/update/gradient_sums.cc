#include "ps/internal/update/gradient_sums.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "base/numbers/floats.h"
#include "base/status.h"

namespace larder::ps {
namespace {

constexpr uint32_t kNoPlace = std::numeric_limits<uint32_t>::max();
constexpr size_t kMaxIds = size_t{1} << 30;
constexpr size_t kRowsAhead = 8;
constexpr int64_t kFloatsPerLine = 16;
constexpr int64_t kMaxPrefetchedFloats = 256;

int64_t StrideOf(const TableGradients& part, int64_t width) {
  return part.stride == 0 ? width : part.stride;
}

int64_t SourceOf(const TableGradients& part, size_t i) {
  return part.sources.empty() ? static_cast<int64_t>(i) : part.sources[i];
}

absl::Status Check(const TableGradients& part, int64_t width) {
  const auto fits = [&](size_t size) { return size == 0 || size == part.ids.size(); };
  if (!fits(part.sources.size()) || !fits(part.factors.size()))
    return absl::InvalidArgumentError("there must be a source and a factor for each id, or none");
  if (part.stride < 0) return absl::InvalidArgumentError("the gradients' stride is negative");
  if (width == 0) return absl::OkStatus();
  const int64_t floats = std::ssize(part.values);
  const int64_t rows = floats < width ? 0 : (floats - width) / StrideOf(part, width) + 1;
  for (size_t i = 0; i < part.ids.size(); ++i) {
    if (const int64_t row = SourceOf(part, i);
        (row < 0 || row >= rows) && part.ids[i] != part.padding_id) {
      return absl::InvalidArgumentError(
          absl::StrCat("id ", part.ids[i], " takes gradient ", row, " of ", rows));
    }
  }
  return absl::OkStatus();
}

void AddRow(const float* __restrict row, float factor, int64_t width, float* __restrict sum) {
  for (int64_t i = 0; i < width; ++i) sum[i] += factor * row[i];
}

// Keeps several partial sums, so that the loop is vectorised.
float SquaredNorm(const float* row, int64_t width) {
  constexpr int64_t kLanes = 8;
  std::array<float, kLanes> lanes = {};
  int64_t i = 0;
  for (; i + kLanes <= width; i += kLanes) {
    for (int64_t j = 0; j < kLanes; ++j) lanes[j] += row[i + j] * row[i + j];
  }
  for (; i < width; ++i) lanes[0] += row[i] * row[i];
  return std::accumulate(lanes.begin(), lanes.end(), 0.0F);
}

}  // namespace

absl::Status GradientSums::Compute(absl::Span<const TableGradients* const> parts, int64_t width) {
  Reset(width);
  if (parts.size() == 1 && parts[0]->is_summed) {
    LARDER_RETURN_IF_ERROR(Check(*parts[0], width));
    summed_ = parts[0];
    summed_values_ = summed_->values.data();
  } else {
    LARDER_RETURN_IF_ERROR(Add(parts));
  }
  const absl::Span<const float> all(sums(), ids().size() * width);
  if (AllFinite(all.data(), all.size() * sizeof(float))) return absl::OkStatus();
  const auto bad = std::ranges::find_if(all, [](float x) { return !std::isfinite(x); });
  return absl::InvalidArgumentError(
      absl::StrCat("the gradient of id ", ids()[(bad - all.begin()) / width], " is not finite"));
}

void GradientSums::Reset(int64_t width) {
  width_ = width;
  summed_ = nullptr;
  summed_values_ = nullptr;
  capacity_ = 0;
  distinct_.Reset(0);
  sums_.clear();
  squares_.clear();
}

absl::Status GradientSums::Add(absl::Span<const TableGradients* const> parts) {
  size_t count = ids().size();
  for (const TableGradients* part : parts) {
    LARDER_RETURN_IF_ERROR(Check(*part, width_));
    count += part->ids.size();
  }
  if (count > kMaxIds) return absl::InvalidArgumentError("a step takes at most 2^30 ids a table");
  MakeRoom(count);
  places_.clear();
  for (const TableGradients* part : parts) {
    for (const int64_t id : part->ids)
      places_.push_back(id == part->padding_id ? kNoPlace : distinct_.Add(id));
  }
  sums_.resize(ids().size() * width_);
  if (width_ == 0) return absl::OkStatus();
  const uint32_t* places = places_.data();
  for (const TableGradients* part : parts) {
    AddPart(*part, places, width_);
    places += part->ids.size();
  }
  if (squares_.empty()) return absl::OkStatus();
  for (const uint32_t place : places_) {
    if (place < squares_.size()) squares_[place] = -1;
  }
  return absl::OkStatus();
}

void GradientSums::Scale(float factor) {
  if (summed_values_ != nullptr)
    sums_.assign(summed_values_, summed_values_ + ids().size() * width_);
  summed_values_ = nullptr;
  for (float& sum : sums_) sum *= factor;
  squares_.clear();
}

double GradientSums::Norm() {
  squares_.resize(ids().size(), -1);
  double total = 0;
  for (size_t i = 0; i < squares_.size(); ++i) {
    if (squares_[i] < 0) squares_[i] = SquaredNorm(sums() + i * width_, width_);
    if (!std::isinf(squares_[i])) {
      total += squares_[i];
      continue;
    }
    // Finite gradients can have squares that only a double holds.
    for (const double value : absl::MakeSpan(sums() + i * width_, width_)) total += value * value;
  }
  return std::sqrt(total);
}

void GradientSums::MakeRoom(size_t count) {
  if (count <= capacity_) return;
  const std::vector<int64_t> known(ids().begin(), ids().end());
  capacity_ = std::max(count, 2 * capacity_);
  distinct_.Reset(capacity_);
  for (const int64_t id : known) distinct_.Add(id);
}

void GradientSums::AddPart(const TableGradients& part, const uint32_t* places, int64_t width) {
  const int64_t stride = StrideOf(part, width);
  const auto row = [&](size_t i) { return part.values.data() + SourceOf(part, i) * stride; };
  const int64_t prefetched = std::min(width, kMaxPrefetchedFloats);
  for (size_t i = 0; i < part.ids.size(); ++i) {
    if (const size_t coming = i + kRowsAhead;
        coming < part.ids.size() && places[coming] != kNoPlace) {
      for (int64_t j = 0; j < prefetched; j += kFloatsPerLine) __builtin_prefetch(row(coming) + j);
    }
    if (places[i] == kNoPlace) continue;
    AddRow(row(i), part.factors.empty() ? 1 : part.factors[i], width, &sums_[places[i] * width]);
  }
}

}  // namespace larder::ps
