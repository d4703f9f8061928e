// Quantised tables and the operators of quantised models, against ONNX Runtime.

#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Declares a weight of seeded values. Integers cover their type's range, and the text has one
// number for each two of four bits. Floats are multiples of 1/8 but not zero, so that sums are
// exact.
std::string Declare(std::string_view type, const Shape& shape, std::string_view name) {
  std::minstd_rand random(std::hash<std::string_view>()(name) % 1000 + 1);
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  std::vector<double> values(type.ends_with('4') ? (count + 1) / 2 : count);
  for (double& value : values) {
    const auto byte = static_cast<double>(random() % 256);
    value = type == "int8" ? byte - 128 : byte;
    if (type == "float") value = static_cast<double>(random() % 8 + 1) / 8;
  }
  return absl::StrCat(type, shape.empty() ? "" : absl::StrCat("[", absl::StrJoin(shape, ", "), "]"),
                      " ", name, " = {", absl::StrJoin(values, ", "), "}");
}

std::string QuantizedModel(std::string_view ports, const std::vector<std::string>& weights,
                           std::string_view body) {
  return absl::StrCat(R"(<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]> g )", ports,
                      " <", absl::StrJoin(weights, ", "), "> {", body, "}");
}

// Compares the model with ONNX Runtime, and returns "NAME FORMAT" for each table.
std::vector<std::string> FormatsOfTables(const std::vector<std::string>& weights,
                                         std::string_view body, bool falls_back = false) {
  SCOPED_TRACE(body);
  Trial trial(QuantizedModel("(int64[N, 2] ids) => (y)", weights, body));
  if (falls_back) trial.AllowFallback();
  LARDER_EXPECT_OK(trial.Compare({Tensor::Of<int64_t>({4, 2}, {0, 1, 2, 30, -1, 17, 4, 4})}));
  std::vector<std::string> tables;
  if (const auto model = trial.Load(); model.ok()) {
    for (const TableReport& table : (*model)->Tables())
      tables.push_back(
          absl::StrCat(table.name, " ", table.type.ToString(), table.read_whole ? " whole" : ""));
  }
  return tables;
}

TEST(QuantizedTables, HaveOneScaleBeforeOrAfterTheLookup) {
  for (const char* type : {"int8", "uint8"}) {
    const std::vector<std::string> weights = {Declare(type, {31, 21}, "t"),
                                              Declare("float", {}, "s"), Declare(type, {}, "z")};
    for (const char* body :
         {"r = Gather(t, ids)  y = DequantizeLinear(r, s, z)",
          "d = DequantizeLinear(t, s, z)  y = Gather(d, ids)",
          R"(d = DequantizeLinear(t, s, z)  a = Gather(d, ids)  r = Gather(t, ids)
                                b = DequantizeLinear(r, s, z)  y = Mul(a, b))"}) {
      EXPECT_THAT(FormatsOfTables(weights, body), ElementsAre("t int8/row/zero_point/float32"));
    }
    EXPECT_THAT(FormatsOfTables(weights, "r = Gather(t, ids)  y = DequantizeLinear(r, s)"),
                ElementsAre(HasSubstr(type[0] == 'i' ? "/centered/" : "/zero_point/")));
  }
}

TEST(QuantizedTables, HaveScalesForRowsOrBlocks) {
  for (const std::string_view type : {"int8", "uint8", "int4", "uint4"}) {
    const std::string bits = absl::StrCat("t int", type.substr(type.size() - 1));
    for (const int64_t width : {16, 33, 48}) {
      const std::string table = Declare(type, {31, width}, "t");
      EXPECT_THAT(FormatsOfTables({table, Declare("float", {31}, "s"), Declare(type, {31}, "z")},
                                  "d = DequantizeLinear<axis = 0>(t, s, z)  y = Gather(d, ids)"),
                  ElementsAre(bits + "/row/zero_point/float32"));
      const Shape blocks = {31, (width + 15) / 16};
      EXPECT_THAT(
          FormatsOfTables({table, Declare("float", blocks, "s"), Declare(type, blocks, "z")},
                          "d = DequantizeLinear<block_size = 16>(t, s, z)  y = Gather(d, ids)"),
          ElementsAre(bits + (width == 16 ? "/row" : "/16") + "/zero_point/float32"));
    }
  }
}

TEST(QuantizedTables, AreReadByGatherBlockQuantized) {
  const auto formats = [](std::string_view type, int64_t columns, int bits, int64_t blocks,
                          int64_t zero_points) {
    std::vector<std::string> weights = {Declare(type, {31, columns}, "t"),
                                        Declare("float", {31, blocks}, "s")};
    if (zero_points > 0) weights.push_back(Declare(type, {31, zero_points}, "z"));
    return FormatsOfTables(
        weights,
        absl::StrFormat(
            "y = com.microsoft.GatherBlockQuantized<block_size = 16, bits = %d>(t, ids, s%s)", bits,
            zero_points > 0 ? ", z" : ""));
  };
  EXPECT_THAT(formats("int4", 35, 4, 3, 0), ElementsAre("t int4/16/centered/float32"));
  EXPECT_THAT(formats("int4", 35, 4, 3, 3), ElementsAre("t int4/16/zero_point/float32"));
  EXPECT_THAT(formats("uint4", 9, 4, 1, 0), ElementsAre("t int4/row/zero_point/float32"));
  EXPECT_THAT(formats("uint4", 9, 4, 1, 1), ElementsAre("t int4/row/zero_point/float32"));
  EXPECT_THAT(formats("uint8", 16, 4, 2, 0), ElementsAre("t int4/16/centered/float32"));
  EXPECT_THAT(formats("uint8", 16, 4, 2, 1), ElementsAre("t int4/16/zero_point/float32"));
  EXPECT_THAT(formats("uint8", 40, 8, 3, 0), ElementsAre("t int8/16/centered/float32"));
  EXPECT_THAT(formats("uint8", 40, 8, 3, 3), ElementsAre("t int8/16/zero_point/float32"));
}

TEST(QuantizedTables, ArePooledInTheLookup) {
  Trial trial(QuantizedModel("(int64[N, 3] ids) => (y)",
                             {Declare("uint4", {5, 64}, "t"), Declare("float", {5, 1}, "s")}, R"(
      rows = com.microsoft.GatherBlockQuantized<block_size = 64>(t, ids, s)
      y = ReduceSum<keepdims = 0>(rows, #[1]))"));
  EXPECT_THAT(trial.Actions(), ElementsAre("lookup{sum}"));
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 7}}));
  EXPECT_THAT(trial.Run({Tensor::Of<int64_t>({1, 3}, {0, 5, 0})}),
              StatusIs(absl::StatusCode::kOutOfRange, HasSubstr("'t'")));
}

// The codes are then a table of plain integers, and the graph dequantises the rows that it needs.
TEST(QuantizedTables, ThatNoFormatHoldsAreStillTables) {
  const std::string table = Declare("int8", {31, 20}, "t");
  EXPECT_THAT(FormatsOfTables({table, Declare("float", {20}, "s")},
                              "d = DequantizeLinear(t, s)  y = Gather(d, ids)"),
              ElementsAre("t int8"));
  EXPECT_THAT(FormatsOfTables({table, Declare("float", {31, 2}, "s")},
                              "d = DequantizeLinear<block_size = 10>(t, s)  y = Gather(d, ids)"),
              ElementsAre("t int8", "s float32"));
  EXPECT_THAT(FormatsOfTables({table, Declare("float", {}, "s"), Declare("float", {}, "other")},
                              R"(r = Gather(t, ids)  a = DequantizeLinear(r, s)
                                 b = DequantizeLinear(r, other)  y = Sub(a, b))"),
              ElementsAre("t int8"));
  EXPECT_THAT(FormatsOfTables({table, Declare("float", {2}, "s")},
                              "r = Gather(t, ids)  y = DequantizeLinear(r, s)"),
              ElementsAre("t int8"));
}

TEST(QuantizedTables, AreNoTablesIfTheyAreAlsoReadWhole) {
  EXPECT_THAT(FormatsOfTables({Declare("int8", {31, 20}, "t"), Declare("float", {}, "s")},
                              R"(d = DequantizeLinear(t, s)  r = Gather(d, ids)
                                 all = ReduceMax(d, #[0])  y = Add(r, all))"),
              IsEmpty());
}

TEST(QuantizedTables, StayAsTheyAreForALookupThatOnlyTheFallbackCanRun) {
  EXPECT_THAT(FormatsOfTables({Declare("int4", {31, 21}, "t"), Declare("float", {31, 1}, "s")}, R"(
      total = ReduceSum<keepdims = 0>(ids)
      is_large = Greater(total, #3)
      y = If(is_large) <
        then_branch = a () => (float[N, 2, 21] rows) {
          rows = com.microsoft.GatherBlockQuantized<block_size = 32>(t, ids, s) },
        else_branch = b () => (float[N, 2, 21] more) {
          next = Neg(ids)
          more = com.microsoft.GatherBlockQuantized<block_size = 32>(t, next, s) }>)",
                              /*falls_back=*/true),
              ::testing::IsEmpty());
}

void ExpectQuantizedAgrees(std::string_view ports, const std::vector<std::string>& weights,
                           std::string_view body) {
  SCOPED_TRACE(body);
  Trial trial(QuantizedModel(ports, weights, body));
  for (const int64_t rows : {1, 6}) LARDER_EXPECT_OK(trial.CompareAt({{"N", rows}}));
}

TEST(QuantizingOperators, RoundHalvesToEvenAndSaturate) {
  for (const char* type : {"int8", "uint8", "int16", "uint16"}) {
    for (const auto& [shape, attributes] :
         {std::pair<Shape, const char*>({}, ""), {{5}, "<axis = -1>"}}) {
      ExpectQuantizedAgrees(
          "(float[N, 5] x) => (q, y)", {Declare("float", shape, "s"), Declare(type, shape, "z")},
          absl::StrFormat(R"(wide = Mul(x, #20.25)  q = QuantizeLinear%1$s(wide, s, z)
                                               y = DequantizeLinear%1$s(q, s, z))",
                          attributes));
    }
  }
  ExpectQuantizedAgrees("(float[3, 5] x) => (q, y)", {Declare("float", {3, 3}, "s")},
                        R"(q = QuantizeLinear<block_size = 2, output_dtype = 3>(x, s)
                           y = DequantizeLinear<block_size = 2>(q, s))");
}

TEST(QuantizingOperators, TakeADynamicScaleFromTheWholeBatch) {
  for (const char* values : {"Mul(x, #0.37)", "Abs(x)", "Sub(x, #9.0)", "Sub(x, x)"}) {
    ExpectQuantizedAgrees(
        "(float[N, 5] x) => (q, scale, zero)", {Declare("float", {}, "unused")},
        absl::StrCat("v = ", values, "  q, scale, zero = DynamicQuantizeLinear(v)"));
  }
  Trial trial("(float[N, 5] x) => (q) { q, scale, zero = DynamicQuantizeLinear(x) }");
  EXPECT_FALSE(trial.Load().value()->signature().splittable_rows);
}

TEST(QuantizingOperators, MultiplyIntegersExactly) {
  ExpectQuantizedAgrees(
      "(float[N, 2, 300] x) => (y, plain)",
      {Declare("uint8", {300, 7}, "w"), Declare("uint8", {7}, "wz"), Declare("uint8", {}, "z")}, R"(
      q = QuantizeLinear(x, #0.03, z)
      y = MatMulInteger(q, w, z, wz)
      plain = MatMulInteger(q, w))");
  // The sum is odd and above 2^24, so float32 could not hold it.
  constexpr int64_t kDepth = 1001;
  const Tensor all_255 = Tensor::Of<uint8_t>({kDepth}, std::vector<uint8_t>(kDepth, 255));
  Trial trial("(uint8[1001] x) => (y) { y = MatMulInteger(x, w) }", {{"w", all_255}});
  EXPECT_THAT(trial.Run({all_255}).value()[0].values<int32_t>(), ElementsAre(255 * 255 * kDepth));
}

TEST(QuantizingOperators, MultiplyByPackedBlocksAsOneDenseLayer) {
  for (const int bits : {4, 8}) {
    const std::vector<std::string> weights = {
        Declare("uint8", {5, 3, 2 * bits}, "w"), Declare("float", {15}, "s"),
        Declare("uint8", {5, bits == 4 ? 2 : 3}, "z"), Declare("float", {5}, "b")};
    for (const char* operands : {"", ", z", R"(, z, "", b)"}) {
      const std::string body = absl::StrFormat(
          "y = com.microsoft.MatMulNBits<K = 40, N = 5, bits = %d, block_size = 16>(x, w, s%s)",
          bits, operands);
      ExpectQuantizedAgrees("(float[N, 2, 40] x) => (y)", weights, body);
      EXPECT_THAT(Trial(QuantizedModel("(float[N, 40] x) => (y)", weights, body)).Actions(),
                  ElementsAre(::testing::StartsWith("dense")));
    }
  }
}

}  // namespace
}  // namespace larder
