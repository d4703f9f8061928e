// Finds and replaces the symbols in size formulas (see dim.h).

#ifndef LARDER_FLOW_GRAPH_SYMBOLS_H_
#define LARDER_FLOW_GRAPH_SYMBOLS_H_

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "flow/graph/dim.h"

namespace larder::graph {

// The prefix of a symbol whose length is known only at run time, because it comes out of ONNX
// Runtime. The prefix sorts last, so that the model's own names survive when symbols are merged.
inline constexpr std::string_view kRunTimeSymbolPrefix = "~";

using SymbolVisitor = absl::FunctionRef<void(const std::string&)>;

// Visits a symbol as often as it occurs.
void ForEachSymbol(absl::Span<const Dim> dims, SymbolVisitor visit);

bool Mentions(absl::Span<const Dim> dims, const std::set<std::string>& symbols);

// Whether the formulas depend only on the lengths of the model's inputs, and on no run-time symbol.
bool FollowFromInputs(absl::Span<const Dim> dims);

// Replaces all the symbols simultaneously, and simplifies the result.
Dim Substitute(const Dim& dim, const std::map<std::string, Dim>& replacements);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_SYMBOLS_H_
