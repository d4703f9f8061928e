// Steps over several tables at once, and writable tables that are resident.

#include <atomic>
#include <chrono>
#include <cmath>
#include <future>
#include <thread>

#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "device/ascend/testing/control.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/embeddings.h"
#include "ps/store/rocksdb/rocksdb_tables.h"
#include "ps/testing/rig.h"

namespace larder::ps {
namespace {

using ::absl::StatusCode;
using ::testing::HasSubstr;

constexpr int64_t kRows = 50;
constexpr int64_t kWidth = 2;

// Two pattern tables, "a" and "b", on a device with a cache of some size.
class StepTest : public ::testing::TestWithParam<std::tuple<const char*, const char*>> {
 protected:
  void Open(bool with_base = true) {
    embeddings_.reset();
    RocksDbTablesOptions options;
    for (const char* name : {"a", "b"}) {
      options.tables.push_back({{.name = name, .rows = kRows, .width = kWidth},
                                with_base ? PatternStore(kRows, kWidth) : nullptr});
    }
    embeddings_ =
        Embeddings::OpenToWrite(*rig_.cache, OpenRocksDbTables(folder_.path(), options).value())
            .value();
  }

  Table& table(size_t index) const { return embeddings_->table(index).table(); }

  // Adds one to every element of both tables.
  absl::Status AddOne() const {
    const std::vector<float> values(kRows * kWidth, -1);
    return embeddings_->ApplyGradients(
        {{.table = 0, .ids = all_, .values = values}, {.table = 1, .ids = all_, .values = values}},
        Optimizer::Sgd(1));
  }

  void ExpectSteps(int64_t steps) const {
    std::vector<float> expected = PatternRows(all_, kWidth);
    for (float& value : expected) value += static_cast<float>(steps);
    for (const size_t i : {0, 1}) {
      EXPECT_THAT(rig_.Gather(table(i), all_), IsOkAndHolds(expected));
      EXPECT_EQ(embeddings_->table(i).steps(), steps);
    }
  }

  const std::vector<int64_t> all_ = IdRange(0, kRows);
  const TempFolder folder_;
  const Rig rig_{std::get<0>(GetParam()), std::get<1>(GetParam())};
  std::unique_ptr<Embeddings> embeddings_;
};

INSTANTIATE_TEST_SUITE_P(All, StepTest,
                         ::testing::Combine(::testing::Values("cpu", "padded", "holder"),
                                            ::testing::Values("700", "1MiB")),
                         [](const auto& info) {
                           return std::string(std::get<0>(info.param)) + std::get<1>(info.param);
                         });

TEST_P(StepTest, RefusesABadPartAndLeavesEveryTableAsItWas) {
  Open();
  const std::vector<float> values = {1, 2, 3, 3e38F};
  const auto step = [&](TableGradients second) {
    if (second.values.empty()) second.values = values;
    return embeddings_->ApplyGradients({{.ids = {3}, .values = values}, second}, Optimizer::Sgd(1));
  };
  for (const absl::Status& status :
       {step({.table = 1, .ids = {0, 1, 2}}), step({.table = 1, .ids = {0, 1}, .stride = 3}),
        step({.table = 1, .ids = {0}, .stride = -1}),
        step({.table = 1, .ids = {0}, .sources = {2}}),
        step({.table = 1, .ids = {0}, .sources = {-1}}),
        step({.table = 1, .ids = {0, 1}, .sources = {0}}),
        step({.table = 1, .ids = {0, 1}, .factors = {1}}),
        step({.table = 1, .ids = {0}, .factors = {NAN}}),
        step({.table = 1, .ids = {7, 7}, .sources = {1, 1}})}) {
    EXPECT_THAT(status, StatusIs(StatusCode::kInvalidArgument, HasSubstr("table 'b'")));
  }
  EXPECT_THAT(step({.table = 2}), StatusIs(StatusCode::kInvalidArgument));
  EXPECT_THAT(step({.table = 1, .ids = {kRows}}), StatusIs(StatusCode::kOutOfRange));
  ExpectSteps(0);
}

// The fault lasts, so that the first attempt to undo or to finish the step fails too.
TEST_P(StepTest, HappensWhollyOrNotAtAllWhereverTheDeviceFails) {
  Open();
  int64_t steps = 0;
  for (const SimCall call : {SimCall::kAllocate, SimCall::kCopy, SimCall::kLaunch}) {
    for (int64_t successes = 0, faults = -1; faults < rig_.control->fault_count(call);
         ++successes) {
      faults = rig_.control->fault_count(call);
      rig_.control->FailAfter(call, successes, 1000);
      if (AddOne().ok()) ++steps;
      rig_.control->FailAfter(call, 0, 0);
      ExpectSteps(steps);
    }
  }
  EXPECT_GE(steps, 3);
}

TEST_P(StepTest, IsResidentIfItFitsAndGoesBackToItsCheckpoint) {
  Open();
  EXPECT_EQ(table(0).resident(), std::string_view(std::get<1>(GetParam())) == "1MiB");
  LARDER_ASSERT_OK(AddOne());
  LARDER_ASSERT_OK(embeddings_->Checkpoint());
  LARDER_ASSERT_OK(embeddings_->Checkpoint());
  EXPECT_EQ(table(0).stats().writebacks, kRows);
  LARDER_ASSERT_OK(AddOne());
  LARDER_ASSERT_OK(embeddings_->Flush());
  Open();
  ExpectSteps(2);
  LARDER_ASSERT_OK(embeddings_->Restore());
  ExpectSteps(1);
}

TEST_P(StepTest, ForgetsARowThatTheCheckpointLacks) {
  Open(/*with_base=*/false);
  LARDER_ASSERT_OK(embeddings_->Checkpoint());
  LARDER_ASSERT_OK(embeddings_->table(0).Assign(all_, PatternRows(all_, kWidth)));
  LARDER_ASSERT_OK(embeddings_->Flush());
  Open(/*with_base=*/false);
  LARDER_EXPECT_OK(rig_.Gather(table(0), {4}));
  LARDER_ASSERT_OK(embeddings_->Restore());
  EXPECT_THAT(rig_.Gather(table(0), {4}), StatusIs(StatusCode::kNotFound));
}

TEST_P(StepTest, AThreadWithALeaseReadsPastAWaitingCheckpointAndCannotWrite) {
  Open();
  Stream& stream = rig_.device.context->default_stream();
  Workspace workspace;
  LARDER_ASSERT_OK_AND_ASSIGN(Lease lease,
                              rig_.cache->Acquire({{&table(0), all_}}, stream, workspace));
  LARDER_ASSERT_OK(stream.Synchronize());
  auto checkpoint = std::async(std::launch::async, [&] { return embeddings_->Checkpoint(); });
  for (int round = 0; round < 10; ++round) {
    EXPECT_EQ(checkpoint.wait_for(std::chrono::milliseconds(2)), std::future_status::timeout);
    ExpectSteps(0);
  }
  for (const absl::Status& status : {AddOne(), embeddings_->table(1).Assign({0}, {1, 1}),
                                     embeddings_->Flush(), embeddings_->Restore().status()}) {
    EXPECT_THAT(status, StatusIs(StatusCode::kFailedPrecondition, HasSubstr("leases")));
  }
  lease = {};
  LARDER_EXPECT_OK(checkpoint.get());
  LARDER_EXPECT_OK(AddOne());
}

// Another table's lookups take memory from the changed rows, and write them back as they do.
TEST(StepBesideLookups, LosesNoChangeWhileItsTableIsResized) {
  for (const char* device : {"cpu", "sim"}) {
    const TempFolder folder;
    const Rig rig(device, "8000", "2000");
    const auto base = PatternStore(2000, kWidth);
    const auto embeddings =
        Embeddings::OpenToWrite(
            *rig.cache,
            OpenRocksDbTables(folder.path(), {.tables = {{base->schema(), base}}}).value())
            .value();
    EmbeddingTable& table = embeddings->table(0);
    const std::vector<int64_t> ids = IdRange(0, 400);
    std::vector<float> expected = PatternRows(ids, kWidth);
    LARDER_ASSERT_OK(table.Assign(ids, expected));
    std::atomic<int> visits = 0;
    const std::jthread visitor([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++visits) {
        const auto other = rig.Add(PatternStore(2000, kWidth));
        for (int pass = 0; pass < 3; ++pass) LARDER_EXPECT_OK(rig.Gather(*other, ids));
      }
    });
    for (int step = 0; step < 40 || (table.stats().evictions == 0 && visits < 10'000); ++step) {
      table.Prefetch(ids);
      ASSERT_TRUE(rig.Gather(table.table(), ids).value() == expected) << device << " " << step;
      LARDER_ASSERT_OK(
          table.ApplyGradients(ids, std::vector<float>(expected.size(), -1), Optimizer::Sgd(1)));
      for (float& value : expected) ++value;
    }
    EXPECT_GT(table.stats().evictions, 0);
  }
}

// Rows of 8 bytes would break ACL's rule for asynchronous copies, unless they were padded.
TEST(StepOnAscend, MovesRowsOnlyInAsynchronousCopies) {
  const ascend::FakeAclControl& acl = ascend::FakeAclControl::Get();
  const int64_t synchronous = acl.count("aclrtMemcpy");
  for (const char* size : {"700", "1MiB"}) {
    const TempFolder folder;
    const Rig rig("ascend", size);
    const auto base = PatternStore(kRows, kWidth);
    const auto embeddings =
        Embeddings::OpenToWrite(
            *rig.cache,
            OpenRocksDbTables(folder.path(), {.tables = {{base->schema(), base}}}).value())
            .value();
    EmbeddingTable& table = embeddings->table(0);
    const std::vector<int64_t> all = IdRange(0, kRows);
    const int64_t before = acl.count("aclrtMemcpyAsync");
    LARDER_ASSERT_OK(table.ApplyGradients(all, PatternRows(all, kWidth), Optimizer::Sgd(2)));
    LARDER_ASSERT_OK(embeddings->Flush());
    EXPECT_THAT(rig.Gather(table.table(), {0}), IsOkAndHolds(std::vector<float>{-1, -2}));
    EXPECT_THAT(acl.count("aclrtMemcpyAsync") - before,
                ::testing::AllOf(::testing::Gt(0), ::testing::Lt(kRows)));
  }
  EXPECT_EQ(acl.count("aclrtMemcpy"), synchronous);
}

}  // namespace
}  // namespace larder::ps
