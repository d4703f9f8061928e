// What can be said of a program without running it: whether it is valid, how it reads and which
// buffers share memory.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <random>
#include <string_view>
#include <utility>
#include <vector>

#include "base/testing/status_matchers.h"
#include "flow/program/describe.h"
#include "flow/program/kernel_codec.h"
#include "flow/program/memory_plan.h"
#include "flow/program/program_signature.h"
#include "flow/program/size_math.h"
#include "flow/program/testing/examples.h"
#include "flow/program/testing/program_text.h"
#include "flow/program/verify.h"
#include "gtest/gtest.h"

namespace larder::program {
namespace {

TEST(VerifyTest, AcceptsTheExamples) {
  for (const std::string_view text : kExamplePrograms) LARDER_EXPECT_OK(Verify(ParseProgram(text)));
}

struct Damage {
  std::string_view from;
  std::string_view to;
  std::string_view complaint;
};

void ExpectRefusals(std::string_view text, const std::vector<Damage>& damages) {
  for (const auto& [from, to, complaint] : damages) {
    EXPECT_THAT(Verify(ParseEdited(text, from, to)),
                StatusIs(absl::StatusCode::kInvalidArgument, ::testing::HasSubstr(complaint)))
        << to;
  }
}

TEST(VerifyTest, RefusesBadSizes) {
  ExpectRefusals(kSizesProgram,
                 {
                     {"kind: MIN", "kind: 99", "malformed size"},
                     {"left: $negative", "left: $quotient", "malformed size"},
                     {"left: $least right: $n", "left: $least right: 99", "malformed requirement"},
                     {"shape: $m", "shape: $sum", "an input's size is a formula"},
                     {"shape: $m", "shape: $n", "no input sets a symbol"},
                     {"[$sum,", "[99,", "run step 0: malformed list of sizes"},
                     {"$int64", "$int32", "malformed list of sizes"},
                     {"run {", R"(buffers { kind: CONSTANT name: "c" type: $int64 }
                   init { write_sizes { values: $n output @c } } run {)",
                      "init step 0: what must be constant"},
                 });
}

TEST(VerifyTest, RefusesBadBuffers) {
  ExpectRefusals(
      kLayerProgram,
      {
          {"kind: OUTPUT", "kind: 9", "malformed buffer"},
          {R"("x" type: $float32)", R"("x" type: $string)", "strings are read"},
          {R"("x" type: $float32)", R"("x" type: 257)", "element type 257"},
          {R"(name: "x")", R"(name: "x" shape: 99)", "malformed buffer"},
          {R"(name: "x")", R"(name: "x" shape: [1, 1, 1, 1, 1, 1, 1])", "malformed buffer"},
          {R"(name: "y")", R"(name: "y" on_device: true)", "a named buffer is on the device"},
          {R"(name: "w")", R"(name: "w" shape: $n)", "the shape of a constant varies"},
          {"run { transfer { from @out to @y } }", "", "never written"},
      });
}

TEST(VerifyTest, RefusesBadInstructions) {
  ExpectRefusals(kLayerProgram,
                 {
                     {"transfer { from @x to @in }", "", "run step 0: an instruction does nothing"},
                     {"inputs @in", "inputs { buffer: 99 }", "run step 1: malformed view"},
                     {"inputs @in", "inputs { offset: 99 }", "malformed view"},
                     {"inputs @in", "inputs { shape: 1 }", "malformed view"},
                     {"inputs @in", "inputs { shape: 1 strides: 99 }", "malformed view"},
                     {"inputs @in", "inputs @out", "read before it is written"},
                     {"inputs @in", "inputs @x", "operands lie apart"},
                     {"to @y", "to @x", "a read-only buffer is written"},
                     {"to @y", "to @b", "a read-only buffer is written"},
                     {"output @minus_b", "output @b", "init step 0: a read-only buffer is written"},
                     {"inputs @b", "inputs @x", "what must be constant"},
                     {"inputs @b", "inputs { buffer: $b offset: $n }", "what must be constant"},
                     {"constants @matrix", "constants @in", "what must be constant"},
                     {"inputs @b", "constants @w inputs @b", "init section has constants"},
                     {"from @out", "from @x", "malformed transfer"},
                     {R"("x" type: $float32)", R"("x" type: $int32)", "malformed transfer"},
                     {"kind: DENSE", "kind: 99 type: $float32", "unknown kind of kernel"},
                     {"op: $Neg", "op: 259", "malformed step"},
                     {"operands: 0", "operands: [0, 0, 0, 0]", "malformed step"},
                     {"operands: 0", "operands: 1", "before it is set"},
                 });
}

TEST(VerifyTest, RefusesBadLookups) {
  ExpectRefusals(kBagsProgram,
                 {
                     {"rows: 5", "rows: -5", "negative"},
                     {"width: 2", "width: 0", "malformed table"},
                     {"$float32 rows", "$int64 rows", "malformed lookup"},
                     {"offsets: 1", "offsets: 3", "a bag names no input"},
                     {"offsets: 1", "offsets: 1 line: 1", "a bag misfits its offsets"},
                     {"ids @ids", "table: 1 ids @ids", "malformed lookup"},
                     {"ids @ids", "ids @factors", "malformed lookup"},
                     {"ids @ids", "ids { buffer: $ids }", "malformed lookup"},
                     {"offsets @starts", "offsets @factors", "malformed lookup"},
                     {"weights @factors", "weights @ids", "malformed lookup"},
                     {"pooling: 0", "pooling: 3", "malformed lookup"},
                     {"output @pooled", "output { buffer: $pooled }", "malformed lookup"},
                     {"row_count: $n", "row_count: 99", "malformed lookup"},
                     {"bags {", "init { lookups {} } bags {", "the init section reads a table"},
                 });
  ExpectRefusals(kTwoStageProgram, {{"ids @next", "ids @found", "malformed lookup"}});
}

TEST(KernelCodecTest, DecodesWhatItEncodes) {
  const MapSpec map = {{DType::kFloat64},
                       {{.op = MapOp::kConstant, .type = DType::kFloat64, .real = 0.1},
                        {.op = MapOp::kLess, .type = DType::kBool, .operands = {1, 0}},
                        {.op = MapOp::kPosition, .type = DType::kInt64, .integer = 2},
                        {.op = MapOp::kSelect, .type = DType::kFloat64, .operands = {2, 0, 1}}}};
  for (const KernelSpec& spec : std::vector<KernelSpec>{
           AttentionSpec{{{DType::kFloat32}, {}}, true}, NormalizeSpec{1, false, true, false},
           NormalizeSpec{1, true, false, true}, map, DenseSpec{.has_bias = true},
           DenseSpec{.relu = true}, MatMulSpec{DType::kInt32},
           ReduceSpec{ReduceOp::kLastArgMin, DType::kInt64}, SoftmaxSpec{.log = true},
           NormalizeSpec{1e-5F}, GatherSpec{DType::kUint8, 3}, TopKSpec{DType::kInt32, true},
           CumSumSpec{DType::kFloat64}, RecurrentSpec{RecurrentCell::kLstm, true, false, true},
           RecurrentSpec{.has_lengths = true}, ScatterSpec{ScatterOp::kMax, DType::kInt64}}) {
    EXPECT_TRUE(DecodeKernel(EncodeKernel(spec)).value() == spec) << NameOf(spec);
  }
}

TEST(SizeMathTest, IsDefinedForAllOperands) {
  constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
  EXPECT_EQ(FloorDivide(7, 2), 3);
  EXPECT_EQ(FloorDivide(7, -2), -4);
  EXPECT_EQ(FloorDivide(-6, 2), -3);
  EXPECT_EQ(FloorDivide(7, 0), 0);
  EXPECT_EQ(FloorDivide(kLowest, -1), kLowest);
  EXPECT_EQ(WrappingAdd(kLowest, kLowest), 0);
}

TEST(DescribeTest, ListsInstructionsAndWhereTheyRun) {
  EXPECT_EQ(Describe(ParseProgram(kLayerProgram), "sim:0"), R"(init:
  cpu    minus_b[2] = map{Neg}(b[2])
  sim:0  bias[2] = upload(minus_b[2])
  sim:0  matrix[3, 2] = upload(w[3, 2])
run:
  sim:0  in[n, 3] = upload(x[n, 3])
  sim:0  out[n, 2] = dense+bias+relu(in[n, 3], matrix[3, 2], bias[2])
  cpu    y[n, 2] = download(out[n, 2])
)");
  EXPECT_THAT(Describe(ParseProgram(kTwoStageProgram), "sim:0"),
              ::testing::HasSubstr("first[n, 2] = lookup{max}(items, ids[n*2])"));
}

TEST(DescribeTest, GivesTheSignature) {
  const Signature signature = SignatureOf(ParseProgram(kBagsProgram));
  ASSERT_EQ(signature.inputs.size(), 3);
  EXPECT_EQ(signature.inputs[1].name, "starts");
  EXPECT_EQ(signature.inputs[1].TypeString(), "int64[n]");
  EXPECT_EQ(signature.outputs.at(0).TypeString(), "float32[n, 2]");
  EXPECT_EQ(signature.bags.at(0).offsets, 1);
}

// A program in which step i fills buffer i + 1 from an earlier one, and how long each is needed.
struct Chain {
  void Add(int source, bool on_device, uint32_t size) {
    Buffer& buffer = *program.add_buffers();
    buffer.set_kind(Buffer::SCRATCH);
    buffer.set_type(static_cast<uint32_t>(DType::kFloat32));
    buffer.add_shape(size);
    buffer.set_on_device(on_device);

    const int step = program.run_size();
    const bool moves = on_device != program.buffers(source).on_device();
    Instruction& instruction = *program.add_run();
    if (moves) {
      instruction.mutable_transfer()->mutable_from()->set_buffer(source);
      instruction.mutable_transfer()->mutable_to()->set_buffer(step + 1);
    } else {
      instruction.mutable_launch()->mutable_kernel()->add_input_types(buffer.type());
      instruction.mutable_launch()->add_inputs()->set_buffer(source);
      instruction.mutable_launch()->mutable_output()->set_buffer(step + 1);
    }
    // Nothing waits for an upload to end.
    const int until = moves && on_device ? std::numeric_limits<int>::max() : step;
    last_step[source] = std::max(last_step[source], until);
    last_step.push_back(step);
  }

  std::vector<int> AliveAt(int step, bool on_device) const {
    std::vector<int> alive;
    for (int i = 1; i <= step + 1; ++i) {
      if (last_step[i] >= step && program.buffers(i).on_device() == on_device) alive.push_back(i);
    }
    return alive;
  }

  Program program = ParseProgram("buffers { kind: INPUT type: $float32 }");
  std::vector<int> last_step = {0};
};

TEST(MemoryPlanTest, KeepsLiveBuffersApartInTheFewestSlots) {
  std::mt19937 random(5);
  for (int round = 0; round < 100; ++round) {
    Chain chain;
    const int steps = 1 + round / 3;
    for (int i = 0; i < steps; ++i) {
      const int source = std::max(0, i - static_cast<int>(random() % 5));
      const bool on_device = random() % 2 == 0;
      chain.Add(source, on_device, random() % 9);
    }
    LARDER_ASSERT_OK(Verify(chain.program));

    const std::vector<MemorySlot> slots = PlanMemory(chain.program);
    std::vector<int> slot_of(steps + 1, -1);
    for (int slot = 0; slot < std::ssize(slots); ++slot) {
      for (const int buffer : slots[slot].buffers) {
        ASSERT_EQ(std::exchange(slot_of[buffer], slot), -1);
        ASSERT_EQ(slots[slot].on_device, chain.program.buffers(buffer).on_device());
      }
    }
    ASSERT_EQ(slot_of[0], -1);
    ASSERT_EQ(std::ranges::count(slot_of, -1), 1);

    for (const bool on_device : {false, true}) {
      int64_t most_alive = 0;
      for (int step = 0; step < steps; ++step) {
        const std::vector<int> alive = chain.AliveAt(step, on_device);
        most_alive = std::max(most_alive, std::ssize(alive));
        std::vector<bool> taken(slots.size());
        for (const int buffer : alive) {
          ASSERT_FALSE(taken[slot_of[buffer]]) << "round " << round << ", step " << step;
          taken[slot_of[buffer]] = true;
        }
      }
      EXPECT_EQ(std::ranges::count(slots, on_device, &MemorySlot::on_device), most_alive);
    }
  }
}

TEST(MemoryPlanTest, ReusesTheSlotOfTheNearestSize) {
  Chain chain;
  chain.Add(0, false, 1);
  chain.Add(1, false, 8);
  chain.Add(0, false, 7);
  EXPECT_EQ(PlanMemory(chain.program).at(1).buffers, (std::vector{2, 3}));
}

}  // namespace
}  // namespace larder::program
