// The sliding windows of a convolution or a pool. Unfolding copies each window's elements into a
// row, after which a convolution is a matrix product and a pool is a reduction.

#ifndef LARDER_FLOW_GRAPH_IMPORT_RULES_WINDOWS_H_
#define LARDER_FLOW_GRAPH_IMPORT_RULES_WINDOWS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/import/call.h"

namespace larder::graph {

// The windows along one spatial axis.
struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  // The padding at each end.
  Dim before;
  Dim after;
  // How far the last window reaches past the padding, if the count is rounded up.
  Dim overhang;
  Dim count;
};

using Windows = std::vector<WindowAxis>;

// Reads the strides, dilations and padding of windows of `sizes` over the node's first input, which
// is float32[batch, channels, spatial axes...]. Unimplemented if unfolding would be too costly.
absl::StatusOr<Windows> ReadWindows(RuleCall& call, absl::Span<const int64_t> sizes, bool round_up);

// Moves the second axis to the end, and back.
Value ChannelsLast(Value x);
Value ChannelsFirst(Value x);

// x[batch, spatial axes..., channels] -> [batch, counts..., elements of a window, channels]. The
// padding and the overhang hold `filler`.
Value Unfold(Value x, const Windows& windows, double filler);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_RULES_WINDOWS_H_
