// Each node gets a form, which says how the node's value for a merged batch is made of its values
// for the separate requests. A rule for each operation derives the form from the operands' forms,
// and the proof fails at the first node to which no rule applies. An item is an input row, or one
// of a bag's values.
//
// A model that was exported for one batch size has no symbol that shows where its rows are, so the
// rules are tried on each axis. Such a model's constants may have a separate part for each position
// in the batch. That is allowed, since it lets no row depend on another.

#include "flow/graph/lowering/independent_rows.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flow/graph/lowering/offsets_views.h"
#include "flow/graph/symbols.h"

namespace larder::graph {
namespace {

struct Form {
  enum class Kind : uint8_t {
    // The same in the batch and in every request.
    kShared,
    // `axis` splits into [outer, count, inner], and the requests' values are joined along `count`,
    // which is the number of rows or of a bag's values.
    kItems,
    // Offsets into `count` values, which in a merged batch are shifted by the number of values in
    // earlier requests. The three forms are the start of each row's bag, the end of each row's bag,
    // and the starts followed by the last end.
    kStarts,
    kEnds,
    kBounds,
    // The scalar `count`, which is the number of a bag input's values.
    kLength,
    // Any other view of offsets, such as a whole stack. Only a further view may read it.
    kOtherOffsets,
  };

  bool HasPositionForEachRow() const { return kind == Kind::kStarts || kind == Kind::kEnds; }
  bool ConcernsOffsets() const { return kind != Kind::kShared && kind != Kind::kItems; }

  Kind kind = Kind::kShared;
  Dim count;
  int axis = 0;
  // Empty if the value is the same all along the axis and in every request, so that any split
  // holds.
  std::optional<Dim> outer;
};

using Kind = Form::Kind;
using OptionalForm = std::optional<Form>;

std::optional<Dim> DivideExactly(const Dim& a, const Dim& b) {
  // Long division needs a divisor whose leading term is positive, unlike `n - min(1, n)`.
  const int64_t sign = b != 0 && b.terms().back().coefficient < 0 ? -1 : 1;
  Dim quotient = FloorDivide(a * sign, b * sign);
  return quotient * b == a ? std::optional(std::move(quotient)) : std::nullopt;
}

Dim ElementsBefore(const Node& node, int axis) {
  return Product(absl::MakeConstSpan(node.shape).first(axis));
}

Dim ElementsAfter(const Node& node, int axis) {
  return Product(absl::MakeConstSpan(node.shape).subspan(axis + 1));
}

class IndependenceProver {
 public:
  IndependenceProver(const Graph& graph, const BatchAxes& axes)
      : graph_(graph), axes_(axes), views_(FindOffsetsViews(graph)) {}

  absl::Status Run() {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_.nodes[id];
      OptionalForm form = OfOffsets(id);
      if (!form.has_value()) form = node.Is<InputOp>() ? OfInput(id) : Of(node);
      if (!form.has_value()) {
        return absl::FailedPreconditionError(
            absl::StrCat(node.origin, " may depend on the rest of the batch"));
      }
      forms_.push_back(*std::move(form));
    }
    for (const Output& output : graph_.outputs) {
      if (forms_[output.node].kind == Kind::kItems && forms_[output.node].axis == 0 &&
          graph_.nodes[output.node].shape[0] == axes_.rows) {
        continue;
      }
      return absl::FailedPreconditionError(
          absl::StrCat("output '", output.name, "' does not hold a result for each row"));
    }
    return absl::OkStatus();
  }

 private:
  bool Varies(absl::Span<const Dim> dims) const { return Mentions(dims, axes_.symbols); }
  const Node& Operand(const Node& node, size_t index) const {
    return graph_.nodes[node.inputs[index]];
  }
  const Form& FormOf(const Node& node, size_t index) const { return forms_[node.inputs[index]]; }
  bool IsShared(const Node& node, size_t index) const {
    return FormOf(node, index).kind == Kind::kShared;
  }

  Form OfInput(NodeId id) const {
    const auto axis = axes_.inputs.find(id);
    if (axis == axes_.inputs.end()) return {};
    return {Kind::kItems, graph_.nodes[id].shape[axis->second], axis->second, 1};
  }

  // Empty unless the node is a view of a bag's offsets, as they are given or summed from lengths.
  OptionalForm OfOffsets(NodeId id) const {
    const std::optional<OffsetsView>& view = views_[id];
    if (!view.has_value()) return std::nullopt;
    const auto values = axes_.offsets.find({view->input, view->is_summed, view->line});
    if (values == axes_.offsets.end()) return std::nullopt;
    const Dims& shape = graph_.nodes[id].shape;
    Kind kind = Kind::kOtherOffsets;
    if (view->axis == 0 && Product(shape) == shape[0]) {
      if (shape[0] == axes_.rows) kind = view->start == 0 ? Kind::kStarts : Kind::kEnds;
      if (shape[0] == axes_.rows + 1) kind = Kind::kBounds;
    }
    return Form{kind, values->second};
  }

  OptionalForm Of(const Node& node) const {
    if (const auto* sizes = node.As<SizesOp>()) return OfSizes(sizes->values);
    if (std::ranges::any_of(node.inputs, [&](NodeId id) { return forms_[id].ConcernsOffsets(); }))
      return FromOffsets(node);
    OptionalForm form = ByShape(node.shape);
    if (!form.has_value()) return std::nullopt;
    if (const auto* slice = node.As<SliceOp>()) {
      for (int axis = 0; axis < node.rank(); ++axis) {
        const bool has_items = form->kind == Kind::kItems && axis == form->axis;
        if (!has_items && Varies({slice->starts[axis]})) return std::nullopt;
      }
    }
    if (form->kind == Kind::kItems) return Confirmed(node, *form);
    const auto is_shared = [&](NodeId id) { return forms_[id].kind == Kind::kShared; };
    if (std::ranges::all_of(node.inputs, is_shared)) return form;
    for (int axis = 0; axes_.has_fixed_rows() && axis < node.rank(); ++axis) {
      form = Confirmed(node, {Kind::kItems, axes_.rows, axis});
      if (form.has_value()) return form;
    }
    return std::nullopt;
  }

  // If the node has the form `form`, returns that form with `outer` filled in.
  OptionalForm Confirmed(const Node& node, Form form) const {
    const bool holds = KeepsItemsApart(node, form) && InnerOf(node, form).has_value();
    return holds ? OptionalForm(form) : std::nullopt;
  }

  OptionalForm OfSizes(const Dims& values) const {
    if (!Varies(values)) return Form();
    if (values.size() > 1 || values[0].symbol() == nullptr || values[0] == axes_.rows)
      return std::nullopt;
    return Form{Kind::kLength, values[0]};
  }

  // The only form that the shape allows, without its `outer`.
  OptionalForm ByShape(const Dims& shape) const {
    Form form;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (!Varies({shape[axis]})) continue;
      if (form.kind == Kind::kItems) return std::nullopt;
      form = {.kind = Kind::kItems, .axis = axis};
      ForEachSymbol({shape[axis]}, [&](const std::string& name) {
        if (axes_.symbols.contains(name)) form.count = Dim::Symbol(name);
      });
    }
    return form;
  }

  std::optional<Dim> InnerOf(const Node& node, const Form& form) const {
    const std::optional<Dim> inner =
        DivideExactly(node.shape[form.axis], form.outer.value_or(1) * form.count);
    return inner.has_value() && !Varies({*inner}) ? inner : std::nullopt;
  }

  // Whether the operand `index` has the items of `form` on `axis`. Takes `form.outer` from the
  // operand if it is unset, and otherwise checks that the two agree.
  bool Follows(const Node& node, size_t index, int axis, Form& form) const {
    const Form& operand = FormOf(node, index);
    if (operand.kind != Kind::kItems || operand.axis != axis || operand.count != form.count)
      return false;
    if (!form.outer.has_value()) form.outer = operand.outer;
    return !operand.outer.has_value() || operand.outer == form.outer;
  }

  // Whether the node computes each item along `form.axis` from that item alone. Fills in
  // `form.outer`.
  bool KeepsItemsApart(const Node& node, Form& form) const {
    const int axis = form.axis;
    const auto has_items_at = [&](size_t index, int at) {
      if (IsShared(node, index)) return form.count.constant().has_value();
      return Follows(node, index, at, form) && Operand(node, index).shape[at] == node.shape[axis];
    };
    const auto aligned = [&](size_t index) { return has_items_at(index, axis); };
    const auto all_aligned = [&] {
      size_t index = 0;
      while (index < node.inputs.size() && aligned(index)) ++index;
      return index == node.inputs.size();
    };

    if (const auto* foreign = node.As<ForeignOp>()) {
      const auto sources = foreign->input_axes.find(axis);
      if (sources == foreign->input_axes.end()) return false;
      for (size_t index = 0; index < node.inputs.size(); ++index) {
        const int at = sources->second[index];
        const bool serves_all = at == ForeignOp::kNoAxis || Operand(node, index).shape[at] == 1;
        if (serves_all ? !IsShared(node, index) : !has_items_at(index, at)) return false;
      }
      return true;
    }
    if (node.Is<ReshapeOp>()) return Reshapes(node, form);
    if (node.Is<SliceOp>()) return Follows(node, 0, axis, form) && Slices(node, form);
    if (node.Is<LookupOp>()) return PoolsEqualBags(node, form);
    if (const auto* transpose = node.As<TransposeOp>())
      return has_items_at(0, transpose->order[axis]);
    if (node.Is<BroadcastOp>())
      return IsShared(node, 0) ? Operand(node, 0).shape[axis] == 1 : aligned(0);
    if (const auto* concat = node.As<ConcatOp>())
      return concat->axis == axis ? Stacks(node, form) : all_aligned();
    if (const auto* map = node.As<MapSpec>()) {
      const auto counts_items = [&](const MapStep& step) {
        return step.op == MapOp::kPosition && step.integer == axis;
      };
      return std::ranges::none_of(map->steps, counts_items) && all_aligned();
    }
    if (node.Is<NormalizeSpec>()) return axis == 0 && aligned(0);
    if (const auto* recurrent = node.As<RecurrentSpec>())
      return axis == 0 && aligned(0) && aligned(1) && (!recurrent->has_lengths || aligned(2));
    if (node.Is<SoftmaxSpec, TopKSpec, CumSumSpec, ScatterSpec>())
      return axis != 1 && all_aligned();
    if (node.Is<ReduceSpec>()) return has_items_at(0, 2 * axis);
    if (node.Is<MatMulSpec>()) {
      if (axis < node.rank() - 2) return all_aligned();
      const size_t side = axis == node.rank() - 2 ? 0 : 1;
      return aligned(side) && IsShared(node, 1 - side);
    }
    const auto* gather = node.As<GatherSpec>();
    return gather != nullptr &&
           (gather->axis == axis ? IsShared(node, 0) && aligned(1) : all_aligned());
  }

  // In row-major order, the data consists of runs that each go through all the items once. A
  // reshape must keep the number of runs, or equivalently the number of consecutive elements of one
  // item. Both are tried, since the formulas may prove only one of the two.
  bool Reshapes(const Node& node, Form& form) const {
    const Form& from = FormOf(node, 0);
    const Node& operand = Operand(node, 0);
    if (from.kind != Kind::kItems || from.count != form.count) return false;
    const Dim before = ElementsBefore(operand, from.axis);
    const Dim now_before = ElementsBefore(node, form.axis);
    Form split = from;
    if (!split.outer.has_value()) split.outer = DivideExactly(now_before, before).value_or(1);
    const std::optional<Dim> inner = InnerOf(operand, split);
    if (!inner.has_value()) return false;
    form.outer = DivideExactly(before * *split.outer, now_before);
    if (form.outer.has_value() && InnerOf(node, form).has_value()) return true;
    const std::optional<Dim> now_inner =
        DivideExactly(*inner * ElementsAfter(operand, from.axis), ElementsAfter(node, form.axis));
    if (!now_inner.has_value()) return false;
    form.outer = DivideExactly(node.shape[form.axis], form.count * *now_inner);
    return form.outer.has_value() && !Varies({*form.outer});
  }

  // Whether the slice takes only whole runs, each of which goes through all the items.
  bool Slices(const Node& node, Form& form) const {
    const SliceOp& slice = *node.As<SliceOp>();
    const Dim& start = slice.starts[form.axis];
    const Node& operand = Operand(node, 0);
    if (slice.steps[form.axis] != 1) return false;
    if (start == 0 && operand.shape[form.axis] == node.shape[form.axis]) return true;
    const std::optional<Dim> inner = InnerOf(operand, form);
    if (!inner.has_value()) return false;
    const std::optional<Dim> skipped = DivideExactly(start, form.count * *inner);
    form.outer = DivideExactly(node.shape[form.axis], form.count * *inner);
    return skipped.has_value() && form.outer.has_value() && !Varies({*skipped, *form.outer});
  }

  // Whether the concatenation puts whole runs of the items one after another, as when one tower
  // processes two inputs at once.
  bool Stacks(const Node& node, Form& form) const {
    Dim runs;
    std::optional<Dim> inner;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      Form part = form;
      if (!Follows(node, index, form.axis, part)) return false;
      const std::optional<Dim> own_inner = InnerOf(Operand(node, index), part);
      if (index > 0 && own_inner != inner) return false;
      inner = own_inner;
      runs = runs + part.outer.value_or(1);
    }
    form.outer = runs;
    return true;
  }

  // If each item has a whole number of bags, then each bag lies within an item.
  bool PoolsEqualBags(const Node& node, Form& form) const {
    const LookupOp& lookup = *node.As<LookupOp>();
    return !lookup.has_offsets && form.axis == 0 && Follows(node, 1, 0, form) &&
           (!lookup.has_weights || Follows(node, 2, 0, form));
  }

  // For a node that reads offsets, or the number of a bag's values.
  OptionalForm FromOffsets(const Node& node) const {
    const Form& first = FormOf(node, 0);
    if (node.Is<MapSpec>()) return MapsOffsets(node);
    if (node.Is<LookupOp>()) return PoolsBags(node);
    if (node.Is<ReshapeOp>()) {
      const bool keeps = first.kind == Kind::kLength ||
                         (node.rank() > 0 && node.shape[0] == Operand(node, 0).shape[0]);
      return keeps ? OptionalForm(first) : std::nullopt;
    }
    if (node.Is<ConcatOp>() && node.rank() == 1 && node.inputs.size() == 2 &&
        first.kind == Kind::kStarts && FormOf(node, 1).kind == Kind::kLength &&
        FormOf(node, 1).count == first.count) {
      return Form{Kind::kBounds, first.count};
    }
    const auto* slice = node.As<SliceOp>();
    if (slice == nullptr || first.kind != Kind::kBounds || node.shape != Dims{axes_.rows} ||
        slice->steps[0] != 1 || (slice->starts[0] != 0 && slice->starts[0] != 1)) {
      return std::nullopt;
    }
    return Form{slice->starts[0] == 0 ? Kind::kStarts : Kind::kEnds, first.count};
  }

  Form Rows() const { return {Kind::kItems, axes_.rows, 0, 1}; }

  // Offsets may be cast to another integer type. Two offsets of the same row may also be compared
  // or subtracted, which cancels their shift in a merged batch.
  OptionalForm MapsOffsets(const Node& node) const {
    std::vector<Form> registers;
    for (const NodeId input : node.inputs) registers.push_back(forms_[input]);
    for (const MapStep& step : node.As<MapSpec>()->steps) {
      const auto operands = absl::MakeConstSpan(step.operands).first(OperandCountOf(step.op));
      const auto all = [&](auto predicate) {
        return std::ranges::all_of(operands, [&](int at) { return predicate(registers[at]); });
      };
      const bool compares = step.op == MapOp::kSub || step.op == MapOp::kEqual ||
                            step.op == MapOp::kLess || step.op == MapOp::kLessOrEqual;
      const bool cancels =
          compares && all([&](const Form& form) {
            return form.HasPositionForEachRow() && form.count == registers[operands[0]].count;
          });
      if (step.op == MapOp::kCast && (step.type == DType::kInt32 || step.type == DType::kInt64)) {
        registers.push_back(Form(registers[operands[0]]));
      } else if (cancels || (step.op != MapOp::kPosition &&
                             all([](const Form& form) { return form.kind == Kind::kItems; }))) {
        registers.push_back(Rows());
      } else {
        return std::nullopt;
      }
    }
    const bool has_rows = node.rank() > 0 && node.shape[0] == axes_.rows;
    return has_rows || registers.back().ConcernsOffsets() ? OptionalForm(registers.back())
                                                          : std::nullopt;
  }

  OptionalForm PoolsBags(const Node& node) const {
    const LookupOp& lookup = *node.As<LookupOp>();
    if (!lookup.has_offsets || node.shape[0] != axes_.rows) return std::nullopt;
    const Form& offsets = FormOf(node, 2);
    const auto has_one_for_each_value = [&](size_t index) {
      return FormOf(node, index).kind == Kind::kItems &&
             Operand(node, index).shape[0] == offsets.count;
    };
    const bool holds = (offsets.kind == Kind::kStarts || offsets.kind == Kind::kBounds) &&
                       has_one_for_each_value(1) &&
                       (!lookup.has_weights || has_one_for_each_value(3));
    return holds ? OptionalForm(Rows()) : std::nullopt;
  }

  const Graph& graph_;
  const BatchAxes& axes_;
  const std::vector<std::optional<OffsetsView>> views_;
  std::vector<Form> forms_;
};

}  // namespace

absl::Status ProveIndependentRows(const Graph& graph, const BatchAxes& axes) {
  return IndependenceProver(graph, axes).Run();
}

}  // namespace larder::graph
