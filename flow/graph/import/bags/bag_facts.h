// What can be said of a value inside a loop that pools one bag in each iteration.

#ifndef LARDER_FLOW_GRAPH_IMPORT_BAGS_BAG_FACTS_H_
#define LARDER_FLOW_GRAPH_IMPORT_BAGS_BAG_FACTS_H_

#include <cstdint>
#include <variant>

#include "flow/graph/builder.h"

namespace larder::graph::bag {

// A family of iterations. The formulas' symbols stand for any natural number.
struct Iteration {
  Dim end() const { return start + length; }

  Dim bag;
  Dim start;
  Dim length;
  Dim kept;  // The ids that are not padding.
};

// A tensor of one element.
struct Formula {
  Dim value;
  DType type = DType::kInt64;
  int rank = 0;
};

// The bag's part of `data`, along the first axis.
struct Segment {
  Dim length(const Iteration& iteration) const {
    return kept_only ? iteration.kept : iteration.length;
  }
  friend bool operator==(const Segment&, const Segment&) = default;

  Value data;
  bool kept_only = false;
};

// A segment of a matrix, reduced over its rows.
struct Pooled {
  friend bool operator==(const Pooled&, const Pooled&) = default;

  Segment rows;
  Pooling pooling = Pooling::kSum;
  bool keeps_axis = false;
};

// What an iteration contributes to the loop's result.
using Row = std::variant<Value, Pooled>;

// The sequence of the earlier iterations' rows, and that sequence with one more.
struct EarlierRows {};
struct Appended {
  Row row;
};

// An inner loop moves a cursor over the bag, and collects the positions of the ids that it keeps.
struct IdAtCursor {
  Value ids;
};
enum class KeptPositions : uint8_t { kBeforeCursor, kThroughCursor, kAll };

// A Value is the same in every iteration. The monostate is an input that is left out.
using Fact = std::variant<std::monostate, Value, Formula, Segment, Pooled, EarlierRows, Appended,
                          IdAtCursor, KeptPositions>;

}  // namespace larder::graph::bag

#endif  // LARDER_FLOW_GRAPH_IMPORT_BAGS_BAG_FACTS_H_
