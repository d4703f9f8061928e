// A file of row ids.

#ifndef LARDER_FLOW_IO_ROW_FILES_KEY_FILE_H_
#define LARDER_FLOW_IO_ROW_FILES_KEY_FILE_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/io/row_files/array_file.h"
#include "flow/io/row_files/repeat_finder.h"

namespace larder {

// A .npy vector or column of integers, or raw int64. uint64 keeps its bits. A float must be whole,
// and so small that its type has every integer up to the next. Messages start with the path, and
// count rows from 0. Thread-safe.
class KeyFile {
 public:
  // A folder stands for the file `key` in it.
  static absl::StatusOr<KeyFile> Open(const std::string& path);

  const std::string& path() const { return array_.path; }
  int64_t size() const { return array_.rows(); }

  // InvalidArgument for raw keys that would be as valid with 32 bits each. Call it unless something
  // else confirms their number.
  absl::Status CheckTypeIsCertain() const;

  // Shows `visit` the keys in order, `block` at a time, and stops at its first failure.
  absl::Status Scan(VisitKeys visit, int64_t block = 1 << 17) const;

  // As its owner knows it: without a sign if the file has none.
  std::string Spell(int64_t key) const;

 private:
  KeyFile(ArrayFile array, bool may_be_32_bits)
      : array_(std::move(array)), may_be_32_bits_(may_be_32_bits) {}

  ArrayFile array_;
  bool may_be_32_bits_;
};

absl::StatusOr<std::vector<KeyFile>> OpenKeyFiles(absl::Span<const std::string> paths);

// InvalidArgument, naming the key and the first two places that have it, if the files have one
// twice.
absl::Status CheckDistinct(absl::Span<const KeyFile> files, const RepeatSearch& search = {});

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_KEY_FILE_H_
