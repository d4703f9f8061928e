#include "flow/sched/pipeline.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/testing/status_matchers.h"
#include "flow/sched/testing/toys.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::sched {
namespace {

using ::absl::StatusCode;
using std::chrono::hours;
using std::chrono::milliseconds;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

Request Ask(const Numbers& numbers, Deadline deadline = kNoDeadline) {
  return {{TensorOf(numbers)}, deadline};
}

// Nothing if it failed.
Numbers Answer(const Response& response) {
  LARDER_EXPECT_OK(response);
  return response.ok() ? NumbersOf(response->tensors.front()) : Numbers();
}

std::unique_ptr<Pipeline> Create(PipelineSpec spec, std::map<std::string, ModelFunctions> models) {
  Loaders loaders(ToyLoader(std::move(models)));
  return Pipeline::Create(std::move(spec), loaders).value();
}

std::unique_ptr<Pipeline> Lone(ModelFunctions model, StageSettings settings = {},
                               int64_t max_in_flight = 100) {
  return Create({.stages = {{.model = "m", .settings = settings}}, .max_in_flight = max_in_flight},
                {{"m", std::move(model)}});
}

absl::Status RefuseNegative(const Numbers& numbers) {
  const auto bad = std::ranges::find_if(numbers, [](int64_t number) { return number < 0; });
  if (bad == numbers.end()) return absl::OkStatus();
  return BlameRow(absl::OutOfRangeError("negative"), bad - numbers.begin());
}

// Each run multiplies by a factor that no run had before, and notes it.
ModelFunctions Noting(int inputs) {
  ModelFunctions model = Scaler(inputs, 1);
  model.run = [inputs,
               runs = std::make_shared<std::atomic<int64_t>>()](absl::Span<const Tensor> terms) {
    const int64_t factor = ++*runs;
    Response response = Scaler(inputs, factor, RefuseNegative).run(terms);
    if (response.ok()) response->notes = {{.name = "factor", .value = factor}};
    return response;
  };
  return model;
}

TEST(PipelineTest, EachResponseHasTheNotesOfItsOwnRuns) {
  PipelineSpec spec = Fork();
  spec.stages.push_back({.name = "first",
                         .model = "first",
                         .inputs = {{"in"}},
                         .outputs = {{"to_left"}, {"to_right"}}});
  spec.request = {{"in"}};
  for (StageSpec& stage : spec.stages) {
    stage.replicas = 2;
    stage.settings.batching = {.max_rows = 8, .max_delay = milliseconds(1)};
  }
  const auto pipeline = Create(
      spec, {{"first", Noting(1)}, {"left", Noting(1)}, {"right", Noting(1)}, {"join", Noting(2)}});
  std::vector<std::future<Response>> responses;
  // The negative ones make merged batches fail and be halved.
  for (int64_t x = 0; x < 200; ++x)
    responses.push_back(Start(*pipeline, Ask({x % 11 == 0 ? -1 : x})));
  for (int64_t x = 0; x < 200; ++x) {
    const Response response = responses[x].get();
    ASSERT_EQ(response.ok(), x % 11 != 0);
    if (!response.ok()) continue;
    ASSERT_EQ(response->notes.size(), 4);
    std::map<std::string, int64_t> factor;
    for (const Note& note : response->notes) factor[note.stage] = note.value;
    EXPECT_THAT(Answer(response), ElementsAre(x * factor["first"] *
                                              (factor["left"] + factor["right"]) * factor["join"]));
  }
}

TEST(PipelineTest, AnInputHoldsKeysOnlyIfItDoesForEveryStage) {
  ModelFunctions keyed = Scaler(1, 1);
  keyed.signature.inputs[0].holds_keys = true;
  for (const bool both : {false, true}) {
    const auto pipeline = Create(
        Fork(), {{"left", keyed}, {"right", both ? keyed : Scaler(1, 1)}, {"join", Scaler(2, 1)}});
    EXPECT_EQ(pipeline->signature().inputs[0].holds_keys, both);
  }
}

TEST(PipelineTest, JoinsTwoBranches) {
  const auto pipeline =
      Create(Fork(), {{"left", Scaler(1, 2)}, {"right", Scaler(1, 3)}, {"join", Scaler(2, 10)}});
  ASSERT_EQ(pipeline->signature().inputs.size(), 1);
  EXPECT_EQ(pipeline->signature().inputs[0].name, "x");
  EXPECT_THAT(Answer(pipeline->Call(Ask({1, 2}))), ElementsAre(50, 100));
  EXPECT_THAT(
      pipeline->Call({{Tensor::Of<float>({1}, {1})}}),
      StatusIs(StatusCode::kInvalidArgument, "input 'x' must be int64[rows], not float32[1]"));
}

TEST(PipelineTest, AnErrorNamesItsStageAndWaitsForNoOtherBranch) {
  Gate gate;
  const auto pipeline = Create(Fork(), {{"left", Scaler(1, 2, gate.AsCheck())},
                                        {"right", Scaler(1, 3, RefuseNegative)},
                                        {"join", Scaler(2, 1)}});
  const Response response = pipeline->Call(Ask({1, -2}));
  EXPECT_THAT(response, StatusIs(StatusCode::kOutOfRange, "stage 'right': negative"));
  EXPECT_EQ(BlamedRow(response.status()), 1);
  gate.Open();
}

TEST(PipelineTest, TheCallerHearsOfAnExpiredGroupWhetherOrNotItIsDropped) {
  for (const bool drop : {false, true}) {
    PipelineSpec spec = Fork();
    spec.stages.back().settings.alignment = {.timeout = milliseconds(5), .drop = drop};
    Gate gate;
    const auto pipeline = Create(
        spec,
        {{"left", Scaler(1, 2)}, {"right", Scaler(1, 3, gate.AsCheck())}, {"join", Scaler(2, 1)}});
    EXPECT_THAT(pipeline->Call(Ask({1})),
                StatusIs(StatusCode::kDeadlineExceeded,
                         "stage 'join': nothing came from queue 'from_right' within 5 ms"));
    gate.Open();
    pipeline->Stop();
    EXPECT_EQ(pipeline->stats().stages.back().replicas[0].report.batches, 0);
  }
}

TEST(PipelineTest, ADeadlineFiresWhileTheRequestAheadIsRunning) {
  Gate gate;
  const auto pipeline = Lone(Scaler(1, 2, gate.AsCheck()));
  auto ahead = Start(*pipeline, Ask({1}, Clock::now() + hours(1)));
  gate.AwaitArrivals(1);
  const Deadline deadline = Clock::now() + milliseconds(10);
  EXPECT_THAT(Start(*pipeline, Ask({2}, deadline)).get(), StatusIs(StatusCode::kDeadlineExceeded));
  EXPECT_GE(Clock::now(), deadline);
  gate.Open();
  EXPECT_THAT(Answer(ahead.get()), ElementsAre(2));
  pipeline->Stop();
  EXPECT_THAT(gate.arrivals(), ElementsAre(ElementsAre(1)));
}

TEST(PipelineTest, CancelEndsARequestAtOnceAndMakesRoom) {
  Gate gate;
  const auto pipeline = Lone(Scaler(1, 2, gate.AsCheck()), {}, /*max_in_flight=*/1);
  TransactionId running = 0;
  auto cancelled = Start(*pipeline, Ask({1}), &running);
  gate.AwaitArrivals(1);
  EXPECT_THAT(Start(*pipeline, Ask({2})).get(), StatusIs(StatusCode::kResourceExhausted));
  EXPECT_THAT(pipeline->Call(Ask({2}, Clock::now())),
              StatusIs(StatusCode::kDeadlineExceeded, HasSubstr("room")));
  auto patient = std::async(std::launch::async, [&] { return pipeline->Call(Ask({3})); });
  pipeline->Cancel(running);
  pipeline->Cancel(running);
  EXPECT_THAT(cancelled.get(), StatusIs(StatusCode::kCancelled));
  gate.Open();
  EXPECT_THAT(Answer(patient.get()), ElementsAre(6));
}

TEST(PipelineTest, StopFinishesWhatWasAccepted) {
  const auto pipeline = Lone(Scaler(1, 2), {.batching = {.max_delay = hours(1)}});
  auto delayed = Start(*pipeline, Ask({1}));
  pipeline->Stop();
  pipeline->Stop();
  EXPECT_THAT(Answer(delayed.get()), ElementsAre(2));
  EXPECT_THAT(pipeline->Call(Ask({1})), StatusIs(StatusCode::kUnavailable));
}

TEST(PipelineTest, DoneMaySubmit) {
  const auto pipeline = Lone(Scaler(1, 2), {}, /*max_in_flight=*/1);
  std::promise<int64_t> last;
  Done again = [&](Response response) {
    const Numbers numbers = Answer(response);
    if (numbers.at(0) > 1000) return last.set_value(numbers[0]);
    LARDER_EXPECT_OK(pipeline->Submit(Ask(numbers), again));
  };
  LARDER_ASSERT_OK(pipeline->Submit(Ask({1}), again));
  EXPECT_EQ(last.get_future().get(), 1024);
  pipeline->Stop();
}

TEST(BatchingTest, MergesWhatWaitsUpToTheSize) {
  Gate gate;
  const auto pipeline = Lone(Scaler(1, 2, gate.AsCheck()), {.batching = {.max_rows = 4}});
  std::vector<std::future<Response>> responses;
  responses.push_back(Start(*pipeline, Ask({1})));
  gate.AwaitArrivals(1);
  for (const Numbers& numbers : {Numbers{2, 3}, {4}, {5}, {6, 7, 8, 9, 10}})
    responses.push_back(Start(*pipeline, Ask(numbers)));
  gate.Open();
  EXPECT_THAT(Answer(responses[1].get()), ElementsAre(4, 6));
  EXPECT_THAT(Answer(responses[3].get()), ElementsAre(10));
  pipeline->Stop();
  EXPECT_THAT(gate.arrivals(),
              UnorderedElementsAre(Numbers{1}, Numbers{2, 3, 4, 5}, Numbers{6, 7, 8, 9, 10}));
}

TEST(BatchingTest, ADelayEndsByItself) {
  const auto pipeline = Lone(Scaler(1, 2), {.batching = {.max_delay = milliseconds(5)}});
  const Clock::time_point start = Clock::now();
  EXPECT_THAT(Answer(pipeline->Call(Ask({1}))), ElementsAre(2));
  EXPECT_GE(Clock::now() - start, milliseconds(5));
}

TEST(BatchingTest, OneBadRequestFailsAloneAndNamesItsOwnRow) {
  const auto pipeline =
      Lone(Scaler(1, 2, RefuseNegative), {.batching = {.max_rows = 16, .max_delay = hours(1)}});
  std::vector<std::future<Response>> responses;
  for (int64_t i = 0; i < 8; ++i) responses.push_back(Start(*pipeline, Ask({i, i == 5 ? -1 : i})));
  for (int64_t i = 0; i < 8; ++i) {
    const Response response = responses[i].get();
    if (i == 5) {
      EXPECT_EQ(BlamedRow(response.status()), 1);
    } else {
      EXPECT_THAT(Answer(response), ElementsAre(2 * i, 2 * i));
    }
  }
  const ReplicaReport report = pipeline->stats().stages[0].replicas[0].report;
  EXPECT_EQ(report.batches, 7);
  EXPECT_EQ(report.finished, 8);
  EXPECT_TRUE(report.healthy);
}

TEST(BatchingTest, AnOutageFailsOnlyThoseItTouchesAndASlowOneIsNotProbedForEach) {
  milliseconds timeout(60);
  const auto pipeline = Lone(Scaler(1, 2,
                                    [&](const Numbers& numbers) {
                                      if (RefuseNegative(numbers).ok()) return absl::OkStatus();
                                      std::this_thread::sleep_for(timeout);
                                      return absl::UnavailableError("away");
                                    }),
                             {.batching = {.max_rows = 8, .max_delay = hours(1)}});
  const auto count_failures = [&](const Numbers& requests) {
    std::vector<std::future<Response>> responses;
    for (const int64_t number : requests) responses.push_back(Start(*pipeline, Ask({number})));
    return std::ranges::count_if(responses, [](auto& response) { return !response.get().ok(); });
  };
  EXPECT_EQ(count_failures(Numbers(8, -1)), 8);
  EXPECT_EQ(pipeline->stats().stages[0].replicas[0].report.batches, 3);
  EXPECT_EQ(count_failures({1, 2, 3, -4, 5, 6, 7, 8}), 1);
  timeout = {};
  EXPECT_EQ(count_failures({-1, 2, 3, -4, -5, 6, 7, -8}), 4);
}

TEST(BatchingTest, ARunLearnsWhenItsLastCallerHasLeft) {
  std::promise<std::function<bool()>> running;
  std::promise<void> may_end;
  ModelFunctions model = Scaler(1, 2);
  model.run_until_abandoned = [&](absl::Span<const Tensor>, std::function<bool()> is_abandoned) {
    running.set_value(std::move(is_abandoned));
    may_end.get_future().wait();
    return absl::CancelledError("stopped");
  };
  const auto pipeline = Lone(model, {.batching = {.max_rows = 2, .max_delay = hours(1)}});
  TransactionId first = 0;
  TransactionId second = 0;
  Start(*pipeline, Ask({1}), &first);
  Start(*pipeline, Ask({2}), &second);
  const std::function<bool()> is_abandoned = running.get_future().get();
  pipeline->Cancel(first);
  EXPECT_FALSE(is_abandoned());
  pipeline->Cancel(second);
  EXPECT_TRUE(is_abandoned());
  may_end.set_value();
  pipeline->Stop();
  EXPECT_TRUE(pipeline->stats().stages[0].replicas[0].report.healthy);
}

TEST(BatchingTest, UnprovenRowsAreNotMergedButArePreparedAhead) {
  Gate running;
  Gate prepared;
  prepared.Open();
  ModelFunctions model = Scaler(1, 2, running.AsCheck());
  model.signature.independent_rows = false;
  model.prepare = [&](absl::Span<const Tensor> inputs) {
    prepared.AsCheck()(NumbersOf(inputs[0])).IgnoreError();
  };
  const auto pipeline = Lone(model);
  Start(*pipeline, Ask({1}));
  running.AwaitArrivals(1);
  Start(*pipeline, Ask({2}));
  Start(*pipeline, Ask({3}));
  prepared.AwaitArrivals(1);
  EXPECT_THAT(prepared.arrivals(), ElementsAre(Numbers{2}));
  running.Open();
  pipeline->Stop();
  EXPECT_THAT(running.arrivals(), ElementsAre(Numbers{1}, Numbers{2}, Numbers{3}));
}

PipelineSpec OnTwoDevices(StageSettings settings) {
  return {.stages = {{.model = "m", .devices = {"odd", "good"}, .settings = settings}}};
}

TEST(SchedulingTest, WorkAvoidsABusyReplica) {
  Gate gate;
  const auto pipeline =
      Create(OnTwoDevices({}), {{"m@odd", Scaler(1, 2, gate.AsCheck())}, {"m", Scaler(1, 2)}});
  Start(*pipeline, Ask({0}));
  for (int64_t i = 0; i < 20; ++i)
    EXPECT_THAT(Answer(pipeline->Call(Ask({i}))), ElementsAre(2 * i));
  EXPECT_EQ(pipeline->stats().stages[0].replicas[1].report.finished, 20);
  gate.Open();
}

TEST(SchedulingTest, OnlyDynamicSchedulingAvoidsABrokenReplica) {
  for (const Scheduling scheduling :
       {Scheduling::kDynamic, Scheduling::kRoundRobin, Scheduling::kUnreported}) {
    const auto pipeline = Create(
        OnTwoDevices({.scheduling = scheduling, .rest = hours(1)}),
        {{"m@odd",
          Scaler(1, 2, [](const Numbers&) { return absl::ResourceExhaustedError("no memory"); })},
         {"m", Scaler(1, 2)}});
    int failures = 0;
    for (int i = 0; i < 10; ++i) failures += pipeline->Call(Ask({1})).ok() ? 0 : 1;
    EXPECT_EQ(failures, scheduling == Scheduling::kDynamic ? 1 : 5);
    EXPECT_EQ(pipeline->stats().stages[0].replicas[0].report.healthy,
              scheduling == Scheduling::kUnreported);
  }
}

}  // namespace
}  // namespace larder::sched
