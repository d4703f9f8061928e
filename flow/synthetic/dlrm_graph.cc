#include "flow/synthetic/dlrm_graph.h"

#include <cmath>
#include <cstddef>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flow/graph/onnx/declare.h"

namespace larder {
namespace {

using graph::Declare;

using Attribute = onnx::AttributeProto;
using Names = std::vector<std::string>;

Attribute Named(const char* name, Attribute::AttributeType type) {
  Attribute attribute;
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

Attribute Int(const char* name, int64_t value) {
  Attribute attribute = Named(name, Attribute::INT);
  attribute.set_i(value);
  return attribute;
}

Attribute Float(const char* name, float value) {
  Attribute attribute = Named(name, Attribute::FLOAT);
  attribute.set_f(value);
  return attribute;
}

Attribute Ints(const char* name, const std::vector<int64_t>& values) {
  Attribute attribute = Named(name, Attribute::INTS);
  attribute.mutable_ints()->Add(values.begin(), values.end());
  return attribute;
}

std::string_view BytesOf(const std::vector<int64_t>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(int64_t)};
}

void Fill(onnx::TensorProto& tensor, DType type, const std::vector<int64_t>& shape,
          std::string_view bytes) {
  tensor.set_data_type(static_cast<int>(type));
  tensor.mutable_dims()->Add(shape.begin(), shape.end());
  tensor.set_raw_data(bytes);
}

// Each method appends nodes to the graph and returns the name of its result. The nodes must come in
// the exporter's order, and C++ fixes the order of arguments only within braces, so no other call
// has two arguments that add nodes.
class DlrmGraphBuilder {
 public:
  DlrmGraphBuilder(const DlrmSpec& spec, WeightSource& weights, onnx::GraphProto& graph)
      : spec_(spec), weights_(weights), graph_(&graph) {}

  void Build() {
    for (const TensorSpec& input : spec_.Inputs()) Declare(input, *graph_->add_input());
    std::vector<int64_t> bottom = spec_.bottom;
    bottom.push_back(spec_.width);
    const std::string x = Op("Relu", {Mlp("bottom", "dense", DlrmSpec::kDenseFeatures, bottom, 2)});
    Names vectors = {x};
    for (int table = 0; table < spec_.tables; ++table) {
      vectors.push_back(spec_.bags
                            ? Bag(table)
                            : Op("Gather", {DlrmTableName(table), absl::StrCat("cat_", table)}));
    }
    const std::string features = Concat({x, PairwiseDots(vectors)}, 1);
    std::vector<int64_t> top = spec_.top;
    top.push_back(1);
    // A small last layer keeps the sigmoid from saturating, which would hide errors.
    const int64_t pairs = int64_t{spec_.tables} * (spec_.tables + 1) / 2;
    Op("Sigmoid", {Mlp("top", features, spec_.width + pairs, top, 0.25F)});
    const TensorSpec output = {
        "click_probability", DType::kFloat32, {{.name = "batch"}, {.size = 1}}};
    graph_->mutable_node()->rbegin()->set_output(0, output.name);
    Declare(output, *graph_->add_output());
  }

 private:
  std::string Op(const char* type, const Names& inputs,
                 const std::vector<Attribute>& attributes = {}) {
    onnx::NodeProto& node = *graph_->add_node();
    node.set_op_type(type);
    node.set_name(absl::StrCat("/", type, "_", node_count_++));
    node.mutable_input()->Add(inputs.begin(), inputs.end());
    node.mutable_attribute()->Add(attributes.begin(), attributes.end());
    node.add_output(node.name() + "_output_0");
    return node.output(0);
  }

  std::string Constant(DType type, const std::vector<int64_t>& shape, std::string_view bytes) {
    Attribute value = Named("value", Attribute::TENSOR);
    Fill(*value.mutable_t(), type, shape, bytes);
    return Op("Constant", {}, {value});
  }
  std::string Scalar(int64_t value) { return Constant(DType::kInt64, {}, BytesOf({value})); }
  std::string Vector(int64_t value) { return Constant(DType::kInt64, {1}, BytesOf({value})); }

  std::string Initializer(std::string name, DType type, const std::vector<int64_t>& shape,
                          std::string_view bytes) {
    onnx::TensorProto& tensor = *graph_->add_initializer();
    tensor.set_name(name);
    Fill(tensor, type, shape, bytes);
    return name;
  }

  std::string Gather(const Names& inputs) { return Op("Gather", inputs, {Int("axis", 0)}); }
  std::string Concat(const Names& parts, int axis) {
    return Op("Concat", parts, {Int("axis", axis)});
  }
  std::string Unsqueeze(const std::string& x, int axis) {
    return Op("Unsqueeze", {x, Vector(axis)});
  }
  std::string Reshape(const Names& inputs) { return Op("Reshape", inputs, {Int("allowzero", 0)}); }
  std::string Transpose(const std::string& x, const std::vector<int64_t>& order) {
    return Op("Transpose", {x}, {Ints("perm", order)});
  }
  std::string Length(const std::string& x) { return Gather({Op("Shape", {x}), Scalar(0)}); }

  // A layer's weights have a variance of gain / inputs. No activation follows the last.
  std::string Mlp(const char* name, std::string x, int64_t inputs,
                  const std::vector<int64_t>& sizes, float last_gain) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      const bool last = i + 1 == sizes.size();
      const float deviation = std::sqrt((last ? last_gain : 2) / static_cast<float>(inputs));
      const std::string layer = absl::StrCat(name, ".", 2 * i);
      x = Op("Gemm",
             {x,
              Initializer(layer + ".weight", DType::kFloat32, {sizes[i], inputs},
                          weights_.Next(sizes[i] * inputs, deviation)),
              Initializer(layer + ".bias", DType::kFloat32, {sizes[i]},
                          weights_.Next(sizes[i], deviation / 2))},
             {Float("alpha", 1), Float("beta", 1), Int("transB", 1)});
      if (!last) x = Op("Relu", {x});
      inputs = sizes[i];
    }
    return x;
  }

  // torch.nn.EmbeddingBag: a loop over the bags that slices, gathers and reduces.
  std::string Bag(int table) {
    const std::string ids = absl::StrCat("indices_", table);
    const std::string yes = Constant(DType::kBool, {}, "\1");
    const std::string first_axis = Vector(0);
    const std::string starts =
        Concat({absl::StrCat("offsets_", table), Unsqueeze(Length(ids), 0)}, 0);
    const Names slice = {Vector(0), Vector(1), Vector(std::numeric_limits<int64_t>::max()),
                         Vector(1)};
    const std::string ends = Op("Slice", {starts, slice[1], slice[2], slice[0], slice[3]});
    const std::string bag_count = Length(ends);

    Attribute body = Named("body", Attribute::GRAPH);
    onnx::GraphProto* const outer = std::exchange(graph_, body.mutable_g());
    const std::string bag = absl::StrCat("bag_", table);
    graph_->set_name(absl::StrCat("sub_graph", table));
    Declare({bag, DType::kInt64}, *graph_->add_input());
    Declare({absl::StrCat("go_on_", table), DType::kBool}, *graph_->add_input());
    const Names range = {Gather({starts, bag}), Gather({ends, bag})};
    const std::string rows =
        Gather({DlrmTableName(table),
                Op("Slice", {ids, Unsqueeze(range[0], 0), Unsqueeze(range[1], 0), first_axis})});
    const std::string pooled =
        table % 2 == 0 ? Op("ReduceSum", {rows, Vector(0)},
                            {Int("keepdims", 0), Int("noop_with_empty_axes", 0)})
                       : Op("ReduceMean", {rows}, {Ints("axes", {0}), Int("keepdims", 0)});
    Declare({Op("Cast", {yes}, {Int("to", onnx::TensorProto::BOOL)}), DType::kBool},
            *graph_->add_output());
    Declare({pooled, DType::kFloat32, {{.name = pooled + "_dim_0"}}}, *graph_->add_output());
    graph_ = outer;
    return Op("Loop", {bag_count, yes}, {body});
  }

  // bmm(v, v.transpose(1, 2))[:, row, column] over the lower triangle.
  std::string PairwiseDots(Names vectors) {
    std::vector<int64_t> pair_rows;
    std::vector<int64_t> pair_columns;
    for (int64_t row = 0; row < std::ssize(vectors); ++row) {
      vectors[row] = Unsqueeze(vectors[row], 1);
      pair_rows.insert(pair_rows.end(), row, row);
      for (int64_t column = 0; column < row; ++column) pair_columns.push_back(column);
    }
    const auto indices = [&](const char* name, const std::vector<int64_t>& values) {
      return Initializer(name, DType::kInt64, {std::ssize(values)}, BytesOf(values));
    };
    const std::string stacked = Concat(vectors, 1);
    const std::string dots = Op("MatMul", {stacked, Transpose(stacked, {0, 2, 1})});
    const std::string shape = Op("Shape", {dots});
    const std::string batch = Gather({shape, Vector(0)});
    const std::string side = Gather({shape, Vector(2)});
    const std::string flat = Op("Flatten", {Transpose(dots, {1, 2, 0})}, {Int("axis", 2)});
    const std::string places = Op("Add", {indices("pair_col", pair_columns),
                                          Op("Mul", {indices("pair_row", pair_rows), side})});
    const std::string picked = Gather({flat, places});
    const std::string pair_count = Op("Shape", {places});
    return Reshape({Transpose(Reshape({picked, Concat({Vector(-1), batch}, 0)}), {1, 0}),
                    Concat({batch, pair_count}, 0)});
  }

  const DlrmSpec& spec_;
  WeightSource& weights_;
  onnx::GraphProto* graph_;  // Where nodes go: the main graph, or a loop's body.
  int node_count_ = 0;
};

}  // namespace

std::string_view WeightSource::Next(int64_t count, float deviation) {
  const float scale = deviation * std::sqrt(3.0F) / 0x1p31F;
  values_.resize(count + 1);
  for (int64_t i = 0; i < count; i += 2) {
    const uint64_t bits = random_();
    values_[i] = scale * static_cast<float>(static_cast<int32_t>(bits));
    values_[i + 1] = scale * static_cast<float>(static_cast<int32_t>(bits >> 32));
  }
  return {reinterpret_cast<const char*>(values_.data()), count * sizeof(float)};
}

std::string DlrmTableName(int table) { return absl::StrCat("tables.", table, ".weight"); }

onnx::ModelProto DlrmWithoutTables(const DlrmSpec& spec, WeightSource& weights) {
  onnx::ModelProto model;
  model.set_ir_version(8);
  model.set_producer_name("larder");
  model.add_opset_import()->set_version(17);
  model.mutable_graph()->set_name("main_graph");
  DlrmGraphBuilder(spec, weights, *model.mutable_graph()).Build();
  return model;
}

}  // namespace larder
