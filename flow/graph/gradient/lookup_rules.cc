#include "flow/graph/gradient/lookup_rules.h"

#include <limits>

#include "flow/graph/gradient/rules.h"

namespace larder::graph {
namespace {

// Combines the rows of `updates` with those of `data` that the vector `indices` names.
Value ScatterRows(ScatterOp op, Value data, Value indices, Value updates) {
  return Reshape(
      Scatter(op, GroupAxes(data, 0, 1), GroupAxes(indices, 0, 1), GroupAxes(updates, 0, 1)),
      data.shape());
}

// A histogram of `numbers`, which lie below `limit`. The i-th number counts `amounts[i]` times.
Value Histogram(Value numbers, Value amounts, const Dim& limit) {
  return ScatterRows(ScatterOp::kAdd, Filled(amounts, {limit}, 0), numbers, amounts);
}

// Computes which bag each id of a lookup belongs to, and with what factor. Unless noted, each
// result has an entry for each id.
class BagMembership {
 public:
  explicit BagMembership(Value lookup)
      : lookup_(lookup),
        op_(*lookup.node().As<LookupOp>()),
        ids_(Cast(lookup.input(1), DType::kInt64)),
        bags_(FindBags()),
        begun_(Less(Scalar(bags_, -1), bags_)),
        not_ended_(Less(bags_, Size(bag_count()))),
        kept_(Map(MapOp::kAnd, {begun_, not_ended_})) {
    if (op_.padding_id.has_value())
      kept_ = Map(MapOp::kAnd, {kept_, Not(Equal(ids_, Size(*op_.padding_id)))});
    bags_ = Where(kept_, bags_);
  }

  Pooling pooling() const { return op_.pooling; }
  const Dim& bag_count() const { return lookup_.shape()[0]; }
  // False for padding, and for ids before the first bag or after the last. Their bag is 0.
  Value kept() const { return kept_; }
  Value bags() const { return bags_; }

  Value ids() const { return ids_; }
  Value KeptOr(Value x, int64_t other) const { return Select(kept_, x, Size(other)); }

  // The number of kept ids in each bag. Has an element for each bag.
  Value Counts() const { return Histogram(bags_, Cast(kept_, DType::kFloat32), bag_count()); }

  // For mean pooling, 1 divided by the size of the id's bag. Empty for other pooling.
  std::optional<Value> Shares() const {
    if (pooling() != Pooling::kMean) return std::nullopt;
    const Value counts = Counts();
    const Value one = Scalar(counts, 1);
    return Take(one / Map(MapOp::kMax, {counts, one}), bags_, 0);
  }

  // The weights times the shares.
  std::optional<Value> Factors() const {
    const std::optional<Value> shares = Shares();
    if (!op_.has_weights) return shares;
    const Value weights = Reshape(lookup_.input(op_.has_offsets ? 3 : 2), ids_.shape());
    return shares.has_value() ? weights * *shares : weights;
  }

  // The table row of each id, or zeros if the id is not kept. A dummy id cannot replace an id that
  // is not kept, since a keyed table might lack the dummy. Each id therefore becomes a bag of its
  // own, which may be empty.
  Value Rows() const {
    BagOptions singles = {.count = ids_.element_count(), .padding_id = op_.padding_id};
    if (op_.has_offsets) {
      const auto count = [](Value x) {
        return Reduce(ReduceOp::kSum, Cast(x, DType::kInt64), {0});
      };
      const Value starts = Positions(lookup_.builder(), {singles.count + 1}, 0);
      singles.offsets =
          Map(MapOp::kMin, {Map(MapOp::kMax, {starts, count(Not(begun_))}), count(not_ended_)});
    }
    return Lookup(lookup_.input(0), ids_, singles);
  }

 private:
  Value Size(const Dim& size) const { return SizeScalar(lookup_.builder(), size); }

  Value FindBags() const {
    const Dim count = ids_.element_count();
    if (!op_.has_offsets)
      return Positions(lookup_.builder(), {count}, 0) / Size(FloorDivide(count, bag_count()));
    const Value offsets = Cast(lookup_.input(2), DType::kInt64);
    const Value starts = Histogram(offsets, Filled(offsets, offsets.shape(), 1), count + 1);
    return Slice(CumSum(starts, 0), 0, 0, count) + -1;
  }

  const Value lookup_;
  const LookupOp& op_;
  const Value ids_;
  Value bags_;
  const Value begun_;
  const Value not_ended_;
  Value kept_;
};

Value Scaled(Value rows, const std::optional<Value>& factors) {
  return factors.has_value() ? rows * Unsqueeze(*factors, 1) : rows;
}

// For each id, the gradient of those columns in which it is the first to give its bag's maximum.
Value WinnersGradient(const BagMembership& members, Value y, Value g) {
  const Value rows = Scaled(members.Rows(), members.Factors());
  const Value bags = members.bags();
  const Value turns = Positions(y.builder(), rows.shape(), 0);
  const Value never = SizeScalar(y.builder(), rows.shape()[0]);
  const Value wins =
      Map(MapOp::kAnd, {Unsqueeze(members.kept(), 1), Equal(rows, Take(y, bags, 0))});
  const Value first_turns =
      ScatterRows(ScatterOp::kMin, BroadcastTo(never, y.shape()), bags, Select(wins, turns, never));
  return Where(Equal(Take(first_turns, bags, 0), turns), Take(g, bags, 0));
}

bool HasOneRowPerId(Value y) {
  return IsPlainLookup(y) && !y.node().As<LookupOp>()->padding_id.has_value();
}

}  // namespace

RowGradients TableGradient(Value y, Value g) {
  if (HasOneRowPerId(y)) return {y.input(0), Cast(y.input(1), DType::kInt64), g};
  const BagMembership members(y);
  RowGradients rows{y.input(0), members.ids(), g, members.KeptOr(members.bags(), -1),
                    members.Factors()};
  if (members.pooling() == Pooling::kMax) {
    rows.values = WinnersGradient(members, y, g);
    rows.sources = members.KeptOr(Positions(y.builder(), rows.ids.shape(), 0), -1);
  }
  return rows;
}

Value IdWeightsGradient(Value y, Value g) {
  const BagMembership members(y);
  const Value of_rows = members.pooling() == Pooling::kMax
                            ? WinnersGradient(members, y, g)
                            : Scaled(Take(g, members.bags(), 0), members.Shares());
  return Where(members.kept(), Flatten(Reduce(ReduceOp::kSum, members.Rows() * of_rows, {1})));
}

Value LookupInMatrix(Value y, Value matrix) {
  if (HasOneRowPerId(y)) return Take(matrix, y.input(1), 0);
  const BagMembership members(y);
  const Value rows = Scaled(Take(matrix, members.KeptOr(members.ids(), 0), 0), members.Factors());
  const bool is_max = members.pooling() == Pooling::kMax;
  const Value identity = Scalar(rows, is_max ? -std::numeric_limits<double>::infinity() : 0);
  const Value pooled =
      ScatterRows(is_max ? ScatterOp::kMax : ScatterOp::kAdd, BroadcastTo(identity, y.shape()),
                  members.bags(), Select(Unsqueeze(members.kept(), 1), rows, identity));
  return is_max ? Where(Unsqueeze(Not(IsZero(members.Counts())), 1), pooled) : pooled;
}

}  // namespace larder::graph
