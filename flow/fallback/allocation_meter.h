// Lets Larder see, and refuse, the memory that ONNX Runtime allocates for tensors. Its sizes cannot
// be known beforehand, since a subgraph's shapes may depend on its values.

#ifndef LARDER_FLOW_FALLBACK_ALLOCATION_METER_H_
#define LARDER_FLOW_FALLBACK_ALLOCATION_METER_H_

#include <cstddef>
#include <cstdint>
#include <functional>

namespace larder::fallback {

// Counts what sessions allocate on the thread that made the meter, for as long as it lives. A
// thread has at most one meter.
class AllocationMeter {
 public:
  // `may_hold` gets the total that an allocation would bring. If it returns false, the session's
  // call fails.
  explicit AllocationMeter(std::function<bool(int64_t bytes)> may_hold);
  AllocationMeter(const AllocationMeter&) = delete;
  AllocationMeter& operator=(const AllocationMeter&) = delete;
  ~AllocationMeter();

  // The last total that was refused, or 0.
  int64_t refused() const { return refused_; }

  // The allocator of all sessions. Thread-safe. Allocate throws std::bad_alloc, as ONNX Runtime's
  // own allocators do.
  static void* Allocate(size_t bytes);
  static void Free(void* memory);

 private:
  const std::function<bool(int64_t)> may_hold_;
  int64_t held_ = 0;
  int64_t refused_ = 0;
};

}  // namespace larder::fallback

#endif  // LARDER_FLOW_FALLBACK_ALLOCATION_METER_H_
