// Passes contiguous float32 elements to shortlists (see shortlist.h), with vector comparisons that
// skip the many elements below the threshold. With `smallest`, the elements are reversed first.

#ifndef LARDER_DEVICE_CPU_COMPUTE_REDUCTION_FLOAT_FILTER_H_
#define LARDER_DEVICE_CPU_COMPUTE_REDUCTION_FLOAT_FILTER_H_

#include <cstdint>

#include "absl/types/span.h"
#include "device/cpu/compute/reduction/shortlist.h"

namespace larder {

// The same range of positions in each of several lines.
struct LinePieces {
  const float* data = nullptr;
  int64_t stride = 0;  // From one piece to the next.
  int64_t length = 0;
  int64_t first_position = 0;
};

// Offers piece i to `lists[i]`.
void OfferPieces(const LinePieces& pieces, bool smallest, absl::Span<FloatShortlist> lists);

// Offers `count` consecutive positions of lines that lie side by side: the element of `lists[i]` at
// position `first_position + j` is `data[j * FloatShortlist::kBlock + i]`. There are at most kBlock
// lists.
void OfferSideBySide(const float* data, int64_t count, int64_t first_position, bool smallest,
                     absl::Span<FloatShortlist> lists);

// Offers a whole line to an empty list. This is faster, since it can look ahead for a threshold.
void OfferLine(absl::Span<const float> line, bool smallest, FloatShortlist& list);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_REDUCTION_FLOAT_FILTER_H_
