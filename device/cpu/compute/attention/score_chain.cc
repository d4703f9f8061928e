#include "device/cpu/compute/attention/score_chain.h"

#include <algorithm>
#include <vector>

#include "absl/types/span.h"

namespace larder {
namespace {

// The part of `map` that computes the register `result`.
ScoreChain::Operand Extract(const MapSpec& map, int result) {
  const int first_step = static_cast<int>(map.input_types.size());
  std::vector<bool> needed(result + 1);
  needed[result] = true;
  for (int r = result; r >= first_step; --r) {
    const MapStep& step = map.steps[r - first_step];
    for (int i = 0; needed[r] && i < OperandCountOf(step.op); ++i) needed[step.operands[i]] = true;
  }

  ScoreChain::Operand operand;
  std::vector<int> renamed(result + 1);
  int count = 0;
  for (int r = 0; r <= result; ++r) {
    if (!needed[r]) continue;
    renamed[r] = count++;
    if (r < first_step) {
      operand.inputs.push_back(r);
      operand.map.input_types.push_back(map.input_types[r]);
      continue;
    }
    MapStep& step = operand.map.steps.emplace_back(map.steps[r - first_step]);
    for (int i = 0; i < OperandCountOf(step.op); ++i) step.operands[i] = renamed[step.operands[i]];
  }
  const DType type = result < first_step ? map.input_types[result] : operand.map.steps.back().type;
  if (type != DType::kFloat32)
    operand.map.steps.push_back({.op = MapOp::kCast, .operands = {count - 1}});
  return operand;
}

ScoreOp ArithmeticOf(MapOp op) {
  if (op == MapOp::kAdd) return ScoreOp::kAdd;
  if (op == MapOp::kSub) return ScoreOp::kSubtract;
  return op == MapOp::kMul ? ScoreOp::kMultiply : ScoreOp::kDivide;
}

}  // namespace

ScoreChain SplitScores(const AttentionSpec& spec) {
  ScoreChain chain;
  const auto add_operand = [&](int result) {
    chain.operands.push_back(Extract(spec.scores, result));
    return static_cast<int>(chain.operands.size()) - 1;
  };
  int scores = 0;
  int next = static_cast<int>(spec.scores.input_types.size());
  for (const MapStep& step : spec.scores.steps) {
    const int result = next++;
    const auto operands = absl::MakeConstSpan(step.operands).first(OperandCountOf(step.op));
    if (std::ranges::count(operands, scores) == 0) continue;
    const bool comes_last = operands.back() == scores;
    const int other = add_operand(operands[operands.size() - (comes_last ? 2 : 1)]);
    if (step.op == MapOp::kSelect) {
      chain.stages.push_back({comes_last ? ScoreOp::kReplaceIf : ScoreOp::kReplaceUnless, other,
                              add_operand(operands[0])});
    } else {
      chain.stages.push_back({ArithmeticOf(step.op), other, other});
    }
    scores = result;
  }
  return chain;
}

}  // namespace larder
