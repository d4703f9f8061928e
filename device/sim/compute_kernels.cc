#include "device/sim/compute_kernels.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "device/kernel_check.h"
#include "device/sim/stream.h"

namespace larder {
namespace {

using Views = std::vector<TensorView>;

absl::Status RedirectView(SimMemory::Access& access, TensorView& view) {
  if (view.element_count() == 0) return absl::OkStatus();
  const auto element_size = static_cast<int64_t>(SizeOf(view.type));
  const auto address = reinterpret_cast<uintptr_t>(view.data);
  if (address % element_size != 0) return absl::InvalidArgumentError("misaligned address");
  int64_t before = 0;
  int64_t after = element_size;
  for (int axis = 0; axis < view.rank; ++axis) {
    const int64_t reach = (view.sizes[axis] - 1) * view.strides[axis] * element_size;
    (reach < 0 ? before : after) += std::abs(reach);
  }
  LARDER_ASSIGN_OR_RETURN(std::byte* const lowest,
                          access.Translate(address - before, before + after));
  view.data = lowest + before;
  return absl::OkStatus();
}

absl::Status RedirectViews(SimMemory::Access& access, const KernelSpec& spec, std::string_view role,
                           absl::Span<TensorView> views) {
  for (size_t i = 0; i < views.size(); ++i) {
    const absl::Status status = RedirectView(access, views[i]);
    if (!status.ok()) return Annotate(status, absl::StrCat(NameOf(spec), " ", role, " ", i));
  }
  return absl::OkStatus();
}

class SimKernel final : public Kernel {
 public:
  struct Prepared {
    KernelSpec spec;
    Views constants;  // For their shapes only.
    std::unique_ptr<Kernel> host;
  };

  explicit SimKernel(Prepared prepared)
      : prepared_(std::make_shared<const Prepared>(std::move(prepared))) {}

  void Launch(Stream& stream, absl::Span<const TensorView> inputs,
              const TensorView& output) const override {
    SimStream::From(stream).QueueLaunch(
        [kernel = std::weak_ptr(prepared_), inputs = Views(inputs.begin(), inputs.end()),
         output = output](SimMemory::Access& access, Stream& host_stream) mutable {
          const std::shared_ptr<const Prepared> prepared = kernel.lock();
          if (prepared == nullptr) {
            return absl::FailedPreconditionError("a kernel was destroyed before its launch ran");
          }
          const KernelSpec& spec = prepared->spec;
          LARDER_RETURN_IF_ERROR(CheckKernelOperands(spec, prepared->constants, inputs, output));
          LARDER_RETURN_IF_ERROR(RedirectViews(access, spec, "input", absl::MakeSpan(inputs)));
          LARDER_RETURN_IF_ERROR(RedirectViews(access, spec, "output", {&output, 1}));
          prepared->host->Launch(host_stream, inputs, output);
          return absl::OkStatus();
        });
  }

 private:
  const std::shared_ptr<const Prepared> prepared_;
};

class SimComputeKernels final : public ComputeKernels {
 public:
  SimComputeKernels(std::unique_ptr<ComputeKernels> host, const SimMemory& memory,
                    std::vector<std::string> unsupported)
      : host_(std::move(host)), memory_(memory), unsupported_(std::move(unsupported)) {}

  bool Supports(const KernelSpec& spec) const override { return MissingPartOf(spec).empty(); }

  // Tests can thus run every precision on any processor.
  bool GainsFrom(Precision precision) const override {
    return std::ranges::count(unsupported_, NameOf(precision)) == 0;
  }

  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(const KernelSpec& spec,
                                                  absl::Span<const TensorView> constants) override {
    LARDER_RETURN_IF_ERROR(CheckKernelSpec(spec));
    LARDER_RETURN_IF_ERROR(CheckKernelConstants(spec, constants));
    if (const std::string_view part = MissingPartOf(spec); !part.empty()) {
      return absl::UnimplementedError(absl::StrCat("the device has no kernel for ", part));
    }
    SimMemory::Access access(memory_);
    Views views(constants.begin(), constants.end());
    LARDER_RETURN_IF_ERROR(RedirectViews(access, spec, "constant", absl::MakeSpan(views)));
    LARDER_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> host, host_->Prepare(spec, views));
    return std::make_unique<SimKernel>(
        SimKernel::Prepared{spec, std::move(views), std::move(host)});
  }

 private:
  bool Lacks(std::string_view name) const {
    return std::ranges::find(unsupported_, name) != unsupported_.end();
  }

  // The name of something in `spec` that the device lacks, or nothing.
  std::string_view MissingPartOf(const KernelSpec& spec) const {
    if (Lacks(NameOf(spec))) return NameOf(spec);
    const auto* dense = std::get_if<DenseSpec>(&spec);
    if (const auto* map = dense != nullptr ? &dense->tail : std::get_if<MapSpec>(&spec)) {
      for (const MapStep& step : map->steps) {
        if (Lacks(NameOf(step.op))) return NameOf(step.op);
      }
    }
    return "";
  }

  const std::unique_ptr<ComputeKernels> host_;
  const SimMemory& memory_;
  const std::vector<std::string> unsupported_;
};

}  // namespace

std::unique_ptr<ComputeKernels> MakeSimComputeKernels(std::unique_ptr<ComputeKernels> host,
                                                      const SimMemory& memory,
                                                      std::vector<std::string> unsupported) {
  return std::make_unique<SimComputeKernels>(std::move(host), memory, std::move(unsupported));
}

}  // namespace larder
