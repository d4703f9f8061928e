#include "flow/io/formats/arrow/column.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "flow/io/formats/arrow/types.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

absl::Status Malformed(std::string_view fault) {
  return absl::InvalidArgumentError(absl::StrCat("the Arrow array is malformed: ", fault));
}

// The interface does not promise aligned buffers.
template <typename T>
T ElementAt(const void* buffer, int64_t position) {
  T value;
  std::memcpy(&value, static_cast<const char*>(buffer) + position * sizeof(T), sizeof(T));
  return value;
}

bool BitAt(const void* bitmap, int64_t position) {
  return (ElementAt<uint8_t>(bitmap, position / 8) >> position % 8 & 1) != 0;
}

// Reads an offset or a dictionary index, which lie in an array's second buffer.
int64_t IntegerAt(DType type, const ArrowData& data, int64_t element) {
  const void* const buffer = data.buffers[1];
  const int64_t position = data.offset + element;
  switch (type) {
    case DType::kInt8:
      return ElementAt<int8_t>(buffer, position);
    case DType::kUint8:
      return ElementAt<uint8_t>(buffer, position);
    case DType::kInt16:
      return ElementAt<int16_t>(buffer, position);
    case DType::kUint16:
      return ElementAt<uint16_t>(buffer, position);
    case DType::kInt32:
      return ElementAt<int32_t>(buffer, position);
    case DType::kUint32:
      return ElementAt<uint32_t>(buffer, position);
    default:
      return ElementAt<int64_t>(buffer, position);
  }
}

// Whether the array has the given buffers, counting its validity bitmap.
bool HasBuffers(const ArrowData& data, size_t count) {
  return data.length >= 0 && data.offset >= 0 && data.buffers.size() >= count &&
         (count < 2 || data.length == 0 || data.buffers[1] != nullptr);
}

bool MayHaveNulls(const ArrowData& data) {
  return data.null_count != 0 && data.buffers[0] != nullptr;
}

// A view is four 32-bit words. The first is the length, and a short string fills the others. For a
// long string, the last two are the number of a buffer and an offset within that buffer. Those
// buffers follow the views, and the array's last buffer holds their sizes.
absl::StatusOr<std::string_view> StringOfView(const ArrowData& data, int64_t element) {
  constexpr int kViewBytes = 16;
  constexpr int kMaxInlineBytes = 12;
  constexpr int kOtherBuffers = 3;
  const char* const view =
      static_cast<const char*>(data.buffers[1]) + (data.offset + element) * kViewBytes;
  const int64_t length = ElementAt<int32_t>(view, 0);
  if (length >= 0 && length <= kMaxInlineBytes)
    return std::string_view(view + kViewBytes - kMaxInlineBytes, length);
  const int64_t buffer = ElementAt<int32_t>(view, 2);
  const int64_t offset = ElementAt<int32_t>(view, 3);
  if (length < 0 || buffer < 0 || buffer >= std::ssize(data.buffers) - kOtherBuffers ||
      offset < 0 || offset + length > ElementAt<int64_t>(data.buffers.back(), buffer)) {
    return Malformed("a string lies outside its buffer");
  }
  return std::string_view(static_cast<const char*>(data.buffers[2 + buffer]) + offset, length);
}

}  // namespace

bool IsNullAt(const ArrowData& data, int64_t element) {
  return MayHaveNulls(data) && !BitAt(data.buffers[0], data.offset + element);
}

absl::StatusOr<ArrowColumn> ArrowColumn::Create(const ArrowField& field) {
  ArrowColumn column;
  const ArrowField* inner = &field;
  for (; inner->children.size() == 1; inner = &inner->children.front()) {
    std::string_view format = inner->format;
    if (format == kArrowListFormat || format == kArrowLargeListFormat) {
      column.lists_.push_back(
          {.offset_type = format == kArrowListFormat ? DType::kInt32 : DType::kInt64});
    } else if (uint32_t size = 0; absl::ConsumePrefix(&format, kArrowFixedListPrefix) &&
                                  absl::SimpleAtoi(format, &size)) {
      column.lists_.push_back({.size = size});
    } else {
      break;
    }
  }
  if (!inner->dictionary.empty()) {
    column.index_type_ = TypeOfArrowFormat(inner->format);
    const DType type = column.index_type_.value_or(DType::kString);
    if (type == DType::kString || type == DType::kBool || IsFloatingPoint(type))
      return Malformed("a dictionary's indices are not integers");
    inner = &inner->dictionary.front();
  }
  column.format_ = inner->format;
  column.type_ = TypeOfArrowFormat(inner->format);
  if (inner->dictionary.empty() && (column.type_.has_value() || inner->format == kArrowNullFormat))
    return column;
  return absl::InvalidArgumentError(absl::StrCat(
      "holds ", NounOfArrowFormat(inner->format), " (Arrow format ", Quoted(inner->format),
      "); cast it to integers, floats, booleans, strings or lists of those"));
}

absl::Status ArrowColumn::Reset(ArrowData data) {
  data_ = std::make_shared<ArrowData>(std::move(data));
  levels_ = {data_.get()};
  for (size_t level = 0; level < depth(); ++level) {
    LARDER_RETURN_IF_ERROR(CheckLists(level));
    levels_.push_back(&levels_.back()->children.front());
  }
  return CheckValues();
}

absl::Status ArrowColumn::CheckLists(size_t level) const {
  const ArrowData& data = *levels_[level];
  const bool is_fixed = lists_[level].size.has_value();
  if (!HasBuffers(data, is_fixed ? 1 : 2) || data.children.size() != 1)
    return Malformed("it does not have the type that the schema gives");
  const int64_t begin = StartAt(level, 0);
  const int64_t end = StartAt(level, rows());
  bool ascends = FirstItem(level, begin) >= 0;
  for (int64_t list = begin; !is_fixed && ascends && list < end; ++list)
    ascends = FirstItem(level, list) <= FirstItem(level, list + 1);
  if (ascends && FirstItem(level, end) <= data.children.front().length) return absl::OkStatus();
  return Malformed("the offsets of its lists decrease, or overrun the items");
}

absl::Status ArrowColumn::CheckValues() const {
  const ArrowData& data = *levels_.back();
  const bool has_indices = data.dictionary.size() == 1 && HasBuffers(data, 2);
  if (index_type_.has_value() != has_indices ||
      (type_.has_value() && !HasBuffers(store(), type_ == DType::kString ? 3 : 2))) {
    return Malformed("it does not have the type that the schema gives");
  }
  for (int64_t value = Start(0), end = Start(rows()); has_indices && value < end; ++value) {
    const int64_t place = PlaceOf(value);
    if ((place < 0 || place >= store().length) && !IsNullAt(data, value))
      return Malformed("an index lies outside its dictionary");
  }
  return absl::OkStatus();
}

int64_t ArrowColumn::FirstItem(size_t level, int64_t list) const {
  const ArrowData& data = *levels_[level];
  // An empty array need not have any offsets.
  if (data.length == 0) return 0;
  const Lists& lists = lists_[level];
  return lists.size.has_value() ? (data.offset + list) * *lists.size
                                : IntegerAt(lists.offset_type, data, list);
}

int64_t ArrowColumn::StartAt(size_t level, int64_t row) const {
  int64_t start = row;
  for (size_t outer = 0; outer < level; ++outer) start = FirstItem(outer, start);
  return start;
}

int64_t ArrowColumn::RowAt(size_t level, int64_t element) const {
  if (level == 0) return element;
  const auto all_rows = std::views::iota(int64_t{0}, rows());
  return *std::ranges::partition_point(
      all_rows, [&](int64_t row) { return StartAt(level, row + 1) <= element; });
}

const ArrowData& ArrowColumn::store() const {
  return index_type_.has_value() ? levels_.back()->dictionary.front() : *levels_.back();
}

int64_t ArrowColumn::PlaceOf(int64_t value) const {
  return index_type_.has_value() ? IntegerAt(*index_type_, *levels_.back(), value) : value;
}

int64_t ArrowColumn::FindNull(int64_t begin, int64_t end) const {
  // Each search may shorten the rows that the next one covers.
  const auto search = [&](size_t level, auto is_null) {
    for (int64_t at = StartAt(level, begin), stop = StartAt(level, end); at < stop; ++at) {
      if (!is_null(at)) continue;
      end = RowAt(level, at);
      return;
    }
  };
  for (size_t level = 0; level < depth(); ++level) {
    const ArrowData& data = *levels_[level];
    if (MayHaveNulls(data)) search(level, [&](int64_t at) { return IsNullAt(data, at); });
  }
  if (!type_.has_value() || MayHaveNulls(*levels_.back()) || MayHaveNulls(store()))
    search(depth(), [&](int64_t at) { return IsNullValue(at); });
  return end;
}

bool ArrowColumn::IsNullValue(int64_t value) const {
  return !type_.has_value() || IsNullAt(*levels_.back(), value) ||
         (index_type_.has_value() && IsNullAt(store(), PlaceOf(value)));
}

bool ArrowColumn::IsWhollyNull(int64_t row) const { return depth() == 0 || IsNullAt(*data_, row); }

std::optional<Shape> ArrowColumn::ShapeOf(int64_t row) const {
  Shape shape;
  for (size_t level = 0; level < depth(); ++level) {
    const int64_t begin = StartAt(level, row);
    const int64_t end = StartAt(level, row + 1);
    if (begin == end) break;
    shape.push_back(FirstItem(level, begin + 1) - FirstItem(level, begin));
    for (int64_t list = begin + 1; list < end; ++list) {
      if (FirstItem(level, list + 1) - FirstItem(level, list) != shape.back()) return std::nullopt;
    }
  }
  return shape;
}

absl::StatusOr<Tensor> ArrowColumn::Read(int64_t begin, int64_t end) const {
  const DType type = *type_;
  const auto size = static_cast<int64_t>(SizeOf(type));
  const int64_t first = Start(begin);
  const int64_t count = Start(end) - first;
  const ArrowData& data = store();
  const auto number_at = [&](int64_t place) {
    // Nothing writes to a model's inputs.
    return static_cast<char*>(const_cast<void*>(data.buffers[1])) + (data.offset + place) * size;
  };
  if (count > 0 && type != DType::kString && type != DType::kBool && !index_type_.has_value() &&
      reinterpret_cast<uintptr_t>(data.buffers[1]) % size == 0 && FindNull(begin, end) == end) {
    return Tensor::Borrow(type, {count}, number_at(first), data_);
  }
  LARDER_ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(type, {count}));
  if (type == DType::kString) {
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string_view> strings, ReadStrings(begin, end));
    std::ranges::copy(strings, values.values<std::string>().begin());
    return values;
  }
  char* element = static_cast<char*>(values.data());
  for (int64_t value = first; value < first + count; ++value, element += size) {
    if (IsNullValue(value)) {
      std::memset(element, 0, size);
    } else if (type == DType::kBool) {
      *element = BitAt(data.buffers[1], data.offset + PlaceOf(value)) ? 1 : 0;
    } else {
      std::memcpy(element, number_at(PlaceOf(value)), size);
    }
  }
  return values;
}

absl::StatusOr<std::vector<std::string_view>> ArrowColumn::ReadStrings(int64_t begin,
                                                                       int64_t end) const {
  const ArrowData& data = store();
  const bool is_view = format_.starts_with('v');
  const bool is_large = format_ == "U" || format_ == "Z";
  const bool is_plain = !index_type_.has_value() && !MayHaveNulls(data);
  const auto offset_at = [&](int64_t place) -> int64_t {
    return is_large ? ElementAt<int64_t>(data.buffers[1], data.offset + place)
                    : ElementAt<int32_t>(data.buffers[1], data.offset + place);
  };
  const int64_t first = Start(begin);
  std::vector<std::string_view> strings(Start(end) - first);
  for (int64_t i = 0; i < std::ssize(strings); ++i) {
    if (!is_plain && IsNullValue(first + i)) continue;
    const int64_t place = is_plain ? first + i : PlaceOf(first + i);
    if (is_view) {
      LARDER_ASSIGN_OR_RETURN(strings[i], StringOfView(data, place));
      continue;
    }
    const int64_t from = offset_at(place);
    const int64_t to = offset_at(place + 1);
    if (from < 0 || to < from) return Malformed("a string has a negative offset or length");
    if (from < to)
      strings[i] = std::string_view(static_cast<const char*>(data.buffers[2]) + from, to - from);
  }
  return strings;
}

}  // namespace larder
