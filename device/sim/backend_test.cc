#include "device/sim/backend.h"

#include <chrono>
#include <cmath>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/testing/status_matchers.h"
#include "device/sim/row_backend.h"
#include "device/testing/contract.h"

namespace larder {
namespace {

using ::testing::HasSubstr;

INSTANTIATE_TEST_SUITE_P(Sim, ContextContract, ::testing::Values(SimBackend()));
INSTANTIATE_TEST_SUITE_P(Sim, RowKernelsContract,
                         ::testing::Values(SimRowBackend(),
                                           SimRowBackend({.computes_on_rows = false,
                                                          .slot_alignment = 64})));
INSTANTIATE_TEST_SUITE_P(Sim, ComputeKernelsContract, ::testing::Values(SimBackend()));

class SimTest : public ::testing::Test {
 protected:
  Device Open(SimOptions options = {}) {
    options.control = control_;
    return SimBackend(std::move(options)).open(0, pool_).value();
  }

  Buffer Allocate(size_t size) const { return device_.context->Allocate(size).value(); }

  absl::Status Copy(CopyKind kind, void* to, const void* from, size_t size) {
    stream_.Copy(kind, to, from, size);
    return stream_.Synchronize();
  }

  ThreadPool pool_{1};
  const std::shared_ptr<SimControl> control_ = std::make_shared<SimControl>();
  Device device_ = Open({.memory = 1000});
  Stream& stream_ = device_.context->default_stream();
  float host_ = 3;
};

TEST_F(SimTest, HasAnyOrdinal) {
  LARDER_ASSERT_OK_AND_ASSIGN(const Device other, OpenDevice("sim:12", {SimBackend()}, pool_));
  EXPECT_EQ(other.context->properties().name, "sim:12");
  EXPECT_FALSE(other.context->properties().is_host);
  EXPECT_EQ(other.features, device_.features);
}

TEST_F(SimTest, BoundsItsMemory) {
  Buffer buffer = Allocate(600);
  EXPECT_THAT(device_.context->AvailableMemory(), IsOkAndHolds(400));
  EXPECT_THAT(device_.context->Allocate(401), StatusIs(absl::StatusCode::kResourceExhausted));
  buffer = {};
  LARDER_EXPECT_OK(device_.context->Allocate(1000));
}

TEST_F(SimTest, PoisonsFreshMemory) {
  LARDER_ASSERT_OK(Copy(CopyKind::kDeviceToHost, &host_, Allocate(4).data(), 4));
  EXPECT_TRUE(std::isnan(host_));
}

TEST_F(SimTest, TheHostFaultsOnADeviceAddress) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Buffer buffer = Allocate(4);
  EXPECT_DEATH(host_ = *reinterpret_cast<volatile float*>(buffer.data()), "");
}

TEST_F(SimTest, RefusesCopiesWithTheWrongAddresses) {
  const Buffer buffer = Allocate(8);
  std::byte* const freed = Allocate(8).data();
  const Buffer later = Allocate(8);
  float other = 0;
  EXPECT_THAT(Copy(CopyKind::kHostToDevice, &other, &host_, 4), IsRefused("no live allocation"));
  EXPECT_THAT(Copy(CopyKind::kHostToDevice, freed, &host_, 4), IsRefused("no live allocation"));
  EXPECT_THAT(Copy(CopyKind::kHostToDevice, buffer.data() + 5, &host_, 4), IsRefused("overrun"));
  EXPECT_THAT(Copy(CopyKind::kHostToDevice, buffer.data(), later.data(), 4),
              IsRefused("as a host address"));
}

TEST_F(SimTest, RefusesWorkWhoseMemoryOrKernelIsGoneWhenItRuns) {
  LARDER_ASSERT_OK_AND_ASSIGN(auto fill, device_.compute_kernels->Prepare(MapSpec{{}, {{}}}, {}));
  control_->Hold(SimCall::kLaunch);
  fill->Launch(stream_, {}, {.data = Allocate(4).data()});
  control_->Release(SimCall::kLaunch);
  EXPECT_THAT(stream_.Synchronize(), IsRefused("Map output 0"));

  const Buffer buffer = Allocate(4);
  control_->Hold(SimCall::kLaunch);
  fill->Launch(stream_, {}, {.data = buffer.data()});
  fill.reset();
  control_->Release(SimCall::kLaunch);
  EXPECT_THAT(stream_.Synchronize(), StatusIs(absl::StatusCode::kFailedPrecondition));
}

TEST_F(SimTest, ChecksAKernelsOperands) {
  const Buffer buffer = Allocate(16);
  LARDER_ASSERT_OK_AND_ASSIGN(const auto copy,
                              device_.compute_kernels->Prepare(MapSpec{{DType::kFloat32}, {}}, {}));
  const auto copy_from = [&](void* data, int64_t size, int64_t stride) {
    copy->Launch(stream_, {{data, DType::kFloat32, 1, {size}, {stride}}},
                 TensorView::Contiguous(DType::kFloat32, {2}, buffer.data() + 8));
    return stream_.Synchronize();
  };
  LARDER_EXPECT_OK(copy_from(buffer.data() + 4, 2, -1));
  EXPECT_THAT(copy_from(buffer.data(), 2, -1), IsRefused("Map input 0"));
  EXPECT_THAT(copy_from(buffer.data(), 2, 4), IsRefused("overrun"));
  EXPECT_THAT(copy_from(buffer.data() + 1, 2, 0), IsRefused("misaligned"));
  EXPECT_THAT(copy_from(&host_, 2, 0), IsRefused("host address"));
  EXPECT_THAT(copy_from(buffer.data(), 1, 1), IsRefused("the output's shape"));
  EXPECT_THAT(device_.compute_kernels->Prepare(
                  DenseSpec{}, {TensorView::Contiguous(DType::kFloat32, {1, 1}, &host_)}),
              IsRefused("Dense constant 0"));
}

TEST_F(SimTest, ChecksRowsAndBags) {
  const std::vector<int64_t> numbers = {0, 1, 2, kNoRow};
  const Buffer list = Allocate(32);
  const Buffer table = Allocate(8);
  const Buffer output = Allocate(8);
  LARDER_ASSERT_OK(Copy(CopyKind::kHostToDevice, list.data(), numbers.data(), 32));
  const auto* ids = reinterpret_cast<const int64_t*>(list.data());
  const auto base = reinterpret_cast<uintptr_t>(table.data());
  const auto pool = [&](const int64_t* indices, const int64_t* starts, int64_t bags) {
    device_.row_kernels->Pool(stream_, {{.rows = {base, 4, indices, 2},
                                         .width = 1,
                                         .bag_starts = starts,
                                         .bag_count = bags,
                                         .output = reinterpret_cast<float*>(output.data()),
                                         .output_stride = 1}});
    return stream_.Synchronize();
  };
  LARDER_EXPECT_OK(pool(ids, ids, 2));
  EXPECT_THAT(pool(numbers.data(), ids, 2), IsRefused("row list"));
  EXPECT_THAT(pool(ids + 1, ids, 2), IsRefused("row 1"));
  EXPECT_THAT(pool(ids, ids + 2, 2), IsRefused("bags"));
  EXPECT_THAT(pool(ids, nullptr, 3), IsRefused("bags"));
  EXPECT_THAT(pool(ids, ids, 3), IsRefused("output"));
  device_.row_kernels->SwapIn(stream_, output.data(), {base, 4, ids + 3, 1}, 4);
  EXPECT_THAT(stream_.Synchronize(), IsRefused("kNoRow"));
}

TEST_F(SimTest, RefusesToSwapAMisalignedSlot) {
  const Device bare = Open({.computes_on_rows = false, .slot_alignment = 64});
  EXPECT_EQ(bare.compute_kernels, nullptr);
  const Buffer slots = bare.context->Allocate(128).value();
  const int64_t offset = 32;
  bare.row_kernels->SwapOut(bare.context->default_stream(),
                            {reinterpret_cast<uintptr_t>(slots.data()), 1, &offset, 1},
                            reinterpret_cast<std::byte*>(&host_), sizeof(host_));
  EXPECT_THAT(bare.context->default_stream().Synchronize(), IsRefused("misaligned"));
}

TEST_F(SimTest, AHeldStreamHoldsThoseThatWaitForItButNoOthers) {
  const Buffer buffer = Allocate(4);
  const auto waiting = device_.context->CreateStream().value();
  const auto independent = device_.context->CreateStream().value();
  const auto copied = device_.context->CreateEvent().value();
  const auto passed = device_.context->CreateEvent().value();
  control_->Hold(SimCall::kCopy);
  stream_.Copy(CopyKind::kDeviceToHost, &host_, buffer.data(), 4);
  stream_.Record(*copied);
  waiting->Wait(*copied);
  waiting->Record(*passed);
  control_->AwaitHeld(SimCall::kCopy);
  device_.row_kernels->Pool(*independent, {});
  LARDER_EXPECT_OK(independent->Synchronize());
  EXPECT_FALSE(passed->IsReached());
  EXPECT_EQ(host_, 3);
  EXPECT_EQ(control_->count(SimCall::kCopy), 0);

  control_->Release(SimCall::kCopy);
  LARDER_EXPECT_OK(passed->Synchronize());
  EXPECT_TRUE(std::isnan(host_));
  EXPECT_EQ(control_->count(SimCall::kCopy), 1);
}

TEST_F(SimTest, InjectsFaultsAndRecovers) {
  control_->FailAfter(SimCall::kAllocate, 1, 2);
  const Buffer buffer = Allocate(4);
  EXPECT_THAT(device_.context->Allocate(4), StatusIs(absl::StatusCode::kResourceExhausted));
  EXPECT_THAT(device_.context->Allocate(4), StatusIs(absl::StatusCode::kResourceExhausted));
  LARDER_EXPECT_OK(device_.context->Allocate(4));
  EXPECT_EQ(control_->fault_count(SimCall::kAllocate), 2);

  control_->FailAfter(SimCall::kLaunch, 0);
  control_->FailAfter(SimCall::kCopy, 0);
  device_.row_kernels->Pool(stream_, {});
  for (const char* cause : {"launch", "copy"}) {
    EXPECT_THAT(Copy(CopyKind::kDeviceToHost, &host_, buffer.data(), 4),
                StatusIs(absl::StatusCode::kInternal, HasSubstr(cause)));
  }
  EXPECT_EQ(host_, 3);
  LARDER_EXPECT_OK(Copy(CopyKind::kDeviceToHost, &host_, buffer.data(), 4));
}

TEST_F(SimTest, CopiesTakeAtLeastTheirDelay) {
  using std::chrono_literals::operator""ms;
  const Device slow = Open({.copy_delay = 10ms, .copy_bytes_per_second = 200});
  const Buffer buffer = slow.context->Allocate(4).value();
  const auto start = std::chrono::steady_clock::now();
  slow.context->default_stream().Copy(CopyKind::kHostToDevice, buffer.data(), &host_, 4);
  LARDER_EXPECT_OK(slow.context->default_stream().Synchronize());
  EXPECT_TRUE(std::chrono::steady_clock::now() - start >= 29ms);
}

TEST_F(SimTest, MayLackKernels) {
  const Device bare = Open({.compute_kernels = false});
  EXPECT_EQ(bare.compute_kernels, nullptr);
  EXPECT_NE(bare.features, device_.features);

  const Device partial = Open({.unsupported = {"Softmax", "Erf"}});
  ComputeKernels& kernels = *partial.compute_kernels;
  EXPECT_EQ(partial.features, "sim without Erf,Softmax");
  EXPECT_TRUE(kernels.Supports(MapSpec{{DType::kFloat32}, {{.op = MapOp::kExp}}}));
  EXPECT_FALSE(kernels.Supports(MapSpec{{DType::kFloat32}, {{.op = MapOp::kErf}}}));
  EXPECT_THAT(kernels.Prepare(SoftmaxSpec{}, {}),
              StatusIs(absl::StatusCode::kUnimplemented, HasSubstr("Softmax")));
}

}  // namespace
}  // namespace larder
