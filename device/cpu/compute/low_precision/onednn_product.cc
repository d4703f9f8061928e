#include "device/cpu/compute/low_precision/onednn_product.h"

#include <algorithm>
#include <array>
#include <bit>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/concurrency/idle_pool.h"
#include "base/numbers/rounding.h"
#include "oneapi/dnnl/dnnl.hpp"
#include "oneapi/dnnl/dnnl_threadpool.h"

namespace larder {
namespace {

using DnnlType = dnnl::memory::data_type;
using DnnlLayout = dnnl::memory::desc;

// The rows of one of AMX's tiles.
constexpr int64_t kTileRows = 16;
// oneDNN lays the weights out for this many rows, and all other kernels then use that layout.
constexpr int64_t kTypicalRows = 128;

// Larder's own threads divide the work. While this object lives, oneDNN plans for one thread.
class SingleThreaded {
 public:
  SingleThreaded() {
    dnnl_threadpool_interop_get_max_concurrency(&previous_);
    dnnl_threadpool_interop_set_max_concurrency(1);
  }
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;
  ~SingleThreaded() { dnnl_threadpool_interop_set_max_concurrency(previous_); }

 private:
  int previous_ = 1;
};

// The process has a single engine, because oneDNN shares generated code only within an engine.
const dnnl::engine& CpuEngine() {
  static const auto* const engine = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

absl::Status StatusOf(const dnnl::error& error) {
  const std::string message = absl::StrCat("oneDNN: ", error.what());
  if (error.status == dnnl_unimplemented) return absl::UnimplementedError(message);
  return error.status == dnnl_out_of_memory ? absl::ResourceExhaustedError(message)
                                            : absl::InternalError(message);
}

dnnl::matmul::primitive_desc DescribeProduct(int64_t rows, const DnnlLayout& weights) {
  constexpr auto kRowMajor = dnnl::memory::format_tag::ab;
  const bool is_int8 = weights.get_data_type() == DnnlType::s8;
  const dnnl::memory::dims sizes = weights.get_dims();
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return {CpuEngine(),
          DnnlLayout({rows, sizes[0]}, is_int8 ? DnnlType::u8 : weights.get_data_type(), kRowMajor),
          weights, DnnlLayout({rows, sizes[1]}, is_int8 ? DnnlType::s32 : DnnlType::f32, kRowMajor),
          attributes};
}

// Where oneDNN has no kernel for a product, it offers a reference that is thousands of times
// slower.
bool HasFastKernels(const DnnlLayout& weights) {
  return std::ranges::none_of(std::array{int64_t{1}, kTileRows, kTypicalRows}, [&](int64_t rows) {
    return std::string_view(DescribeProduct(rows, weights).impl_info_str()).starts_with("ref");
  });
}

// A kernel for one number of rows, with its own arguments and scratch space. It serves one thread
// at a time. Its functions throw dnnl::error.
class BoundPrimitive {
 public:
  BoundPrimitive(int64_t rows, const dnnl::memory& weights) : rows_(rows), stream_(CpuEngine()) {
    const dnnl::matmul::primitive_desc description = DescribeProduct(rows, weights.get_desc());
    matmul_ = dnnl::matmul(description);
    arguments_ = {
        {DNNL_ARG_SRC, dnnl::memory(description.src_desc(), CpuEngine(), nullptr)},
        {DNNL_ARG_WEIGHTS, weights},
        {DNNL_ARG_DST, dnnl::memory(description.dst_desc(), CpuEngine(), nullptr)},
        {DNNL_ARG_SCRATCHPAD, dnnl::memory(description.scratchpad_desc(), CpuEngine())},
    };
  }

  int64_t rows() const { return rows_; }

  void Run(const void* x, void* y) {
    arguments_.at(DNNL_ARG_SRC).set_data_handle(const_cast<void*>(x));
    arguments_.at(DNNL_ARG_DST).set_data_handle(y);
    matmul_.execute(stream_, arguments_);
    stream_.wait();
  }

 private:
  const int64_t rows_;
  dnnl::stream stream_;
  dnnl::matmul matmul_;
  std::unordered_map<int, dnnl::memory> arguments_;
};

class PackedProduct final : public OneDnnProduct {
 public:
  explicit PackedProduct(dnnl::memory weights) : weights_(std::move(weights)) {}

  absl::Status Multiply(int64_t rows, const void* x, void* y) const override {
    const SingleThreaded single_threaded;
    std::unique_ptr<BoundPrimitive> primitive =
        primitives_.TakeIf([&](const BoundPrimitive& idle) { return idle.rows() == rows; });
    try {
      if (primitive == nullptr) primitive = std::make_unique<BoundPrimitive>(rows, weights_);
      primitive->Run(x, y);
    } catch (const dnnl::error& error) {
      return StatusOf(error);
    }
    primitives_.GiveBack(std::move(primitive));
    return absl::OkStatus();
  }

 private:
  static constexpr size_t kMostIdlePrimitives = 64;

  const dnnl::memory weights_;
  mutable IdlePool<BoundPrimitive> primitives_{kMostIdlePrimitives};
};

// Without VNNI, oneDNN's fast kernels for bytes are only behind its BLAS-like interface.
class ByteGemm final : public OneDnnProduct {
 public:
  // The columns are kept contiguous, which is the faster layout for a few rows.
  ByteGemm(int64_t k, int64_t n, const int8_t* weights) : k_(k), n_(n), columns_(k * n) {
    for (int64_t i = 0; i < k; ++i) {
      for (int64_t j = 0; j < n; ++j) columns_[j * k + i] = weights[i * n + j];
    }
  }

  absl::Status Multiply(int64_t rows, const void* x, void* y) const override {
    const SingleThreaded single_threaded;
    const int32_t no_offset = 0;
    const dnnl_status_t status =
        dnnl_gemm_u8s8s32('N', 'T', 'F', rows, n_, k_, 1, static_cast<const uint8_t*>(x), k_, 0,
                          columns_.data(), k_, 0, 0, static_cast<int32_t*>(y), n_, &no_offset);
    return status == dnnl_success ? absl::OkStatus() : StatusOf({status, "a product failed"});
  }

 private:
  const int64_t k_;
  const int64_t n_;
  std::vector<int8_t> columns_;
};

}  // namespace

ProductInstructions FindProductInstructions() {
  // The value of an instruction set has the bits of all that it includes.
  const auto has = [best = dnnl_get_effective_cpu_isa()](dnnl_cpu_isa_t wanted) {
    return (best & wanted) == wanted;
  };
  return {.bfloat16 = has(dnnl_cpu_isa_avx512_core_bf16),
          .byte_dot_products = has(dnnl_cpu_isa_avx512_core_vnni) || has(dnnl_cpu_isa_avx2_vnni),
          .avx2 = has(dnnl_cpu_isa_avx2)};
}

void LimitOneDnnToAvx2() { dnnl_set_max_cpu_isa(dnnl_cpu_isa_avx2); }

int64_t OneDnnProduct::PadRows(int64_t rows) {
  return static_cast<int64_t>(rows < kTileRows ? std::bit_ceil<uint64_t>(rows)
                                               : RoundUp(rows, kTileRows));
}

absl::StatusOr<std::unique_ptr<OneDnnProduct>> OneDnnProduct::Pack(DType type, int64_t k, int64_t n,
                                                                   const void* weights) {
  DnnlType element = type == DType::kInt8 ? DnnlType::s8 : DnnlType::f32;
  if (type == DType::kBfloat16) element = DnnlType::bf16;
  const SingleThreaded single_threaded;
  try {
    const DnnlLayout any({k, n}, element, dnnl::memory::format_tag::any);
    const DnnlLayout layout = DescribeProduct(kTypicalRows, any).weights_desc();
    if (!HasFastKernels(layout)) {
      if (type != DType::kInt8) return absl::UnimplementedError("oneDNN has no fast kernel");
      return std::make_unique<ByteGemm>(k, n, static_cast<const int8_t*>(weights));
    }
    dnnl::memory packed(layout, CpuEngine());
    dnnl::memory plain({{k, n}, element, dnnl::memory::format_tag::ab}, CpuEngine(),
                       const_cast<void*>(weights));
    dnnl::stream stream(CpuEngine());
    dnnl::reorder(plain, packed).execute(stream, plain, packed);
    stream.wait();
    return std::make_unique<PackedProduct>(std::move(packed));
  } catch (const dnnl::error& error) {
    return StatusOf(error);
  }
}

}  // namespace larder
