#include "flow/program/executor/lookups/checked_lookup.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/numbers/indices.h"
#include "base/status.h"
#include "flow/signature.h"

namespace larder::program {
namespace {

template <typename From, typename To>
absl::Span<const To> Packed(const TensorView& vector, std::vector<To>& copy) {
  const auto* from = static_cast<const From*>(vector.data);
  const auto count = static_cast<size_t>(vector.sizes[0]);
  if constexpr (std::is_same_v<From, To>) {
    if (IsContiguous(vector)) return {from, count};
  }
  copy.resize(count);
  for (int64_t i = 0; i < vector.sizes[0]; ++i) copy[i] = from[i * vector.strides[0]];
  return copy;
}

absl::Span<const int64_t> PackedIntegers(const TensorView& vector, std::vector<int64_t>& copy) {
  return vector.type == DType::kInt32 ? Packed<int32_t>(vector, copy)
                                      : Packed<int64_t>(vector, copy);
}

// The loop has no branch, so that it runs at the speed of memory.
bool AllInRange(absl::Span<const int64_t> ids, int64_t rows) {
  const auto last = static_cast<uint64_t>(rows - 1);
  uint64_t signs = 0;
  for (const int64_t id : ids) {
    signs |= static_cast<uint64_t>(id) | (last - static_cast<uint64_t>(id));
  }
  return signs >> 63 == 0;
}

// Any number may be a key of a keyed table, so the id that marks skipped positions is chosen anew
// for each batch.
int64_t UnusedNegativeId(absl::Span<const int64_t> ids) {
  int64_t unused = kNoRow;
  if (std::ranges::find(ids, unused) == ids.end()) return unused;
  std::vector<int64_t> sorted(ids.begin(), ids.end());
  std::ranges::sort(sorted);
  for (const int64_t id : sorted) unused += id == unused ? 1 : 0;
  return unused;
}

absl::Status Malformed() { return absl::InternalError("a lookup's operands do not match"); }

}  // namespace

absl::Status CheckedLookup::Check(const Frame& frame, int64_t first_row) {
  first_row_ = first_row;
  skipped_.reset();
  wraps_ = 0;
  TensorView ids;
  LARDER_RETURN_IF_ERROR(frame.Resolve(lookup_->ids(), ids));
  ids_ = PackedIntegers(ids, id_copy_);
  task_ = {.row_type = format_,
           .width = table_->width(),
           .bag_count = frame.size(lookup_->output().shape(0)),
           .pooling = static_cast<Pooling>(lookup_->pooling())};
  if (lookup_->has_weights()) LARDER_RETURN_IF_ERROR(ResolveWeights(frame));
  if (task_.bag_count <= 0) {
    ids_ = {};
    return absl::OkStatus();
  }
  if (lookup_->has_offsets()) {
    LARDER_RETURN_IF_ERROR(CheckOffsets(frame));
  } else if (format_.can_pool() ? std::ssize(ids_) % task_.bag_count != 0
                                : std::ssize(ids_) != task_.bag_count) {
    return Malformed();
  }
  return CheckIds(frame);
}

absl::Status CheckedLookup::SetOutput(const Frame& frame, PoolTask& task) const {
  TensorView output;
  LARDER_RETURN_IF_ERROR(frame.Resolve(lookup_->output(), output));
  if (output.sizes[0] != task.bag_count || output.sizes[1] != task.width ||
      (task.width > 1 && output.strides[1] != 1)) {
    return Malformed();
  }
  task.output = output.data;
  task.output_stride = output.strides[0];
  return absl::OkStatus();
}

absl::Status CheckedLookup::ResolveWeights(const Frame& frame) {
  TensorView weights;
  LARDER_RETURN_IF_ERROR(frame.Resolve(lookup_->weights(), weights));
  if (weights.sizes[0] != std::ssize(ids_)) return Malformed();
  task_.weights = Packed<float>(weights, weight_copy_).data();
  return absl::OkStatus();
}

absl::Status CheckedLookup::CheckOffsets(const Frame& frame) {
  TensorView view;
  LARDER_RETURN_IF_ERROR(frame.Resolve(lookup_->offsets(), view));
  const absl::Span<const int64_t> offsets = PackedIntegers(view, offset_copy_);
  const bool has_end = std::ssize(offsets) == task_.bag_count + 1;
  if (!has_end && std::ssize(offsets) != task_.bag_count) return Malformed();

  int64_t previous = 0;
  for (int64_t bag = 0; bag < std::ssize(offsets); ++bag) {
    const int64_t offset = offsets[bag];
    if (offset < previous || offset > std::ssize(ids_)) [[unlikely]] {
      const std::string cause =
          offset < 0 ? absl::StrCat("offset ", offset, " is negative")
          : offset < previous
              ? absl::StrCat("offsets decrease from ", previous, " to ", offset)
              : absl::StrCat("offset ", offset, " overruns the ", ids_.size(), " ids");
      return Blame(absl::InvalidArgumentError(absl::StrCat(lookup_->offsets_name(), ": ", cause)),
                   frame, std::min(bag, task_.bag_count - 1));
    }
    previous = offset;
  }
  if (has_end && lookup_->ends_with_ids() && previous != std::ssize(ids_)) {
    return absl::InvalidArgumentError(absl::StrCat(lookup_->offsets_name(), ": the last offset is ",
                                                   previous, ", but there are ", ids_.size(),
                                                   " ids"));
  }
  task_.bag_starts = offsets.data();
  if (has_end) ids_ = ids_.first(offsets.back());
  return absl::OkStatus();
}

absl::Status CheckedLookup::CheckIds(const Frame& frame) {
  // Ids before the first bag belong to none, so they are neither checked nor fetched.
  const int64_t first = task_.bag_starts == nullptr ? 0 : task_.bag_starts[0];
  const int64_t rows = table_->rows();
  const bool padded = lookup_->has_padding_id();
  const int64_t padding_id = lookup_->padding_id();
  if (first == 0 && ((rules_.open && !rules_.wraps) || AllInRange(ids_, rows))) {
    if (!padded) return absl::OkStatus();
    skipped_ = rules_.open ? padding_id : kNoRow;
    if (!rules_.open) std::ranges::replace(MutableIds(), padding_id, kNoRow);
    return absl::OkStatus();
  }

  skipped_ = rules_.open ? UnusedNegativeId(ids_) : kNoRow;
  const absl::Span<int64_t> ids = MutableIds();
  std::fill_n(ids.begin(), first, *skipped_);
  for (int64_t i = first; i < std::ssize(ids); ++i) {
    if (padded && ids[i] == padding_id) {
      ids[i] = *skipped_;
    } else if (rules_.wraps && ids[i] < 0 && WrapIndex(ids[i], rows)) {
      ++wraps_;
    } else if (!rules_.open && (ids[i] < 0 || ids[i] >= rows)) {
      return RefuseId(frame, i);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckedLookup::BlameUnknown(const MissingId& refused_id, const Frame& frame) const {
  if (std::cmp_not_equal(lookup_->table(), refused_id.table) || refused_id.id == skipped_)
    return absl::OkStatus();
  const auto found = std::ranges::find(ids_, refused_id.id);
  return found == ids_.end() ? absl::OkStatus() : RefuseId(frame, found - ids_.begin());
}

absl::Status CheckedLookup::RefuseId(const Frame& frame, int64_t position) const {
  const int64_t* starts = task_.bag_starts;
  const int64_t bag =
      starts == nullptr ? position / (std::ssize(ids_) / task_.bag_count)
                        : std::upper_bound(starts, starts + task_.bag_count, position) - starts - 1;
  const int64_t id = ids_[position];
  const std::string message =
      rules_.open
          ? absl::StrCat("id ", id,
                         id < 0 ? absl::StrCat(" (", static_cast<uint64_t>(id), " unsigned)") : "",
                         " is not in table '", table_->name(), "'")
          : absl::StrCat("id ", id, " is out of range for table '", table_->name(), "' of ",
                         table_->rows(), " rows");
  return Blame(absl::OutOfRangeError(message), frame, bag);
}

absl::Span<int64_t> CheckedLookup::MutableIds() {
  if (ids_.data() != id_copy_.data()) id_copy_.assign(ids_.begin(), ids_.end());
  ids_ = {id_copy_.data(), ids_.size()};
  return {id_copy_.data(), ids_.size()};
}

absl::Status CheckedLookup::Blame(const absl::Status& status, const Frame& frame,
                                  int64_t bag) const {
  const int64_t bags_per_row = frame.size(lookup_->bags_per_row());
  const int64_t row_count = frame.size(lookup_->row_count());
  if (bags_per_row <= 0 || row_count <= 0) {
    return {status.code(), absl::StrCat(status.message(), ", at position ", bag, " of its lookup")};
  }
  const int64_t row = bag / bags_per_row % row_count;
  return BlameRow(
      {status.code(), absl::StrCat(status.message(), ", in input row ", first_row_ + row)}, row);
}

}  // namespace larder::program
