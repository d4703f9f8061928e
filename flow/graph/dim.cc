#include "flow/graph/dim.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flow/program/size_math.h"

namespace larder::graph {
namespace {

using Atom = Dim::Atom;
using Term = Dim::Term;
using Factor = std::shared_ptr<const Atom>;
using Factors = std::vector<Factor>;

// A product that would have more terms, or factors, stays unexpanded.
constexpr size_t kLargestExpansion = 32;
constexpr int64_t kMaxComplexity = int64_t{1} << 40;
// A value beyond this bound may have wrapped around, so nothing is known about it.
constexpr long double kWrapsAt = 0x1p63L;
// The bound assumed for a product of lengths. Such a product cannot wrap, since its tensor has to
// fit in memory.
constexpr long double kLargestProduct = 0x1p62L;

std::strong_ordering CompareFactor(const Factor& a, const Factor& b) {
  if (a == b) return std::strong_ordering::equal;
  if (const auto order = a->kind <=> b->kind; order != 0) return order;
  if (const auto order = a->name <=> b->name; order != 0) return order;
  return a->operands <=> b->operands;
}

bool FactorBefore(const Factor& a, const Factor& b) { return CompareFactor(a, b) < 0; }

std::strong_ordering CompareFactors(const Factors& a, const Factors& b) {
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(),
                                                CompareFactor);
}

struct Interval {
  long double lowest = 0;
  long double highest = 0;
};

Interval operator*(const Interval& a, const Interval& b) {
  const auto [lowest, highest] = std::minmax(
      {a.lowest * b.lowest, a.lowest * b.highest, a.highest * b.lowest, a.highest * b.highest});
  return {std::max(lowest, -kLargestProduct), std::min(highest, kLargestProduct)};
}

bool HasExtremeCoefficient(const Dim& dim) {
  return std::ranges::any_of(dim.terms(), [](const Term& term) {
    return std::abs(static_cast<long double>(term.coefficient)) >= kLargestProduct;
  });
}

Interval BoundsOf(const Dim& dim) {
  Interval sum;
  for (const Term& term : dim.terms()) {
    const auto coefficient = static_cast<long double>(term.coefficient);
    Interval product{coefficient, coefficient};
    for (const Factor& factor : term.factors)
      product = product * Interval{factor->lowest, factor->highest};
    sum = {sum.lowest + product.lowest, sum.highest + product.highest};
  }
  // A sum of lengths cannot wrap, since the tensors fit in memory. A sum with a coefficient near
  // int64's limits can.
  if ((sum.lowest < -kWrapsAt || sum.highest >= kWrapsAt) && HasExtremeCoefficient(dim))
    return {-kWrapsAt, kWrapsAt};
  return {std::clamp(sum.lowest, -kWrapsAt, kWrapsAt),
          std::clamp(sum.highest, -kWrapsAt, kWrapsAt)};
}

Atom Binary(Atom::Kind kind, const Dim& a, const Dim& b, Interval bounds) {
  return {.kind = kind, .operands = {a, b}, .lowest = bounds.lowest, .highest = bounds.highest};
}

const Atom* LoneAtom(const Dim& dim) {
  const std::vector<Term>& terms = dim.terms();
  const bool lone = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
  return lone ? terms[0].factors[0].get() : nullptr;
}

// The symbols of a symbol or of a broadcast; empty for anything else.
Dims StretchedSymbols(const Dim& dim) {
  const Atom* atom = LoneAtom(dim);
  if (atom != nullptr && atom->kind == Atom::Kind::kBroadcast) return atom->operands;
  return dim.symbol() != nullptr ? Dims{dim} : Dims{};
}

std::optional<Term> DivideExactly(const Term& a, const Term& b) {
  if (b.coefficient < 1 || a.coefficient % b.coefficient != 0 ||
      !std::ranges::includes(a.factors, b.factors, FactorBefore)) {
    return std::nullopt;
  }
  Term quotient{.coefficient = a.coefficient / b.coefficient};
  std::ranges::set_difference(a.factors, b.factors, std::back_inserter(quotient.factors),
                              FactorBefore);
  return quotient;
}

size_t DegreeOf(const Dim& dim) {
  size_t degree = 0;
  for (const Term& term : dim.terms()) degree = std::max(degree, term.factors.size());
  return degree;
}

std::string AtomToString(const Atom& atom) {
  constexpr std::array<std::string_view, 6> kNames = {"",    "product", "div",
                                                      "min", "equal",   "broadcast"};
  if (atom.kind == Atom::Kind::kSymbol) return atom.name;
  const std::string operands = ToString(atom.operands);
  return absl::StrCat(kNames[static_cast<size_t>(atom.kind)], "(",
                      operands.substr(1, operands.size() - 2), ")");
}

}  // namespace

Dim::Dim(int64_t constant) {
  if (constant != 0) terms_ = std::make_shared<const std::vector<Term>>(1, Term{constant});
}

const std::vector<Term>& Dim::terms() const {
  static const std::vector<Term> kNone;
  return terms_ == nullptr ? kNone : *terms_;
}

Dim Dim::Symbol(std::string name) {
  return Of(Atom{.name = std::move(name), .highest = program::kLongestAxis});
}

Dim Dim::Of(Atom atom) {
  for (const Dim& operand : atom.operands) {
    atom.complexity = std::min(atom.complexity + operand.complexity(), kMaxComplexity);
  }
  return Of(std::vector<Term>{{1, {std::make_shared<const Atom>(std::move(atom))}}});
}

Dim Dim::Of(std::vector<Term> terms) {
  std::ranges::sort(
      terms, [](const Term& a, const Term& b) { return CompareFactors(a.factors, b.factors) < 0; });
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (!merged.empty() && CompareFactors(merged.back().factors, term.factors) == 0) {
      int64_t& coefficient = merged.back().coefficient;
      coefficient = program::WrappingAdd(coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  Dim dim;
  if (!merged.empty()) dim.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  return dim;
}

std::optional<int64_t> Dim::constant() const {
  if (terms().empty()) return 0;
  if (terms().size() == 1 && terms()[0].factors.empty()) return terms()[0].coefficient;
  return std::nullopt;
}

const std::string* Dim::symbol() const {
  const Atom* atom = LoneAtom(*this);
  return atom != nullptr && atom->kind == Atom::Kind::kSymbol ? &atom->name : nullptr;
}

int64_t Dim::complexity() const {
  int64_t total = std::ssize(terms());
  for (const Term& term : terms()) {
    for (const Factor& factor : term.factors) total += factor->complexity;
  }
  return total;
}

std::string Dim::ToString() const {
  if (terms().empty()) return "0";
  return absl::StrJoin(terms().rbegin(), terms().rend(), " + ",
                       [](std::string* out, const Term& term) {
                         std::vector<std::string> parts;
                         if (term.coefficient != 1 || term.factors.empty())
                           parts.push_back(absl::StrCat(term.coefficient));
                         for (const Factor& factor : term.factors)
                           parts.push_back(AtomToString(*factor));
                         *out += absl::StrJoin(parts, "*");
                       });
}

Dim operator+(const Dim& a, const Dim& b) {
  std::vector<Term> terms = a.terms();
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  return Dim::Of(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.constant() == 1) return b;
  if (b.constant() == 1) return a;
  const bool large = a.terms().size() * b.terms().size() > kLargestExpansion ||
                     DegreeOf(a) + DegreeOf(b) > kLargestExpansion;
  if (large && !a.constant().has_value() && !b.constant().has_value()) {
    return Dim::Of(
        Binary(Atom::Kind::kProduct, std::min(a, b), std::max(a, b), BoundsOf(a) * BoundsOf(b)));
  }
  std::vector<Term> terms;
  for (const Term& x : a.terms()) {
    for (const Term& y : b.terms()) {
      Term& term = terms.emplace_back(program::WrappingMultiply(x.coefficient, y.coefficient));
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), FactorBefore);
    }
  }
  return Dim::Of(std::move(terms));
}

std::strong_ordering operator<=>(const Dim& a, const Dim& b) {
  if (a.terms_ == b.terms_) return std::strong_ordering::equal;
  return std::lexicographical_compare_three_way(
      a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end(),
      [](const Term& x, const Term& y) {
        const auto order = x.coefficient <=> y.coefficient;
        return order != 0 ? order : CompareFactors(x.factors, y.factors);
      });
}

Dim FloorDivide(const Dim& a, const Dim& b) {
  const std::optional<int64_t> dividend = a.constant();
  const std::optional<int64_t> divisor = b.constant();
  if (dividend.has_value() && divisor.has_value()) return program::FloorDivide(*dividend, *divisor);
  if (divisor == 0) return 0;

  // Long division, which finds the quotient of the products that shapes are made of.
  Dim quotient;
  Dim rest = a;
  for (size_t step = 0; step < kLargestExpansion && !rest.terms().empty(); ++step) {
    std::optional<Term> part;
    for (const Term& term : rest.terms()) {
      if (std::optional<Term> next = DivideExactly(term, b.terms().back())) part = std::move(next);
    }
    if (!part.has_value()) break;
    const Dim more = Dim::Of(std::vector<Term>{*std::move(part)});
    quotient = quotient + more;
    rest = rest - more * b;
  }
  if (rest == 0) return quotient;

  const Interval top = BoundsOf(a);
  const bool natural = top.lowest >= 0 && BoundsOf(b).lowest >= 0;
  const long double reach = std::max(std::abs(top.lowest), std::abs(top.highest));
  return Dim::Of(Binary(Atom::Kind::kFloorDivide, a, b, {natural ? 0 : -reach, reach}));
}

bool ProvablyAtMost(const Dim& a, const Dim& b) {
  const Interval left = BoundsOf(a);
  const Interval right = BoundsOf(b);
  if (left.highest <= right.lowest) return true;
  // The difference cancels shared terms, but near the limits of int64 its constant may wrap.
  if (HasExtremeCoefficient(a) || HasExtremeCoefficient(b)) return false;
  if (BoundsOf(b - a).lowest >= 0) return true;
  const Atom* atom = LoneAtom(a);
  return atom != nullptr && atom->kind == Atom::Kind::kMin &&
         std::ranges::count(atom->operands, b) > 0;
}

Dim Min(const Dim& a, const Dim& b) {
  if (ProvablyAtMost(a, b)) return a;
  if (ProvablyAtMost(b, a)) return b;
  const Interval left = BoundsOf(a);
  const Interval right = BoundsOf(b);
  return Dim::Of(
      Binary(Atom::Kind::kMin, std::min(a, b), std::max(a, b),
             {std::min(left.lowest, right.lowest), std::min(left.highest, right.highest)}));
}

Dim Max(const Dim& a, const Dim& b) {
  if (ProvablyAtMost(a, b)) return b;
  if (ProvablyAtMost(b, a)) return a;
  // -1 - x reverses the order of all of int64, which -x does not.
  return -1 - Min(-1 - a, -1 - b);
}

Dim IsEqual(const Dim& a, const Dim& b) {
  if (a == b) return 1;
  const Interval difference = BoundsOf(a - b);
  if (difference.lowest > 0 || difference.highest < 0) return 0;
  return Dim::Of(Binary(Atom::Kind::kIsEqual, std::min(a, b), std::max(a, b), {0, 1}));
}

Dim IsLess(const Dim& a, const Dim& b) { return 1 - IsEqual(Min(a, b), b); }

Dim BroadcastLength(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  const Dims left = StretchedSymbols(a);
  const Dims right = StretchedSymbols(b);
  if (left.empty() || right.empty()) {
    // When a formula meets a simpler length, as in `positions[:n] + x`, the model means the two to
    // be equal, so the simpler length is chosen.
    if (a.constant().has_value()) return a;
    if (b.constant().has_value()) return b;
    if (!left.empty() || !right.empty()) return left.empty() ? b : a;
    return std::pair(a.complexity(), a) <= std::pair(b.complexity(), b) ? a : b;
  }
  Atom atom{.kind = Atom::Kind::kBroadcast, .highest = program::kLongestAxis};
  std::ranges::set_union(left, right, std::back_inserter(atom.operands));
  return Dim::Of(std::move(atom));
}

Dim Product(absl::Span<const Dim> dims) {
  Dim product = 1;
  for (const Dim& dim : dims) product = product * dim;
  return product;
}

std::optional<std::vector<int64_t>> ConstantsOf(absl::Span<const Dim> dims) {
  std::vector<int64_t> constants;
  for (const Dim& dim : dims) {
    const std::optional<int64_t> constant = dim.constant();
    if (!constant.has_value()) return std::nullopt;
    constants.push_back(*constant);
  }
  return constants;
}

std::string ToString(absl::Span<const Dim> dims) {
  const auto format = [](std::string* out, const Dim& dim) { *out += dim.ToString(); };
  return absl::StrCat("[", absl::StrJoin(dims, ", ", format), "]");
}

}  // namespace larder::graph
