// A layout says where a tensor's elements lie in a buffer, by an offset, a shape and strides, all
// of which are formulas. Lowering turns the graph's views into layouts, which avoids copies.

#ifndef LARDER_FLOW_GRAPH_LOWERING_LAYOUT_H_
#define LARDER_FLOW_GRAPH_LOWERING_LAYOUT_H_

#include <optional>
#include <vector>

#include "flow/graph/dim.h"
#include "flow/graph/ir.h"

namespace larder::graph {

// An axis of length 1 has stride 0, so that layouts which place every element alike are equal.
class Layout {
 public:
  // The whole of a row-major buffer.
  static Layout Contiguous(int buffer, const Dims& shape);

  int buffer() const { return buffer_; }
  const Dim& offset() const { return offset_; }
  const Dims& shape() const { return shape_; }
  const Dims& strides() const { return strides_; }

  bool IsContiguous() const;
  // For a matrix: whether each row is contiguous and lies after the row before.
  bool HasContiguousRows() const;

  // Empty unless the reshape provably needs no copy.
  std::optional<Layout> Reshaped(const Dims& shape) const;
  Layout Transposed(const std::vector<int>& order) const;
  Layout Sliced(const SliceOp& slice, const Dims& shape) const;
  Layout Narrowed(int axis, const Dim& start, const Dim& length) const;
  Layout Stretched(const Dims& shape) const;

  friend bool operator==(const Layout&, const Layout&) = default;

 private:
  Layout(int buffer, Dim offset, Dims shape, Dims strides);

  int buffer_;
  Dim offset_;
  Dims shape_;
  Dims strides_;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_LAYOUT_H_
