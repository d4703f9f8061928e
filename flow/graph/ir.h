// The compiler's intermediate representation: a model as a graph of a few primitive operations,
// whose shapes are formulas (see dim.h). The import builds the graph from ONNX, passes rewrite the
// graph, and lowering turns it into a program.

#ifndef LARDER_FLOW_GRAPH_IR_H_
#define LARDER_FLOW_GRAPH_IR_H_

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "device/dtype.h"
#include "device/kernel_spec.h"
#include "device/row_kernels.h"
#include "flow/graph/dim.h"

namespace larder::graph {

// A node's position in its graph. Each node has one result, so the id also identifies that result.
using NodeId = int;

struct InputOp {
  std::string name;

  friend bool operator==(const InputOp&, const InputOp&) = default;
};

// An initializer or constant of the model, whose value is bound at load.
struct WeightOp {
  std::string name;
  // Whether the weight is a table that products read in place. Its rows may change between runs, so
  // the node is not constant.
  bool live = false;
  // Whether the weight is a table only because MoveLookupsUp has moved lookups to it. Its shape is
  // then that of a matrix, whatever the model's weight has.
  bool indirect = false;

  friend bool operator==(const WeightOp&, const WeightOp&) = default;
};

// An int64 tensor of formulas, in row-major order.
struct SizesOp {
  Dims values;

  friend bool operator==(const SizesOp&, const SizesOp&) = default;
};

// The next four operations are views of their one input. They move no data, unless a reshape needs
// a copy.
struct ReshapeOp {
  friend bool operator==(const ReshapeOp&, const ReshapeOp&) = default;
};

// Axis i of the result is axis `order[i]` of the input.
struct TransposeOp {
  std::vector<int> order;

  friend bool operator==(const TransposeOp&, const TransposeOp&) = default;
};

// Along each axis, position i of the result is position `starts[axis] + i * steps[axis]`.
struct SliceOp {
  Dims starts;
  std::vector<int64_t> steps;

  friend bool operator==(const SliceOp&, const SliceOp&) = default;
};

// Broadcasts axes of length 1, and keeps the rank.
struct BroadcastOp {
  friend bool operator==(const BroadcastOp&, const BroadcastOp&) = default;
};

struct ConcatOp {
  int axis = 0;

  friend bool operator==(const ConcatOp&, const ConcatOp&) = default;
};

// The inputs are the kernel's inputs, followed by its constants.
struct KernelOp {
  KernelSpec spec;
  // Whether this is a cast from float32 to a 16-bit float that only gives a result the type which
  // the model declares for it. Later operations may use the unrounded value; see KeepFloat32.
  bool is_nominal_cast = false;

  friend bool operator==(const KernelOp&, const KernelOp&) = default;
};

// table[rows, width], ids[n], offsets?, weights?[n] -> [bags, width], in the value type of the
// table's RowFormat. The table is a WeightOp. There is an offset for each bag, and perhaps one more
// for the end; without offsets the bags are equally long.
struct LookupOp {
  Pooling pooling = Pooling::kSum;
  bool has_offsets = false;
  bool has_weights = false;
  // An id that is left out of its bag.
  std::optional<int64_t> padding_id;
  // Whether an offset for the end must be the number of ids.
  bool ends_with_ids = false;

  friend bool operator==(const LookupOp&, const LookupOp&) = default;
};

// One result of a foreign node, which is a node that ONNX Runtime runs. A ForeignOp occurs only in
// graphs that are analysed, never in graphs that are lowered.
struct ForeignOp {
  // Marks an input that has no axis corresponding to the result's axis, so that every position of
  // the result's axis reads the same values of that input.
  static constexpr int kNoAxis = -1;

  // Has an entry for each axis of the result along which position i depends only on position i of
  // the inputs. The entry lists the corresponding axis of each input.
  std::map<int, std::vector<int>> input_axes;
  // Whether the node may itself cast a float to an id, or use one as a key.
  bool reads_floats_as_ids = false;

  friend bool operator==(const ForeignOp&, const ForeignOp&) = default;
};

using Op = std::variant<InputOp, WeightOp, SizesOp, ReshapeOp, TransposeOp, SliceOp, BroadcastOp,
                        ConcatOp, KernelOp, LookupOp, ForeignOp>;

struct Node {
  // Null unless the node is that operation, or a kernel with that kind of spec.
  template <typename T>
  const T* As() const {
    if constexpr (requires { std::declval<KernelSpec&>().emplace<T>(); }) {
      const auto* kernel = std::get_if<KernelOp>(&op);
      return kernel == nullptr ? nullptr : std::get_if<T>(&kernel->spec);
    } else {
      return std::get_if<T>(&op);
    }
  }

  template <typename... T>
  bool Is() const {
    return (... || (As<T>() != nullptr));
  }

  bool IsView() const { return Is<ReshapeOp, TransposeOp, SliceOp, BroadcastOp>(); }
  int rank() const { return static_cast<int>(shape.size()); }

  Op op;
  std::vector<NodeId> inputs;
  DType type = DType::kFloat32;
  Dims shape;
  // The model's node that this one comes from, for messages.
  std::string origin;
  // Whether the value is the same in every run, and is not read from a table.
  bool constant = false;
};

struct Output {
  std::string name;
  NodeId node = 0;
};

// The reason why two sizes must be equal.
struct Requirement {
  enum class Kind : uint8_t {
    // An operator needs the equality, so inputs that break it are invalid.
    kNeeded,
    // Only this graph assumes the equality. Inputs that break it are valid, but need another graph,
    // in which some value has a different rank, or the same rank and different lengths.
    kAssumedForRank,
    kAssumedForLengths,
  };

  Kind kind = Kind::kNeeded;
  // The error message for sizes that differ.
  std::string complaint;
};

struct Graph {
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }

  // Every node comes after its inputs. The InputOps are the model's inputs, in order.
  std::deque<Node> nodes;
  std::vector<Output> outputs;
  // Pairs of sizes that the inputs must make equal.
  std::map<std::pair<Dim, Dim>, Requirement> requirements;
};

// Replaces each formula in the graph's nodes, but not in its requirements, by `rewrite`'s result.
void RewriteFormulas(absl::FunctionRef<Dim(const Dim&)> rewrite, Graph& graph);

// The InputOps, in order.
std::vector<NodeId> InputsOf(const Graph& graph);

// For each node, how often it is an input of a node or an output of the graph.
std::vector<int> CountUses(const Graph& graph);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IR_H_
