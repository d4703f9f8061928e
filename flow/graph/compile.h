// The compiler's entry points. The compiler imports an ONNX model as a graph of primitive
// operations, fuses operations, and lowers the graph to a program (see program.proto).
//
// A program holds no weights, but the values of some small weights, such as a Reshape's target
// shape, decide what the program looks like. The program records a digest of each such weight,
// called a guard.

#ifndef LARDER_FLOW_GRAPH_COMPILE_H_
#define LARDER_FLOW_GRAPH_COMPILE_H_

#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/sha256.h"
#include "flow/graph/evaluator.h"
#include "flow/graph/import/mixed_graph.h"
#include "flow/graph/ir.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/graph/target.h"
#include "flow/program/plan.pb.h"
#include "flow/program/program.pb.h"

namespace larder::graph {

// How a further program of a model differs from the model's usual program.
struct Variation {
  // Fields of the usual program that the caller promises to repeat in every row. The program then
  // has further inputs; see BroadcastFields.
  absl::Span<const program::Field> repeated;
  // Weights that must not become indirect tables, because the usual program has no such tables.
  absl::Span<const std::string> dense;
};

// Deterministic: the program depends only on the model's structure, the other arguments, the
// compiler's source and the weights that the program's guards name. Returns the errors of Import.
// Thread-safe.
absl::StatusOr<program::Program> Compile(const OnnxModel& model, const Target& target,
                                         bool optimize, const Variation& variation = {});

// Compiles a model for which Compile returns Unimplemented, leaving the unsupported nodes to ONNX
// Runtime. Takes no repeated fields. Returns the errors of ImportMixed.
absl::StatusOr<fallback::Plan> CompileWithFallback(const OnnxModel& model, const Target& target,
                                                   bool optimize, const TypeInference& infer,
                                                   const Variation& variation = {});

// FailedPrecondition, naming the weight, unless each weight that `program` guards has the same
// value in `model` as when the program was compiled.
absl::Status CheckGuards(const program::Program& program, const OnnxModel& model);

// The rest of this file exposes the steps of Compile, for callers that change the graph between
// import and lowering.

// The digest of each weight whose value the compiler read, by the weight's name.
using Guards = std::map<std::string, Sha256Digest>;

// Returns an accessor that reads the weights of `model` and records each of them in `guards`. Both
// arguments must outlive the accessor.
WeightAccessor GuardingAccessor(const OnnxModel& model, Guards& guards);

// Optimises and lowers `graph`, which must have no dead nodes.
absl::StatusOr<program::Program> CompileGraph(const Graph& graph, const Target& target,
                                              bool optimize, const Guards& guards);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_COMPILE_H_
