#include "flow/io/tables/files/arrow_calls.h"

#include <limits>
#include <new>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

// Outside Guarded, buffers are only freed, or flushed by a destructor.
constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max() / 2;

// What the current call of Guarded may still take, and whether it has asked for more.
thread_local int64_t allowance = kNoLimit;
thread_local bool is_refused = false;

// The system's allocator reserves no large ranges of addresses, unlike Arrow's default one.
class LimitedPool final : public arrow::ProxyMemoryPool {
 public:
  LimitedPool() : ProxyMemoryPool(arrow::system_memory_pool()) {}

  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    ARROW_RETURN_NOT_OK(Spend(size));
    return ProxyMemoryPool::Allocate(size, alignment, out);
  }

  arrow::Status Reallocate(int64_t from, int64_t to, int64_t alignment, uint8_t** data) override {
    ARROW_RETURN_NOT_OK(Spend(to - from));
    return ProxyMemoryPool::Reallocate(from, to, alignment, data);
  }

  void Free(uint8_t* buffer, int64_t size, int64_t alignment) override {
    allowance += size;
    ProxyMemoryPool::Free(buffer, size, alignment);
  }

 private:
  static arrow::Status Spend(int64_t bytes) {
    is_refused |= bytes > allowance;
    if (bytes > allowance) return arrow::Status::OutOfMemory("over the limit");
    allowance -= bytes;
    return arrow::Status::OK();
  }
};

}  // namespace

arrow::MemoryPool* ArrowPool() {
  static absl::NoDestructor<LimitedPool> pool;
  return pool.get();
}

absl::Status Guarded(int64_t limit, std::string_view failure,
                     absl::FunctionRef<absl::Status()> work) {
  constexpr size_t kMaxMessageBytes = 200;
  allowance = std::min(limit, kNoLimit);
  is_refused = false;
  absl::Status status;
  try {
    status = work();
  } catch (const std::bad_alloc&) {
    status = absl::ResourceExhaustedError("needs more memory than there is");
  } catch (const std::exception& error) {
    const std::string_view cause = error.what();
    status = absl::DataLossError(absl::StrCat(
        failure, ": ", Printable(cause.substr(0, std::min(cause.find('\n'), kMaxMessageBytes)))));
  }
  allowance = kNoLimit;
  if (status.ok() || !is_refused) return status;
  return absl::ResourceExhaustedError(
      absl::StrCat("needs more than the limit of ", limit >> 20,
                   " MiB to read a few rows; it is damaged, or needs smaller pages and batches"));
}

}  // namespace larder
