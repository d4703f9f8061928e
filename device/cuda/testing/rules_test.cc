// The double notices each broken rule.

#include <csignal>
#include <cstdlib>
#include <string>
#include <thread>

#include "base/testing/status_matchers.h"
#include "cublas_v2.h"
#include "device/cuda/compiler.h"
#include "device/cuda/driver.h"
#include "device/cuda/import.h"
#include "device/cuda/testing/control.h"
#include "gtest/gtest.h"

namespace larder::cuda_double {
namespace {

using cuda::Driver;
using cuda::Import;

// Thread 5 multiplies a float32 by its own number.
constexpr char kSource[] = R"(#include "device/cuda/kernels/memory.cuh"
namespace larder::cuda {
struct Arguments { DeviceAddress address; unsigned leave_before_barrier, leave_before_shuffle; };
extern "C" __global__ void __launch_bounds__(64) scale(const Arguments arguments) {
  if (threadIdx.x < arguments.leave_before_barrier) return;
  __syncthreads();
  if (threadIdx.x < arguments.leave_before_shuffle) return;
  const int lane = __shfl_xor_sync(~0U, static_cast<int>(threadIdx.x), 5);
  if (lane == 0) At<Quad<float>>(arguments.address)[0] *= threadIdx.x;
}
})";

struct Arguments {
  CUdeviceptr address = 0;
  unsigned leave_before_barrier = 0;
  unsigned leave_before_shuffle = 0;
};

class CudaDoubleTest : public ::testing::Test {
 protected:
  static constexpr size_t kSize = 32;

  void SetUp() override {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    ASSERT_NE(control_, nullptr);
    control_->Hold(true);
    const std::string folder = ::testing::TempDir() + "kernels";
    LARDER_ASSERT_OK_AND_ASSIGN(const auto compiler,
                                cuda::Compiler::Load({"libnvrtc.so.13"}, 80, {.folder = folder}));
    LARDER_ASSERT_OK_AND_ASSIGN(const std::string image, compiler.Compile({"scale", kSource}));
    Call(&Driver::retain_context, &context_, 0);
    Call(&Driver::set_context, context_);
    Call(&Driver::create_stream, &stream_, 0U);
    Call(&Driver::allocate, &memory_, kSize);
    Call(&Driver::load_module, &module_, image.data());
    Call(&Driver::get_function, &function_, module_, "scale");
  }

  void TearDown() override {
    Call(&Driver::synchronize_stream, stream_);
    Call(&Driver::unload_module, module_);
    Call(&Driver::free, memory_);
    Call(&Driver::destroy_stream, stream_);
    Call(&Driver::release_context, 0);
  }

  template <typename... Values>
  void Call(Values... values) {
    LARDER_EXPECT_OK(driver_.Call(values...));
  }

  void Queue(Arguments arguments, unsigned threads = 64, unsigned columns = 1, unsigned rows = 1) {
    void* parameters[] = {&arguments};
    Call(&Driver::launch, function_, columns, rows, 1U, threads, 1U, 1U, 0U, stream_, parameters,
         nullptr);
  }

  void Wait() { Call(&Driver::synchronize_stream, stream_); }

  Control* const control_ = FindControl();
  const Driver driver_ = Driver::Load("libcuda.so.1").value();
  CUcontext context_ = nullptr;
  CUstream stream_ = nullptr;
  CUdeviceptr memory_ = 0;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
};

TEST_F(CudaDoubleTest, RunsWorkAfterTheCallHasReturned) {
  float value = 3;
  CUevent event = nullptr;
  Call(&Driver::create_event, &event, 0U);
  Call(&Driver::upload, memory_, &value, sizeof(value), stream_);
  Queue({memory_});
  Call(&Driver::download, &value, memory_, sizeof(value), stream_);
  Call(&Driver::record_event, event, stream_);
  EXPECT_EQ(driver_.query_event.call(event), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(value, 3);

  control_->Hold(false);
  while (driver_.query_event.call(event) == CUDA_ERROR_NOT_READY) std::this_thread::yield();
  EXPECT_EQ(value, 15);
  Call(&Driver::destroy_event, event);
}

TEST_F(CudaDoubleTest, NoticesAMissingOrWrongContext) {
  EXPECT_DEATH(std::thread([&] { Wait(); }).join(), "cuStreamSynchronize with no current context");
  EXPECT_DEATH(
      {
        Call(&Driver::retain_context, &context_, 1);
        Call(&Driver::set_context, context_);
        Wait();
      },
      "another context's stream");
}

TEST_F(CudaDoubleTest, NoticesUseAfterFree) {
  Queue({memory_});
  EXPECT_DEATH((Call(&Driver::free, memory_), Wait()), "use after free, or out of bounds");
  EXPECT_DEATH((Call(&Driver::unload_module, module_), Wait()), "module is unloaded");
  EXPECT_DEATH((Call(&Driver::destroy_stream, stream_), Wait()), "stream after its release");
  EXPECT_DEATH((Call(&Driver::free, memory_), Call(&Driver::free, memory_)), "no live allocation");
  void* pinned = nullptr;
  Call(&Driver::allocate_host, &pinned, kSize, 0U);
  Call(&Driver::download, pinned, memory_, kSize, stream_);
  EXPECT_DEATH((Call(&Driver::free_host, pinned), Wait()), "use after free of pinned memory");
  Wait();
  Call(&Driver::free_host, pinned);
}

TEST_F(CudaDoubleTest, NoticesAnAddressOnTheWrongSide) {
  auto* const on_device = reinterpret_cast<char*>(memory_);
  EXPECT_EXIT(*static_cast<volatile char*>(on_device) = 1, ::testing::KilledBySignal(SIGSEGV), "");
  EXPECT_DEATH(Call(&Driver::upload, memory_, on_device, 1, stream_), "given as a host address");
  alignas(16) float on_host[4] = {};
  EXPECT_DEATH((Queue({cuda::AddressOf(on_host)}), Wait()), "not a device address");
}

TEST_F(CudaDoubleTest, NoticesMisalignmentAndOverruns) {
  Queue({memory_ + 16});
  Wait();
  EXPECT_DEATH((Queue({memory_ + 4}), Wait()), "misaligned access of 16 bytes");
  EXPECT_DEATH((Queue({memory_ + kSize}), Wait()), "out of bounds");
  EXPECT_DEATH((Call(&Driver::fill, memory_, 0, kSize + 1, stream_), Wait()), "out of bounds");
}

TEST_F(CudaDoubleTest, NoticesAnInvalidLaunchShape) {
  Queue({memory_}, 64, 2, 2);
  EXPECT_DEATH(Queue({memory_}, 96), "invalid launch shape");
  EXPECT_DEATH(Queue({memory_}, 64, 0), "invalid launch shape");
  EXPECT_DEATH(Queue({memory_}, 64, 1, 65536), "invalid launch shape");
}

TEST_F(CudaDoubleTest, NoticesThreadsThatDiverge) {
  Queue({memory_, 0, 32});
  Wait();
  EXPECT_DEATH((Queue({memory_, 1, 0}), Wait()), "part of a block reaches __syncthreads");
  EXPECT_DEATH((Queue({memory_, 0, 1}), Wait()), "part of a warp reaches a shuffle");
}

TEST_F(CudaDoubleTest, NoticesACarelessProduct) {
  struct {
    SharedLibrary library{"cuBLAS", {"libcublas.so.13"}};
    LARDER_IMPORT(create, cublasCreate);
    LARDER_IMPORT(destroy, cublasDestroy);
    LARDER_IMPORT(set_math_mode, cublasSetMathMode);
    LARDER_IMPORT(set_stream, cublasSetStream);
    LARDER_IMPORT(set_workspace, cublasSetWorkspace);
    LARDER_IMPORT(multiply, cublasSgemm);
  } blas;
  cublasHandle_t handle = nullptr;
  ASSERT_EQ(blas.create.call(&handle), CUBLAS_STATUS_SUCCESS);
  auto* const cells = reinterpret_cast<float*>(memory_);
  const auto multiply = [&](int leading_size) {
    const float one = 1;
    blas.multiply.call(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 1, 2, &one, cells, leading_size,
                       cells + 4, 2, &one, cells + 6, 2);
    Wait();
  };
  EXPECT_DEATH(multiply(2), "may use TF32");
  blas.set_math_mode.call(handle, CUBLAS_PEDANTIC_MATH);
  blas.set_workspace.call(handle, cells, kSize);
  blas.set_stream.call(handle, stream_);
  EXPECT_DEATH(multiply(2), "no workspace");
  blas.set_workspace.call(handle, cells, kSize);
  multiply(2);
  EXPECT_DEATH(multiply(1), "leading dimension");
  EXPECT_DEATH(multiply(7), "out of bounds");
  EXPECT_DEATH(TearDown(), "leak: cuBLAS handle");
  blas.destroy.call(handle);
}

TEST_F(CudaDoubleTest, NoticesALeak) {
  CUdeviceptr address = 0;
  void* pinned = nullptr;
  CUevent event = nullptr;
  EXPECT_DEATH((Call(&Driver::allocate, &address, 1), TearDown()), "leak: device allocation");
  EXPECT_DEATH((Call(&Driver::allocate_host, &pinned, 1, 0U), TearDown()), "leak: pinned");
  EXPECT_DEATH((Call(&Driver::create_event, &event, 0U), TearDown()), "leak: event");
  EXPECT_DEATH(std::exit(0), "leak: primary context");
}

}  // namespace
}  // namespace larder::cuda_double
