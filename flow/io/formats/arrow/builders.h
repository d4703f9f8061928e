// Builds Arrow arrays, together with their types, out of tensors. An array shares or owns all that
// it was built from. The functions are thread-safe.

#ifndef LARDER_FLOW_IO_FORMATS_ARROW_BUILDERS_H_
#define LARDER_FLOW_IO_FORMATS_ARROW_BUILDERS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/io/formats/arrow/data.h"

namespace larder {

struct TypedArray {
  ArrowField field;
  ArrowData data;
};

// Returns the tensor's elements in row-major order. Numbers are not copied, except that bfloat16
// becomes float32. ResourceExhausted if memory cannot hold that copy.
absl::StatusOr<TypedArray> ArrayOfValues(const Tensor& tensor);

// Strings that lie end to end, as Arrow keeps them.
struct PackedStrings {
  void Add(std::string_view value) { offsets.push_back(std::ssize(text += value)); }

  std::vector<int64_t> offsets = {0};
  std::string text;
};

TypedArray ArrayOfStrings(PackedStrings strings);

TypedArray ArrayOfNulls(int64_t length);

// List i holds the items from offsets[i] up to offsets[i + 1]. `offsets` must not be empty.
TypedArray ArrayOfLists(TypedArray items, std::vector<int64_t> offsets);

// Returns `length` lists of `size` items each.
TypedArray ArrayOfFixedLists(TypedArray items, int64_t length, int64_t size);

// Returns a record batch. Each column must have `length` elements.
TypedArray ArrayOfStructs(std::vector<TypedArray> columns, int64_t length);

TypedArray Named(std::string name, TypedArray array);

// Makes the marked elements null. `array` must come from a function above, and have as many
// elements as `is_null`.
TypedArray WithNulls(TypedArray array, absl::Span<const bool> is_null);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_ARROW_BUILDERS_H_
