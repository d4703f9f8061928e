// Symbolic sizes. A program serves every batch size, so the compiler represents the length of an
// axis as a formula, such as `batch * 64`, whose symbols stand for the lengths of the inputs' axes.

#ifndef LARDER_FLOW_GRAPH_DIM_H_
#define LARDER_FLOW_GRAPH_DIM_H_

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"

namespace larder::graph {

// An integer polynomial in a canonical form, so `==` means "provably equal": 27 * batch * 64 equals
// batch * 1728, while `!=` only means that no proof was found. Arithmetic wraps. Immutable.
class Dim {
 public:
  // An indivisible factor of a term: a symbol, or an operation such as a division or a minimum that
  // a polynomial cannot express.
  struct Atom;

  struct Term {
    int64_t coefficient = 0;
    std::vector<std::shared_ptr<const Atom>> factors;
  };

  Dim(int64_t constant = 0);  // NOLINT(google-explicit-constructor): numbers are sizes.

  // The length of an input's axis. Symbols with the same name are equal.
  static Dim Symbol(std::string name);

  std::optional<int64_t> constant() const;
  // Null unless this is a symbol and nothing more.
  const std::string* symbol() const;
  // The formula is the sum of these terms.
  const std::vector<Term>& terms() const;
  // Roughly the length of the formula written out. Callers use it to stop formulas from growing
  // without bound.
  int64_t complexity() const;
  std::string ToString() const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a) { return a * -1; }
  friend Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

  // An arbitrary but fixed order, for sorting and for keys.
  friend std::strong_ordering operator<=>(const Dim& a, const Dim& b);
  friend bool operator==(const Dim& a, const Dim& b) { return (a <=> b) == 0; }

  // If `b` is zero, the result is defined but meaningless.
  friend Dim FloorDivide(const Dim& a, const Dim& b);
  friend Dim Min(const Dim& a, const Dim& b);
  // 1 or 0.
  friend Dim IsEqual(const Dim& a, const Dim& b);
  // The length that results from broadcasting two axes together, assuming that they are compatible.
  friend Dim BroadcastLength(const Dim& a, const Dim& b);

 private:
  static Dim Of(Atom atom);
  static Dim Of(std::vector<Term> terms);

  // Passes copy shapes all the time, so copies share their terms. Null for zero.
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct Dim::Atom {
  enum class Kind : uint8_t { kSymbol, kProduct, kFloorDivide, kMin, kIsEqual, kBroadcast };

  Kind kind = Kind::kSymbol;
  std::string name;
  // A symbol has no operands. A broadcast has two or more, all symbols, and equals whichever is not
  // 1. Every other kind has two operands.
  std::vector<Dim> operands;
  long double lowest = 0;
  long double highest = 0;
  int64_t complexity = 1;
};

using Dims = std::vector<Dim>;

// Whether a <= b whatever the inputs are.
bool ProvablyAtMost(const Dim& a, const Dim& b);

Dim Max(const Dim& a, const Dim& b);
Dim IsLess(const Dim& a, const Dim& b);
Dim Product(absl::Span<const Dim> dims);

// Empty unless all are constant.
std::optional<std::vector<int64_t>> ConstantsOf(absl::Span<const Dim> dims);

// Formats a shape, as in "[batch, 13]".
std::string ToString(absl::Span<const Dim> dims);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_DIM_H_
