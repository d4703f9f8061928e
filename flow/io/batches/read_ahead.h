// Overlaps reading with computing: a background thread reads the next batches while the caller
// works on the current batch.

#ifndef LARDER_FLOW_IO_BATCHES_READ_AHEAD_H_
#define LARDER_FLOW_IO_BATCHES_READ_AHEAD_H_

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"

namespace larder {

// Owns the reading thread, and borrows the source. Only one thread may call Next(), which passes on
// the source's errors.
class ReadAhead {
 public:
  // With only one, a store would idle while that batch's misses are being found.
  static constexpr size_t kBatchesAhead = 2;

  // `announce` lets the caller prefetch a batch's table rows. It runs on the reading thread for
  // each batch after the first, at most `kBatchesAhead` batches before the caller takes it.
  // `source` must outlive this object, and nothing else may read from it meanwhile.
  ReadAhead(BatchSource& source, std::function<void(const Batch&)> announce);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  // Waits for a read in progress.
  ~ReadAhead();

  // Behaves as BatchSource::Next does. Do not call Next() again after the end or an error.
  absl::StatusOr<std::optional<Batch>> Next();

 private:
  void Read(BatchSource& source, const std::function<void(const Batch&)>& announce);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<absl::StatusOr<std::optional<Batch>>> ready_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_READ_AHEAD_H_
