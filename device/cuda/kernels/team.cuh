// A team is a group of CUDA threads in one block that together process one line of a tensor (see
// lines.cuh). A team combines its members' results in an order that depends only on the team's
// size, and so only on the operand's shape and strides. That makes results reproducible.

#ifndef LARDER_DEVICE_CUDA_KERNELS_TEAM_CUH_
#define LARDER_DEVICE_CUDA_KERNELS_TEAM_CUH_

#include "device/cuda/kernels/arithmetic.cuh"
#include "device/cuda/kernels/memory.cuh"

namespace larder::cuda {

// Returns the `value` of the thread whose index is `threadIdx.x ^ bit`. Every thread of the block
// must call it.
template <typename T>
__device__ T Exchange(T value, int bit) {
  constexpr int kWarpSize = 32;
  if (bit < kWarpSize) return __shfl_xor_sync(0xFFFFFFFF, value, bit);
  __shared__ T cells[kBlockSize];
  cells[threadIdx.x] = value;
  __syncthreads();
  const T other = cells[threadIdx.x ^ bit];
  __syncthreads();
  return other;
}

// An element's value and its position in the line. A negative position means an empty candidate.
template <typename T>
struct Candidate {
  T value;
  Int position;
};

template <typename T>
__device__ Candidate<T> Exchange(Candidate<T> candidate, int bit) {
  return {Exchange(candidate.value, bit), Exchange(candidate.position, bit)};
}

template <typename T>
__device__ DeviceAddress StartOf(const LineOperand& lines, Int line, Int inner) {
  return Advance<T>(lines.address,
                    line / inner * lines.outer_stride + line % inner * lines.inner_stride);
}

// One thread's share of its team's line. Threads past the last line get an empty line, so that
// every thread of the block reaches every Exchange.
template <typename In, typename Out = In>
class TeamMember {
 public:
  // Starts at the first lines of this thread's block.
  __device__ explicit TeamMember(const LineArguments& arguments)
      : arguments_(arguments),
        rank_(threadIdx.x / arguments.team_step % arguments.team_size),
        team_(threadIdx.x % arguments.team_step + threadIdx.x / end_bit() * arguments.team_step) {
    MoveTo(Int{blockIdx.x} * teams());
  }

  // Whether all lines are processed. The answer is the same for every thread of the block.
  __device__ bool done() const { return first_line_ >= arguments_.line_count; }
  __device__ void Next() { MoveTo(first_line_ + Int{gridDim.x} * teams()); }

  // This thread's quads start at the positions first(), first() + gap(), and so on.
  __device__ Int first() const { return rank_ * kQuadSize; }
  __device__ Int gap() const { return arguments_.team_size * kQuadSize; }
  // The bits of a thread's number that tell the members of a team apart.
  __device__ int first_bit() const { return arguments_.team_step; }
  __device__ int end_bit() const { return arguments_.team_step * arguments_.team_size; }

  __device__ Quad<In> Load(Int start) const {
    const Int stride = arguments_.input.stride;
    return LoadQuad<In>(Advance<In>(input_, start * stride), stride, CountAt(start));
  }

  __device__ void Store(Int start, const Quad<Out>& quad) const {
    const Int stride = arguments_.output.stride;
    StoreQuad(Advance<Out>(output_, start * stride), stride, CountAt(start), quad);
  }

  // Writes one output element on behalf of the whole team. Only the first member stores it.
  __device__ void StoreResult(Int position, Out value) const {
    if (has_line_ && rank_ == 0) At<Out>(output_, position * arguments_.output.stride) = value;
  }

  // Calls `visit` with each of this thread's elements and the element's position, in order.
  template <typename Visit>
  __device__ void ForEach(Visit visit) const {
    for (Int start = first(); start < length(); start += gap()) {
      const Quad<In> quad = Load(start);
#pragma unroll
      for (int i = 0; i < kQuadSize; ++i) {
        if (start + i < length()) visit(quad[i], start + i);
      }
    }
  }

  // Writes `function(x)` to the output for each of this thread's elements x.
  template <typename Function>
  __device__ void Transform(Function function) const {
    for (Int start = first(); start < length(); start += gap()) {
      Quad<In> quad = Load(start);
#pragma unroll
      for (int i = 0; i < kQuadSize; ++i) quad[i] = function(quad[i]);
      Store(start, quad);
    }
  }

  // Gives every member the combination of all members' values. `combine` is commutative.
  template <typename T, typename Combine>
  __device__ T AllReduce(T value, Combine combine) const {
    for (int bit = first_bit(); bit < end_bit(); bit *= 2) {
      value = combine(value, Exchange(value, bit));
    }
    return value;
  }

  // The sum over the whole line of `function` of each element.
  template <typename Function>
  __device__ auto Sum(Function function) const {
    auto sum = Summable(In{0});
    ForEach([&](In x, Int) { sum = Add(sum, Summable(function(x))); });
    return AllReduce(sum, [](auto a, auto b) { return Add(a, b); });
  }

 private:
  __device__ int teams() const { return kBlockSize / arguments_.team_size; }
  __device__ Int length() const { return has_line_ ? arguments_.length : 0; }
  __device__ int CountAt(Int start) const { return QuadCount(Max(length() - start, Int{0})); }

  __device__ void MoveTo(Int first_line) {
    first_line_ = first_line;
    has_line_ = first_line + team_ < arguments_.line_count;
    input_ = StartOf<In>(arguments_.input, first_line + team_, arguments_.inner);
    output_ = StartOf<Out>(arguments_.output, first_line + team_, arguments_.inner);
  }

  const LineArguments& arguments_;
  const int rank_;
  const int team_;
  Int first_line_;
  bool has_line_;
  DeviceAddress input_;
  DeviceAddress output_;
};

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_KERNELS_TEAM_CUH_
