// The contract test suites, which check that a backend behaves as the device interfaces promise. A
// backend's test links the suites that apply, and instantiates each:
//
//   INSTANTIATE_TEST_SUITE_P(Sim, ContextContract, ::testing::Values(SimBackend()));

#ifndef LARDER_DEVICE_TESTING_CONTRACT_H_
#define LARDER_DEVICE_TESTING_CONTRACT_H_

#include <cstddef>
#include <ostream>
#include <vector>

#include "base/thread_pool.h"
#include "device/device.h"
#include "device/testing/array.h"
#include "gtest/gtest.h"

namespace larder {

inline void PrintTo(const Backend& backend, std::ostream* out) { *out << backend.kind; }

// Opens ordinal 0 for each test.
class BackendTest : public ::testing::TestWithParam<Backend> {
 protected:
  void SetUp() override;

  Context& context() const { return *device_.context; }
  Stream& stream() const { return context().default_stream(); }

  // A copy on the device, which lives until the test ends.
  template <typename T>
  T* Upload(const std::vector<T>& values) {
    return reinterpret_cast<T*>(UploadBytes(values.data(), values.size() * sizeof(T)));
  }

  // Waits for the default stream, which must not have failed.
  template <typename T>
  std::vector<T> Download(const T* from, size_t count) {
    std::vector<T> values(count);
    CopyAndWait(CopyKind::kDeviceToHost, values.data(), from, count * sizeof(T));
    return values;
  }

  ThreadPool pool_{3};
  Device device_;
  RandomOperands random_{20240229};

 private:
  std::byte* UploadBytes(const void* from, size_t size);
  void CopyAndWait(CopyKind kind, void* to, const void* from, size_t size);

  std::vector<Buffer> buffers_;
};

class ContextContract : public BackendTest {};

class RowKernelsContract : public BackendTest {};

// A result may differ from the reference by `absolute + relative * |reference|`.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

class ComputeKernelsContract : public BackendTest {
 protected:
  // Runs the kernel, and expects the values or the failure that ComputeReference gives, and no
  // write outside the output's elements. `operands` are the inputs and then the constants.
  void ExpectReference(const KernelSpec& spec, const std::vector<Array>& operands, Array output,
                       Tolerance tolerance = {});

  TensorView UploadArray(const Array& array) { return array.ViewAt(Upload(array.bytes())); }
};

}  // namespace larder

#endif  // LARDER_DEVICE_TESTING_CONTRACT_H_
