// Tests of the parts of a stage, each by itself, and of a stage and a head between queues that the
// test owns. A test loses a message by never pushing it, or by popping and discarding it.

#include "flow/sched/stage/stage.h"

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "base/testing/status_matchers.h"
#include "flow/sched/plugin/loader.h"
#include "flow/sched/queues/queue.h"
#include "flow/sched/stage/head.h"
#include "flow/sched/stage/merger.h"
#include "flow/sched/stage/router.h"
#include "flow/sched/testing/toys.h"
#include "flow/tensors.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::sched {
namespace {

using ::absl::StatusCode;
using std::chrono::milliseconds;
using ::testing::ElementsAre;
using ::testing::Optional;

constexpr Clock::time_point kStart{};

// ids, weights and the offsets into both.
Signature BagSignature(bool has_end, DType offsets = DType::kInt64) {
  return {.inputs = {{"ids", DType::kInt64, {{}}},
                     {"weights", DType::kInt64, {{}}},
                     {"offsets", offsets, {{}}}},
          .bags = {{2, 0, has_end}, {2, 1, has_end}},
          .independent_rows = true};
}

Merger::Tensors Bags(const Numbers& ids, const Numbers& offsets) {
  return {TensorOf(ids), TensorOf(ids), TensorOf(offsets)};
}

TEST(MergerTest, RebasesOffsets) {
  const Merger merger(BagSignature(false), 8);
  const Merger::Tensors a = Bags({1, 2, 3}, {0, 2}), b = Bags({}, {0}), c = Bags({4}, {0, 0, 1});
  EXPECT_THAT(merger.MergeableRows(c), Optional(3));
  LARDER_ASSERT_OK_AND_ASSIGN(const Merger::Tensors merged, merger.Merge({&a, &b, &c}));
  EXPECT_THAT(NumbersOf(merged[1]), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(NumbersOf(merged[2]), ElementsAre(0, 2, 3, 3, 3, 4));
}

TEST(CutRows, UndoesAMerge) {
  const Merger::Tensors open = Bags({1, 2, 3, 4}, {0, 2, 3, 3});
  LARDER_ASSERT_OK_AND_ASSIGN(Merger::Tensors part, CutRows(BagSignature(false), open, 1, 4));
  EXPECT_THAT(NumbersOf(part[1]), ElementsAre(3, 4));
  EXPECT_THAT(NumbersOf(part[2]), ElementsAre(0, 1, 1));
  LARDER_ASSERT_OK_AND_ASSIGN(part, CutRows(BagSignature(true), open, 1, 2));
  EXPECT_THAT(NumbersOf(part[0]), ElementsAre(3));
  EXPECT_THAT(NumbersOf(part[2]), ElementsAre(0, 1));
  for (const Numbers& offsets : {Numbers{0, 5}, {1, 0}, {-1, 0}})
    EXPECT_FALSE(CutRows(BagSignature(false), Bags({1, 2}, offsets), 0, 1).ok());
}

TEST(MergerTest, KeepsOnlyTheLastEnd) {
  const Merger merger(BagSignature(true, DType::kInt32), 8);
  const Merger::Tensors a = {TensorOf({1, 2}), TensorOf({1, 2}),
                             Tensor::Of<int32_t>({3}, {0, 1, 2})};
  EXPECT_THAT(merger.MergeableRows(a), Optional(2));
  EXPECT_THAT(merger.Merge({&a, &a})->back().values<int32_t>(), ElementsAre(0, 1, 2, 3, 4));
}

TEST(MergerTest, LeavesAloneWhatCouldReachIntoANeighbour) {
  const Merger open(BagSignature(false), 4);
  for (const Numbers& offsets : {Numbers{1}, {0, 3}, {0, 2, 1}, {-1}, {}, {0, 0, 0, 0}}) {
    EXPECT_EQ(open.MergeableRows(Bags({1, 2}, offsets)), std::nullopt);
  }
  EXPECT_EQ(open.MergeableRows({TensorOf({1, 2}), TensorOf({1}), TensorOf({0})}), std::nullopt);
  EXPECT_EQ(Merger(BagSignature(true), 4).MergeableRows(Bags({1, 2}, {0, 1})), std::nullopt);

  Signature two = {.inputs = {{"a", DType::kInt64, {{}}}, {"b", DType::kInt64, {{}}}},
                   .independent_rows = true};
  EXPECT_EQ(Merger(two, 4).MergeableRows({TensorOf({1}), TensorOf({1, 2})}), std::nullopt);
  EXPECT_THAT(Merger(two, 4).MergeableRows({TensorOf({1}), TensorOf({1})}), Optional(1));
  Signature squeezing = two;
  squeezing.squeezes_one_row = true;
  EXPECT_EQ(Merger(squeezing, 4).MergeableRows({TensorOf({1}), TensorOf({1})}), std::nullopt);
  EXPECT_THAT(Merger(squeezing, 4).MergeableRows({TensorOf({1, 2}), TensorOf({1, 2})}),
              Optional(2));
  Signature fixed = two;
  fixed.inputs[1].axes[0].size = 1;
  EXPECT_EQ(Merger(fixed, 4).MergeableRows({TensorOf({1}), TensorOf({1})}), std::nullopt);
  two.independent_rows = false;
  EXPECT_EQ(Merger(two, 4).MergeableRows({TensorOf({1}), TensorOf({1})}), std::nullopt);
}

TEST(MergerTest, JoinsAlongRowAxesIfTheSharedInputsAreEqual) {
  const Merger merger({.inputs = {{.type = DType::kInt64, .axes = {{}, {}}, .row_axis = 1},
                                  {.type = DType::kInt64, .row_axis = std::nullopt}},
                       .independent_rows = true},
                      8);
  const Tensor k = Tensor::Of<int64_t>({}, {5});
  const Merger::Tensors a = {Tensor::Of<int64_t>({2, 2}, {1, 2, 3, 4}), k};
  const Merger::Tensors b = {Tensor::Of<int64_t>({2, 1}, {8, 9}), k};
  EXPECT_THAT(merger.MergeableRows(b), Optional(1));
  EXPECT_TRUE(merger.Match(a, b));
  EXPECT_FALSE(merger.Match(a, {b[0], Tensor::Of<int64_t>({}, {6})}));
  EXPECT_FALSE(merger.Match(a, {Tensor::Of<int64_t>({1, 2}, {8, 9}), k}));
  LARDER_ASSERT_OK_AND_ASSIGN(const Merger::Tensors merged, merger.Merge({&a, &b}));
  EXPECT_THAT(merged[0].shape(), ElementsAre(2, 3));
  EXPECT_THAT(NumbersOf(merged[0]), ElementsAre(1, 2, 8, 3, 4, 9));
  EXPECT_THAT(NumbersOf(merged[1]), ElementsAre(5));
}

TEST(MergerTest, JoinsStackedOffsetsAndLengths) {
  Signature signature = {.inputs = {{"a", DType::kInt64, {{}}},
                                    {"b", DType::kInt64, {{}}},
                                    {.type = DType::kInt32, .axes = {{2}, {}}, .row_axis = 1}},
                         .bags = {{2, 1, false, false, 1}, {2, 0}},
                         .independent_rows = true};
  const auto request = [](const std::vector<int32_t>& stack) {
    return Merger::Tensors{TensorOf({1, 2, 3}), TensorOf({4}), Tensor::Of<int32_t>({2, 2}, stack)};
  };
  const Merger::Tensors offsets = request({0, 2, 0, 0}), lengths = request({2, 1, 0, 1});
  EXPECT_THAT(Merger(signature, 8).Merge({&offsets, &offsets})->back().values<int32_t>(),
              ElementsAre(0, 2, 3, 5, 0, 0, 1, 1));
  EXPECT_EQ(Merger(signature, 8).MergeableRows(request({0, 2, 0, 2})), std::nullopt);
  for (BagSpec& bag : signature.bags) bag.holds_lengths = true;
  const Merger merger(signature, 8);
  EXPECT_THAT(merger.MergeableRows(lengths), Optional(2));
  EXPECT_THAT(merger.Merge({&lengths, &lengths})->back().values<int32_t>(),
              ElementsAre(2, 1, 2, 1, 0, 1, 0, 1));
  for (const auto& misfit : {request({2, 0, 0, 1}), request({4, -1, 0, 1})})
    EXPECT_EQ(merger.MergeableRows(misfit), std::nullopt);
}

TEST(MergerTest, MatchesOnlyEqualLaterAxesAndSplitsOnlyWholeRows) {
  const Merger merger({.inputs = {{"a", DType::kInt64, {{}, {}}}}}, 8);
  EXPECT_TRUE(merger.Match({Tensor::Of<int64_t>({1, 2}, {1, 2})},
                           {Tensor::Of<int64_t>({2, 2}, {1, 2, 3, 4})}));
  EXPECT_FALSE(
      merger.Match({Tensor::Of<int64_t>({1, 2}, {1, 2})}, {Tensor::Of<int64_t>({2, 1}, {1, 2})}));
  EXPECT_THAT(NumbersOf(Merger::Split({TensorOf({1, 2, 3})}, {1, 2})->back().front()),
              ElementsAre(2, 3));
  EXPECT_FALSE(Merger::Split({TensorOf({1, 2, 3})}, {1, 1}).has_value());
}

std::vector<int> Assign(Router& router, int count, Clock::time_point now = kStart, int full = -1) {
  std::vector<int> chosen;
  while (count-- > 0)
    chosen.push_back(router.Assign([&](int i) { return i != full; }, now).value_or(-1));
  return chosen;
}

TEST(RouterTest, PicksTheLeastLoadedWithRoom) {
  Router router(2, {});
  EXPECT_THAT(Assign(router, 4), ElementsAre(0, 1, 0, 1));
  router.OnReport({.replica = 1, .finished = 2}, kStart);
  router.OnReport({.replica = 1, .finished = 1}, kStart);  // Overtaken.
  EXPECT_THAT(Assign(router, 2), ElementsAre(1, 1));
  EXPECT_THAT(Assign(router, 2, kStart, /*full=*/0), ElementsAre(1, 1));
}

TEST(RouterTest, RestsAnUnhealthyReplicaAndThenTriesItOnce) {
  Router router(2, {.rest = milliseconds(10)});
  Assign(router, 1);
  router.OnReport({.replica = 0, .finished = 1, .healthy = false}, kStart);
  EXPECT_THAT(Assign(router, 2, kStart + milliseconds(9)), ElementsAre(1, 1));
  EXPECT_THAT(Assign(router, 1, kStart, /*full=*/1), ElementsAre(-1));
  EXPECT_THAT(Assign(router, 2, kStart + milliseconds(10)), ElementsAre(0, 1));
  router.OnReport({.replica = 0, .finished = 2}, kStart);
  EXPECT_THAT(Assign(router, 2), ElementsAre(0, 0));
}

TEST(RouterTest, UsesAllIfNoneIsHealthy) {
  Router router(2, {});
  for (const int replica : {0, 1}) router.OnReport({.replica = replica, .healthy = false}, kStart);
  EXPECT_THAT(Assign(router, 2), ElementsAre(0, 1));
}

TEST(RouterTest, RoundRobinWaitsItsTurn) {
  Router router(2, {.scheduling = Scheduling::kRoundRobin});
  router.OnReport({.replica = 0, .healthy = false}, kStart);
  EXPECT_THAT(Assign(router, 3, kStart, /*full=*/1), ElementsAre(0, -1, -1));
  EXPECT_THAT(Assign(router, 3), ElementsAre(1, 0, 1));
}

// One replica of a model that adds its two inputs.
std::vector<std::unique_ptr<ModelProxy>> OneAdder() {
  std::vector<std::unique_ptr<ModelProxy>> models;
  models.push_back(ToyLoader({{"m", Scaler(2, 1)}})->Load({.model = "m"}).value());
  return models;
}

TEST(StageTest, RunsBetweenTheCallersOwnQueues) {
  Queue a({.name = "a"}), b({.name = "b"}), out({.name = "out"});
  Stage stage(
      {.name = "s", .inputs = {{&a, {0}}, {&b, {1}}}, .outputs = {{nullptr, {0}}, {&out, {0}}}},
      OneAdder());
  std::jthread writer([&] {
    for (const int64_t id : {1, 2, 3}) {
      LARDER_EXPECT_OK(a.Push(
          {.transaction = 7, .label = static_cast<uint64_t>(id), .tensors = {TensorOf({id})}}));
    }
    for (const int64_t id : {2, 1}) {
      LARDER_EXPECT_OK(b.Push({.transaction = 7,
                               .label = static_cast<uint64_t>(id),
                               .tensors = {TensorOf({10 * id})}}));
    }
    LARDER_EXPECT_OK(a.Push({.end_of_stream = true}));
    b.Close();
  });
  std::map<uint64_t, Message> results;
  for (Message next = out.Pop().value(); !next.end_of_stream; next = out.Pop().value())
    results[next.label] = next;
  EXPECT_THAT(NumbersOf(results[1].tensors.at(0)), ElementsAre(11));
  EXPECT_THAT(NumbersOf(results[2].tensors.at(0)), ElementsAre(22));
  EXPECT_THAT(
      results[3].status,
      StatusIs(StatusCode::kAborted, "stage 's': nothing came from queue 'b' before it ended"));
}

TEST(StageTest, AnExpiredGroupIsEitherDroppedOrPassedOn) {
  for (const bool drop : {false, true}) {
    Queue a({.name = "a"}), b({.name = "b"}), out({.capacity = 4}), dropped({.capacity = 4});
    Stage stage(
        {.name = "s",
         .settings = {.alignment = {.timeout = milliseconds(5), .drop = drop}},
         .inputs = {{&a, {0}}, {&b, {1}}},
         .outputs = {{&out, {0}}},
         .on_drop = [&](Message error) { LARDER_EXPECT_OK(dropped.Push(std::move(error))); }},
        OneAdder());
    LARDER_ASSERT_OK(a.Push({.transaction = 1, .tensors = {TensorOf({1})}}));
    EXPECT_THAT((drop ? dropped : out).Pop()->status,
                StatusIs(StatusCode::kDeadlineExceeded,
                         "stage 's': nothing came from queue 'b' within 5 ms"));
    // The missing part arrives late, and must cause neither a result nor a second error.
    LARDER_ASSERT_OK(b.Push({.transaction = 1, .tensors = {TensorOf({2})}}));
    stage.Stop();
    EXPECT_TRUE(out.Pop()->end_of_stream);
    EXPECT_EQ(dropped.size(), 0);
  }
}

TEST(HeadTest, EndsALostRequestOnceAtItsDeadlineOrAtTheEndOfTheStream) {
  Queue out({.capacity = 4});
  BasicQueue<StatusCode> endings({.capacity = 4});
  const auto done = [&](const Response& response) {
    LARDER_EXPECT_OK(endings.Push(response.status().code()));
  };
  Head head({{&out, {0}}}, /*max_in_flight=*/2);
  LARDER_ASSERT_OK_AND_ASSIGN(const TransactionId lost,
                              head.Admit({{TensorOf({1})}}, done, Head::WhenFull::kRefuse));
  EXPECT_EQ(out.Pop()->transaction, lost);
  LARDER_ASSERT_OK(
      head.Admit({{TensorOf({2})}, Clock::now() + milliseconds(5)}, done, Head::WhenFull::kRefuse));
  EXPECT_EQ(*endings.Pop(), StatusCode::kDeadlineExceeded);
  head.Close();
  head.EndRemaining();
  EXPECT_EQ(*endings.Pop(), StatusCode::kAborted);
  head.End(lost, Outputs());
  EXPECT_EQ(endings.size(), 0);
  EXPECT_EQ(head.in_flight(), 0);
}

}  // namespace
}  // namespace larder::sched
