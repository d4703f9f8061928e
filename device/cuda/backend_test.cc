#include "device/cuda/backend.h"

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/status.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "device/cuda/testing/control.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr DType kFloat = DType::kFloat32;
constexpr size_t kMebibyte = size_t{1} << 20;

class CudaTest : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(control_, nullptr); }

  Device Open(CudaOptions options = {}, int ordinal = 0) {
    return CudaBackend(std::move(options)).open(ordinal, pool_).value();
  }

  // How many such calls `work` makes.
  template <typename Work>
  int64_t Calls(const char* prefix, const Work& work) {
    const int64_t before = control_->CountCalls(prefix);
    work();
    return control_->CountCalls(prefix) - before;
  }

  cuda_double::Control* const control_ = cuda_double::FindControl();
  ThreadPool pool_{1};
};

template <typename T>
Buffer Upload(Context& context, const std::vector<T>& values) {
  Buffer buffer = context.Allocate(values.size() * sizeof(T)).value();
  Stream& stream = context.default_stream();
  stream.Copy(CopyKind::kHostToDevice, buffer.data(), values.data(), buffer.size());
  LARDER_EXPECT_OK(stream.Synchronize());
  return buffer;
}

std::vector<float> Download(Context& context, const Buffer& buffer) {
  std::vector<float> values(buffer.size() / sizeof(float));
  Stream& stream = context.default_stream();
  stream.Copy(CopyKind::kDeviceToHost, values.data(), buffer.data(), buffer.size());
  LARDER_EXPECT_OK(stream.Synchronize());
  return values;
}

TEST_F(CudaTest, ListsAndOpensEachGpu) {
  LARDER_ASSERT_OK_AND_ASSIGN(const std::vector<DeviceInfo> devices, CudaBackend().list());
  ASSERT_EQ(devices.size(), 2);
  EXPECT_EQ(devices[1].ordinal, 1);
  EXPECT_EQ(devices[1].description, "Test double 90, sm_90");
  EXPECT_EQ(devices[1].memory, 2048 * kMebibyte);
  EXPECT_EQ(Open({}, 1).context->properties().name, "cuda:1");
  EXPECT_THAT(OpenDevice("cuda:2", {CudaBackend()}, pool_),
              StatusIs(absl::StatusCode::kNotFound, HasSubstr("the last is cuda:1")));
}

TEST_F(CudaTest, NamesWhatIsMissing) {
  const auto expect_refusal = [&](const CudaOptions& options, const char* what, const char* why) {
    const auto refusal =
        StatusIs(absl::StatusCode::kFailedPrecondition, AllOf(HasSubstr(what), HasSubstr(why)));
    EXPECT_THAT(CudaBackend(options).list(), refusal);
    EXPECT_THAT(CudaBackend(options).open(0, pool_), refusal);
  };
  expect_refusal({.driver_library = "libabsent.so"}, "NVIDIA's driver", "libabsent.so");
  expect_refusal({.nvrtc_library = "libabsent.so"}, "NVRTC", "libabsent.so");
  expect_refusal({.cublas_library = "libabsent.so"}, "cuBLAS", "libabsent.so");
  expect_refusal({.cublas_library = "libm.so.6"}, "as cuBLAS", "has no cublasGetStatusName");
}

TEST_F(CudaTest, KeepsCompiledKernelsForEachArchitecture) {
  const TempFolder folder;
  const auto compiles = [&](int ordinal) {
    return Calls("nvrtcCompileProgram", [&] { Open({.cache_dir = folder.path()}, ordinal); });
  };
  EXPECT_EQ(compiles(0), 3);
  EXPECT_EQ(compiles(0), 0);
  EXPECT_EQ(compiles(1), 3);
  for (const std::string& entry : folder.List()) folder.Write(entry, "damaged");
  EXPECT_EQ(compiles(1), 3);
}

TEST_F(CudaTest, ReusesFreedMemoryAndKeepsNoMoreThanItsLimit) {
  const Device device = Open({.kept_bytes = 3 * kMebibyte});
  Context& context = *device.context;
  const size_t available = context.AvailableMemory().value();
  const auto use = [&](size_t size) {
    LARDER_EXPECT_OK(context.Allocate(size));
    LARDER_EXPECT_OK(context.AllocateHost(size));
  };
  use(kMebibyte);
  EXPECT_EQ(Calls("cuMem", [&] { use(kMebibyte - 1000); }), 0);
  EXPECT_EQ(Calls("cuMemAlloc", [&] { use(kMebibyte / 2); }), 1);
  EXPECT_THAT(context.AvailableMemory(), IsOkAndHolds(available));
  EXPECT_EQ(Calls("cuMemFree", [&] { use(4 * kMebibyte); }), 2);
  EXPECT_EQ(Calls("cuMemFree", [&] { use(3 * kMebibyte); }), 4);

  const Buffer held = context.Allocate(kMebibyte).value();
  EXPECT_EQ(Calls("cuMemFree",
                  [&] {
                    EXPECT_THAT(
                        context.Allocate(available),
                        StatusIs(absl::StatusCode::kResourceExhausted, HasSubstr("cuMemAlloc_v2")));
                  }),
            1);
}

TEST_F(CudaTest, UsesItsOwnContextWhicheverIsCurrent) {
  Device first = Open();
  const Device second = Open({}, 1);
  const auto round_trip = [&] {
    EXPECT_THAT(Download(*first.context, Upload<float>(*first.context, {1, 2})), ElementsAre(1, 2));
  };
  LARDER_ASSERT_OK(second.context->MakeCurrent());
  round_trip();
  std::thread(round_trip).join();
  std::thread([&] { const Device last_owner = std::move(first); }).join();
}

TEST_F(CudaTest, PoolsManyTablesInFewLaunches) {
  const Device device = Open();
  Context& context = *device.context;
  const Buffer table = Upload<float>(context, {10, 20, 30});
  const Buffer ids = Upload<int64_t>(context, {0, 1, 2});
  for (const auto& [tables, launches] : {std::pair{26, 1}, {39, 1}, {40, 2}, {100, 3}}) {
    const Buffer output = Upload(context, std::vector<float>(tables));
    std::vector<PoolTask> tasks;
    std::vector<float> expected;
    for (int i = 0; i < tables; ++i) {
      tasks.push_back({.rows = {reinterpret_cast<uintptr_t>(table.data()), sizeof(float),
                                reinterpret_cast<const int64_t*>(ids.data()) + i % 3, 1},
                       .width = 1,
                       .bag_count = 1,
                       .output = reinterpret_cast<float*>(output.data()) + i});
      expected.push_back(static_cast<float>(10 + i % 3 * 10));
    }
    EXPECT_EQ(Calls("cuLaunch", [&] { device.row_kernels->Pool(context.default_stream(), tasks); }),
              launches);
    EXPECT_EQ(Download(context, output), expected);
  }
}

TEST_F(CudaTest, ReportsTheFirstOfManyBadIndices) {
  const Device device = Open();
  Context& context = *device.context;
  std::vector<int64_t> indices(50000);
  for (size_t i = 2001; i < indices.size(); ++i) indices[i] = static_cast<int64_t>(i);
  const Buffer input = Upload(context, indices);
  const Buffer output = context.Allocate(input.size()).value();
  const auto vector = [](int64_t size, const Buffer& buffer) {
    return TensorView::Contiguous(DType::kInt64, {size}, buffer.data());
  };
  const auto gather = device.compute_kernels->Prepare(GatherSpec{DType::kInt64}, {}).value();
  gather->Launch(context.default_stream(), {vector(7, input), vector(50000, input)},
                 vector(50000, output));
  EXPECT_EQ(context.default_stream().Synchronize(),
            absl::OutOfRangeError("index 2001 is out of range for an axis of size 7"));
}

TEST_F(CudaTest, ThreadsShareKernelsMemoryAndAnEvent) {
  const Device device = Open({.kept_bytes = 1024});
  Context& context = *device.context;
  const Buffer input = Upload<float>(context, {1, 2, 3, 4});
  const auto matrix = [](const Buffer& buffer) {
    return TensorView::Contiguous(kFloat, {2, 2}, buffer.data());
  };
  const std::unique_ptr<Event> event = context.CreateEvent().value();
  ThreadPool(4).ParallelFor(40, [&](int64_t) {
    const auto dense = device.compute_kernels->Prepare(DenseSpec{}, {matrix(input)}).value();
    const Buffer output = context.Allocate(input.size()).value();
    const std::unique_ptr<Stream> stream = context.CreateStream().value();
    std::vector<float> results(4);
    stream->Wait(*event);
    dense->Launch(*stream, {matrix(input)}, matrix(output));
    stream->Record(*event);
    stream->Copy(CopyKind::kDeviceToHost, results.data(), output.data(), output.size());
    LARDER_EXPECT_OK(event->Synchronize());
    LARDER_EXPECT_OK(stream->Synchronize());
    EXPECT_THAT(results, ElementsAre(7, 10, 15, 22));
  });
}

// Uses every function that the backend imports, but for those that describe errors.
absl::StatusOr<std::vector<float>> UseEverything(const Backend& backend, ThreadPool& pool) {
  struct Data {
    int64_t ids[2] = {1, 0};
    float table[4] = {1, 2, 3, 4};
    float cells[4][4] = {};
  };
  LARDER_ASSIGN_OR_RETURN(const Device device, backend.open(0, pool));
  Context& context = *device.context;
  LARDER_RETURN_IF_ERROR(context.MakeCurrent());
  LARDER_RETURN_IF_ERROR(context.AvailableMemory().status());
  LARDER_ASSIGN_OR_RETURN(const Buffer pinned, context.AllocateHost(sizeof(Data)));
  LARDER_ASSIGN_OR_RETURN(const Buffer memory, context.Allocate(sizeof(Data)));
  LARDER_ASSIGN_OR_RETURN(const auto event, context.CreateEvent());
  LARDER_ASSIGN_OR_RETURN(const auto other, context.CreateStream());
  const Data* const host = new (pinned.data()) Data;
  auto* const data = reinterpret_cast<Data*>(memory.data());
  const auto matrix = [](float* start) { return TensorView::Contiguous(kFloat, {2, 2}, start); };
  const auto batch = [](float* start) { return TensorView::Contiguous(kFloat, {4, 1, 1}, start); };

  other->Copy(CopyKind::kHostToDevice, data, host, sizeof(Data));
  other->Record(*event);
  event->IsReached();
  LARDER_RETURN_IF_ERROR(event->Synchronize());
  ComputeKernels& kernels = *device.compute_kernels;
  LARDER_ASSIGN_OR_RETURN(const auto dense,
                          kernels.Prepare(DenseSpec{.relu = true}, {matrix(data->table)}));
  LARDER_ASSIGN_OR_RETURN(const auto gather, kernels.Prepare(GatherSpec{}, {}));
  LARDER_ASSIGN_OR_RETURN(const auto product, kernels.Prepare(MatMulSpec{}, {}));

  const RowList rows = {reinterpret_cast<uintptr_t>(data->table), 8, data->ids, 2};
  device.row_kernels->Pool(
      *other,
      {{.rows = rows, .width = 2, .bag_count = 2, .output = data->cells[0], .output_stride = 2}});
  other->Record(*event);
  Stream& stream = context.default_stream();
  stream.Wait(*event);
  dense->Launch(stream, {matrix(data->cells[0])}, matrix(data->cells[1]));
  gather->Launch(stream, {matrix(data->cells[1]), {data->ids, DType::kInt64, 2, {2, 2}, {1, 0}}},
                 matrix(data->cells[2]));
  product->Launch(stream, {batch(data->cells[2]), batch(data->table)}, batch(data->cells[3]));
  stream.Copy(CopyKind::kDeviceToDevice, data->table, data->cells[3], sizeof(data->table));
  stream.Copy(CopyKind::kDeviceToHost, pinned.data(), data, sizeof(Data));
  LARDER_RETURN_IF_ERROR(stream.Synchronize());
  return std::vector<float>(host->table, host->table + 4);
}

// The double aborts on a leak or a use after free.
TEST_F(CudaTest, SurvivesTheFailureOfEachCall) {
  const Backend backend = CudaBackend({.kept_bytes = 0});
  std::set<std::string> reported;
  std::set<std::string> harmless;
  for (int64_t skipped = 0;; ++skipped) {
    control_->Fail("", skipped);
    absl::StatusOr<std::vector<float>> result;
    // A new thread has no context.
    std::thread([&] { result = UseEverything(backend, pool_); }).join();
    const std::string function(control_->EndFault());
    SCOPED_TRACE(function);
    (result.ok() ? harmless : reported).insert(function);
    if (result.ok()) {
      ASSERT_THAT(*result, ElementsAre(7, 20, 45, 88));
    } else {
      ASSERT_THAT(result.status().message(), HasSubstr(function + ": "));
    }
    if (function.empty()) break;
  }
  EXPECT_THAT(reported, ::testing::IsSupersetOf({"cuInit", "nvrtcCompileProgram", "cuMemAlloc_v2",
                                                 "cuLaunchKernel", "cuStreamWaitEvent",
                                                 "cublasSgemm_v2", "cublasSgemmStridedBatched"}));
  // Only what asks or cleans up may fail unreported.
  EXPECT_THAT(harmless, ::testing::Each(::testing::ContainsRegex(
                            "^$|Destroy|Free|Release|Unload|(Get|Pop)Current|Query|StreamSync")));
}

}  // namespace
}  // namespace larder
