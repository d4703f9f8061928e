// Helpers with which tests build signatures and input files, and print batches as short strings
// that are easy to compare.

#ifndef LARDER_FLOW_IO_BATCHES_TESTING_SAMPLES_H_
#define LARDER_FLOW_IO_BATCHES_TESTING_SAMPLES_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "device/tensor.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/open.h"
#include "flow/signature.h"

namespace larder {

// Each of `axes` is a fixed size, such as "2", or the name of a varying axis.
TensorSpec Spec(std::string name, DType type, const std::vector<std::string>& axes);

// The shape and then the elements, as in "[2, 1] 5 7".
std::string TensorText(const Tensor& tensor);

// The inputs of each batch as TensorText, joined by " | ".
absl::StatusOr<std::vector<std::string>> ReadBatches(
    absl::StatusOr<std::unique_ptr<BatchSource>> source);

// Opens a file of any format.
absl::StatusOr<std::unique_ptr<BatchSource>> OpenFileSource(const Paths& paths,
                                                            const Signature& signature,
                                                            const SourceOptions& options = {});

// Options with the columns that the flags describe, which must be valid.
SourceOptions With(const ColumnFlags& flags);

// Writes the kept columns, and then the inputs as if they were outputs.
absl::Status CopyTable(const Paths& from, const std::string& to, const Signature& signature,
                       const SourceOptions& options = {});

// Failures abort the test.
void SaveNpy(const std::string& path, const Tensor& tensor);

// A file that exists only in memory, for fuzzing.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view contents);

  std::string path() const;

 private:
  FileDescriptor fd_;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_TESTING_SAMPLES_H_
