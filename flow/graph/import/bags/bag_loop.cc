#include "flow/graph/import/bags/bag_loop.h"

#include <limits>
#include <utility>

#include "base/status.h"
#include "flow/graph/import/bags/bag_body.h"
#include "flow/graph/import/subgraph.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/table_rows.h"

namespace larder::graph {
namespace {

using bag::Fact;
using bag::Facts;
using bag::Formula;
using bag::Iteration;
using bag::NotABag;
using bag::Pooled;
using bag::Row;

enum class Fill : uint8_t { kSomeKept, kOnlyPadding, kNoIds };
enum class EmptyBag : uint8_t { kZeros, kMinusInfinity };

// If `end` is given, the bag ends at that position. Otherwise the bag starts at any position.
Iteration IterationOf(const Dim& bag, Fill fill, const std::optional<Dim>& end = std::nullopt) {
  const Dim kept = fill == Fill::kSomeKept ? 1 + Dim::Symbol("#kept") : 0;
  const Dim padding = Dim::Symbol("#padding") + (fill == Fill::kOnlyPadding ? 1 : 0);
  const Dim length = fill == Fill::kNoIds ? 0 : kept + padding;
  return {bag, end.has_value() ? *end - length : Dim::Symbol("#start"), length, kept};
}

Dims ShapeOf(const Pooled& pooled) {
  const Dim& width = pooled.rows.data.shape()[1];
  return pooled.keeps_axis ? Dims{1, width} : Dims{width};
}

// Removes the broadcast between looked-up rows and their weights. There must be one weight for each
// id, even if the model gives the two lengths different names.
Value WithoutStretchedRows(Value rows) {
  const auto* map = rows.node().As<MapSpec>();
  if (map == nullptr || map->steps[0].op != MapOp::kMul) return rows;
  const auto narrow = [&](int side) {
    return rows.input(side).node().Is<BroadcastOp>() ? rows.input(side).input(0) : rows.input(side);
  };
  const Value a = narrow(0);
  const Value b = narrow(1);
  if (a.shape()[0] == b.shape()[0] || a.shape()[0].symbol() == nullptr ||
      b.shape()[0].symbol() == nullptr) {
    return rows;
  }
  rows.builder().RequireEqual(a.shape()[0], b.shape()[0], "there must be one weight for each id");
  return a * Reshape(b, {a.shape()[0], b.shape()[1]});
}

// Arithmetic on the rows of a float16 table is done in float32, and a bag is rounded only once.
std::optional<TableRows> MatchRows(Value rows) {
  const auto before_cast = [](Value x) {
    const Value inner = WithoutReshape(x);
    return IsCast(inner) ? Reshape(inner.input(0), x.shape()) : x;
  };
  const Value narrow = rows.type() == DType::kFloat32 ? before_cast(rows) : rows;
  const bool rounded = narrow.type() == DType::kFloat16;
  const std::optional<TableRows> match =
      MatchTableRows(WithoutStretchedRows(rounded ? before_cast(narrow) : rows));
  if (rounded && match.has_value() && match->table.type() != DType::kFloat16) return std::nullopt;
  return match;
}

bool IsAllOnes(Value x, Evaluator& evaluator) {
  while (x.node().IsView() || IsCast(x)) x = x.input(0);
  return evaluator.Number(x) == 1;
}

class BagLoop {
 public:
  BagLoop(Scope& scope, const OnnxNode& node, const Bindings& inputs, const OnnxGraph& graph)
      : scope_(scope), node_(node), inputs_(inputs), graph_(graph), body_(scope, graph) {}

  // The loop's outputs: the carried values and then the scan output.
  absl::StatusOr<Bindings> Lower() {
    LARDER_RETURN_IF_ERROR(FindRoles());
    const Iteration any = IterationOf(Dim::Symbol("#bag"), Fill::kSomeKept);
    LARDER_ASSIGN_OR_RETURN(const Value bounds, body_.FindBounds(InputsFor(any), any));
    count_ = bounds.shape()[0] - 1;
    LARDER_RETURN_IF_ERROR(CheckEntry());
    LARDER_ASSIGN_OR_RETURN(const Value rows, Pool(bounds));

    Bindings outputs;
    for (const bool is_results : carries_results_) {
      outputs.emplace_back(is_results ? Binding(TensorStack{rows})
                                      : Sizes(scope_.builder(), {rows.shape()[0]}, {}));
    }
    outputs.emplace_back(rows);
    return outputs;
  }

 private:
  // Classifies the loop-carried values. Each must be a counter from 0 or a sequence that starts
  // empty.
  absl::Status FindRoles() {
    size_t results = graph_.outputs.size() + 1 - inputs_.size();
    for (size_t i = 2; i < inputs_.size(); ++i) {
      const auto* list = inputs_[i].has_value() ? std::get_if<TensorList>(&*inputs_[i]) : nullptr;
      carries_results_.push_back(list != nullptr && list->empty());
      if (carries_results_.back()) {
        ++results;
      } else if (NumberAt(i) != 0 || std::get<Value>(*inputs_[i]).rank() != 0 ||
                 std::get<Value>(*inputs_[i]).type() != DType::kInt64) {
        return NotABag("iterations depend on each other");
      }
    }
    return results == 1 ? absl::OkStatus() : NotABag("there is not exactly one result");
  }

  std::optional<Dim> NumberAt(size_t input) {
    const auto* tensor =
        inputs_[input].has_value() ? std::get_if<Value>(&*inputs_[input]) : nullptr;
    return tensor == nullptr ? std::nullopt : body_.NumberOf(*tensor);
  }

  bool is_counted() const { return inputs_[0].has_value(); }

  // With no bounds at all, `count_` is -1 and the loop makes no trip.
  Dim trips() const { return count_ + 1 - Min(1, count_ + 1); }

  absl::Status CheckEntry() {
    const std::optional<Dim> condition = inputs_[1].has_value() ? NumberAt(1) : 1;
    const bool enters_rightly = is_counted()
                                    ? (NumberAt(0) == count_ || NumberAt(0) == trips()) &&
                                          (condition == 1 || condition == IsLess(0, count_))
                                    : inputs_[1].has_value() && condition == IsLess(0, count_);
    return enters_rightly ? absl::OkStatus() : NotABag("the trips do not match the offsets");
  }

  Facts InputsFor(const Iteration& iteration) const {
    Facts facts = {Formula{iteration.bag}, Formula{1, DType::kBool}};
    for (const bool is_results : carries_results_) {
      facts.push_back(is_results ? Fact(bag::EarlierRows{}) : Formula{iteration.bag});
    }
    return facts;
  }

  absl::StatusOr<Row> RowOf(const Iteration& iteration) {
    LARDER_ASSIGN_OR_RETURN(const Facts outputs, body_.Run(InputsFor(iteration), iteration));
    const bool last = iteration.bag == count_ - 1;
    if (!(last && is_counted()) && body_.NumberOf(outputs[0]) != (last ? 0 : 1)) {
      return NotABag("the trips do not match the offsets");
    }
    std::optional<Row> row;
    for (size_t i = 1; i < outputs.size(); ++i) {
      const Fact& output = outputs[i];
      if (i > carries_results_.size()) {
        if (const auto* pooled = std::get_if<Pooled>(&output)) row = *pooled;
        if (const auto* constant = std::get_if<Value>(&output)) row = *constant;
      } else if (carries_results_[i - 1]) {
        if (const auto* appended = std::get_if<bag::Appended>(&output)) row = appended->row;
      } else if (body_.NumberOf(output) != iteration.bag + 1) {
        return NotABag("iterations depend on each other");
      }
    }
    if (row.has_value()) return *row;
    return NotABag("the result is no pooled bag");
  }

  std::optional<EmptyBag> AsEmptyBag(const Row& row, const Iteration& iteration,
                                     const Dims& shape) {
    if (const auto* constant = std::get_if<Value>(&row)) {
      const bool zeros = constant->shape() == shape && scope_.evaluator().IsAllZeros(*constant);
      return zeros ? std::optional(EmptyBag::kZeros) : std::nullopt;
    }
    const auto& pooled = std::get<Pooled>(row);
    if (pooled.rows.length(iteration) != 0 || ShapeOf(pooled) != shape) return std::nullopt;
    return pooled.pooling == Pooling::kMax ? EmptyBag::kMinusInfinity : EmptyBag::kZeros;
  }

  // Checks that the bag gives `usual` if it has rows to pool, and otherwise gives the same result
  // as the other empty bags.
  absl::Status CheckBag(const Dim& bag, const std::optional<Dim>& end, const Pooled& usual) {
    for (const Fill fill : {Fill::kSomeKept, Fill::kOnlyPadding, Fill::kNoIds}) {
      const Iteration iteration = IterationOf(bag, fill, end);
      LARDER_ASSIGN_OR_RETURN(const Row row, RowOf(iteration));
      if (usual.rows.length(iteration) != 0) {
        if (row != Row(usual)) return NotABag("bags are pooled in different ways");
        continue;
      }
      const std::optional<EmptyBag> empty = AsEmptyBag(row, iteration, ShapeOf(usual));
      if (!empty.has_value() || empty != empty_bag_.value_or(*empty) ||
          (empty == EmptyBag::kMinusInfinity && usual.rows.kept_only)) {
        return NotABag("an empty bag gives something else");
      }
      empty_bag_ = empty;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Value> Pool(Value bounds) {
    const Dim earlier_bag = count_ - 2 - Dim::Symbol("#later bags");
    LARDER_ASSIGN_OR_RETURN(const Row row, RowOf(IterationOf(earlier_bag, Fill::kSomeKept)));
    const auto* usual = std::get_if<Pooled>(&row);
    const std::optional<TableRows> rows =
        usual == nullptr ? std::nullopt : MatchRows(usual->rows.data);
    if (!rows.has_value()) return NotABag("what is pooled is not the rows of a table");
    LARDER_RETURN_IF_ERROR(CheckBag(earlier_bag, std::nullopt, *usual));

    BagOptions bags{.count = trips(), .pooling = usual->pooling, .offsets = bounds};
    const Dim id_count = rows->ids.shape()[0];
    // Some exports take the number of ids for the last bag's end.
    if (!CheckBag(count_ - 1, std::nullopt, *usual).ok()) {
      LARDER_RETURN_IF_ERROR(CheckBag(count_ - 1, id_count, *usual));
      bags.ends_with_ids = true;
    }
    if (const std::optional<Value> starts = StartsIn(bounds, id_count)) {
      bags = {.count = count_, .pooling = usual->pooling, .offsets = starts};
      // Bags of equal length need no offsets. Bags of one id keep theirs, or the lookup would be
      // mistaken for an unpooled lookup.
      const std::optional<Dim> step = scope_.evaluator().StepOfRange(*starts);
      if (step.has_value() && *step != 1 && count_ * *step == id_count) {
        bag_size_ = step;
        bags.offsets.reset();
      }
    }
    if (rows->weights.has_value() && !IsAllOnes(*rows->weights, scope_.evaluator())) {
      bags.weights = rows->weights;
    }
    if (usual->rows.kept_only) {
      const std::optional<bag::Body::Padding>& padding = body_.padding();
      if (!padding.has_value() || padding->ids != WithoutReshape(rows->ids)) {
        return NotABag("other ids than the pooled ones decide what is padding");
      }
      bags.padding_id = padding->id;
    }
    scope_.builder().set_origin(node_.Label());
    return Finish(Lookup(rows->table, rows->ids, bags), bounds, *usual);
  }

  // If the bounds are a vector followed by the number of ids, returns that vector.
  std::optional<Value> StartsIn(Value bounds, const Dim& id_count) {
    const bool joined = bounds.node().Is<ConcatOp>() && bounds.node().inputs.size() == 2;
    if (!joined || body_.NumberOf(bounds.input(1)) != id_count) return std::nullopt;
    return bounds.input(0);
  }

  Value Finish(Value pooled, Value bounds, const Pooled& usual) const {
    const Dim count = pooled.shape()[0];
    if (empty_bag_ == EmptyBag::kMinusInfinity) {
      const Value is_empty =
          bag_size_.has_value()
              ? Cast(Sizes(scope_.builder(), {IsEqual(*bag_size_, 0)}, {1}), DType::kBool)
              : Equal(Slice(bounds, 0, 0, count), Slice(bounds, 0, 1, count));
      pooled = Select(Unsqueeze(is_empty, 1),
                      Scalar(pooled, -std::numeric_limits<double>::infinity()), pooled);
    }
    Dims shape = ShapeOf(usual);
    shape.insert(shape.begin(), count);
    return Reshape(Cast(pooled, usual.rows.data.type()), std::move(shape));
  }

  Scope& scope_;
  const OnnxNode& node_;
  const Bindings& inputs_;
  const OnnxGraph& graph_;
  bag::Body body_;
  // For each loop-carried value, true for the sequence of results and false for a counter.
  std::vector<bool> carries_results_;
  Dim count_;
  std::optional<Dim> bag_size_;  // Set if all bags have the same length.
  std::optional<EmptyBag> empty_bag_;
};

}  // namespace

absl::StatusOr<Bindings> LowerBagLoop(Scope& scope, const OnnxNode& node, const Bindings& inputs) {
  const absl::StatusOr<const OnnxGraph*> body = BodyOf(node);
  absl::StatusOr<Bindings> outputs =
      body.ok() ? BagLoop(scope, node, inputs, **body).Lower() : body.status();
  LARDER_RETURN_IF_ERROR(scope.builder().status());
  LARDER_RETURN_IF_ERROR(Annotate(outputs.status(), node.Label()));
  outputs->resize(node.outputs.size());
  return outputs;
}

}  // namespace larder::graph
