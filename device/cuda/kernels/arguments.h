// The argument structures that the host passes by value to the CUDA kernels, one for each launch.
// Both the host's compiler and NVRTC read this file, so it includes nothing. Strides count elements
// unless noted.

#ifndef LARDER_DEVICE_CUDA_KERNELS_ARGUMENTS_H_
#define LARDER_DEVICE_CUDA_KERNELS_ARGUMENTS_H_

namespace larder::cuda {

using Int = long long;
using DeviceAddress = unsigned long long;

constexpr int kBlockSize = 256;
// A thread moves this many neighbouring elements at once, a "quad": 16 bytes of float32.
constexpr int kQuadSize = 4;
constexpr int kMaxAxes = 8;
// The limit on a kernel's parameters that every driver and architecture supports.
constexpr int kMaxArgumentBytes = 4096;

// How a kernel reports a bad operand. The host sets every bit before the launch. The launch lowers
// `place` to the first position that fails, and a second launch of the same work fills in the other
// fields for that position. So the report is the same on every run, however threads are scheduled.
struct Failure {
  static constexpr unsigned long long kNowhere = ~0ULL;
  enum class Cause : Int { kBadIndex, kDivisionByZero };

  unsigned long long place;
  Cause cause;
  Int index;
  Int size;
};

// An iteration over all elements of a shape. Each step covers up to `width` elements along axis 0,
// the innermost axis.
struct Walk {
  Int steps;
  Int steps_per_row;
  int width;
  int rank;
  Int sizes[kMaxAxes];
};

struct StridedOperand {
  DeviceAddress address;
  Int strides[kMaxAxes];
};

// The output is the first operand. The host fills in one large structure, of which a kernel with
// fewer operands reads a prefix.
template <int kOperands>
struct MapArguments {
  DeviceAddress failure;
  Walk walk;
  StridedOperand operands[kOperands];
};

struct GatherArguments {
  DeviceAddress failure;
  Int axis_size;
  Int axis_stride;
  Walk walk;
  StridedOperand operands[3];  // The output, the data without its axis, and the indices.
};

struct MatrixStrides {
  Int row_stride;
  Int column_stride;
};

constexpr int kTileSize = 16;

struct MatMulArguments {
  Int m;
  Int k;
  Int n;
  Walk batches;
  StridedOperand operands[3];  // The output, a and b.
  MatrixStrides matrices[3];
};

// An operand of shape [outer, n, inner], seen as lines along n.
struct LineOperand {
  DeviceAddress address;
  Int outer_stride;
  Int stride;
  Int inner_stride;
};

// Each line is processed by a team of `team_size` threads of one block, whose thread indices are
// `team_step` apart. Both numbers are powers of two.
struct LineArguments {
  Int line_count;
  Int inner;
  Int length;
  Int output_length;
  int team_size;
  int team_step;
  float epsilon;
  LineOperand input;
  LineOperand output;
};

struct ScatterArguments {
  DeviceAddress failure;
  Int line_count;
  Int inner;
  Int update_count;
  Int axis_size;
  LineOperand output;
  LineOperand indices;
  LineOperand updates;
};

// The RowList of device/row_kernels.h, in types that NVRTC can read.
struct DeviceRowList {
  static constexpr Int kNone = -0x7FFFFFFFFFFFFFFF - 1;

  DeviceAddress base;
  Int byte_stride;
  DeviceAddress indices;
  Int count;
};

// Mirrors RowFormat. A record has at most 2^30 bytes, so an int holds any position in it.
struct DeviceRowFormat {
  enum Kind : unsigned char { kFloat32, kFloat16, kBfloat16, kInt8, kInt4, kCopied };
  enum Offset : unsigned char { kCentered, kZeroPoint, kBias };

  Kind kind;
  unsigned char copied_size;  // The bytes of an element that is only copied.
  Offset offset;
  bool has_float16_scales;
  int block_size;
  int scales;
  int offsets;
};

struct TablePooling {
  DeviceRowList rows;
  DeviceRowFormat format;
  Int width;
  DeviceAddress bag_starts;
  Int bag_count;
  DeviceAddress weights;
  DeviceAddress output;
  Int output_stride;
  bool is_mean;
  bool is_max;
};

struct TableUpdate {
  enum Kind : unsigned char { kSgd, kAdagrad, kAdam, kRowWiseAdagrad };  // As in UpdateRule.
  // How many neighbouring threads share a row under row-wise Adagrad.
  static constexpr int kRowWiseThreads = 8;

  DeviceRowList rows;
  Int width;
  DeviceAddress gradients;
  Kind kind;
  float rate;
  float epsilon;
  float mean_share;
  float square_share;
  float weight_decay;
};

// The arguments for several tables in one launch. The blocks with blockIdx.y == i work on table i.
template <typename Table>
struct TableArguments {
  static constexpr int kCapacity = kMaxArgumentBytes / sizeof(Table);

  Table tables[kCapacity];
};

constexpr int kSwapChunkBytes = 16;

struct SwapArguments {
  DeviceRowList rows;
  DeviceAddress packed;
  Int row_size;
  bool into_rows;
};

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_KERNELS_ARGUMENTS_H_
