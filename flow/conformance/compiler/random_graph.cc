#include "flow/conformance/compiler/random_graph.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <random>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"

namespace larder {
namespace {

using absl::StrCat;
using absl::Substitute;

// The length of an axis at each pair of N and S. Tracking plain numbers keeps the generator
// independent of the compiler's formulas.
using Length = std::array<int64_t, kRandomGraphBatches.size()>;
using Lengths = std::vector<Length>;

constexpr int kMaxDrawnRank = 5;
constexpr int64_t kLargestInput = 3;

Length Fixed(int64_t length) {
  Length lengths = {};
  lengths.fill(length);
  return lengths;
}

template <typename Function>
Length Zip(Length a, const Length& b, const Function& function) {
  std::ranges::transform(a, b, a.begin(), function);
  return a;
}

Length operator+(const Length& a, const Length& b) { return Zip(a, b, std::plus()); }
Length operator*(const Length& a, const Length& b) { return Zip(a, b, std::multiplies()); }
bool IsFixed(const Length& length) { return length == Fixed(length[0]); }
int64_t Longest(const Length& length) { return std::ranges::max(length); }
int64_t Shortest(const Length& length) { return std::ranges::min(length); }

// The length of the result of ONNX's Slice.
int64_t SliceLength(int64_t length, int64_t start, int64_t end, int64_t step) {
  if (length == 0) return 0;
  const int64_t last = step > 0 ? length : length - 1;
  start = std::clamp<int64_t>(start < 0 ? start + length : start, 0, last);
  end = std::clamp<int64_t>(end < 0 ? end + length : end, step > 0 ? 0 : -1, last);
  const int64_t span = std::max<int64_t>(step > 0 ? end - start : start - end, 0);
  return (span + std::abs(step) - 1) / std::abs(step);
}

// What the generator knows about a float32 tensor of the graph.
struct TensorInfo {
  int rank() const { return static_cast<int>(shape.size()); }

  std::string name;
  Lengths shape;
  int64_t bound = kLargestInput;  // The largest magnitude of an element.
  // Whether the elements are whole numbers, whose sum is the same in any order.
  bool whole = true;
};

class Generator {
 public:
  Generator(uint32_t seed, Export style)
      : random_(seed), is_careless_(style == Export::kCareless) {}

  RandomGraph Run() {
    const Length n = kRandomGraphBatches;
    const Length s = kRandomGraphSteps;
    values_ = {{"x", {n, Fixed(4)}}, {"y", {n, s, Fixed(4)}}};
    values_.push_back({Node("Gather($table[5,4], ids)"), {n, s, Fixed(4)}});
    for (size_t i = 0; i < n.size(); ++i) graph_.lengths[i] = {{"N", n[i]}, {"S", s[i]}};
    if (is_careless_) AddCarelessInputs();
    for (int64_t wanted = Between(2, 14); wanted > 0;) {
      if (is_careless_ && OneIn(5)) SqueezeWithoutAxes(Pick(values_));
      const size_t before = text_.size();
      const TensorInfo x = OneIn(4) ? Pick(values_) : values_.back();
      const std::optional<TensorInfo> result = (this->*Pick(kSteps))(x);
      if (result.has_value() && IsWithinLimits(*result)) {
        values_.push_back(*result);
        --wanted;
      } else {
        text_.resize(before);
      }
    }
    std::vector<std::string> outputs = {values_.back().name};
    for (size_t i = 2; i + 1 < values_.size(); ++i) {
      if (OneIn(5)) outputs.push_back(values_[i].name);
    }
    outputs.insert(outputs.end(), squeezed_.begin(), squeezed_.end());
    graph_.text = StrCat("(float[N, 4] x, float[N, S, 4] y, int64[N, S] ids", more_inputs_,
                         ") => (", absl::StrJoin(outputs, ", "), ") {\n", text_, "}");
    return graph_;
  }

 private:
  // Adds nodes that read the operand. Returns nothing if the step does not apply to the operand.
  using Step = std::optional<TensorInfo> (Generator::*)(TensorInfo);

  static bool IsWithinLimits(const TensorInfo& x) {
    const Length count = std::accumulate(x.shape.begin(), x.shape.end(), Fixed(1),
                                         [](const Length& a, const Length& b) { return a * b; });
    return x.rank() >= 1 && x.rank() <= kMaxDrawnRank && count[0] > 0 && Longest(count) <= 25'000 &&
           x.bound <= (x.whole ? 1'000'000 : 16);
  }

  int64_t Between(int64_t low, int64_t high) { return low + random_() % (high - low + 1); }
  bool OneIn(int64_t count) { return Between(1, count) == 1; }
  int AnyAxis(const TensorInfo& x) { return static_cast<int>(Between(0, x.rank() - 1)); }

  template <typename Choices>
  typename Choices::value_type Pick(const Choices& choices) {
    return choices[Between(0, std::ssize(choices) - 1)];
  }
  std::string_view Word(const std::vector<std::string_view>& words) { return Pick(words); }

  std::string Node(std::string_view call, std::string_view more_outputs = "") {
    std::string name = StrCat("v", names_++);
    absl::StrAppend(&text_, "  ", name, more_outputs, " = ", call, "\n");
    return name;
  }

  // In `call`, $0 stands for `x`.
  template <typename... Arguments>
  TensorInfo Apply(TensorInfo x, std::string_view call, const Arguments&... arguments) {
    x.name = Node(Substitute(call, x.name, arguments...));
    return x;
  }

  std::string Weight(const std::vector<int64_t>& shape) {
    return StrCat("$w", names_++, "[", absl::StrJoin(shape, ","), "]");
  }

  std::string LengthOf(const TensorInfo& x, int axis) {
    return Node(Substitute("Shape<start=$1, end=$2>($0)", x.name, axis, axis + 1));
  }

  void NoteWhereEmpty(const TensorInfo& x) {
    for (const Length& length : x.shape) {
      for (size_t i = 0; i < length.size(); ++i) graph_.defeats_reference[i] |= length[i] == 0;
    }
  }

  // Adds a user input that may be broadcast over all rows, a second history whose length may differ
  // from S, and optional inputs for a table and a bias.
  void AddCarelessInputs() {
    const Length n = kRandomGraphBatches;
    const Length s = kRandomGraphSteps;
    Length users = n;
    Length other_steps = s;
    for (size_t i = 0; i < n.size(); ++i) {
      if (OneIn(2)) users[i] = 1;
      if (OneIn(2)) other_steps[i] = Between(1, 3);
      graph_.lengths[i].insert({{"user[0]", users[i]}, {"history[1]", other_steps[i]}});
    }
    more_inputs_ = ", float[N, 4] user, int64[N, S] history, float[4] bias, float[5, 4] table";
    for (const char* name : {"bias", "table"}) {
      if (OneIn(2)) graph_.supplied.emplace_back(name);
    }
    const std::string biased = Node("Add(user, $bias[4])");
    values_.push_back({Node(Substitute("Add(x, $0)", biased)), {n, Fixed(4)}, 3 * kLargestInput});
    const std::string rows = Node("Gather(table, history)");
    values_.push_back({rows, {n, other_steps, Fixed(4)}});
    values_.push_back(
        {Node(Substitute("Concat<axis=1>(y, $0)", rows)), {n, s + other_steps, Fixed(4)}});
  }

  // The rank differs from one pair of lengths to the next, so the value goes to an output, through
  // an operator whose result shows which axes were left.
  void SqueezeWithoutAxes(const TensorInfo& x) {
    if (!x.whole) return;
    const std::string left = Node(Substitute("Squeeze($0)", x.name));
    const std::string padded = Node(Substitute("Unsqueeze($0, #[$1])", left, OneIn(2) ? 0 : -1));
    squeezed_.push_back(Node(Substitute(Word({"Neg($0)", "Transpose($0)", "Shape($0)",
                                              "CumSum($1, #0)", "CumSum($1, #-1)", "Flatten($1)"}),
                                        left, padded)));
  }

  // Returns an earlier value or a new weight that broadcasts to the shape of `x`.
  TensorInfo Partner(const TensorInfo& x) {
    std::vector<TensorInfo> fitting;
    for (const TensorInfo& y : values_) {
      const auto fits = [](const Length& a, const Length& b) { return a == b || a == Fixed(1); };
      if (y.rank() <= x.rank() &&
          std::equal(y.shape.rbegin(), y.shape.rend(), x.shape.rbegin(), fits)) {
        fitting.push_back(y);
      }
    }
    if (!fitting.empty() && !OneIn(3)) return Pick(fitting);
    std::vector<int64_t> shape;
    for (int axis = AnyAxis(x); axis < x.rank(); ++axis) {
      shape.push_back(IsFixed(x.shape[axis]) && !OneIn(4) ? x.shape[axis][0] : 1);
    }
    return {Weight(shape)};
  }

  // Valid indices, negative ones included, for an axis of `length`.
  std::string IndicesFrom(const TensorInfo& x, int64_t length) {
    const std::string integers = Node(Substitute("Cast<to=7>($0)", x.name));
    const int64_t sign_of_dividend = Between(0, 1);
    return Node(Substitute("Mod<fmod=$1>($0, #$2)", integers, sign_of_dividend, length));
  }

  std::optional<TensorInfo> Unary(TensorInfo x) {
    return Apply(x, "$1($0)", Word({"Neg", "Abs", "Relu"}));
  }

  std::optional<TensorInfo> Smooth(TensorInfo x) {
    x.bound = 1;
    x.whole = false;
    if (OneIn(3)) return Apply(x, "Softmax<axis=$1>($0)", AnyAxis(x));
    return Apply(x, "$1($0)", Word({"Tanh", "Sigmoid", "Erf", "Softsign", "HardSigmoid"}));
  }

  std::optional<TensorInfo> Normalize(TensorInfo x) {
    const Length width = x.shape.back();
    if (!IsFixed(width) || width[0] > 9 || x.bound > 12) return std::nullopt;
    x.bound = 3 * kLargestInput;
    x.whole = false;
    return Apply(x, "LayerNormalization<epsilon=2.0>($0, $1)", Weight({width[0]}));
  }

  std::optional<TensorInfo> Binary(TensorInfo x) {
    const TensorInfo y = Partner(x);
    const std::string_view op = Word({"Add", "Sub", "Mul", "Mul", "Max", "Min"});
    x.bound = op == "Mul" ? x.bound * y.bound : x.bound + y.bound;
    x.whole &= y.whole;
    return Apply(x, OneIn(2) ? "$1($0, $2)" : "$1($2, $0)", op, y.name);
  }

  std::optional<TensorInfo> Choose(TensorInfo x) {
    const TensorInfo y = Partner(x);
    if (!x.whole || !y.whole) return std::nullopt;
    const TensorInfo condition =
        Apply(x, "$1($0, $2)", Word({"Less", "Equal", "GreaterOrEqual"}), y.name);
    x.bound = std::max(x.bound, y.bound);
    return Apply(x, "Where($1, $2, $0)", condition.name, OneIn(2) ? y.name : "#-1.0");
  }

  std::optional<TensorInfo> Transpose(TensorInfo x) {
    std::vector<int> order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    for (int axis = 0; axis < x.rank(); ++axis) {
      const int other = AnyAxis(x);
      std::swap(order[axis], order[other]);
      std::swap(x.shape[axis], x.shape[other]);
    }
    return Apply(x, "Transpose<perm=[$1]>($0)", absl::StrJoin(order, ","));
  }

  // Merges an axis into the one before, swaps their lengths, or adds an axis.
  std::optional<TensorInfo> Reshape(TensorInfo x) {
    const int axis = AnyAxis(x);
    if (axis == 0 || OneIn(4)) {
      const int64_t position = Between(0, x.rank());
      x.shape.insert(x.shape.begin() + position, Fixed(1));
      return Apply(x, "Unsqueeze($0, #[$1])", position);
    }
    std::vector<std::string> lengths;
    for (int i = 0; i < x.rank(); ++i) lengths.push_back(LengthOf(x, i));
    if (OneIn(3)) {
      std::swap(lengths[axis - 1], lengths[axis]);
      std::swap(x.shape[axis - 1], x.shape[axis]);
    } else {
      lengths[axis - 1] = Node(Substitute("Mul($0, $1)", lengths[axis - 1], lengths[axis]));
      lengths.erase(lengths.begin() + axis);
      x.shape[axis - 1] = x.shape[axis - 1] * x.shape[axis];
      x.shape.erase(x.shape.begin() + axis);
    }
    const std::string shape = Node(StrCat("Concat<axis=0>(", absl::StrJoin(lengths, ", "), ")"));
    return Apply(x, "Reshape<allowzero=1>($0, $1)", shape);
  }

  std::optional<TensorInfo> Slice(TensorInfo x) {
    using Limits = std::numeric_limits<int64_t>;
    const int axis = AnyAxis(x);
    const int64_t step = Pick(std::array{1, 1, 1, 2, 3, -1, -2});
    const int64_t start = Between(-4, 3);
    const int64_t end = OneIn(2) ? Between(-4, 4) : step > 0 ? Limits::max() : Limits::min();
    for (int64_t& length : x.shape[axis]) length = SliceLength(length, start, end, step);
    return Apply(x, "Slice($0, #[$1], #[$2], #[$3], #[$4])", start, end, axis, step);
  }

  std::optional<TensorInfo> Concat(TensorInfo x) {
    const int axis = AnyAxis(x);
    std::vector<std::string> parts = {x.name};
    for (const TensorInfo& y : values_) {
      Lengths others = y.shape;
      if (y.rank() == x.rank()) others[axis] = x.shape[axis];
      if (others != x.shape || OneIn(2)) continue;
      parts.insert(OneIn(2) ? parts.begin() : parts.end(), y.name);
      x.shape[axis] = x.shape[axis] + y.shape[axis];
      x.bound = std::max(x.bound, y.bound);
      x.whole &= y.whole;
    }
    return Apply(x, "Concat<axis=$1>($2)", axis, absl::StrJoin(parts, ", "));
  }

  // Lengthens an axis: by broadcasting if its length is 1, and otherwise by tiling or padding.
  std::optional<TensorInfo> Grow(TensorInfo x) {
    const int axis = AnyAxis(x);
    if (x.shape[axis] == Fixed(1)) {
      const int source = AnyAxis(values_[1]);
      x.shape[axis] = values_[1].shape[source];
      const std::string ones = absl::StrJoin(std::vector<int>(x.rank() - axis - 1, 1), ",");
      const std::string length = LengthOf(values_[1], source);
      return Apply(x, "Expand($0, $1)",
                   Node(Substitute("Concat<axis=0>($0, #[$1])", length, ones)));
    }
    if (OneIn(2)) {
      std::vector<int> repeats(x.rank(), 1);
      repeats[axis] = 2;
      x.shape[axis] = x.shape[axis] * Fixed(2);
      return Apply(x, "Tile($0, #[$1])", absl::StrJoin(repeats, ","));
    }
    // Without the input `axes`, which ONNX Runtime's optimiser mistreats.
    std::vector<int64_t> pads(2 * x.shape.size());
    pads[axis] = Between(0, 2);
    pads[x.rank() + axis] = 1;
    x.shape[axis] = x.shape[axis] + Fixed(pads[axis] + 1);
    x.bound = std::max<int64_t>(x.bound, 2);
    return Apply(x, "Pad($0, #[$1], #2.0)", absl::StrJoin(pads, ","));
  }

  std::optional<TensorInfo> Reduce(TensorInfo x) {
    const std::string_view op = Word({"Sum", "Sum", "Mean", "Max", "Min"});
    const bool keep = OneIn(2);
    std::vector<int> axes;
    for (int axis = x.rank() - 1, chosen = AnyAxis(x); axis >= 0; --axis) {
      if (axis != chosen && !OneIn(5)) continue;
      if ((op == "Max" || op == "Min") && Shortest(x.shape[axis]) == 0) return std::nullopt;
      if (op == "Sum") x.bound *= Longest(x.shape[axis]);
      x.shape[axis] = Fixed(1);
      if (!keep) x.shape.erase(x.shape.begin() + axis);
      axes.push_back(axis);
    }
    x.whole &= op != "Mean";
    return Apply(x, "Reduce$1<keepdims=$2>($0, #[$3])", op, keep ? 1 : 0, absl::StrJoin(axes, ","));
  }

  std::optional<TensorInfo> CumSum(TensorInfo x) {
    const int axis = AnyAxis(x);
    const int64_t flags = Between(0, 3);
    x.bound *= Longest(x.shape[axis]);
    return Apply(x, "CumSum<reverse=$1, exclusive=$2>($0, #$3)", flags / 2, flags % 2, axis);
  }

  // The best elements, or their positions.
  std::optional<TensorInfo> TopK(TensorInfo x) {
    const int axis = AnyAxis(x);
    if (!x.whole || Shortest(x.shape[axis]) == 0) return std::nullopt;
    const int64_t k = Between(1, Shortest(x.shape[axis]));
    NoteWhereEmpty(x);
    const std::string positions = StrCat("p", names_++);
    x.name =
        Node(Substitute("TopK<axis=$1, largest=$2>($0, #[$3])", x.name, axis, Between(0, 1), k),
             ", " + positions);
    x.bound = std::max(x.bound, Longest(x.shape[axis]));
    x.shape[axis] = Fixed(k);
    return OneIn(2) ? x : Apply(x, "Cast<to=1>($1)", positions);
  }

  std::optional<TensorInfo> Dense(TensorInfo x) {
    if (!IsFixed(x.shape.back())) return std::nullopt;
    const int64_t depth = x.shape.back()[0];
    const int64_t width = Between(1, 5);
    x.shape.back() = Fixed(width);
    x.bound = (x.bound * depth + 1) * kLargestInput;
    x = Apply(x, "MatMul($0, $1)", Weight({depth, width}));
    if (OneIn(2)) x = Apply(x, "Add($0, $1)", Weight({width}));
    return OneIn(2) ? x : Apply(x, "Relu($0)");
  }

  // The products of the rows with each other.
  std::optional<TensorInfo> Gram(TensorInfo x) {
    if (x.rank() < 2) return std::nullopt;
    NoteWhereEmpty(x);
    x.bound *= x.bound * Longest(x.shape.back());
    x.shape.back() = x.shape[x.rank() - 2];
    return Apply(x, R"(Einsum<equation="...ik,...jk">($0, $0))");
  }

  std::optional<TensorInfo> Lookup(TensorInfo x) {
    if (!x.whole) return std::nullopt;
    const int64_t width = Between(1, 4);
    std::string ids = IndicesFrom(x, 7);
    if (OneIn(3)) ids = Node(Substitute("Cast<to=6>($0)", ids));
    const std::string factors = Node(Substitute("Unsqueeze($0, #[-1])", x.name));
    const bool weighted = OneIn(3);
    x.shape.push_back(Fixed(width));
    x.bound = kLargestInput * (weighted ? x.bound : 1);
    x = Apply(x, "Gather($1, $2)", Weight({7, width}), ids);
    if (weighted) x = Apply(x, "Mul($0, $1)", factors);
    return OneIn(2) ? x : Reduce(x);
  }

  std::optional<TensorInfo> Index(TensorInfo x) {
    const int axis = AnyAxis(x);
    const int64_t length = Shortest(x.shape[axis]);
    if (!x.whole || length == 0) return std::nullopt;
    const int64_t first = Between(-length, length - 1);
    switch (Between(0, 3)) {
      case 0:
        x.shape.erase(x.shape.begin() + axis);
        return Apply(x, "Gather<axis=$1>($0, #$2)", axis, first);
      case 1:
        x.shape[axis] = Fixed(3);
        return Apply(x, "Gather<axis=$1>($0, #[$2,0,-1])", axis, first);
      case 2:
        return Apply(x, "GatherElements<axis=$1>($0, $2)", axis, IndicesFrom(x, length));
      default:
        x.bound *= Longest(x.shape[axis]) + 1;
        const std::string_view reduction = Word({"add", "max", "min"});
        return Apply(x, R"(ScatterElements<axis=$1, reduction="$2">($0, $3, $0))", axis, reduction,
                     IndicesFrom(x, length));
    }
  }

  // Adds each element's position along an axis.
  std::optional<TensorInfo> Count(TensorInfo x) {
    const int last = x.rank() - 1;
    const std::string length = Node(Substitute("Squeeze($0)", LengthOf(x, last)));
    const std::string positions = Node(Substitute("Range(#0, $0, #1)", length));
    x.bound += Longest(x.shape[last]);
    return Apply(x, "Add($0, $1)", Node(Substitute("Cast<to=1>($0)", positions)));
  }

  static constexpr std::array<Step, 20> kSteps = {
      &Generator::Unary,  &Generator::Smooth, &Generator::Normalize, &Generator::Binary,
      &Generator::Binary, &Generator::Choose, &Generator::Transpose, &Generator::Reshape,
      &Generator::Slice,  &Generator::Concat, &Generator::Grow,      &Generator::Reduce,
      &Generator::CumSum, &Generator::TopK,   &Generator::Dense,     &Generator::Gram,
      &Generator::Lookup, &Generator::Index,  &Generator::Count,     &Generator::Dense};

  std::mt19937 random_;
  const bool is_careless_;
  std::string more_inputs_;
  std::vector<std::string> squeezed_;  // Further outputs.
  std::vector<TensorInfo> values_;
  std::string text_;  // The nodes.
  RandomGraph graph_;
  int names_ = 0;
};

}  // namespace

RandomGraph MakeRandomGraph(uint32_t seed, Export style) { return Generator(seed, style).Run(); }

}  // namespace larder
