// Runs a program in a test without a model file, on any backend, with made-up weights and tables.

#ifndef LARDER_FLOW_PROGRAM_TESTING_TEST_MACHINE_H_
#define LARDER_FLOW_PROGRAM_TESTING_TEST_MACHINE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "device/device.h"
#include "flow/program/executor/executable.h"
#include "flow/program/executor/lookups/row_source.h"

namespace larder::program {

// A row source that keeps whole tables on a device. Row r of a float32 table holds 10 * r, 10 * r +
// 1 and so on. Aborts if it is asked for a row that does not exist. Unlike a real row source's, its
// Prefetch is not thread-safe.
class FakeRowSource final : public RowSource {
 public:
  explicit FakeRowSource(Context& context) : context_(context) {}

  absl::Status Add(const Table& table);

  absl::StatusOr<std::unique_ptr<RowHolder>> NewHolder() override;
  void Prefetch(absl::Span<const RowRequest> requests) override;

  // The number of holders that have not been released since they last held rows.
  int holding() const { return holding_; }
  // The ids of each request that Prefetch has seen.
  const std::vector<std::vector<int64_t>>& prefetched() const { return prefetched_; }

 private:
  class Holder;

  struct Rows {
    larder::Buffer memory;
    int64_t count = 0;
    int64_t stride = 0;
  };

  Context& context_;
  std::vector<Rows> tables_;
  std::atomic<int> holding_ = 0;
  std::vector<std::vector<int64_t>> prefetched_;
};

// Runs one program. The elements of a float32 weight are 1, 2, 3 and so on; other weights are zero.
class TestMachine {
 public:
  explicit TestMachine(const Backend& backend);

  // Loads the program. A program that lists no devices is marked as compiled for this machine's
  // device. Call Load only once.
  absl::Status Load(Program program);
  absl::Status Load(Program program, WeightReader read_weight);

  const Executable& executable() const { return *executable_; }
  const FakeRowSource& rows() const { return rows_; }

 private:
  ThreadPool pool_{2};
  MemoryBudget memory_{1 << 30};
  Device host_;
  Device device_;
  FakeRowSource rows_;
  std::unique_ptr<Executable> executable_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_TESTING_TEST_MACHINE_H_
