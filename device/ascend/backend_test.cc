#include "device/ascend/backend.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <future>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/testing/status_matchers.h"
#include "device/ascend/testing/control.h"
#include "device/testing/contract.h"

namespace larder::ascend {
namespace {

using ::absl::StatusCode;
using ::testing::HasSubstr;

constexpr int kOverflow = 207003;
constexpr int kDriverError = 507899;

INSTANTIATE_TEST_SUITE_P(Ascend, ContextContract, ::testing::Values(AscendBackend()));
INSTANTIATE_TEST_SUITE_P(Ascend, RowKernelsContract, ::testing::Values(AscendBackend()));

TEST(Ascend, SaysWhyItIsUnavailable) {
  ThreadPool pool(1);
  const Backend absent = AscendBackend({.library = "libno_such_acl.so"});
  EXPECT_THAT(absent.open(0, pool),
              StatusIs(StatusCode::kFailedPrecondition, HasSubstr("libno_such_acl.so")));
  EXPECT_THAT(absent.list(), StatusIs(StatusCode::kFailedPrecondition));
  EXPECT_THAT(AscendBackend({.library = "libm.so.6"}).list(),
              StatusIs(StatusCode::kFailedPrecondition, HasSubstr("has no aclInit")));
  EXPECT_THAT(AscendBackend().open(2, pool), StatusIs(StatusCode::kNotFound));
}

TEST(Ascend, ListsTheOtherDevicesBesideAFaultyOne) {
  FakeAclControl::Get().FailAfter("aclrtSetDevice", 0, kDriverError);
  LARDER_ASSERT_OK_AND_ASSIGN(const std::vector<DeviceInfo> devices, AscendBackend().list());
  ASSERT_EQ(devices.size(), 1);
  EXPECT_EQ(devices[0].ordinal, 1);
}

// Calls every function of ACL that the backend knows. If it succeeds, the bytes are right.
absl::Status UseEverything() {
  ThreadPool pool(1);
  LARDER_RETURN_IF_ERROR(AscendBackend().list().status());
  LARDER_ASSIGN_OR_RETURN(const Device device, AscendBackend().open(1, pool));
  Context& context = *device.context;
  LARDER_RETURN_IF_ERROR(context.AvailableMemory().status());
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<Event> event, context.CreateEvent());
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<Stream> other, context.CreateStream());
  LARDER_ASSIGN_OR_RETURN(const Buffer pinned, context.AllocateHost(128));
  LARDER_ASSIGN_OR_RETURN(const Buffer slots, context.Allocate(128));
  std::fill_n(pinned.data(), 128, std::byte{7});
  const std::vector<int64_t> order = {1, 0};
  device.row_kernels->SwapIn(*other, pinned.data(),
                             {reinterpret_cast<uintptr_t>(slots.data()), 64, order.data(), 2}, 64);
  other->Record(*event);
  event->IsReached();
  context.default_stream().Wait(*event);
  std::vector<std::byte> returned(127);
  context.default_stream().Copy(CopyKind::kDeviceToHost, returned.data(), slots.data() + 1, 127);
  LARDER_RETURN_IF_ERROR(context.default_stream().Synchronize());
  EXPECT_EQ(returned, std::vector(127, std::byte{7}));
  other->Copy(CopyKind::kDeviceToHost, pinned.data(), slots.data(), 128);  // Left under way.
  return event->Synchronize();
}

// The double aborts on whatever is leaked or released out of order on the way.
TEST(Ascend, ReportsEachFailingCallAndReleasesEverything) {
  // Their callers have no one to tell, or another way to find out.
  const std::set<std::string> silent = {"aclrtResetDevice",  "aclrtDestroyStream",
                                        "aclrtDestroyEvent", "aclrtFree",
                                        "aclrtFreeHost",     "aclrtQueryEventStatus"};
  FakeAclControl& control = FakeAclControl::Get();
  LARDER_ASSERT_OK(UseEverything());
  EXPECT_EQ(control.functions().size(), 24);
  for (const std::string& function : control.functions()) {
    int reported = 0;
    for (int successes = 0;; ++successes) {
      SCOPED_TRACE(function + " after " + std::to_string(successes));
      control.FailAfter(function, successes, kDriverError);
      const absl::Status status = UseEverything();
      ASSERT_EQ(control.device_holds(), 0);
      if (control.CancelFailure()) {
        LARDER_EXPECT_OK(status);
        EXPECT_GT(successes, 0);
        break;
      }
      if (status.ok()) continue;
      ++reported;
      EXPECT_THAT(status,
                  StatusIs(StatusCode::kInternal,
                           HasSubstr("ACL error 507899: EE507899: the double says no in acl")));
    }
    EXPECT_EQ(reported == 0, silent.contains(function)) << function;
  }
}

class AscendTest : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    pinned_ = context().AllocateHost(1024).value();
    slots_ = context().Allocate(1024).value();
    std::fill_n(pinned_.data(), pinned_.size(), std::byte{1});
  }

  void QueueCopy(Stream& on) const {
    on.Copy(CopyKind::kHostToDevice, slots_.data(), pinned_.data(), 64);
  }

  FakeAclControl& control_ = FakeAclControl::Get();
  Buffer pinned_;
  Buffer slots_;
};

INSTANTIATE_TEST_SUITE_P(Ascend, AscendTest, ::testing::Values(AscendBackend()));

TEST_P(AscendTest, OpensAFastStreamThatStopsOnFailure) {
  EXPECT_EQ(context().properties().slot_alignment, 64);
  ASSERT_EQ(control_.streams().size(), 1);
  EXPECT_EQ(control_.streams()[0].flags, 0x3);
  EXPECT_EQ(control_.streams()[0].failure_mode, 1);
}

TEST_P(AscendTest, SwapsEachRunOfSlotsWithOneAsynchronousCopy) {
  const std::vector<int64_t> slots = {4, 5, 6, 1, 0, 8, 9};
  const RowList rows = {reinterpret_cast<uintptr_t>(slots_.data()), 64, slots.data(), 7};
  for (int i = 0; i < 448; ++i) pinned_.data()[i] = static_cast<std::byte>(2 + i % 251);
  const int64_t before = control_.count("aclrtMemcpyAsync");
  const auto event = context().CreateEvent().value();
  control_.HoldCopies(true);
  device_.row_kernels->SwapIn(stream(), pinned_.data(), rows, 64);
  device_.row_kernels->SwapOut(stream(), rows, pinned_.data() + 512, 64);
  stream().Record(*event);
  EXPECT_EQ(control_.count("aclrtMemcpyAsync") - before, 2 * 4);
  EXPECT_FALSE(event->IsReached());
  EXPECT_EQ(pinned_.data()[512], std::byte{1});
  control_.HoldCopies(false);
  LARDER_ASSERT_OK(stream().Synchronize());
  EXPECT_TRUE(std::equal(pinned_.data(), pinned_.data() + 448, pinned_.data() + 512));
}

TEST_P(AscendTest, WaitsForEveryStreamBeforeItFreesOnAnyThread) {
  const auto other = context().CreateStream().value();
  control_.HoldCopies(true);
  QueueCopy(*other);
  auto freed = std::async(std::launch::async, [&] { slots_ = {}; });
  EXPECT_EQ(freed.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  control_.HoldCopies(false);
  freed.get();
  LARDER_EXPECT_OK(other->Synchronize());
}

TEST_P(AscendTest, CountsOverflowAsAWarning) {
  const auto event = context().CreateEvent().value();
  QueueCopy(stream());
  stream().Record(*event);
  control_.FailAfter("aclrtSynchronizeEvent", 0, kOverflow);
  LARDER_EXPECT_OK(event->Synchronize());
  control_.FailAfter("aclrtSynchronizeStream", 0, kOverflow);
  LARDER_EXPECT_OK(stream().Synchronize());
  EXPECT_EQ(context().overflow_warnings(), 2);
}

TEST_P(AscendTest, SkipsWorkAfterARefusedCallAndPassesTheFailureOnThroughAnEvent) {
  const auto other = context().CreateStream().value();
  const auto event = context().CreateEvent().value();
  const int64_t before = control_.count("aclrtMemcpyAsync");
  control_.FailAfter("aclrtMemcpyAsync", 0, kDriverError);
  QueueCopy(*other);
  QueueCopy(*other);
  other->Record(*event);
  stream().Wait(*event);
  QueueCopy(stream());
  EXPECT_EQ(control_.count("aclrtMemcpyAsync") - before, 1);
  for (const absl::Status& status :
       {event->Synchronize(), other->Synchronize(), stream().Synchronize()})
    EXPECT_THAT(status, StatusIs(StatusCode::kInternal, HasSubstr("aclrtMemcpyAsync")));
  QueueCopy(stream());
  LARDER_EXPECT_OK(stream().Synchronize());
}

TEST_P(AscendTest, AFaultStopsItsDeviceAndNoOther) {
  LARDER_ASSERT_OK_AND_ASSIGN(const Device second, GetParam().open(1, pool_));
  const Buffer remote = second.context->Allocate(64).value();
  control_.FailAfter(FakeAclControl::kQueuedCopy, 0, 507053);
  for (int attempt = 0; attempt < 2; ++attempt) {
    QueueCopy(stream());
    EXPECT_THAT(stream().Synchronize(), StatusIs(StatusCode::kInternal, HasSubstr("507053")));
    second.context->default_stream().Copy(CopyKind::kHostToDevice, remote.data(), pinned_.data(),
                                          64);
    LARDER_EXPECT_OK(second.context->default_stream().Synchronize());
  }
}

TEST_P(AscendTest, RunsOutOfMemoryAndOfStreams) {
  EXPECT_THAT(context().Allocate(size_t{1} << 40),
              StatusIs(StatusCode::kResourceExhausted, HasSubstr("207001")));
  control_.FailAfter("aclrtCreateStreamWithConfig", 0, 207008);
  EXPECT_THAT(context().CreateStream(), StatusIs(StatusCode::kResourceExhausted));
}

}  // namespace
}  // namespace larder::ascend
