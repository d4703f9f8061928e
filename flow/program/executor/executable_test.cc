#include "flow/program/executor/executable.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "base/testing/status_matchers.h"
#include "device/cpu/backend.h"
#include "device/sim/backend.h"
#include "flow/program/testing/examples.h"
#include "flow/program/testing/program_text.h"
#include "flow/program/testing/test_machine.h"
#include "flow/signature.h"
#include "gtest/gtest.h"

namespace larder::program {
namespace {

using enum absl::StatusCode;
using ::testing::HasSubstr;
using Floats = std::vector<float>;
using Ids = std::vector<int64_t>;

template <typename T>
Tensor Vector(const std::vector<T>& values) {
  return Tensor::Of<T>({std::ssize(values)}, values);
}

template <typename T>
Tensor Matrix(int64_t width, const std::vector<T>& values) {
  return Tensor::Of<T>({std::ssize(values) / width, width}, values);
}

template <typename T = float>
std::vector<T> ValuesOf(const absl::StatusOr<std::vector<Tensor>>& outputs, int output = 0) {
  LARDER_EXPECT_OK(outputs);
  if (!outputs.ok()) return {};
  const absl::Span<T> values = outputs->at(output).values<T>();
  return {values.begin(), values.end()};
}

// For kBagsProgram.
std::vector<Tensor> Bags(const Ids& ids, const Ids& starts) {
  return {Vector(ids), Vector(starts), Vector(Floats(ids.size(), 1))};
}

::testing::Matcher<absl::Status> Fails(absl::StatusCode code, const std::string& cause) {
  return StatusIs(code, HasSubstr(cause));
}

class ExecutableTest : public ::testing::TestWithParam<std::string> {
 protected:
  // Slow copies give the host time to overwrite whatever it wrongly thinks is free.
  static Backend ChosenBackend() {
    return GetParam() == "cpu" ? CpuBackend()
                               : SimBackend({.copy_delay = std::chrono::microseconds(100)});
  }

  void Load(std::string_view text) { LARDER_ASSERT_OK(machine_.Load(ParseProgram(text))); }

  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<Tensor>& inputs,
                                          int64_t first_row = 0) {
    return machine_.executable().Run(inputs, {.first_row = first_row});
  }

  static absl::StatusOr<std::vector<Tensor>> RunOnce(const Program& program,
                                                     const std::vector<Tensor>& inputs) {
    TestMachine machine(ChosenBackend());
    LARDER_RETURN_IF_ERROR(machine.Load(program));
    return machine.executable().Run(inputs);
  }

  void TearDown() override { EXPECT_EQ(machine_.rows().holding(), 0); }

  TestMachine machine_{ChosenBackend()};
};

INSTANTIATE_TEST_SUITE_P(Devices, ExecutableTest, ::testing::Values("cpu", "sim"),
                         [](const auto& test) { return test.param; });

TEST_P(ExecutableTest, ServesEveryBatchSizeFromOneInitSection) {
  Load(kLayerProgram);
  for (const int rows : {1, 0, 200, 200, 3, 201, 1, 1}) {
    Floats x;
    Floats expected;
    for (int i = 0; i < rows; ++i) {
      const auto value = static_cast<float>(i);
      x.insert(x.end(), {value, -1, 0});
      expected.insert(expected.end(), {std::max(value - 4, 0.0F), std::max(2 * value - 6, 0.0F)});
    }
    EXPECT_EQ(ValuesOf(Run({Matrix(3, x)})), expected);
  }
}

TEST_P(ExecutableTest, LeavesEarlierOutputsAlone) {
  Load(kLayerProgram);
  const auto first = Run({Matrix<float>(3, {0, 0, 1})});
  LARDER_ASSERT_OK(Run({Matrix<float>(3, {9, 9, 9})}));
  EXPECT_EQ(ValuesOf(first), (Floats{4, 4}));
}

TEST_P(ExecutableTest, RunsEachKernelAndNamesTheNodeThatFails) {
  Load(kKernelsProgram);
  const Tensor x = Matrix<float>(2, {1, 3, 2, 2});
  EXPECT_THAT(Run({x, Matrix<int64_t>(1, {0, 2})}).status(), Fails(kOutOfRange, "the pick: "));
  const auto outputs = Run({x, Matrix<int64_t>(1, {-1, 0})});
  EXPECT_EQ(ValuesOf(outputs, 0), (Floats{10, 8, 8, 8}));
  EXPECT_EQ(ValuesOf(outputs, 1), (Floats{4, 4}));
  EXPECT_NEAR(ValuesOf(outputs, 2).at(0), 1 / (1 + std::exp(2)), 1e-6);
  EXPECT_NEAR(ValuesOf(outputs, 3).at(0), -1, 1e-6);
  EXPECT_EQ(ValuesOf(outputs, 4), (Floats{3, 2}));
}

TEST_P(ExecutableTest, WorksOutSizes) {
  Load(kSizesProgram);
  const auto run = [&](int n, int m) { return Run({Vector(Floats(n)), Vector(Floats(m))}); };
  EXPECT_EQ(ValuesOf<int64_t>(run(2, 5)), (Ids{7, 10, -4, 2, 0}));
  EXPECT_EQ(ValuesOf<int64_t>(run(0, 0)), (Ids{0, 0, 0, 0, 1}));
  EXPECT_THAT(run(3, 2).status(), Fails(kInvalidArgument, "b is shorter, where n = 3, m = 2"));
}

TEST_P(ExecutableTest, RefusesInputsThatDoNotSuit) {
  Load(kKernelsProgram);
  const Tensor x = Matrix<float>(2, {1, 2});
  const Tensor columns = Matrix<int64_t>(1, {0});
  const auto refuses = [&](const std::vector<Tensor>& inputs, const std::string& cause) {
    EXPECT_THAT(Run(inputs).status(), Fails(kInvalidArgument, cause));
  };
  refuses({x}, "input 'columns' is missing");
  refuses({x, columns, x}, "takes 2 inputs, not 3");
  refuses({x, Matrix<int32_t>(1, {0})},
          "'columns' is int32[1, 1], but the model takes int64[n, 1]");
  refuses({Vector(Floats{1, 2}), columns}, "'x' is float32[2]");
  refuses({Matrix<float>(1, {1}), columns}, "'x' is float32[1, 1]");
  refuses({x, Matrix<int64_t>(1, {0, 0})}, "'n' is 1 in input 'x' but 2 in input 'columns'");
  LARDER_EXPECT_OK(Run({x, columns}));
}

TEST_P(ExecutableTest, RefusesOperandsThatDoNotFit) {
  const auto status = [](std::string_view from, std::string_view to) {
    return RunOnce(ParseEdited(kLayerProgram, from, to), {Matrix(3, Floats(6))}).status();
  };
  EXPECT_THAT(
      status("inputs @in", "inputs { buffer: $in offset: 1 shape: [2, 3] strides: [3, 1] }"),
      Fails(kInternal, "the layer: a view of shape [2, 3] does not fit"));
  EXPECT_THAT(status("inputs @in", "inputs { buffer: $in shape: [3, 2] strides: [2, 1] }"),
              Fails(kInvalidArgument, "the layer: Dense needs"));
  EXPECT_THAT(status("from @x", "from { buffer: $x shape: [3, 2] strides: [1, 3] }"),
              Fails(kInternal, "the ends of a transfer"));
  EXPECT_THAT(status("constants @bias", ""), Fails(kInvalidArgument, "weights and bias"));
}

// The view has the same shape in every run, but its buffer does not.
TEST_P(ExecutableTest, ChecksAViewAgainOnceItsBufferShrinks) {
  Load(R"(
    sizes { kind: SYMBOL name: "n" }
    buffers { kind: INPUT name: "x" type: $float32 shape: $n }
    buffers { kind: OUTPUT name: "y" type: $float32 shape: 2 }
    run { launch {
      kernel { input_types: $float32 steps { op: $Neg type: $float32 operands: 0 } }
      inputs { buffer: $x offset: 1 shape: 2 strides: 1 } output @y } })");
  EXPECT_EQ(ValuesOf(Run({Vector<float>({1, 2, 3})})), (Floats{-2, -3}));
  EXPECT_EQ(ValuesOf(Run({Vector<float>({4, 5, 6, 7})})), (Floats{-5, -6}));
  for (int repeat = 0; repeat < 2; ++repeat) {
    EXPECT_THAT(Run({Vector<float>({1, 2})}).status(), Fails(kInternal, "does not fit"));
    EXPECT_THAT(Run({Vector<int32_t>({1, 2})}).status(), Fails(kInvalidArgument, "input 'x'"));
  }
  EXPECT_EQ(ValuesOf(Run({Vector<float>({7, 8, 9})})), (Floats{-8, -9}));
}

TEST_P(ExecutableTest, RefusesAProgramThatIsInvalidOrForAnotherDevice) {
  EXPECT_THAT(RunOnce(ParseEdited(kLayerProgram, "to @y", "to @x"), {}).status(),
              Fails(kInvalidArgument, "invalid program"));
  Program program = ParseProgram(kLayerProgram);
  program.add_devices("abacus");
  EXPECT_THAT(machine_.Load(program), Fails(kFailedPrecondition, "planned for 'abacus'"));
}

TEST_P(ExecutableTest, ReportsAMissingWeight) {
  const auto read = [](std::string_view name, const TensorView& into) {
    return absl::NotFoundError(std::string(name) + ShapeToString(into.shape()));
  };
  EXPECT_THAT(machine_.Load(ParseProgram(kLayerProgram), read), Fails(kNotFound, "w[3, 2]"));
}

TEST_P(ExecutableTest, PoolsBags) {
  Load(kBagsProgram);
  EXPECT_EQ(ValuesOf(Run({Vector(Ids{1, 2, 4}), Vector(Ids{0, 2, 2}), Vector(Floats{1, 2, -1})})),
            (Floats{50, 53, 0, 0, -40, -41}));
  EXPECT_EQ(ValuesOf(Run(Bags({}, {0, 0}))), Floats(4));
  EXPECT_EQ(ValuesOf(Run(Bags({}, {}))), Floats{});
  // An id before the first bag is in none.
  EXPECT_EQ(ValuesOf(Run(Bags({99, 3}, {1}))), (Floats{30, 31}));
}

TEST_P(ExecutableTest, CountsNegativeIdsFromTheEndWithoutChangingTheInput) {
  Load(kBagsProgram);
  const std::vector<Tensor> inputs = Bags({-1, -5}, {0, 1});
  EXPECT_EQ(ValuesOf(Run(inputs)), (Floats{40, 41, 0, 1}));
  EXPECT_EQ(ValuesOf<int64_t>(inputs), (Ids{-1, -5}));
}

TEST_P(ExecutableTest, TakesAFinalOffsetAsTheEnd) {
  Program program = ParseEdited(kBagsProgram, R"("starts" type: $int64 shape: $n)",
                                R"("starts" type: $int32 shape: 3)");
  // The bags are now always two.
  *program.mutable_sizes(static_cast<int>(program.buffers(3).shape(0))) = program.sizes(2);
  const std::vector<Tensor> inputs = {Vector(Ids{1, 2, 99}), Vector<int32_t>({0, 1, 2}),
                                      Vector(Floats(3, 1))};
  EXPECT_EQ(ValuesOf(RunOnce(program, inputs)), (Floats{10, 11, 20, 21}));
  program.mutable_run(0)->mutable_lookups()->mutable_lookups(0)->set_ends_with_ids(true);
  EXPECT_THAT(RunOnce(program, inputs).status(),
              Fails(kInvalidArgument, "the last offset is 2, but there are 3 ids"));
}

TEST_P(ExecutableTest, LeavesPaddingOutOfABagAndItsMean) {
  for (const int64_t padding : {0, -1, 99}) {
    const Program program = ParseEdited(kBagsProgram, "pooling: 0",
                                        "pooling: 1 padding_id: " + std::to_string(padding));
    const std::vector<Tensor> inputs = Bags({1, padding, 3, padding}, {0, 3});
    EXPECT_EQ(ValuesOf(RunOnce(program, inputs)), (Floats{20, 21, 0, 0})) << padding;
    EXPECT_EQ(ValuesOf<int64_t>(inputs).at(1), padding);
  }
}

TEST_P(ExecutableTest, NamesTheTableIdAndRowOfABadId) {
  Load(kBagsProgram);
  for (const int64_t id : {int64_t{5}, int64_t{-6}, kNoRow, std::numeric_limits<int64_t>::max()}) {
    const absl::Status status = Run(Bags({0, id, 1}, {0, 1, 1, 2}), /*first_row=*/100).status();
    EXPECT_THAT(status, Fails(kOutOfRange, "id " + std::to_string(id) +
                                               " is out of range for table 'items' of 5 rows, in "
                                               "input row 102"));
    EXPECT_EQ(BlamedRow(status), 2);
  }
  EXPECT_EQ(ValuesOf(Run(Bags({4}, {0}))), (Floats{40, 41}));
}

TEST_P(ExecutableTest, RefusesBadOffsets) {
  Load(kBagsProgram);
  const auto refuses = [&](const Ids& starts, const std::string& cause) {
    EXPECT_THAT(Run(Bags({1, 2}, starts)).status(), Fails(kInvalidArgument, cause));
  };
  refuses({-1}, "starts: offset -1 is negative, in input row 0");
  refuses({0, 2, 1}, "starts: offsets decrease from 2 to 1, in input row 2");
  refuses({0, 3}, "starts: offset 3 overruns the 2 ids, in input row 1");
}

TEST_P(ExecutableTest, LooksUpComputedIdsInSeveralTables) {
  Load(kPairsProgram);
  EXPECT_EQ(ValuesOf(Run({Matrix<int32_t>(2, {0, 3, 1, -1})})),
            (Floats{10, 11, 40, 41, 20, 21, 0, 1}));
  // Enough ids for the threads to share the checks. The first table's error wins all the same.
  std::vector<int32_t> pairs(40'000);
  pairs[3] = 7;
  EXPECT_EQ(BlamedRow(Run({Matrix(2, pairs)}).status()), 1);
  pairs[39'998] = 2;
  EXPECT_THAT(Run({Matrix(2, pairs)}).status(),
              Fails(kOutOfRange, "table 'users' of 3 rows, at position 19999 of its lookup"));
}

TEST_P(ExecutableTest, LooksUpIdsThatTheDeviceComputed) {
  Load(kTwoStageProgram);
  EXPECT_EQ(ValuesOf(Run({Matrix<int64_t>(2, {1, 3, 0, 0})})), (Floats{20, 21, 40, 41}));
}

TEST_P(ExecutableTest, PrefetchesTheIdsOfGoodInputsOnly) {
  Load(kPairsProgram);
  machine_.executable().Prefetch({});
  machine_.executable().Prefetch({Matrix<int32_t>(2, {0, 9})});
  machine_.executable().Prefetch({Matrix<int32_t>(2, {0, 3, 1, -3})});
  EXPECT_EQ(machine_.rows().prefetched(), (std::vector<Ids>{{1, 2}, {4, 3}}));
}

TEST_P(ExecutableTest, ServesManyThreads) {
  Load(kTwoStageProgram);
  const auto client = [&](int seed) {
    std::mt19937 random(seed);
    for (int round = 0; round < 25; ++round) {
      Ids ids;
      Floats expected;
      for (int rows = static_cast<int>(random() % 50); rows > 0; --rows) {
        const auto row = static_cast<int>(random() % 4);
        ids.insert(ids.end(), {0, row + 1});
        expected.insert(expected.end(),
                        {static_cast<float>(10 * row), static_cast<float>(10 * row + 1)});
      }
      EXPECT_EQ(ValuesOf(Run({Matrix(2, ids)})), expected);
      EXPECT_EQ(Run({Matrix<int64_t>(2, {0, 5})}).status().code(), kOutOfRange);
    }
  };
  std::vector<std::jthread> clients;
  for (int seed = 0; seed < 4; ++seed) clients.emplace_back(client, seed);
}

class OnSimTest : public ::testing::Test {
 protected:
  std::shared_ptr<SimControl> control_ = std::make_shared<SimControl>();
  const Backend backend_ = SimBackend({.memory = 1 << 20, .control = control_});
};

TEST_F(OnSimTest, ReportsAFaultAtAnyCallAndRunsAgain) {
  const std::vector<Tensor> inputs = {Matrix<int64_t>(2, {1, 3})};
  for (const SimCall call : {SimCall::kAllocate, SimCall::kCopy, SimCall::kLaunch}) {
    int successes = 0;
    for (;; ++successes) {
      TestMachine machine(backend_);
      LARDER_ASSERT_OK(machine.Load(ParseProgram(kTwoStageProgram)));
      const int64_t faults = control_->fault_count(call);
      control_->FailAfter(call, successes);
      const absl::Status status = machine.executable().Run(inputs).status();
      control_->FailAfter(call, 0, 0);
      if (control_->fault_count(call) == faults) break;
      EXPECT_EQ(status.code(), call == SimCall::kAllocate ? kResourceExhausted : kInternal);
      EXPECT_EQ(machine.rows().holding(), 0);
      EXPECT_EQ(ValuesOf(machine.executable().Run(inputs)), (Floats{20, 21}));
    }
    EXPECT_GE(successes, 3);
  }
}

TEST_F(OnSimTest, ReportsAFaultInTheInitSection) {
  TestMachine machine(backend_);
  control_->FailAfter(SimCall::kCopy, 1);
  EXPECT_EQ(machine.Load(ParseProgram(kLayerProgram)).code(), kInternal);
}

TEST_F(OnSimTest, AllocatesOnlyToGrowAndOutlivesABatchThatDoesNotFit) {
  TestMachine machine(backend_);
  LARDER_ASSERT_OK(machine.Load(ParseProgram(kLayerProgram)));
  const auto run = [&](size_t rows) {
    return machine.executable().Run({Matrix(3, Floats(3 * rows))}).status();
  };
  EXPECT_EQ(run(60'000).code(), kResourceExhausted);
  LARDER_ASSERT_OK(run(100));
  const int64_t allocations = control_->count(SimCall::kAllocate);
  for (const size_t rows : {100, 1, 99}) LARDER_EXPECT_OK(run(rows));
  EXPECT_EQ(control_->count(SimCall::kAllocate), allocations);
  // It fits, though not with room to spare.
  LARDER_EXPECT_OK(run(50'000));
}

TEST_F(OnSimTest, RefusesToPoolIntoHostMemory) {
  Program program = ParseEdited(kBagsProgram, "output @pooled", "output @y");
  program.mutable_run()->RemoveLast();
  program.mutable_buffers()->RemoveLast();
  EXPECT_THAT(TestMachine(backend_).Load(program), Fails(kFailedPrecondition, "on the host"));
  LARDER_EXPECT_OK(TestMachine(CpuBackend()).Load(program));
}

TEST_F(OnSimTest, RefusesKernelsOnADeviceThatHasNone) {
  const Backend rows_only = SimBackend({.compute_kernels = false});
  EXPECT_THAT(TestMachine(rows_only).Load(ParseProgram(kLayerProgram)),
              Fails(kFailedPrecondition, "no compute kernels"));
  LARDER_EXPECT_OK(TestMachine(rows_only).Load(ParseProgram(kPairsProgram)));
}

}  // namespace
}  // namespace larder::program
