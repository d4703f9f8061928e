// The state that the test doubles of the CUDA driver, NVRTC and cuBLAS share: contexts, streams and
// the objects behind handles. Use this state only while an ApiCall holds the double's lock.

#ifndef LARDER_DEVICE_CUDA_TESTING_MACHINE_H_
#define LARDER_DEVICE_CUDA_TESTING_MACHINE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "cuda.h"

// A GPU, and its primary context.
struct CUctx_st {
  int architecture = 0;
  int retained = 0;
  size_t allocated = 0;
};

namespace larder::cuda_double {

[[noreturn]] __attribute__((format(printf, 1, 2))) void Violation(const char* format, ...);

// Holds the machine's one lock during a call of the API, and counts the call.
class ApiCall {
 public:
  explicit ApiCall(const char* name);

  bool fails() const { return fails_; }
  CUresult result() const { return fails_ ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS; }

  // The thread's current context. Aborts if there is none.
  CUcontext context() const;

  // `object` must be alive, and of the current context.
  template <typename T>
  T& Use(T* object) const {
    CheckUsable(object);
    return *object;
  }

 private:
  void CheckUsable(const struct Object* object) const;

  std::scoped_lock<std::mutex> lock_;
  const char* name_;
  bool fails_;
};

// The calling thread's stack of contexts. The current context is the last.
std::vector<CUcontext>& ContextStack();

// The object behind a handle. It is never deleted, so that a use after release is detected.
struct Object {
  virtual ~Object() = default;

  const char* kind = nullptr;
  CUcontext context = nullptr;
  bool alive = true;
};

std::vector<Object*>& AllObjects();

template <typename T>
T* Create(const char* kind, CUcontext context) {
  T* const object = new T;
  object->kind = kind;
  object->context = context;
  AllObjects().push_back(object);
  return object;
}

}  // namespace larder::cuda_double

struct CUstream_st : larder::cuda_double::Object {
  void Queue(std::function<void()> step);
  // Runs work until `count` steps have run in all.
  void RunUntil(uint64_t count);

  uint64_t queued = 0;
  uint64_t done = 0;
  std::deque<std::function<void()>> steps;
};

#endif  // LARDER_DEVICE_CUDA_TESTING_MACHINE_H_
