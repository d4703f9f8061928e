#include "device/cpu/compute/matmul/onednn_matmul.h"

#include <algorithm>
#include <iterator>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "oneapi/dnnl/dnnl.hpp"
#include "oneapi/dnnl/dnnl_threadpool.h"

namespace larder {
namespace {

using MemoryDesc = dnnl::memory::desc;

struct TileShape {
  friend bool operator==(const TileShape&, const TileShape&) = default;

  int64_t m, k, n;
  int64_t a_stride, c_stride;
  bool has_bias;
};

// While this object lives, the oneDNN primitives that this thread creates are single-threaded.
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
const dnnl::engine& Engine() {
  static const auto* const engine = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

// Empty if only a slow reference kernel takes the shape.
dnnl::matmul::primitive_desc Describe(const TileShape& shape) {
  constexpr auto kFloat = dnnl::memory::data_type::f32;
  static_assert(kPanelDepthUnit == 16 && kPanelWidth == 64);
  constexpr auto kPanels = dnnl::memory::format_tag::BA16a64b;
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  dnnl::matmul::primitive_desc description(
      Engine(), MemoryDesc({shape.m, shape.k}, kFloat, {shape.a_stride, 1}),
      MemoryDesc({shape.k, shape.n}, kFloat, kPanels),
      shape.has_bias ? MemoryDesc({1, shape.n}, kFloat, {shape.n, 1}) : MemoryDesc(),
      MemoryDesc({shape.m, shape.n}, kFloat, {shape.c_stride, 1}), attributes,
      /*allow_empty=*/true);
  if (description && std::string_view(description.impl_info_str()).starts_with("ref")) return {};
  return description;
}

}  // namespace

// A primitive with its own arguments and scratch space. Its functions throw dnnl::error.
class OneDnnMatMul::Primitive {
 public:
  explicit Primitive(const TileShape& shape) : shape_(shape) {
    const SingleThreaded single_threaded;
    const dnnl::matmul::primitive_desc description = Describe(shape);
    if (!description) return;
    matmul_ = dnnl::matmul(description);
    stream_ = dnnl::stream(Engine());
    arguments_ = {
        {DNNL_ARG_SRC, dnnl::memory(description.src_desc(), Engine(), nullptr)},
        {DNNL_ARG_WEIGHTS, dnnl::memory(description.weights_desc(), Engine(), nullptr)},
        {DNNL_ARG_BIAS, dnnl::memory(description.bias_desc(), Engine(), nullptr)},
        {DNNL_ARG_DST, dnnl::memory(description.dst_desc(), Engine(), nullptr)},
        {DNNL_ARG_SCRATCHPAD, dnnl::memory(description.scratchpad_desc(), Engine())},
    };
  }

  const TileShape& shape() const { return shape_; }

  bool Run(const Product<float>& product, const float* bias) {
    if (!matmul_) return false;
    Bind(DNNL_ARG_SRC, product.a.data);
    Bind(DNNL_ARG_WEIGHTS, product.b.data);
    Bind(DNNL_ARG_BIAS, bias);
    Bind(DNNL_ARG_DST, product.c.data);
    matmul_.execute(stream_, arguments_);
    return true;
  }

 private:
  void Bind(int argument, const float* data) {
    arguments_.at(argument).set_data_handle(const_cast<float*>(data));
  }

  const TileShape shape_;
  dnnl::matmul matmul_;
  dnnl::stream stream_;
  std::unordered_map<int, dnnl::memory> arguments_;
};

OneDnnMatMul::OneDnnMatMul(size_t capacity) : primitives_(capacity) {}

OneDnnMatMul::~OneDnnMatMul() = default;

absl::StatusOr<bool> OneDnnMatMul::Multiply(const Product<float>& product, const float* bias) {
  const TileShape shape = {
      product.m, product.k, product.n, product.a.row_stride, product.c.row_stride, bias != nullptr};
  std::unique_ptr<Primitive> primitive =
      primitives_.TakeIf([&](const Primitive& idle) { return idle.shape() == shape; });
  bool ran = false;
  try {
    if (primitive == nullptr) primitive = std::make_unique<Primitive>(shape);
    ran = primitive->Run(product, bias);
  } catch (const dnnl::error& error) {
    return absl::Status(error.status == dnnl_out_of_memory ? absl::StatusCode::kResourceExhausted
                                                           : absl::StatusCode::kInternal,
                        absl::StrCat("oneDNN: ", error.what()));
  }
  primitives_.GiveBack(std::move(primitive));
  return ran;
}

}  // namespace larder
