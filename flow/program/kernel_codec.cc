#include "flow/program/kernel_codec.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <variant>

#include "absl/functional/overload.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "device/kernel_check.h"

namespace larder::program {
namespace {

constexpr uint32_t kLargestOp = std::numeric_limits<uint8_t>::max();

void EncodeMap(const MapSpec& map, Kernel& kernel) {
  for (const DType type : map.input_types) kernel.add_input_types(static_cast<uint32_t>(type));
  for (const MapStep& step : map.steps) {
    Kernel::Step& stored = *kernel.add_steps();
    stored.set_op(static_cast<uint32_t>(step.op));
    stored.set_type(static_cast<uint32_t>(step.type));
    for (int i = 0; i < OperandCountOf(step.op); ++i) stored.add_operands(step.operands[i]);
    stored.set_real(step.real);
    stored.set_integer(step.integer);
  }
}

absl::StatusOr<MapSpec> DecodeMap(const Kernel& kernel) {
  MapSpec map;
  for (const uint32_t type : kernel.input_types()) {
    LARDER_ASSIGN_OR_RETURN(map.input_types.emplace_back(), DecodeType(type));
  }
  for (const Kernel::Step& stored : kernel.steps()) {
    MapStep step{
        .op = static_cast<MapOp>(stored.op()), .real = stored.real(), .integer = stored.integer()};
    if (stored.op() > kLargestOp || stored.operands_size() > std::ssize(step.operands)) {
      return absl::InvalidArgumentError("malformed step of a map");
    }
    LARDER_ASSIGN_OR_RETURN(step.type, DecodeType(stored.type()));
    std::ranges::copy(stored.operands(), step.operands.begin());
    map.steps.push_back(step);
  }
  return map;
}

absl::StatusOr<KernelSpec> DecodeRowProduct(const Kernel& kernel) {
  RowProductSpec product{
      .keep = static_cast<RowProductSpec::Keep>(std::min(kernel.keep(), kLargestOp))};
  for (const uint32_t op : kernel.adjustments())
    product.adjustments.push_back(static_cast<MapOp>(std::min(op, kLargestOp)));
  return product;
}

absl::StatusOr<KernelSpec> DecodeUnchecked(const Kernel& kernel) {
  LARDER_ASSIGN_OR_RETURN(const MapSpec map, DecodeMap(kernel));
  if (kernel.kind() == Kernel::MAP) return map;
  if (kernel.kind() == Kernel::DENSE &&
      kernel.precision() <= static_cast<uint32_t>(Precision::kInt8))
    return DenseSpec{kernel.has_bias(), kernel.relu(), map,
                     static_cast<Precision>(kernel.precision())};
  if (kernel.kind() == Kernel::ATTENTION) return AttentionSpec{map, kernel.zero_nan_weights()};
  if (kernel.kind() == Kernel::RECURRENT && kernel.cell() <= kLargestOp) {
    return RecurrentSpec{static_cast<RecurrentCell>(kernel.cell()), kernel.reverse(),
                         kernel.has_lengths(), kernel.every_step()};
  }
  if (kernel.kind() == Kernel::ROW_PRODUCT) return DecodeRowProduct(kernel);
  if (kernel.kind() == Kernel::SOFTMAX) return SoftmaxSpec{kernel.log()};
  if (kernel.kind() == Kernel::NORMALIZE) {
    return NormalizeSpec{kernel.epsilon(), kernel.centered(), kernel.has_scale(),
                         kernel.has_shift()};
  }
  LARDER_ASSIGN_OR_RETURN(const DType type, DecodeType(kernel.type()));
  if (kernel.kind() == Kernel::MATMUL) return MatMulSpec{type};
  if (kernel.kind() == Kernel::GATHER) return GatherSpec{type, kernel.axis()};
  if (kernel.kind() == Kernel::TOP_K) return TopKSpec{type, kernel.smallest()};
  if (kernel.kind() == Kernel::CUMSUM) return CumSumSpec{type};
  if (kernel.kind() == Kernel::SCATTER && kernel.scatter_op() <= kLargestOp) {
    return ScatterSpec{static_cast<ScatterOp>(kernel.scatter_op()), type};
  }
  if (kernel.kind() == Kernel::REDUCE && kernel.reduce_op() <= kLargestOp) {
    return ReduceSpec{static_cast<ReduceOp>(kernel.reduce_op()), type};
  }
  return absl::InvalidArgumentError("unknown kind of kernel");
}

}  // namespace

Kernel EncodeKernel(const KernelSpec& spec) {
  Kernel kernel;
  std::visit(absl::Overload{
                 [&](const MapSpec& map) { EncodeMap(map, kernel); },
                 [&](const DenseSpec& dense) {
                   kernel.set_kind(Kernel::DENSE);
                   kernel.set_has_bias(dense.has_bias);
                   kernel.set_relu(dense.relu);
                   kernel.set_precision(static_cast<uint32_t>(dense.precision));
                   EncodeMap(dense.tail, kernel);
                 },
                 [&](const MatMulSpec& matmul) {
                   kernel.set_kind(Kernel::MATMUL);
                   kernel.set_type(static_cast<uint32_t>(matmul.type));
                 },
                 [&](const ReduceSpec& reduce) {
                   kernel.set_kind(Kernel::REDUCE);
                   kernel.set_type(static_cast<uint32_t>(reduce.type));
                   kernel.set_reduce_op(static_cast<uint32_t>(reduce.op));
                 },
                 [&](const SoftmaxSpec& softmax) {
                   kernel.set_kind(Kernel::SOFTMAX);
                   kernel.set_log(softmax.log);
                 },
                 [&](const NormalizeSpec& normalize) {
                   kernel.set_kind(Kernel::NORMALIZE);
                   kernel.set_epsilon(normalize.epsilon);
                   kernel.set_centered(normalize.centered);
                   kernel.set_has_scale(normalize.has_scale);
                   kernel.set_has_shift(normalize.has_shift);
                 },
                 [&](const GatherSpec& gather) {
                   kernel.set_kind(Kernel::GATHER);
                   kernel.set_type(static_cast<uint32_t>(gather.type));
                   kernel.set_axis(gather.axis);
                 },
                 [&](const TopKSpec& top) {
                   kernel.set_kind(Kernel::TOP_K);
                   kernel.set_type(static_cast<uint32_t>(top.type));
                   kernel.set_smallest(top.smallest);
                 },
                 [&](const CumSumSpec& sum) {
                   kernel.set_kind(Kernel::CUMSUM);
                   kernel.set_type(static_cast<uint32_t>(sum.type));
                 },
                 [&](const ScatterSpec& scatter) {
                   kernel.set_kind(Kernel::SCATTER);
                   kernel.set_type(static_cast<uint32_t>(scatter.type));
                   kernel.set_scatter_op(static_cast<uint32_t>(scatter.op));
                 },
                 [&](const RowProductSpec& product) {
                   kernel.set_kind(Kernel::ROW_PRODUCT);
                   kernel.set_keep(static_cast<uint32_t>(product.keep));
                   for (const MapOp op : product.adjustments)
                     kernel.add_adjustments(static_cast<uint32_t>(op));
                 },
                 [&](const AttentionSpec& attention) {
                   kernel.set_kind(Kernel::ATTENTION);
                   EncodeMap(attention.scores, kernel);
                   kernel.set_zero_nan_weights(attention.zero_nan_weights);
                 },
                 [&](const RecurrentSpec& recurrent) {
                   kernel.set_kind(Kernel::RECURRENT);
                   kernel.set_cell(static_cast<uint32_t>(recurrent.cell));
                   kernel.set_reverse(recurrent.reverse);
                   kernel.set_has_lengths(recurrent.has_lengths);
                   kernel.set_every_step(recurrent.every_step);
                 },
             },
             spec);
  return kernel;
}

absl::StatusOr<KernelSpec> DecodeKernel(const Kernel& kernel) {
  LARDER_ASSIGN_OR_RETURN(KernelSpec spec, DecodeUnchecked(kernel));
  LARDER_RETURN_IF_ERROR(CheckKernelSpec(spec));
  return spec;
}

absl::StatusOr<DType> DecodeType(uint32_t number) {
  const std::optional<DType> type = DTypeFromNumber(number);
  if (!type.has_value() || *type == DType::kString) {
    return absl::InvalidArgumentError(absl::StrCat("unusable element type ", number));
  }
  return *type;
}

}  // namespace larder::program
