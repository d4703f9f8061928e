// Single-threaded matrix products in bfloat16 and int8, on oneDNN's kernels. oneDNN's headers and
// exceptions stop here.

#ifndef LARDER_DEVICE_CPU_COMPUTE_LOW_PRECISION_ONEDNN_PRODUCT_H_
#define LARDER_DEVICE_CPU_COMPUTE_LOW_PRECISION_ONEDNN_PRODUCT_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "device/dtype.h"

namespace larder {

// What the processor offers, within any limit that ONEDNN_MAX_CPU_ISA or LimitOneDnnToAvx2 sets.
struct ProductInstructions {
  // AVX512_BF16 or AMX. Without them, OneDnnProduct takes no bfloat16.
  bool bfloat16 = false;
  // VNNI or AMX. Without them, each two products of bytes must add up to at most 2^15 - 1.
  bool byte_dot_products = false;
  bool avx2 = false;
};

ProductInstructions FindProductInstructions();

// It has no effect once oneDNN has been used.
void LimitOneDnnToAvx2();

// Multiplies by a matrix that it has packed. Thread-safe.
class OneDnnProduct {
 public:
  // Multiply takes only such numbers of rows, since each needs a kernel of its own.
  static int64_t PadRows(int64_t rows);

  // `weights` is a row-major [k, n] matrix of float32, bfloat16 or int8, and is copied.
  // Unimplemented if oneDNN has no fast kernel for it.
  static absl::StatusOr<std::unique_ptr<OneDnnProduct>> Pack(DType type, int64_t k, int64_t n,
                                                             const void* weights);
  virtual ~OneDnnProduct() = default;

  // `x` is a row-major [rows, k] matrix, and `y` a row-major [rows, n] matrix. With int8 weights
  // they are uint8 and int32. Otherwise `x` has the weights' type, and `y` is float32.
  virtual absl::Status Multiply(int64_t rows, const void* x, void* y) const = 0;
};

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_LOW_PRECISION_ONEDNN_PRODUCT_H_
