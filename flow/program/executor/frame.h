// A frame holds the value of each of a program's size formulas, and the address of each of its
// buffers, for one run. It resolves the program's symbolic views to actual memory.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_FRAME_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// The frame does not own the buffers' memory. The program must be verified, and must outlive the
// frame.
class Frame {
 public:
  explicit Frame(const Program& program);

  const Program& program() const { return *program_; }

  absl::Span<int64_t> sizes() { return absl::MakeSpan(sizes_); }
  absl::Span<const int64_t> sizes() const { return sizes_; }
  int64_t size(uint32_t index) const { return sizes_[index]; }

  // A buffer's shape and size in bytes, given the frame's current sizes.
  Shape ShapeOf(int buffer) const;
  absl::StatusOr<size_t> BytesOf(int buffer) const;

  // `revision` is as in TensorView.
  void Bind(int buffer, void* data, size_t bytes, uint64_t revision = 0) {
    buffers_[buffer].data = static_cast<std::byte*>(data);
    buffers_[buffer].bytes = static_cast<int64_t>(bytes);
    buffers_[buffer].revision = revision;
  }
  absl::Span<std::byte> MemoryOf(int buffer) const {
    return {buffers_[buffer].data, static_cast<size_t>(buffers_[buffer].bytes)};
  }
  uint64_t RevisionOf(int buffer) const { return buffers_[buffer].revision; }

  // Internal if the view reaches outside the memory bound to its buffer.
  absl::Status Resolve(const View& view, TensorView& resolved) const;

 private:
  struct Memory {
    std::byte* data = nullptr;
    int64_t bytes = 0;
    uint64_t revision = 0;
    int64_t element_size = 0;
    DType type = DType::kFloat32;
  };

  const Program* program_;
  std::vector<int64_t> sizes_;
  std::vector<Memory> buffers_;
};

// Whether the elements lie in row-major order with no gaps.
bool IsContiguous(const TensorView& view);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_FRAME_H_
