// The real NVRTC compiles every kernel. That needs no GPU.

#include <elf.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "base/testing/status_matchers.h"
#include "device/cuda/compiler.h"
#include "device/cuda/kernel_source.h"
#include "device/kernel_check.h"
#include "gtest/gtest.h"

namespace larder::cuda {
namespace {

using ::testing::HasSubstr;

absl::StatusOr<Compiler> LoadNvrtc(int architecture) {
  return Compiler::Load({std::getenv("NVRTC")}, architecture, {});
}

std::vector<DType> CopyableTypes() {
  std::vector<DType> types;
  for (int number = 1; number <= static_cast<int>(DType::kBfloat16); ++number) {
    const auto type = static_cast<DType>(number);
    if (CheckKernelSpec(MapSpec{{type}, {}}).ok()) types.push_back(type);
  }
  return types;
}

// Every operation that takes `type`, and every cast from it. All results reach the output, so that
// none is optimised away. A spec has room for only so many, hence several.
std::vector<MapSpec> MapsOf(DType type) {
  std::vector<MapStep> steps = {{.type = type, .real = 0.1, .integer = -3},
                                {.op = MapOp::kPosition, .type = DType::kInt64},
                                {.op = MapOp::kSelect, .type = type, .operands = {2, 0, 1}}};
  for (const DType to : CopyableTypes()) steps.push_back({.op = MapOp::kCast, .type = to});
  for (int op = static_cast<int>(MapOp::kNeg); op < static_cast<int>(MapOp::kSelect); ++op) {
    const bool compares =
        op >= static_cast<int>(MapOp::kEqual) && op <= static_cast<int>(MapOp::kLessOrEqual);
    steps.push_back({static_cast<MapOp>(op), compares ? DType::kBool : type, {0, 1}});
  }
  const MapSpec start = {{type, type, DType::kBool, DType::kFloat64}, {}};
  std::vector<MapSpec> specs = {start};
  for (const MapStep& step : steps) {
    if (!CheckKernelSpec(MapSpec{start.input_types, {step}}).ok()) continue;
    if (specs.back().steps.size() + 4 + 3 > kMaxMapRegisters) specs.push_back(start);
    std::vector<MapStep>& list = specs.back().steps;
    const int sum = 3 + static_cast<int>(list.size());
    list.push_back(step);
    list.push_back({MapOp::kCast, DType::kFloat64, {sum + 1}});
    list.push_back({MapOp::kAdd, DType::kFloat64, {sum, sum + 2}});
  }
  return specs;
}

// As many operands as a map can have, for the limit on a kernel's parameters.
MapSpec WidestMap() {
  MapSpec spec;
  for (int input = 0; input < 42; input += 3) {
    spec.input_types.insert(spec.input_types.end(), {DType::kBool, DType::kInt8, DType::kInt8});
    spec.steps.push_back({MapOp::kSelect, DType::kInt8, {input, input + 1, input + 2}});
  }
  for (int axis = 0; axis < kMaxRank; ++axis) {
    spec.steps.push_back({.op = MapOp::kPosition, .type = DType::kInt64, .integer = axis});
  }
  return spec;
}

// Names by source, since types of one size share some kernels.
std::map<std::string, std::string> EveryKernel() {
  std::map<std::string, std::string> kernels;
  const auto add = [&](const auto& spec) {
    if (!CheckKernelSpec(spec).ok()) return;
    const KernelSource source = SourceOf(spec);
    kernels[source.text] = source.name;
  };
  for (const KernelSource& source : {PoolSource(), UpdateSource(), SwapSource()}) {
    kernels[source.text] = source.name;
  }
  add(NormalizeSpec{});
  add(SoftmaxSpec{});
  add(SoftmaxSpec{.log = true});
  LARDER_EXPECT_OK(CheckKernelSpec(WidestMap()));
  add(WidestMap());
  for (const DType type : CopyableTypes()) {
    add(MapSpec{{type}, {}});
    for (const MapSpec& spec : MapsOf(type)) {
      LARDER_EXPECT_OK(CheckKernelSpec(spec));
      add(spec);
    }
    add(MatMulSpec{type});
    add(GatherSpec{type});
    add(CumSumSpec{type});
    add(TopKSpec{type, false});
    add(TopKSpec{type, true});
    for (int op = 0; op <= static_cast<int>(ReduceOp::kLastArgMin); ++op) {
      add(ReduceSpec{static_cast<ReduceOp>(op), type});
    }
    for (int op = 0; op <= static_cast<int>(ScatterOp::kMax); ++op) {
      add(ScatterSpec{static_cast<ScatterOp>(op), type});
    }
  }
  return kernels;
}

using RealNvrtcFor = ::testing::TestWithParam<int>;

TEST_P(RealNvrtcFor, CompilesEveryKernel) {
  LARDER_ASSERT_OK_AND_ASSIGN(const Compiler compiler, LoadNvrtc(GetParam()));
  const std::map<std::string, std::string> kernels = EveryKernel();
  EXPECT_GT(kernels.size(), 100);
  for (const auto& [text, name] : kernels) {
    SCOPED_TRACE(text);
    LARDER_ASSERT_OK_AND_ASSIGN(const std::string cubin, compiler.Compile({name, text}));
    Elf64_Ehdr header = {};
    ASSERT_GT(cubin.size(), sizeof(header));
    std::memcpy(&header, cubin.data(), sizeof(header));
    EXPECT_EQ(header.e_machine, EM_CUDA);
    EXPECT_EQ(header.e_flags >> 8 & 0xFF, GetParam());
    EXPECT_THAT(cubin, HasSubstr(".text." + name + '\0'));
  }
}

INSTANTIATE_TEST_SUITE_P(Sm, RealNvrtcFor, ::testing::Values(80, 90),
                         ::testing::PrintToStringParamName());

TEST(RealNvrtc, SaysWhyItCannotCompile) {
  EXPECT_THAT(LoadNvrtc(70), StatusIs(absl::StatusCode::kFailedPrecondition,
                                      "NVRTC 13.0 cannot compile for this card, which is sm_70"));
  LARDER_ASSERT_OK_AND_ASSIGN(const Compiler compiler, LoadNvrtc(80));
  EXPECT_THAT(compiler.Compile({"bad", "Unheard of;"}),
              StatusIs(absl::StatusCode::kInternal, HasSubstr("\"Unheard\" is undefined")));
}

}  // namespace
}  // namespace larder::cuda
