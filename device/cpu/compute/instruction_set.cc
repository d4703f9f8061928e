#include "device/cpu/compute/instruction_set.h"

#include "hwy/targets.h"

namespace larder {

void DisableAvx512() {
  // Better targets have lower bits.
  hwy::DisableTargets(HWY_AVX2 - 1);
}

}  // namespace larder
