// Reads many small byte ranges of one file at once. Ranges in the page cache cost one system call
// for a group of them, and the others wait for the disk together. The file is never mapped, so a
// truncated file is an error rather than a signal, and the process does not grow with the file.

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

// Shares ownership of the file. Thread-safe, and usable in a forked child. Each calling thread
// keeps an io_uring and up to 5 MiB of buffers.
//
// The readers of one File share a few more descriptors of it. Direct I/O needs one. The others only
// add speed, and those of all files together take at most an eighth of the limit on open files.
class ExtentReader {
 public:
  // FailedPrecondition if the file system refuses direct I/O.
  static absl::StatusOr<ExtentReader> Create(std::shared_ptr<const File> file, bool direct_io,
                                             bool use_io_uring);

  const File& file() const;
  // The longest extent that Read accepts.
  size_t max_extent_size() const;

  // Fills every extent. Extents may come in any order, but neighbours in the list that ascend and
  // lie close together in the file are fetched by one read. DataLoss if the file ends first.
  absl::Status Read(absl::Span<const Extent> extents) const;

  // Whether a noticeable share of the file's recent reads had to wait for the disk. Always true
  // with direct I/O. Costs one atomic load.
  bool reads_wait() const;

 private:
  class Source;
  class Call;

  ExtentReader(std::shared_ptr<Source> source, bool use_io_uring)
      : source_(std::move(source)), use_io_uring_(use_io_uring) {}

  std::shared_ptr<Source> source_;
  bool use_io_uring_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_EXTENT_READER_H_
