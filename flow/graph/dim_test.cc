#include "flow/graph/dim.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "flow/program/size_math.h"
#include "gtest/gtest.h"

namespace larder::graph {
namespace {

using Symbols = std::map<std::string, int64_t>;

int64_t Evaluate(const Dim& dim, const Symbols& symbols);

int64_t Evaluate(const Dim::Atom& atom, const Symbols& symbols) {
  std::vector<int64_t> values;
  for (const Dim& operand : atom.operands) values.push_back(Evaluate(operand, symbols));
  switch (atom.kind) {
    case Dim::Atom::Kind::kSymbol:
      return symbols.at(atom.name);
    case Dim::Atom::Kind::kProduct:
      return values[0] * values[1];
    case Dim::Atom::Kind::kFloorDivide:
      return program::FloorDivide(values[0], values[1]);
    case Dim::Atom::Kind::kMin:
      return std::min(values[0], values[1]);
    case Dim::Atom::Kind::kIsEqual:
      return values[0] == values[1] ? 1 : 0;
    case Dim::Atom::Kind::kBroadcast:
      std::erase(values, 1);
  }
  return values.empty() ? 1 : values[0];
}

int64_t Evaluate(const Dim& dim, const Symbols& symbols) {
  int64_t sum = 0;
  for (const Dim::Term& term : dim.terms()) {
    int64_t product = term.coefficient;
    for (const auto& factor : term.factors) {
      product = program::WrappingMultiply(product, Evaluate(*factor, symbols));
    }
    sum = program::WrappingAdd(sum, product);
  }
  return sum;
}

// A formula, with the value that plain arithmetic gives it.
struct Computed {
  Dim dim;
  int64_t value = 0;
};

Computed Combine(uint32_t choice, const Computed& a, const Computed& b) {
  switch (choice % 9) {
    case 0:
      return {a.dim + b.dim, a.value + b.value};
    case 1:
      return {a.dim - b.dim, a.value - b.value};
    case 2:
      return {Min(a.dim, b.dim), std::min(a.value, b.value)};
    case 3:
      return {Max(a.dim, b.dim), std::max(a.value, b.value)};
    case 4:
      return {IsEqual(a.dim, b.dim), a.value == b.value ? 1 : 0};
    case 5:
      return {IsLess(a.dim, b.dim), a.value < b.value ? 1 : 0};
    case 6:
      if (b.value == 0) return a;
      return {FloorDivide(a.dim, b.dim), program::FloorDivide(a.value, b.value)};
    default:
      return {a.dim * b.dim, a.value * b.value};
  }
}

TEST(DimTest, RandomFormulasAndProofsAgreeWithPlainArithmetic) {
  std::mt19937 random(7);
  int proofs = 0;
  for (int round = 0; round < 1000; ++round) {
    Symbols symbols;
    std::vector<Computed> pool;
    for (const char* name : {"a", "b", "c"}) {
      symbols[name] = random() % 7;
      const int64_t constant = static_cast<int64_t>(random() % 9) - 3;
      pool.insert(pool.end(), {{Dim::Symbol(name), symbols[name]}, {constant, constant}});
    }
    for (int step = 0; step < 20; ++step) {
      const Computed a = pool[random() % pool.size()];
      const Computed b = pool[random() % pool.size()];
      const Computed result = Combine(random(), a, b);
      ASSERT_EQ(Evaluate(result.dim, symbols), result.value)
          << result.dim.ToString() << " from " << ToString({a.dim, b.dim});
      if (a.dim != b.dim && ProvablyAtMost(a.dim, b.dim)) {
        ASSERT_LE(a.value, b.value) << ToString({a.dim, b.dim});
        ++proofs;
      }
      if (std::abs(result.value) < 1000 && result.dim.complexity() < 100) pool.push_back(result);
    }
  }
  EXPECT_GT(proofs, 1000);
}

TEST(DimTest, ProvesWhatShapesNeed) {
  const Dim batch = Dim::Symbol("batch");
  const Dim steps = Dim::Symbol("steps");
  EXPECT_TRUE(27 * batch * 64 == batch * 1728);
  EXPECT_TRUE(FloorDivide(batch * steps * 8, steps * 2) == batch * 4);
  EXPECT_TRUE(FloorDivide(batch * steps + batch, steps + 1) == batch);
  EXPECT_TRUE(Min(steps, std::numeric_limits<int64_t>::max()) == steps);
  EXPECT_TRUE(Max(steps + std::numeric_limits<int64_t>::min(), -1) == -1);
  EXPECT_TRUE(IsEqual(batch * steps, -1) == 0);
  EXPECT_TRUE(ProvablyAtMost(Min(steps, 50), steps));
  EXPECT_FALSE(ProvablyAtMost(1, batch));
  EXPECT_FALSE(IsEqual(batch, steps).constant().has_value());
  EXPECT_EQ(ToString({batch * 2 + 1, Min(steps, 3)}), "[2*batch + 1, min(steps, 3)]");
}

TEST(DimTest, ComparesConstantsOverAllOfInt64) {
  using Limits = std::numeric_limits<int64_t>;
  const std::vector<int64_t> values = {Limits::min(),     Limits::min() + 1, -1, 0, 1,
                                       Limits::max() - 1, Limits::max()};
  for (const int64_t a : values) {
    for (const int64_t b : values) {
      EXPECT_EQ(IsLess(Dim(a), Dim(b)).constant(), a < b ? 1 : 0) << a << " " << b;
      EXPECT_EQ(Max(Dim(a), Dim(b)).constant(), std::max(a, b)) << a << " " << b;
    }
  }
}

TEST(DimTest, ProvesNothingOfASumThatMayHaveWrapped) {
  constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
  const Dim shorter = Max(Dim::Symbol("a") - 1, 0);
  EXPECT_EQ(Evaluate(IsLess(shorter + kLowest, 0), {{"a", 3}}), 1);
  EXPECT_EQ(Evaluate(Max(shorter + kLowest, -1), {{"a", 3}}), -1);
}

TEST(DimTest, BroadcastsSymbolsInAnyOrder) {
  const Dim a = Dim::Symbol("a");
  const Dim b = Dim::Symbol("b");
  const Dim both = BroadcastLength(a, b);
  EXPECT_TRUE(BroadcastLength(b, both) == both);
  EXPECT_TRUE(BroadcastLength(a, 1) == a);
  EXPECT_EQ(Evaluate(both, {{"a", 1}, {"b", 0}}), 0);
  EXPECT_EQ(Evaluate(both, {{"a", 5}, {"b", 1}}), 5);
}

TEST(DimTest, KeepsAHighPowerShort) {
  Dim power = Dim::Symbol("a") + Dim::Symbol("b") + 1;
  for (int i = 0; i < 4; ++i) power = power * power;
  EXPECT_LT(power.complexity(), 1000);
  EXPECT_EQ(Evaluate(power, {{"a", 1}, {"b", 0}}), 65536);
}

}  // namespace
}  // namespace larder::graph
