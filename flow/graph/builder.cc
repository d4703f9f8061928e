#include "flow/graph/builder.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "device/kernel_check.h"
#include "device/tensor.h"

namespace larder::graph {
namespace {

constexpr int64_t kMaxDimComplexity = 2000;
constexpr NodeId kMaxNodes = 1'000'000;

// The formulas that a node holds besides its shape.
absl::Span<const Dim> OtherDimsOf(const Node& node) {
  if (const auto* sizes = node.As<SizesOp>()) return sizes->values;
  if (const auto* slice = node.As<SliceOp>()) return slice->starts;
  return {};
}

bool AllConstant(absl::Span<const Dim> dims) {
  return std::ranges::all_of(dims, [](const Dim& dim) { return dim.constant().has_value(); });
}

bool TooComplex(absl::Span<const Dim> dims) {
  return std::ranges::any_of(dims,
                             [](const Dim& dim) { return dim.complexity() > kMaxDimComplexity; });
}

}  // namespace

Value Builder::Add(Op op, absl::Span<const Value> inputs, DType type, Dims shape) {
  Node node{.op = std::move(op), .type = type, .shape = std::move(shape), .origin = origin_};
  const auto* weight = node.As<WeightOp>();
  // The init section cannot prepare a recurrent kernel, since that takes constants itself.
  node.constant = !node.Is<InputOp, LookupOp, RecurrentSpec>() &&
                  (weight == nullptr || !weight->live) && AllConstant(node.shape) &&
                  AllConstant(OtherDimsOf(node));
  for (const Value& input : inputs) {
    node.inputs.push_back(input.id());
    node.constant &= input.node().constant;
  }
  Fail(Check(node));
  graph_.nodes.push_back(std::move(node));
  return {*this, graph_.size() - 1};
}

absl::Status Builder::Check(const Node& node) const {
  if (graph_.size() >= kMaxNodes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the graph lowers to more than ", kMaxNodes, " steps"));
  }
  if (TooComplex(node.shape) || TooComplex(OtherDimsOf(node))) {
    return absl::UnimplementedError("the formula for a size has grown too long");
  }
  if (node.type == DType::kString && !node.Is<InputOp>())
    return absl::UnimplementedError("strings are not supported");
  if (node.rank() > kMaxRank) {
    return absl::UnimplementedError(absl::StrCat("more than ", kMaxRank, " axes are needed"));
  }
  Shape known;
  for (const Dim& dim : node.shape) known.push_back(dim.constant().value_or(1));
  LARDER_RETURN_IF_ERROR(ByteSizeOf(node.type, known).status());
  const auto* kernel = node.As<KernelOp>();
  const absl::Status takes = kernel == nullptr ? absl::OkStatus() : CheckKernelSpec(kernel->spec);
  return takes.ok() ? takes : absl::UnimplementedError(takes.message());
}

void Builder::Fail(const absl::Status& status) {
  if (status_.ok() && !status.ok()) status_ = Annotate(status, origin_);
}

void Builder::RequireEqual(const Dim& a, const Dim& b, std::string_view complaint) {
  if (a == b) return;
  if (IsEqual(a, b) == 0) {
    Fail(absl::InvalidArgumentError(complaint));
  } else {
    graph_.requirements.try_emplace(std::minmax(a, b), Requirement::Kind::kNeeded,
                                    absl::StrCat(origin_, ": ", complaint));
  }
}

void Builder::RequireAtMost(const Dim& a, const Dim& b, std::string_view complaint) {
  RequireEqual(IsLess(b, a), 0, complaint);
}

void Builder::AssumeZero(const Dim& exception, Requirement::Kind kind, std::string_view complaint) {
  if (exception == 0) return;
  graph_.requirements.insert_or_assign({0, exception},
                                       Requirement{kind, absl::StrCat(origin_, ": ", complaint)});
}

}  // namespace larder::graph
