#include "device/cpu/compute/instruction_set.h"

#include "device/cpu/compute/low_precision/onednn_product.h"
#include "hwy/targets.h"

namespace larder {

void DisableAvx512() {
  // Better targets have lower bits.
  hwy::DisableTargets(HWY_AVX2 - 1);
  LimitOneDnnToAvx2();
}

}  // namespace larder
