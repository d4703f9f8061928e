// Reads many small byte ranges of one file concurrently, with io_uring where possible. The file
// store uses it to fetch scattered rows.

#ifndef LARDER_PS_STORE_EXTENT_READER_H_
#define LARDER_PS_STORE_EXTENT_READER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/file.h"

namespace larder::ps {

struct Extent {
  int64_t offset = 0;
  size_t size = 0;
  std::byte* to = nullptr;
};

// Each calling thread keeps an io_uring and, for direct I/O, a buffer. Thread-safe.
class ExtentReader {
 public:
  // FailedPrecondition if the file system refuses direct I/O.
  static absl::StatusOr<ExtentReader> Create(std::shared_ptr<const File> file, bool direct_io,
                                             bool use_io_uring);

  const File& file() const { return *file_; }
  bool direct() const { return direct_fd_.get() >= 0; }
  size_t max_extent_size() const;

  // Fills every extent. DataLoss if the file ends first.
  absl::Status Read(absl::Span<const Extent> extents) const;

 private:
  ExtentReader(std::shared_ptr<const File> file, bool use_io_uring)
      : file_(std::move(file)), use_io_uring_(use_io_uring) {}

  // The read to submit for `extent`: the extent itself or, for direct I/O, the aligned blocks
  // around it, which go to the thread's buffer for `lane`. A lane is the place of one read in
  // flight.
  Extent Widen(const Extent& extent, int lane) const;
  // Completes a read of Widen(extent, lane) that returned `result`. False if the read failed or was
  // short.
  bool Deliver(const Extent& extent, int lane, int64_t result) const;
  absl::Status ReadOne(const Extent& extent) const;
  // False if anything went wrong. The caller then reads the extents one by one, which either
  // succeeds or yields a precise error.
  bool ReadThroughRing(absl::Span<const Extent> extents) const;

  std::shared_ptr<const File> file_;
  bool use_io_uring_;
  FileDescriptor direct_fd_;
  int64_t block_size_ = 1;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_EXTENT_READER_H_
