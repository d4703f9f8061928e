#include "flow/graph/import/rules/noise.h"

#include <cstdint>
#include <numbers>

#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

// The constants of SplitMix64.
constexpr uint64_t kGoldenGamma = 0x9E3779B97F4A7C15;
constexpr uint64_t kFirstMultiplier = 0xBF58476D1CE4E5B9;
constexpr uint64_t kSecondMultiplier = 0x94D049BB133111EB;

Value Word(Value like, uint64_t bits) {
  return SizeScalar(like.builder(), static_cast<int64_t>(bits));
}

Value Xor(Value a, Value b) { return Map(MapOp::kXor, {a, b}); }

// x ^ (x >> count), for x as an unsigned number. There is no shift, so this takes a division.
Value XorShifted(Value x, int count) {
  const uint64_t all = ~uint64_t{0};
  const Value multiple = Map(MapOp::kAnd, {x, Word(x, all << count)});
  return Xor(x,
             Map(MapOp::kAnd, {multiple / Word(x, uint64_t{1} << count), Word(x, all >> count)}));
}

// The next output of SplitMix64 in the state `x`.
Value SplitMix(Value x) {
  x = XorShifted(x + Word(x, kGoldenGamma), 30) * Word(x, kFirstMultiplier);
  return XorShifted(XorShifted(x, 27) * Word(x, kSecondMultiplier), 31);
}

// A vector of int64 whose upper halves are random. The key is mixed fully, once. Divisions would be
// too slow for the elements, so their bits are only mixed upwards, which suffices because positions
// differ in their low bits. The last product is of two mixed words, so the result is not linear in
// the position.
Value RandomWords(const NoiseStream& stream, const Dim& count) {
  const Value key = Reshape(stream.key, {});
  const Value start = SplitMix(SplitMix(key) + Word(key, stream.number));
  const Value first_salt = SplitMix(start);
  const Value second_salt = SplitMix(first_salt);
  const Value counter = Positions(key.builder(), {count}, 0) * Word(key, kGoldenGamma) + start;
  const Value mixed = Xor(counter, first_salt) * Word(key, kFirstMultiplier);
  return Xor(mixed, second_salt) * mixed;
}

}  // namespace

Value KeepMask(const NoiseStream& stream, const Dims& shape, double ratio) {
  const auto lowest_kept = static_cast<int64_t>((ratio - 0.5) * 0x1p64);
  const Value words = RandomWords(stream, Product(shape));
  return Reshape(Map(MapOp::kLessOrEqual, {SizeScalar(words.builder(), lowest_kept), words}),
                 shape);
}

Value UniformNoise(const NoiseStream& stream, const Dims& shape) {
  // With the top 24 bits, no step rounds.
  const Value top =
      Map(MapOp::kAnd, {RandomWords(stream, Product(shape)), Word(stream.key, ~uint64_t{0} << 40)});
  return Reshape(Cast(top, DType::kFloat32) * 0x1p-64 + 0.5, shape);
}

// The Box-Muller transform.
Value NormalNoise(const NoiseStream& stream, const Dims& shape) {
  const Value first = UniformNoise(stream, shape);
  const Value second = UniformNoise({stream.key, ~stream.number}, shape);
  const Value radius = Map(MapOp::kSqrt, {Map(MapOp::kLog, {Scalar(first, 1) - first}) * -2});
  return radius * Map(MapOp::kCos, {second * (2 * std::numbers::pi)});
}

}  // namespace larder::graph
