#include "flow/graph/symbols.h"

#include <numeric>

namespace larder::graph {
namespace {

Dim SubstituteIn(const Dim::Atom& atom, const std::map<std::string, Dim>& replacements) {
  Dims operands;
  for (const Dim& operand : atom.operands) operands.push_back(Substitute(operand, replacements));
  switch (atom.kind) {
    case Dim::Atom::Kind::kProduct:
      return Product(operands);
    case Dim::Atom::Kind::kFloorDivide:
      return FloorDivide(operands[0], operands[1]);
    case Dim::Atom::Kind::kMin:
      return Min(operands[0], operands[1]);
    case Dim::Atom::Kind::kIsEqual:
      return IsEqual(operands[0], operands[1]);
    case Dim::Atom::Kind::kBroadcast:
      // BroadcastLength would guess at operands that are no longer symbols.
      return std::accumulate(
          operands.begin() + 1, operands.end(), operands.front(),
          [](const Dim& a, const Dim& b) { return a == b ? a : a + IsEqual(a, 1) * (b - 1); });
    case Dim::Atom::Kind::kSymbol:
      break;
  }
  const auto found = replacements.find(atom.name);
  return found == replacements.end() ? Dim::Symbol(atom.name) : found->second;
}

}  // namespace

void ForEachSymbol(absl::Span<const Dim> dims, SymbolVisitor visit) {
  for (const Dim& dim : dims) {
    for (const Dim::Term& term : dim.terms()) {
      for (const auto& atom : term.factors) {
        if (atom->kind == Dim::Atom::Kind::kSymbol) visit(atom->name);
        ForEachSymbol(atom->operands, visit);
      }
    }
  }
}

bool Mentions(absl::Span<const Dim> dims, const std::set<std::string>& symbols) {
  bool found = false;
  ForEachSymbol(dims, [&](const std::string& name) { found |= symbols.contains(name); });
  return found;
}

bool FollowFromInputs(absl::Span<const Dim> dims) {
  bool follow = true;
  ForEachSymbol(
      dims, [&](const std::string& name) { follow &= !name.starts_with(kRunTimeSymbolPrefix); });
  return follow;
}

Dim Substitute(const Dim& dim, const std::map<std::string, Dim>& replacements) {
  bool changes = false;
  ForEachSymbol({dim}, [&](const std::string& name) { changes |= replacements.contains(name); });
  if (!changes) return dim;
  Dim sum;
  for (const Dim::Term& term : dim.terms()) {
    Dim product = term.coefficient;
    for (const auto& atom : term.factors) product = product * SubstituteIn(*atom, replacements);
    sum = sum + product;
  }
  return sum;
}

}  // namespace larder::graph
