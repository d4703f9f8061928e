// What the reader makes of graphs and functions, and what their digest covers.

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "flow/graph/onnx/reader_fixture.h"
#include "flow/graph/onnx/structure_digest.h"

namespace larder::graph {
namespace {

using enum absl::StatusCode;

// Such as "a=Neg(x) y=Add(a,)".
std::string Listing(const OnnxModel& model, const OnnxGraph& graph) {
  const auto name = [&](std::string* out, ValueId value) {
    if (value != kAbsent) *out += model.names[value];
  };
  return absl::StrJoin(graph.nodes, " ", [&](std::string* out, const OnnxNode& node) {
    absl::StrAppend(out, absl::StrJoin(node.outputs, ",", name), "=", node.op, "(",
                    absl::StrJoin(node.inputs, ",", name), ")");
  });
}

// A graph from `x` to `y`.
std::string Graph(std::string_view nodes) {
  return absl::StrCat("g (float[N] x) => (float[N] y) {\n", nodes, "\n}\n");
}

// Of the domain "f".
std::string Function(std::string_view text) {
  return absl::StrCat(R"(<domain: "f", opset_import: ["" : 18]> )", text, "\n");
}

class StructureTest : public ReaderFixture {
 protected:
  std::string ListingOf(std::string_view text) const {
    const absl::StatusOr<OnnxModel> model = ReadText(text);
    return model.ok() ? Listing(*model, model->graph) : model.status().ToString();
  }
};

TEST_F(StructureTest, DescribesInputs) {
  LARDER_ASSERT_OK_AND_ASSIGN(const OnnxModel model, ReadText(R"(
      <ir_version: 8, opset_import: ["ai.onnx.ml" : 3, "ai.onnx" : 15]>
      g (float[batch, 13] dense, int64[?, -1] ids, bool flag, float[1] w) => (float[N] y)
      <float[1] w = {2}> { y = Mul(dense, w) })"));
  EXPECT_EQ(model.opset, 15);
  ASSERT_EQ(model.inputs.size(), 3);
  EXPECT_EQ(model.graph.inputs.size(), 3);
  EXPECT_EQ(model.inputs[0].name, "dense");
  EXPECT_EQ(model.inputs[0].TypeString(), "float32[batch, 13]");
  EXPECT_EQ(model.inputs[1].TypeString(), "int64[ids[0], ids[1]]");
  EXPECT_EQ(model.inputs[2].TypeString(), "bool[]");
  EXPECT_EQ(ValuesOf<float>(model, "w"), std::vector{2.0F});
}

TEST_F(StructureTest, DigestCoversWhatOnlyTheFallbackReads) {
  const auto digest = [&](int version, std::string_view key, std::string_view words) {
    const std::string text = absl::StrCat(R"(<ir_version: 10, opset_import: ["" : 18, "f" : )",
                                          version, "]> g (float x) => (float y) <string", words,
                                          "> { y = f.Op<keys = [\"", key, "\"]>(x, w) }");
    const StructureDigest parts = DigestStructure(ReadText(text).value());
    return parts.operators.Hex() + parts.weight_shapes.Hex();
  };
  const std::string base = digest(1, "a", R"([1] w = {"p"})");
  EXPECT_EQ(digest(1, "a", R"([1] w = {"q"})"), base);
  EXPECT_NE(digest(2, "a", R"([1] w = {"p"})"), base);
  EXPECT_NE(digest(1, "b", R"([1] w = {"p"})"), base);
  EXPECT_NE(digest(1, "a", R"([2] w = {"p", "q"})"), base);
}

TEST_F(StructureTest, RefusesPortsThatAreNoTensorsOfKnownTypes) {
  const auto with = [&](std::string_view input, std::string_view output) {
    return ReadText(absl::StrCat("g (", input, " x) => (", output, " y) { y = Op(x) }")).status();
  };
  EXPECT_THAT(with("complex64[N]", "float"),
              Refuses(kUnimplemented, "input 'x': element type COMPLEX64"));
  LARDER_EXPECT_OK(with("float[]", "float"));
  EXPECT_THAT(with("float[1,1,1,1,1,1,1,1,1]", "float"), Refuses(kUnimplemented, "8 axes"));
  EXPECT_THAT(with("seq(float[N])", "float"), Refuses(kUnimplemented, "input 'x'"));
  EXPECT_THAT(with("float", "seq(float[N])"), Refuses(kUnimplemented, "output 'y'"));
  EXPECT_THAT(ReadText("g (float x) => () {}").status(), Refuses(kInvalidArgument, "no outputs"));
}

TEST_F(StructureTest, KeepsAttributes) {
  LARDER_ASSERT_OK_AND_ASSIGN(const OnnxModel model, ReadText(Graph(R"(
      y = com.example.Op<i = -3, f = 0.5, s = "text", ints = [1, 2], t = int64[1] {7}>(x, , x))")));
  EXPECT_EQ(Listing(model, model.graph), "y=com.example.Op(x,,x)");
  const auto& attributes = model.graph.nodes[0].attributes;
  EXPECT_EQ(std::get<int64_t>(attributes.at("i")), -3);
  EXPECT_EQ(std::get<float>(attributes.at("f")), 0.5F);
  EXPECT_EQ(std::get<std::string>(attributes.at("s")), "text");
  EXPECT_EQ(std::get<std::vector<int64_t>>(attributes.at("ints")), (std::vector<int64_t>{1, 2}));
  const ValueId tensor = std::get<WeightAttribute>(attributes.at("t")).value;
  EXPECT_EQ(ValuesOf<int64_t>(model, model.names[tensor]), std::vector<int64_t>{7});
}

TEST_F(StructureTest, TurnsConstantsIntoWeights) {
  LARDER_ASSERT_OK_AND_ASSIGN(const OnnxModel model, ReadText(Graph(R"(
      a = Constant<value = float[2] {1, 2}>()  b = Constant<value_int = 3>()
      c = Constant<value_ints = [4, 5]>()      d = Constant<value_float = 6.0>()
      e = Constant<value_floats = [7.0]>()     unused = Constant<value_int = 8>()
      y = Use(a, b, c, d, e))")));
  EXPECT_EQ(Listing(model, model.graph), "y=Use(a,b,c,d,e)");
  EXPECT_EQ(model.weights.size(), 5);
  EXPECT_EQ(ValuesOf<float>(model, "a"), (std::vector{1.0F, 2.0F}));
  EXPECT_EQ(ValuesOf<int64_t>(model, "b"), std::vector<int64_t>{3});
  EXPECT_EQ(ValuesOf<int64_t>(model, "c"), (std::vector<int64_t>{4, 5}));
  EXPECT_EQ(ValuesOf<float>(model, "d"), std::vector{6.0F});
  EXPECT_EQ(model.weights.at("d").shape, Shape{});
  EXPECT_EQ(model.weights.at("e").shape, Shape{1});
}

TEST_F(StructureTest, SortsNodesAndDropsThoseThatNothingNeeds) {
  EXPECT_EQ(ListingOf(Graph("y = Add(b, a)  dead = Exp(y)  a = Neg(x)  b = Abs(x)")),
            "a=Neg(x) b=Abs(x) y=Add(b,a)");
  EXPECT_EQ(ListingOf(Graph("b = Abs(x)  a = Neg(x)  y = Add(a, a, b)")),
            "b=Abs(x) a=Neg(x) y=Add(a,a,b)");
}

TEST_F(StructureTest, OrdersANodeAfterWhatItsSubgraphReads) {
  LARDER_ASSERT_OK_AND_ASSIGN(const OnnxModel model, ReadText(Graph(R"(
      y = If(x) <then_branch = t () => (float[N] r) { r = Abs(s)  s = Exp(a) },
                 else_branch = e () => (float[N] b) {}>
      a = Neg(x)  b = Sin(x))")));
  EXPECT_EQ(Listing(model, model.graph), "a=Neg(x) b=Sin(x) y=If(x)");
  const Attribute& branch = model.graph.nodes.back().attributes.at("then_branch");
  EXPECT_EQ(Listing(model, *std::get<std::shared_ptr<OnnxGraph>>(branch)), "s=Exp(a) r=Abs(s)");
}

TEST_F(StructureTest, RefusesCyclesAndBadNames) {
  const std::map<std::string, std::string> causes = {
      {"y = Neg(y)", "Neg node 'y' depends on a cycle"},
      {"a = Add(x, b)  b = Neg(a)  y = Abs(b)", "cycle"},
      {"y = If(x) <then_branch = t () => (float r) { r = Neg(y) }>", "cycle"},
      {"y = Add(x, z)", "Add node 'y': nothing defines the value 'z'"},
      {"z = Neg(x)", "nothing defines the value 'y'"},
      {"y = Neg(x)  y = Abs(x)", "'y' is defined twice"},
      {"x = Neg(x)  y = Abs(x)", "'x' is defined twice"},
      {"a = If(x) <then_branch = t () => (float r) { r = Neg(x) }>  y = Neg(r)", "value 'r'"},
      {"y = Constant()", "one value"},
  };
  for (const auto& [nodes, cause] : causes) {
    EXPECT_THAT(ReadText(Graph(nodes)).status(), Refuses(kInvalidArgument, cause)) << nodes;
  }
}

TEST_F(StructureTest, InlinesFunctionsAndKeepsTheirNamesApart) {
  LARDER_ASSERT_OK_AND_ASSIGN(
      const OnnxModel model,
      ReadText(Graph("a = f.Outer(x)  y = Add(a, x)") +
               Function("Outer (p) => (y) { a = Neg(p)  y = f.Inner(a) }") +
               Function("Inner (p, limit) => (q, spare) { q = Clip(p, limit)  spare = Exp(p) }") +
               Function("Unused (p) => (q) { q = Neg(undefined) }")));
  EXPECT_EQ(Listing(model, model.graph),
            "a#3=Neg(x) q=Clip(a#3,) y#4=Identity(q) a=Identity(y#4) y=Add(a,x)");
}

TEST_F(StructureTest, PassesAttributesToFunctions) {
  LARDER_ASSERT_OK_AND_ASSIGN(const OnnxModel model,
                              ReadText(Graph("y = f.F<given = 1, replaced = 2>(x)") + Function(R"(
          F <given, unset, replaced: int = 8, preset: int = 3> (p) => (q) {
            q = Op<a: int = @given, b: int = @replaced, c: int = @preset, d: int = @unset>(p) })")));
  const auto& attributes = model.graph.nodes[0].attributes;
  EXPECT_EQ(attributes.size(), 3);
  EXPECT_EQ(std::get<int64_t>(attributes.at("a")), 1);
  EXPECT_EQ(std::get<int64_t>(attributes.at("b")), 2);
  EXPECT_EQ(std::get<int64_t>(attributes.at("c")), 3);
}

TEST_F(StructureTest, RefusesBadCalls) {
  const std::string negate = Function("F (p) => (q) { q = Neg(p) }");
  EXPECT_THAT(ReadText(Graph("y = f.F(x, x)") + negate).status(),
              Refuses(kInvalidArgument, "more inputs or outputs"));
  EXPECT_THAT(ReadText(Graph("y = f.F<body = b () => (float x) {}>(x)") + negate).status(),
              Refuses(kUnimplemented, "passes a graph"));
  EXPECT_THAT(ReadText(Graph("y = f.F(x)") + Function("F (p) => (q) { q = Neg(x) }")).status(),
              Refuses(kInvalidArgument, "nothing defines the value 'x'"));
  EXPECT_THAT(ReadText(Graph("y = f.F(x)") + Function("F (p) => (q) { q = f.F(p) }")).status(),
              Refuses(kResourceExhausted, "32 deep"));
}

TEST_F(StructureTest, LimitsHowDeepSubgraphsLie) {
  const auto nested = [&](int depth) {
    std::string nodes = "y = Neg(x)";
    for (int i = 0; i < depth; ++i) {
      nodes = absl::StrCat("y = If(x) <then_branch = t () => (float[1] y) {", nodes, "}>");
    }
    return ReadText(Graph(nodes)).status();
  };
  LARDER_EXPECT_OK(nested(32));
  for (const int depth : {33, 45, 90}) {
    EXPECT_THAT(nested(depth), Refuses(kResourceExhausted, "deep")) << depth;
  }
}

TEST_F(StructureTest, LimitsWhatFunctionsExpandTo) {
  // Each function calls the one before it twice.
  const auto doubling = [&](std::string_view innermost) {
    std::string text =
        Graph("y = f.F30(x)") + Function(absl::StrCat("F0 (p) => (q) {", innermost, "}"));
    for (int i = 0; i < 30; ++i) {
      text +=
          Function(absl::StrCat("F", i + 1, " (p) => (q) { a = f.F", i, "(p) q = f.F", i, "(a) }"));
    }
    return ReadText(text).status();
  };
  EXPECT_THAT(doubling("q = Neg(p)"), Refuses(kResourceExhausted, "200000 nodes"));
  EXPECT_THAT(doubling(absl::StrCat("q = Op<s = \"", std::string(1 << 16, 's'), "\">(p)")),
              Refuses(kResourceExhausted, "256 MiB"));
}

class DigestTest : public ReaderFixture {
 protected:
  static constexpr std::string_view kModel = R"(
      <ir_version: 10, opset_import: ["" : 18]>
      g (float[N, 2] x, bool c) => (float[N, 2] y) <float[2] w = {1, 2}> {
        k = Constant<value_float = 3.0>()
        a = Sub(x, w)
        b = Op<alpha = 0.5, axis = 1, mode = "up", perm = [1, 0]>(a, k)
        y = If(c) <then_branch = t () => (float[N, 2] r) { r = f.F(b) }>
      }
      <domain: "f"> F (p) => (q) { q = Exp(p) }
      <domain: "f"> Unused (p) => (q) { q = Sin(p) })";

  // The parts of the digest that differ once `from` is replaced by `to`.
  std::string PartsChangedBy(std::string_view from, std::string_view to) const {
    const std::string edited = absl::StrReplaceAll(kModel, {{from, to}});
    CHECK(edited != kModel) << from;
    const StructureDigest a = DigestStructure(ReadText(kModel).value());
    const StructureDigest b = DigestStructure(ReadText(edited).value());
    return absl::StrCat(a.operators == b.operators ? "" : "operators",
                        a.inputs == b.inputs ? "" : "inputs",
                        a.weight_shapes == b.weight_shapes ? "" : "weight_shapes");
  }
};

TEST_F(DigestTest, ChangesWithStructure) {
  const std::map<std::string_view, std::string_view> edits = {
      {"Sub", "Add"},           {"(x, w)", "(w, x)"},   {": 18", ": 17"},     {"0.5", "0.25"},
      {"axis = 1", "axis = 0"}, {"\"up\"", "\"u\""},    {"[1, 0]", "[0, 1]"}, {"alpha", "beta"},
      {"Exp", "Log"},           {"(a, k)", "(a, , k)"}, {"then_", "else_"},
  };
  for (const auto& [from, to] : edits) EXPECT_EQ(PartsChangedBy(from, to), "operators") << from;
  EXPECT_EQ(PartsChangedBy("float[N, 2] x", "float[N, 3] x"), "inputs");
  EXPECT_EQ(PartsChangedBy("float[N, 2] x", "float[M, 2] x"), "inputs");
  EXPECT_EQ(PartsChangedBy("float[N, 2] x", "double[N, 2] x"), "inputs");
  EXPECT_EQ(PartsChangedBy("float[2] w", "float[1, 2] w"), "weight_shapes");
  EXPECT_EQ(PartsChangedBy("float[2] w", "int32[2] w"), "weight_shapes");
}

TEST_F(DigestTest, IgnoresValuesAndWhatNothingNeeds) {
  EXPECT_EQ(PartsChangedBy("{1, 2}", "{5, 6}"), "");
  EXPECT_EQ(PartsChangedBy("3.0", "4.0"), "");
  EXPECT_EQ(PartsChangedBy("Sin", "Cos"), "");
  EXPECT_EQ(PartsChangedBy("a = Sub", "dead = Neg(x)  a = Sub"), "");
}

TEST_F(DigestTest, IgnoresWhereTheModelAndItsWeightsLie) {
  const auto digest = [&](const ModelFileOptions& options) {
    const Initializers weights = {{"w", Tensor::Of<float>({2}, {1, 2})}};
    const StructureDigest parts = DigestStructure(
        ReadModel(WriteModel(folder_.path(), Graph("y = Add(x, w)"), weights, options)).value());
    return parts.operators.Hex() + parts.inputs.Hex() + parts.weight_shapes.Hex();
  };
  EXPECT_EQ(digest({}), digest({.name = "moved.onnx", .external_data = true}));
}

}  // namespace
}  // namespace larder::graph
