#include "flow/io/formats/arrow/builders.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/arrow/abi.h"
#include "flow/io/formats/arrow/types.h"
#include "flow/io/formats/number.h"

namespace larder {
namespace {

// The array has a place for a validity bitmap, but no nulls.
TypedArray NewArray(std::string_view format, int64_t length) {
  return {.field = {.format = std::string(format), .flags = ARROW_FLAG_NULLABLE},
          .data = {.length = length, .buffers = {nullptr}}};
}

// Makes `data` own the buffer, and returns the buffer's address.
template <typename Buffer>
const void* Adopt(Buffer buffer, ArrowData& data) {
  const auto owner = std::make_shared<Buffer>(std::move(buffer));
  data.owners.push_back(owner);
  return owner->data();
}

// Bit i says whether flags[i] is `wanted`.
std::vector<uint8_t> BitmapOf(absl::Span<const bool> flags, bool wanted) {
  std::vector<uint8_t> bitmap(flags.size() / 8 + 1);
  for (size_t i = 0; i < flags.size(); ++i) bitmap[i / 8] |= (flags[i] == wanted ? 1 : 0) << i % 8;
  return bitmap;
}

void AddChild(TypedArray child, TypedArray& parent) {
  parent.field.children.push_back(std::move(child.field));
  parent.data.children.push_back(std::move(child.data));
}

}  // namespace

absl::StatusOr<TypedArray> ArrayOfValues(const Tensor& tensor) {
  if (tensor.type() == DType::kBfloat16) {
    LARDER_ASSIGN_OR_RETURN(const Tensor wider, ConvertWithoutLoss(tensor, DType::kFloat32));
    return ArrayOfValues(wider);
  }
  if (tensor.type() == DType::kString) {
    PackedStrings strings;
    for (const std::string& value : tensor.values<std::string>()) strings.Add(value);
    return ArrayOfStrings(std::move(strings));
  }
  TypedArray array = NewArray(ArrowFormatOf(tensor.type()), tensor.element_count());
  array.data.buffers.push_back(tensor.type() == DType::kBool
                                   ? Adopt(BitmapOf(tensor.values<bool>(), true), array.data)
                                   : Adopt(tensor, array.data));
  return array;
}

TypedArray ArrayOfStrings(PackedStrings strings) {
  TypedArray array = NewArray(ArrowFormatOf(DType::kString), std::ssize(strings.offsets) - 1);
  array.data.buffers.push_back(Adopt(std::move(strings.offsets), array.data));
  array.data.buffers.push_back(Adopt(std::move(strings.text), array.data));
  return array;
}

TypedArray ArrayOfNulls(int64_t length) {
  TypedArray array = NewArray(kArrowNullFormat, length);
  array.data.null_count = length;
  array.data.buffers.clear();
  return array;
}

TypedArray ArrayOfLists(TypedArray items, std::vector<int64_t> offsets) {
  TypedArray lists = NewArray(kArrowLargeListFormat, std::ssize(offsets) - 1);
  lists.data.buffers.push_back(Adopt(std::move(offsets), lists.data));
  AddChild(Named("item", std::move(items)), lists);
  return lists;
}

TypedArray ArrayOfFixedLists(TypedArray items, int64_t length, int64_t size) {
  TypedArray lists = NewArray(absl::StrCat(kArrowFixedListPrefix, size), length);
  AddChild(Named("item", std::move(items)), lists);
  return lists;
}

TypedArray ArrayOfStructs(std::vector<TypedArray> columns, int64_t length) {
  TypedArray structs = NewArray(kArrowStructFormat, length);
  for (TypedArray& column : columns) AddChild(std::move(column), structs);
  return structs;
}

TypedArray Named(std::string name, TypedArray array) {
  array.field.name = std::move(name);
  return array;
}

TypedArray WithNulls(TypedArray array, absl::Span<const bool> is_null) {
  if (array.field.format == kArrowNullFormat) return array;
  array.data.null_count = std::ranges::count(is_null, true);
  array.data.buffers[0] = Adopt(BitmapOf(is_null, false), array.data);
  return array;
}

}  // namespace larder
