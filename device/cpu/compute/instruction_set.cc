#include "device/cpu/compute/instruction_set.h"

#include "hwy/targets.h"
#include "oneapi/dnnl/dnnl.h"

namespace larder {

absl::Status DisableAvx512() {
  // Better targets have lower bits.
  hwy::DisableTargets(HWY_AVX2 - 1);
  if (dnnl_set_max_cpu_isa(dnnl_cpu_isa_avx2) == dnnl_success) return absl::OkStatus();
  return absl::FailedPreconditionError("oneDNN's instruction set cannot be limited any more");
}

}  // namespace larder
