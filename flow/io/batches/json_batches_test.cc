#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/io/batches/testing/samples.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr int kMaxHeaderLine = 100;
constexpr size_t kMaxTextRecordBytes = size_t{16} << 20;

Signature IdAndPair() {
  return {
      .inputs = {Spec("id", DType::kInt64, {"batch"}), Spec("x", DType::kFloat32, {"batch", "2"})}};
}

Signature Bag() {
  return {.inputs = {Spec("ids", DType::kInt64, {"n"}), Spec("offsets", DType::kInt64, {"batch"})},
          .bags = {{.offsets = 1, .values = 0}}};
}

// The file has no extension, as standard input has none.
absl::StatusOr<std::vector<std::string>> ReadJson(const Signature& signature, std::string_view text,
                                                  const SourceOptions& options = {}) {
  const TempFolder folder;
  return ReadBatches(OpenFileSource(folder.Write("in", text), signature, options));
}

absl::StatusOr<std::vector<std::string>> ReadAsSecondLine(std::string_view record) {
  return ReadJson(IdAndPair(), absl::StrCat(R"({"id":1,"x":[1,2]})", "\r\n", record));
}

// Writes the kept columns and the inputs, as if those were outputs.
absl::StatusOr<std::string> Copy(const Signature& signature, std::string_view text,
                                 const std::vector<std::string>& keep, bool to_json = true) {
  const TempFolder folder;
  const std::string out = folder.PathOf(to_json ? "out.jsonl" : "out.csv");
  LARDER_RETURN_IF_ERROR(
      CopyTable(folder.Write("in", text), out, signature, {.batch_size = 100, .keep = keep}));
  return ReadFile(out);
}

TEST(JsonSource, ReadsTheSameRowsFromEachForm) {
  for (const char* text : {
           "{\"id\":7,\"x\":[0.5,1]}\n{\"id\":8,\"x\":[2,-3.25]}\n",
           "\xEF\xBB\xBF\r\n{\"id\":7.0,\"x\":[5e-1,true]}\r "
           "\r\xEF\xBB\xBF{\"x\":[2,-3.25],\"id\":[8]}",
           R"([{"ID":"7","x":"0.5 1","o":{"}":["\"]"]}}, {"ID":8,"x":["2","-3.25"],"new":null}])",
           "[\n {\n  \"\\u0069d\": 7,\n  \"x\": [\n 0.5,\n 1\n ]\n },\n {\"id\": 8, \"x\": [2, "
           "-3.25]}\n]",
           R"({"id":7,"x_0":0.5,"x_1":1} {"id":8,"x_1":-3.25,"x_0":2})",
       }) {
    EXPECT_THAT(ReadJson(IdAndPair(), text),
                IsOkAndHolds(ElementsAre("[2] 7 8 | [2, 2] 0.5 1 2 -3.25")))
        << text;
  }
  EXPECT_THAT(ReadJson(IdAndPair(), R"({"u":3,"I1":NaN,"I2":-Infinity})",
                       {.columns = {.bindings = {{"x", {"I2", "I1"}}, {"id", {"u"}}}}}),
              IsOkAndHolds(ElementsAre("[1] 3 | [1, 2] -inf nan")));
}

TEST(JsonSource, KeepsEveryBitOfAnId) {
  EXPECT_THAT(ReadJson(Bag(), R"({"ids":[9007199254740993,-9223372036854775808]})"),
              IsOkAndHolds(ElementsAre("[2] 9007199254740993 -9223372036854775808 | [1] 0")));
  EXPECT_THAT(ReadJson(Bag(), R"({"ids":[9007199254740992.0]})"),
              IsRefused("may have been rounded"));
  Signature keyed = Bag();
  const std::string_view largest = R"({"ids":[18446744073709551615]})";
  EXPECT_THAT(ReadJson(keyed, largest), IsRefused("is out of range"));
  keyed.inputs[0].holds_keys = true;
  EXPECT_THAT(ReadJson(keyed, largest), IsOkAndHolds(ElementsAre("[1] -1 | [1] 0")));
}

TEST(JsonSource, FeedsBagsAndSequences) {
  EXPECT_THAT(ReadJson(Bag(), R"({"ids":[1,2]} {"ids":[]} {"ids":3})"),
              IsOkAndHolds(ElementsAre("[3] 1 2 3 | [3] 0 2 2")));
  EXPECT_THAT(ReadJson(Bag(), R"({"a":1} {"a":null,"b":2})",
                       {.columns = {.bindings = {{"ids", {"a", "b"}}}}}),
              IsOkAndHolds(ElementsAre("[2] 1 2 | [2] 0 1")));
  EXPECT_THAT(ReadJson(Bag(), R"({"ids":null})"),
              IsRefused("--fill=ids=[] reads that as an empty bag"));
  EXPECT_THAT(ReadJson(Bag(), R"({"ids":[[1],[2]]})"), IsRefused("nests lists as [2, 1]"));

  const Signature pairs = {.inputs = {Spec("h", DType::kInt64, {"batch", "steps", "2"})}};
  EXPECT_THAT(ReadJson(pairs, R"({"h":[[1,2],[3,4]]} {"h":[5,6,7,8]} {"h":[[9,0]]})"),
              IsOkAndHolds(ElementsAre("[2, 2, 2] 1 2 3 4 5 6 7 8", "[1, 1, 2] 9 0")));
  for (const char* uneven : {"[[1],[2,3,4]]", "[[1,2],3,4]", "[1,2,[3,4]]", "[[],1,2]"}) {
    EXPECT_THAT(ReadJson(pairs, absl::StrCat(R"({"h":)", uneven, "}")), IsRefused("unequal"))
        << uneven;
  }
}

TEST(JsonSource, FillsNullAndMissingFieldsIfAsked) {
  EXPECT_THAT(
      ReadJson(IdAndPair(), R"({"id":null,"x":[1,2]} {"id":3})", With({.fill = {"id=9", "x=0 0"}})),
      IsOkAndHolds(ElementsAre("[2] 9 3 | [2, 2] 1 2 0 0")));
}

TEST(JsonSource, FillsInNothingOtherwise) {
  EXPECT_THAT(ReadAsSecondLine(R"({"id":null,"x":[1,2]})"),
              IsRefused("in: line 2: field 'id': the value is null"));
  EXPECT_THAT(ReadAsSecondLine(R"({"id":"","x":[1,2]})"), IsRefused("null, empty or missing"));
  EXPECT_THAT(ReadAsSecondLine("{}"),
              IsRefused("line 2: field 'id': the value is null, empty or missing"));
  EXPECT_THAT(ReadAsSecondLine(R"({"id":1,"x":[1,null]})"), IsRefused("'[1,null]' holds null"));
  EXPECT_THAT(ReadAsSecondLine(R"({"id":1,"x":1})"), IsRefused("1 value where input 'x' takes 2"));
  EXPECT_THAT(ReadJson({.inputs = {Spec("s", DType::kString, {"batch"})}}, R"({"s":null})"),
              IsRefused("is null"));
}

TEST(JsonSource, LeavesOutNoFieldThatFirstOccursLate) {
  std::string first;
  for (int i = 0; i < kMaxHeaderLine; ++i)
    first += R"({"h_0":1,"h_1":2,"note":"a"})"
             "\n";
  const auto read = [&](std::string_view field) {
    return ReadJson({.inputs = {Spec("h", DType::kInt64, {"batch", "steps"})}},
                    absl::StrCat(first, R"({"h_0":3,"h_1":4,")", field, R"(":5})"),
                    {.batch_size = kMaxHeaderLine, .keep = {"note"}});
  };
  EXPECT_THAT(read("h_2"), IsRefused("line 101: field 'h_2' would be left out"));
  EXPECT_THAT(read("Note"), IsRefused("line 101: field 'Note' would be left out"));
  EXPECT_THAT(read("note_2"), IsOkAndHolds(ElementsAre(::testing::_, "[1, 2] 3 4")));
}

TEST(JsonSource, NamesLineFieldAndCause) {
  EXPECT_THAT(ReadAsSecondLine(R"({"id":{"0":1}})"), IsRefused(R"('{"0":1}' is an object)"));
  EXPECT_THAT(ReadAsSecondLine(R"({"id":1,"id":2})"),
              IsRefused("line 2: field 'id' is given twice"));
  EXPECT_THAT(ReadAsSecondLine(R"({"id":1,"o":None})"),
              IsRefused("field 'o' holds 'None', which is not JSON"));
  EXPECT_THAT(ReadAsSecondLine(R"({"id":1,})"), IsRefused("malformed JSON in or after field 'id'"));
  EXPECT_THAT(ReadAsSecondLine(R"({"id":1,"x":[1,2}})"), IsRefused("line 2: field 'x': '[1,2}'"));
  EXPECT_THAT(ReadAsSecondLine("{\"id\":\"\xE9\"}"), IsRefused("is not UTF-8"));
  EXPECT_THAT(ReadAsSecondLine("{\"id\":\"1\n{\"id\":2}"),
              IsRefused("line 2: a string is not closed"));
  EXPECT_THAT(ReadAsSecondLine(R"({"id":1,"x":[1,)"), IsRefused("line 2: the record is cut short"));
  EXPECT_THAT(ReadAsSecondLine("\n// end\n"), IsRefused("line 3: '// end' is no record"));
  EXPECT_THAT(ReadJson(IdAndPair(), "{\"id\":1,\n\"x\":[1,2]}\n{\"id\":1.5,\"x\":[1,2]}"),
              IsRefused("line 3: field"));
  EXPECT_THAT(ReadJson(IdAndPair(), R"([{"id":1,"x":[1,2]},{"id":1.5}])"),
              IsRefused("field 'id': row 1: '1.5' is not a whole number"));
  EXPECT_THAT(ReadJson(IdAndPair(), R"([{"id":1,"x":[1,2]},)"), IsRefused("ends inside its array"));
  EXPECT_THAT(ReadJson(IdAndPair(), R"({"user":1})"),
              StatusIs(absl::StatusCode::kNotFound, HasSubstr("no field 'id' among 'user'")));
  const TempFolder folder;
  EXPECT_THAT(OpenFileSource(folder.Write("in.JSONL", "\n"), IdAndPair()).status(),
              IsRefused("holds no record"));
}

TEST(JsonSource, HoldsToItsLimits) {
  const auto nested = [](size_t depth) {
    return ReadAsSecondLine(absl::StrCat(R"({"id":1,"x":[1,2],"o":)", std::string(depth, '['),
                                         std::string(depth, ']'), "}"));
  };
  LARDER_EXPECT_OK(nested(kMaxNesting));
  EXPECT_THAT(nested(kMaxNesting + 1), IsRefused("line 2: a field nests deeper than the limit"));
  EXPECT_THAT(ReadAsSecondLine("{\"o\":\"" + std::string(kMaxTextRecordBytes, 'x') + "\"}"),
              IsRefused("line 2: no record ends within the limit"));
}

TEST(JsonSink, KeepsValuesAsTheyWereWritten) {
  const Signature id = {.inputs = {Spec("id", DType::kInt64, {"batch", "1"})}};
  const std::string_view text = R"({"id":1} {"id":2,"k":1.50} {"id":3,"k":"a\"\u00e9"}
{"id":4,"k": [1,
 {"a":[]}] } {"k":{"b":null} ,"id":5})";
  EXPECT_THAT(Copy(id, text, {"k"}), IsOkAndHolds(R"({"k":null,"id":1}
{"k":1.50,"id":2}
{"k":"a\"é","id":3}
{"k":[1, {"a":[]}],"id":4}
{"k":{"b":null},"id":5}
)"));
  EXPECT_THAT(Copy(id, text, {"k"}, /*to_json=*/false),
              IsOkAndHolds(::testing::StartsWith("k,id\n,1\n1.50,2\n\"a\"\"é\",3\n\"[1,\n")));
  EXPECT_THAT(Copy(id, "k,id\n007,1\n,2\n", {"k"}),
              IsOkAndHolds("{\"k\":\"007\",\"id\":1}\n{\"k\":\"\",\"id\":2}\n"));
  EXPECT_THAT(Copy(id, "k,id\n\xE9,1\n", {"k"}), IsRefused("row 0: column 'k' is not UTF-8"));
  EXPECT_THAT(Copy(id, "id\n1\n", {"id"}), IsRefused("two columns would be named 'id'"));
}

TEST(JsonSink, WritesBackWhatTheSourceReadAcrossBlocks) {
  const Signature signature = {.inputs = {Spec("s", DType::kString, {"batch", "words"}),
                                          Spec("h", DType::kInt64, {"batch", "steps", "2"}),
                                          Spec("x", DType::kFloat32, {"batch", "3"}),
                                          Spec("b", DType::kBool, {"batch"})}};
  std::mt19937_64 random(1);
  std::string text;
  while (text.size() < 1'600'000) {
    absl::StrAppend(&text, R"({"s":["a, \"b\\",")", std::string(random() % 900, '}'),
                    R"("],"h":[)");
    for (uint64_t steps = random() % 3; steps > 0; --steps) {
      absl::StrAppend(&text, "[", static_cast<int64_t>(random()), ",0]", steps > 1 ? "," : "");
    }
    text += "],\"x\":[\"NaN\",-0.0,0.1],\"b\":true}\n";
  }
  EXPECT_TRUE(Copy(signature, text, {}).value() == text);
}

}  // namespace
}  // namespace larder
