// The abstract values, called facts, on which the body of a bag loop is executed symbolically. A
// bag loop is an ONNX Loop that pools one bag in each iteration. A fact describes a value of the
// body in terms of the current bag, as in "this bag's slice of the ids".

#ifndef LARDER_FLOW_GRAPH_IMPORT_BAGS_BAG_FACTS_H_
#define LARDER_FLOW_GRAPH_IMPORT_BAGS_BAG_FACTS_H_

#include <cstdint>
#include <variant>

#include "flow/graph/builder.h"

namespace larder::graph::bag {

// A family of iterations, described by the bag's number and the range of its ids. The symbols in
// the formulas stand for any natural number.
struct Iteration {
  Dim end() const { return start + length; }

  Dim bag;
  Dim start;
  Dim length;
  Dim kept;  // The number of ids that are not padding.
};

// A tensor of one element, whose value is a formula.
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

// EarlierRows is the sequence of the earlier iterations' results. Appended is that sequence
// followed by this iteration's result.
struct EarlierRows {};
struct Appended {
  Row row;
};

// To skip padding, an inner loop moves a cursor over the bag and collects the positions of the ids
// that it keeps. These two facts describe the values of that loop.
struct IdAtCursor {
  Value ids;
};
enum class KeptPositions : uint8_t { kBeforeCursor, kThroughCursor, kAll };

// A Value is a tensor that is the same in every iteration. std::monostate is an omitted input.
using Fact = std::variant<std::monostate, Value, Formula, Segment, Pooled, EarlierRows, Appended,
                          IdAtCursor, KeptPositions>;

}  // namespace larder::graph::bag

#endif  // LARDER_FLOW_GRAPH_IMPORT_BAGS_BAG_FACTS_H_
