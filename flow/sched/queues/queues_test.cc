// Tests of Queue, Aligner and FanIn, each by itself.

#include <algorithm>
#include <chrono>
#include <map>
#include <random>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "base/testing/status_matchers.h"
#include "flow/sched/queues/aligner.h"
#include "flow/sched/queues/fan_in.h"
#include "flow/sched/queues/queue.h"
#include "flow/sched/testing/toys.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::sched {
namespace {

using ::absl::StatusCode;
using std::chrono::milliseconds;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

constexpr Clock::time_point kStart{};

TEST(QueueTest, HoldsBackAWriterAndSharesTensors) {
  Queue queue({.name = "q", .capacity = 1});
  const Tensor tensor = TensorOf({1});
  LARDER_ASSERT_OK(queue.Push({.transaction = 1, .tensors = {tensor}}));
  EXPECT_THAT(queue.Push({}, Clock::now() + milliseconds(1)),
              StatusIs(StatusCode::kDeadlineExceeded, HasSubstr("'q'")));
  std::jthread writer([&] { LARDER_EXPECT_OK(queue.Push({.transaction = 2})); });
  EXPECT_EQ(queue.Pop()->tensors.front().data(), tensor.data());
  EXPECT_EQ(queue.Pop()->transaction, 2);
  EXPECT_THAT(queue.Pop(Clock::now()), StatusIs(StatusCode::kDeadlineExceeded));
}

TEST(QueueTest, CloseWakesBothSidesAndKeepsWhatIsQueued) {
  Queue full({.capacity = 1});
  Queue empty({.capacity = 1});
  LARDER_ASSERT_OK(full.Push({.transaction = 1}));
  {
    std::jthread writer(
        [&] { EXPECT_THAT(full.Push({}), StatusIs(StatusCode::kFailedPrecondition)); });
    std::jthread reader([&] { EXPECT_THAT(empty.Pop(), StatusIs(StatusCode::kOutOfRange)); });
    full.Close();
    empty.Close();
  }
  EXPECT_EQ(full.Pop()->transaction, 1);
  EXPECT_TRUE(full.IsClosedAndEmpty());
}

class AlignerTest : public ::testing::Test {
 protected:
  Aligner Make(const Alignment& settings) {
    return Aligner("here", {{"p", {2}}, {"q", {0}}, {"r", {1}}}, settings,
                   {.pass = [&](Message message) { passed_.push_back(std::move(message)); },
                    .drop = [&](Message message) { dropped_.push_back(std::move(message)); }});
  }
  static Message Part(TransactionId transaction, int64_t value = 0, uint64_t label = 0) {
    return {.transaction = transaction, .label = label, .tensors = {TensorOf({value})}};
  }

  std::vector<Message> passed_;
  std::vector<Message> dropped_;
};

TEST_F(AlignerTest, JoinsByTransactionAndLabelInAnyOrder) {
  Aligner aligner = Make({});
  std::vector<int> order(3 * 2 * 20);
  for (int i = 0; i < std::ssize(order); ++i) order[i] = i;
  std::ranges::shuffle(order, std::mt19937(1));
  for (const int i : order) aligner.Add(i % 3, Part(i / 6, i, i / 3 % 2), kStart);
  ASSERT_THAT(passed_, SizeIs(40));
  for (const Message& joined : passed_) {
    const auto first = static_cast<int64_t>(6 * joined.transaction + 3 * joined.label);
    EXPECT_THAT(NumbersOf(joined.tensors[2]), ElementsAre(first));
    EXPECT_THAT(NumbersOf(joined.tensors[0]), ElementsAre(first + 1));
    EXPECT_THAT(NumbersOf(joined.tensors[1]), ElementsAre(first + 2));
  }
}

TEST_F(AlignerTest, AStragglerOfAnExpiredGroupOpensNoOther) {
  Aligner aligner = Make({.timeout = milliseconds(5)});
  aligner.Add(0, Part(1), kStart);
  EXPECT_EQ(aligner.next_expiry(), kStart + milliseconds(5));
  aligner.Expire(kStart + milliseconds(4));
  EXPECT_THAT(passed_, IsEmpty());
  aligner.Expire(kStart + milliseconds(5));
  aligner.Add(1, Part(1), kStart + milliseconds(6));
  aligner.Add(2, Part(1), kStart + milliseconds(6));
  EXPECT_EQ(aligner.incomplete_groups(), 0);
  ASSERT_THAT(passed_, SizeIs(1));
  EXPECT_THAT(passed_[0].status, StatusIs(StatusCode::kDeadlineExceeded,
                                          "here: nothing came from queue 'q' within 5 ms"));
}

TEST_F(AlignerTest, DisplacesAnAbandonedGroupBeforeTheOldest) {
  Aligner aligner = Make({.max_groups = 2, .drop = true});
  std::stop_source source;
  Message unwanted = Part(2);
  unwanted.abandoned = source.get_token();
  aligner.Add(0, Part(1), kStart);
  aligner.Add(0, unwanted, kStart);
  source.request_stop();
  aligner.Add(0, Part(3), kStart);
  EXPECT_THAT(dropped_, IsEmpty());
  aligner.Add(0, Part(4), kStart);
  ASSERT_THAT(dropped_, SizeIs(1));
  EXPECT_EQ(dropped_[0].transaction, 1);
  EXPECT_THAT(dropped_[0].status, StatusIs(StatusCode::kResourceExhausted));
  EXPECT_THAT(passed_, IsEmpty());
}

TEST_F(AlignerTest, AStragglerOpensNoGroupEvenWhenItsTombstoneIsGone) {
  Aligner aligner = Make({.max_groups = 1});
  for (TransactionId id = 1; id <= 5000; ++id) aligner.Add(0, Part(id), kStart);
  aligner.Flush();
  EXPECT_THAT(passed_, SizeIs(5000));
  aligner.Add(1, Part(1), kStart);
  EXPECT_EQ(aligner.incomplete_groups(), 0);
  EXPECT_THAT(passed_.back().status, StatusIs(StatusCode::kAborted, HasSubstr("too late")));
}

TEST_F(AlignerTest, EachGroupLeavesOnceWhateverIsLostOrFails) {
  for (const bool drop : {false, true}) {
    std::mt19937 random(drop ? 1 : 2);
    Aligner aligner = Make({.max_groups = 8, .timeout = milliseconds(20), .drop = drop});
    std::multimap<int, std::pair<int, Message>> arrivals;
    std::map<TransactionId, int> good_parts;
    for (int id = 0; id < 2000; ++id) {
      for (int input = 0; input < 3; ++input) {
        if (random() % 10 == 0) continue;
        const bool fails = random() % 20 == 0;
        good_parts[id] += fails ? 0 : 1;
        arrivals.insert({2 * id + static_cast<int>(random() % 25),
                         {input, fails ? Part(id).Failed(absl::UnknownError("")) : Part(id)}});
      }
    }
    for (const auto& [time, arrival] : arrivals) {
      aligner.Expire(kStart + milliseconds(time));
      aligner.Add(arrival.first, arrival.second, kStart + milliseconds(time));
      ASSERT_LE(aligner.incomplete_groups(), 8);
    }
    aligner.Flush();
    EXPECT_EQ(dropped_.empty(), !drop);
    for (std::vector<Message>* left : {&passed_, &dropped_}) {
      for (const Message& message : std::exchange(*left, {})) {
        ASSERT_TRUE(good_parts.contains(message.transaction));
        EXPECT_TRUE(!message.status.ok() || good_parts[message.transaction] == 3);
        good_parts.erase(message.transaction);
      }
    }
    EXPECT_THAT(good_parts, IsEmpty());
  }
}

TEST(FanInTest, APartThatWaitsInItsQueueHasComeInTime) {
  Queue a({.name = "a", .capacity = 4}), b({.name = "b", .capacity = 4});
  for (const TransactionId id : {2, 3, 1}) LARDER_ASSERT_OK(a.Push({.transaction = id}));
  for (const TransactionId id : {4, 5, 4, 2}) LARDER_ASSERT_OK(b.Push({.transaction = id}));
  // The second 4 is an error, which the sink refuses, so reading stops before b's 2.
  Queue dropped({.capacity = 8});
  FanIn fan_in("", {{&a}, {&b}}, {.timeout = milliseconds(1), .drop = true},
               {.offer = [](Message&) { return false; },
                .drop = [&](Message error) { dropped.Push(std::move(error)).IgnoreError(); }});
  fan_in.Wake();
  EXPECT_NE(dropped.Pop()->transaction, 2);
}

}  // namespace
}  // namespace larder::sched
