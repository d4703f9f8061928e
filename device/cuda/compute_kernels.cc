#include "device/cuda/compute_kernels.h"

#include <optional>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "device/cuda/kernel_source.h"
#include "device/cuda/layout.h"
#include "device/cuda/stream.h"
#include "device/kernel_check.h"

namespace larder::cuda {
namespace {

using Views = absl::Span<const TensorView>;
using KernelOr = absl::StatusOr<std::unique_ptr<Kernel>>;

static_assert(sizeof(MapArguments<kMaxMapOperands>) <= kMaxArgumentBytes);

// `Body` is called with a stream, the inputs and an output that has elements.
template <typename Body>
class CudaKernel final : public Kernel {
 public:
  explicit CudaKernel(Body body) : body_(std::move(body)) {}

  void Launch(Stream& stream, Views inputs, const TensorView& output) const override {
    if (output.element_count() > 0) body_(CudaStream::From(stream), inputs, output);
  }

 private:
  const Body body_;
};

template <typename Body>
std::unique_ptr<Kernel> KernelOf(Body body) {
  return std::make_unique<CudaKernel<Body>>(std::move(body));
}

void LaunchMap(CudaStream& stream, const Function& function, const MapPlan& plan, Views inputs,
               const TensorView& output) {
  MapArguments<kMaxMapOperands> arguments;  // Large, and set only as far as the kernel takes it.
  StridedOperand* operand = arguments.operands;
  *operand++ = OperandOf(output);
  for (const int input : plan.inputs) *operand++ = OperandOf(inputs[input]);
  for (const int axis : plan.position_axes) {
    *operand = {};
    operand++->strides[axis] = 1;
  }
  arguments.failure = 0;
  arguments.walk =
      PlanWalk(output.shape(), absl::MakeSpan(arguments.operands, operand), /*in_quads=*/true);
  const Grid grid = Grid::ForThreads(arguments.walk.steps);
  if (plan.can_fail) return stream.LaunchAndCheck(function, grid, &arguments, arguments.failure);
  stream.Launch(function, grid, &arguments);
}

void LaunchLines(CudaStream& stream, const Function& function, const LineArguments& arguments) {
  stream.Launch(function, Grid::ForThreads(arguments.line_count * arguments.team_size), &arguments);
}

// Turns a matrix into a view of rank 3, by inserting an axis of size 1 at `axis`.
TensorView WithThirdAxis(const TensorView& matrix, int axis) {
  TensorView view = {.data = matrix.data, .type = matrix.type, .rank = 3, .sizes = {1, 1, 1}};
  for (int from = 0; from < 2; ++from) {
    const int to = from < axis ? from : from + 1;
    view.sizes[to] = matrix.sizes[from];
    view.strides[to] = matrix.strides[from];
  }
  return view;
}

// The map that applies a dense layer's bias and ReLU to its matrix product.
MapSpec EpilogueOf(const DenseSpec& spec) {
  MapSpec map = {{DType::kFloat32}, {}};
  if (spec.has_bias) {
    map.input_types.push_back(DType::kFloat32);
    map.steps.push_back({.op = MapOp::kAdd, .operands = {0, 1}});
  }
  if (spec.relu) map.steps.push_back({.op = MapOp::kRelu, .operands = {spec.has_bias ? 2 : 0}});
  return map;
}

class CudaComputeKernels final : public ComputeKernels {
 public:
  CudaComputeKernels(Context& context, FunctionLoader& loader)
      : context_(context), loader_(loader) {}

  bool Supports(const KernelSpec& spec) const override {
    if (const auto* dense = std::get_if<DenseSpec>(&spec)) return !dense->has_tail();
    if (const auto* normalize = std::get_if<NormalizeSpec>(&spec))
      return *normalize == NormalizeSpec{normalize->epsilon};
    return !std::holds_alternative<AttentionSpec>(spec) &&
           !std::holds_alternative<RecurrentSpec>(spec) &&
           !std::holds_alternative<RowProductSpec>(spec);
  }

  KernelOr Prepare(const KernelSpec& spec, Views constants) override {
    LARDER_RETURN_IF_ERROR(CheckKernelSpec(spec));
    LARDER_RETURN_IF_ERROR(CheckKernelConstants(spec, constants));
    const absl::Status lacking =
        absl::UnimplementedError(absl::StrCat("the device has no such ", NameOf(spec), " kernel"));
    if (!Supports(spec)) return lacking;
    return std::visit(
        [&]<typename Spec>(const Spec& one) -> KernelOr {
          if constexpr (std::is_same_v<Spec, DenseSpec>) {
            return MakeDense(one, constants);
          } else if constexpr (requires { SourceOf(one); }) {
            LARDER_ASSIGN_OR_RETURN(const Function function, loader_.Load(SourceOf(one)));
            return Make(one, function);
          } else {
            return lacking;
          }
        },
        spec);
  }

 private:
  static KernelOr Make(const MapSpec& spec, const Function& function) {
    return KernelOf([function, plan = PlanMap(spec)](CudaStream& stream, Views inputs,
                                                     const TensorView& output) {
      LaunchMap(stream, function, plan, inputs, output);
    });
  }

  static KernelOr Make(const MatMulSpec& spec, const Function& function) {
    return KernelOf([=](CudaStream& stream, Views inputs, const TensorView& output) {
      const MatMulArguments product = PlanMatMul(inputs[0], inputs[1], output);
      if (spec.type == DType::kFloat32) {
        if (const std::optional<Gemm> gemm = AsGemm(product)) return stream.Multiply(*gemm);
      }
      const auto tiles = [](Int size) { return (size + kTileSize - 1) / kTileSize; };
      stream.Launch(function, {product.batches.steps * tiles(product.m) * tiles(product.n)},
                    &product);
    });
  }

  static KernelOr Make(const GatherSpec& spec, const Function& function) {
    return KernelOf([=](CudaStream& stream, Views inputs, const TensorView& output) {
      GatherArguments arguments = {
          .axis_size = inputs[0].sizes[spec.axis],
          .operands = {OperandOf(output), OperandOf(inputs[0]), OperandOf(inputs[1])}};
      arguments.axis_stride = std::exchange(arguments.operands[1].strides[spec.axis], 0);
      arguments.walk =
          PlanWalk(output.shape(), absl::MakeSpan(arguments.operands), /*in_quads=*/true);
      stream.LaunchAndCheck(function, Grid::ForThreads(arguments.walk.steps), &arguments,
                            arguments.failure);
    });
  }

  static KernelOr Make(const ReduceSpec& spec, const Function& function) {
    return KernelOf([=](CudaStream& stream, Views inputs, const TensorView& output) {
      if (spec.op >= ReduceOp::kFirstArgMax && inputs[0].sizes[1] == 0) {
        return stream.Fail(
            absl::InvalidArgumentError(absl::StrCat(NameOf(spec.op), " of no elements")));
      }
      LaunchLines(stream, function, PlanLines(inputs[0], WithThirdAxis(output, 1), kQuadSize));
    });
  }

  static KernelOr Make(const NormalizeSpec& spec, const Function& function) {
    return KernelOf([=](CudaStream& stream, Views inputs, const TensorView& output) {
      LineArguments arguments =
          PlanLines(WithThirdAxis(inputs[0], 2), WithThirdAxis(output, 2), kQuadSize);
      arguments.epsilon = spec.epsilon;
      LaunchLines(stream, function, arguments);
    });
  }

  static KernelOr MakeLineKernel(const Function& function, int64_t share) {
    return KernelOf([=](CudaStream& stream, Views inputs, const TensorView& output) {
      LaunchLines(stream, function, PlanLines(inputs[0], output, share));
    });
  }

  static KernelOr Make(const SoftmaxSpec&, const Function& function) {
    return MakeLineKernel(function, kQuadSize);
  }

  static KernelOr Make(const CumSumSpec&, const Function& function) {
    return MakeLineKernel(function, kQuadSize);
  }

  // A team of threads synchronises once for each of the k results, so top-k uses smaller teams.
  static KernelOr Make(const TopKSpec&, const Function& function) {
    return MakeLineKernel(function, 32 * kQuadSize);
  }

  KernelOr Make(const ScatterSpec& spec, const Function& function) {
    LARDER_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> copy, Prepare(MapSpec{{spec.type}, {}}, {}));
    return KernelOf([function, copy = std::move(copy)](CudaStream& stream, Views inputs,
                                                       const TensorView& output) {
      copy->Launch(stream, inputs.first(1), output);
      ScatterArguments arguments = {.line_count = output.sizes[0] * output.sizes[2],
                                    .inner = output.sizes[2],
                                    .update_count = inputs[1].sizes[1],
                                    .axis_size = output.sizes[1],
                                    .output = LinesOf(output),
                                    .indices = LinesOf(inputs[1]),
                                    .updates = LinesOf(inputs[2])};
      stream.LaunchAndCheck(function, Grid::ForThreads(arguments.line_count), &arguments,
                            arguments.failure);
    });
  }

  struct Constant {
    Buffer memory;
    TensorView view;
  };

  // A contiguous copy of a float32 view, made before the call returns.
  absl::StatusOr<Constant> CopyConstant(const TensorView& view) {
    LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<Kernel> copy,
                            Prepare(MapSpec{{DType::kFloat32}, {}}, {}));
    Constant constant;
    LARDER_ASSIGN_OR_RETURN(constant.memory,
                            context_.Allocate(view.element_count() * sizeof(float)));
    constant.view = TensorView::Contiguous(view.type, view.shape(), constant.memory.data());
    LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<Stream> stream, context_.CreateStream());
    copy->Launch(*stream, {view}, constant.view);
    LARDER_RETURN_IF_ERROR(stream->Synchronize());
    return constant;
  }

  KernelOr MakeDense(const DenseSpec& spec, Views constants) {
    LARDER_ASSIGN_OR_RETURN(Constant weights, CopyConstant(constants[0]));
    Constant bias;
    if (spec.has_bias) {
      LARDER_ASSIGN_OR_RETURN(bias, CopyConstant(constants[1]));
    }
    LARDER_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> product, Prepare(MatMulSpec{}, {}));
    std::unique_ptr<Kernel> epilogue;
    if (spec.has_bias || spec.relu) {
      LARDER_ASSIGN_OR_RETURN(epilogue, Prepare(EpilogueOf(spec), {}));
    }
    return KernelOf([weights = std::move(weights), bias = std::move(bias),
                     product = std::move(product), epilogue = std::move(epilogue)](
                        CudaStream& stream, Views inputs, const TensorView& output) {
      product->Launch(stream, {inputs[0], weights.view}, output);
      if (epilogue == nullptr) return;
      const TensorView biases = {bias.view.data, output.type, output.rank, output.sizes, {0, 1}};
      // Runs in place. That is safe for these maps, because a thread reads only the elements that
      // it then writes.
      epilogue->Launch(stream, {output, biases}, output);
    });
  }

  Context& context_;
  FunctionLoader& loader_;
};

}  // namespace

std::unique_ptr<ComputeKernels> MakeComputeKernels(Context& context, FunctionLoader& loader) {
  return std::make_unique<CudaComputeKernels>(context, loader);
}

}  // namespace larder::cuda
