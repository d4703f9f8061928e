// Arrow's types and arrays as copyable values. They mirror the structs of Arrow's C data interface,
// whose specification explains the members, so they can describe an array of any type.
//
// Copies of an array share its buffers, which are never written, so any thread may use a copy.

#ifndef LARDER_FLOW_IO_FORMATS_ARROW_DATA_H_
#define LARDER_FLOW_IO_FORMATS_ARROW_DATA_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace larder {

// A named type. A table's schema is a struct, whose children are the table's columns.
struct ArrowField {
  std::string format;
  std::string name;
  std::string metadata;  // In the interface's binary encoding, or empty.
  int64_t flags = 0;
  std::vector<ArrowField> children;
  std::vector<ArrowField> dictionary;  // At most one.
};

// The contents of an array. A record batch is an array of structs.
struct ArrowData {
  // Returns `count` elements from `begin` on, without copying them. The elements must exist.
  ArrowData Slice(int64_t begin, int64_t count) const {
    constexpr int64_t kNotCounted = -1;
    ArrowData slice = *this;
    slice.offset += begin;
    slice.length = count;
    if (null_count != 0) slice.null_count = null_count == length ? count : kNotCounted;
    return slice;
  }

  int64_t length = 0;
  int64_t null_count = 0;
  int64_t offset = 0;
  std::vector<const void*> buffers;
  std::vector<ArrowData> children;
  std::vector<ArrowData> dictionary;  // At most one.
  // These keep `buffers` valid.
  std::vector<std::shared_ptr<const void>> owners;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_ARROW_DATA_H_
