#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/io/batches/columns/column_binding.h"
#include "flow/io/batches/testing/samples.h"
#include "flow/io/batches/text/csv_sink.h"
#include "flow/io/batches/text/text_source.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

Signature IdAndDense() {
  return {.inputs = {Spec("user_id", DType::kInt64, {"batch"}),
                     Spec("x", DType::kFloat32, {"batch", "2"})}};
}

Signature WeightedBag() {
  return {.inputs = {Spec("ids", DType::kInt64, {"n"}), Spec("offsets", DType::kInt32, {"batch"}),
                     Spec("weights", DType::kFloat32, {"n"})},
          .bags = {{.offsets = 1, .values = 0}}};
}

absl::StatusOr<std::vector<std::string>> Read(const Signature& signature, std::string_view text,
                                              const SourceOptions& options = {}) {
  const TempFolder folder;
  return ReadBatches(OpenTextSource(folder.Write("in.csv", text), signature, options));
}

TEST(CsvSource, EndsOffsetsIfTheModelWantsThat) {
  Signature bounded = WeightedBag();
  bounded.bags[0].has_end = true;
  EXPECT_THAT(Read(bounded, "ids,weights\n7 8,1 2\n9,3\n"),
              IsOkAndHolds(ElementsAre("[3] 7 8 9 | [3] 0 2 3 | [3] 1 2 3")));
}

TEST(ParseBindings, ExpandsListsAndRanges) {
  EXPECT_THAT(ParseBindings({"x=I09..I10", "age", "c0..c1=C1..2"}),
              IsOkAndHolds(UnorderedElementsAre(Pair("x", ElementsAre("I09", "I10", "age")),
                                                Pair("c0", ElementsAre("C1")),
                                                Pair("c1", ElementsAre("C2")))));
  EXPECT_THAT(ParseBindings({"x"}), IsRefused("follows no input"));
  EXPECT_THAT(ParseBindings({"x="}), IsRefused("is not a name"));
  EXPECT_THAT(ParseBindings({"x=a", "x=b"}), IsRefused("bound twice"));
  EXPECT_THAT(ParseBindings({"x=a..b"}), IsRefused("is not a range"));
  EXPECT_THAT(ParseBindings({"x=a1..a999999999"}), IsRefused("is not a range"));
  EXPECT_THAT(ParseBindings({"x1..x3=a"}), IsRefused("as many columns"));
}

TEST(CsvSource, ReadsTheSameRowsFromEachForm) {
  for (const char* text : {
           "user_id,x_0,x_1\n7,0.5,1\n8,2,-3.25\n",
           "user_id,x_1,x_2\n7,0.5,1\n8,2,-3.25\n",
           "x_1,note,USER ID , X_0\n1,\"a,b\",7.0,.5\n,,,\n-3.25,,8, 2\n",
           "\xEF\xBB\xBFsep=;\r\nUser-Id;x_0;x_1\r\n7;0,5;1\r\n8,0;2;-3,25\r\n",
           "# user_id\tx\n7\t[0.5, 1]\n[8]\t2,-3.25\n",
           "user_id;x\n7;0,5 1\n8;2|-3,25\n",
       }) {
    EXPECT_THAT(Read(IdAndDense(), text),
                IsOkAndHolds(ElementsAre("[2] 7 8 | [2, 2] 0.5 1 2 -3.25")))
        << text;
  }
}

TEST(CsvSource, FollowsBindings) {
  EXPECT_THAT(Read(IdAndDense(), "I1,I2,u,user_id\n1,2,3,4\n",
                   {.bindings = {{"x", {"I2", "I1"}}, {"user_id", {"u"}}}}),
              IsOkAndHolds(ElementsAre("[1] 3 | [1, 2] 2 1")));
  EXPECT_THAT(Read(IdAndDense(), "a\n", {.bindings = {{"y", {"a"}}}}),
              IsRefused("'y', which is no"));
  EXPECT_THAT(Read(WeightedBag(), "a\n", {.bindings = {{"offsets", {"a"}}}}),
              IsRefused("offsets come"));
}

Signature UserAndItem(DType type = DType::kInt64) {
  return {.inputs = {Spec("user", type, {"batch"}), Spec("item", type, {"batch"})}};
}

TEST(CsvSource, TakesNoRowForTheHeader) {
  const auto missing = IsRefused("in.csv: the header is missing");
  for (const char* text : {"196\t242\t3\n1\t61\t2\n22\t377\t1\n", "1,2\n3,4\n", "7 8\n1 2\n3 4\n",
                           "u7,1,2\nu8,3,4\n", "5,6\nx,y\n"}) {
    EXPECT_THAT(Read(UserAndItem(), text), missing) << text;
    const auto by_number =
        Read(UserAndItem(), text, {.bindings = {{"user", {"1"}}, {"item", {"2"}}}});
    EXPECT_THAT(by_number, missing) << text;
    EXPECT_THAT(by_number.status().message(), HasSubstr("--columns"));
  }
  EXPECT_THAT(Read(UserAndItem(DType::kString), "ann,tea\n").status().message(),
              HasSubstr("--columns"));
  EXPECT_THAT(Read(IdAndDense(), "user_id,0,1\n7,8,9\n", {.bindings = {{"x", {"0", "1"}}}}),
              IsOkAndHolds(ElementsAre("[1] 7 | [1, 2] 8 9")));
}

TEST(CsvSource, SkipsTitlesButNoRows) {
  for (const char* title :
       {"Ratings", "Ratings,,", "Exported Jan 5, 2024", "Who,What,When", "sep=,", "Rows,2,\n,,"}) {
    EXPECT_THAT(Read(UserAndItem(), absl::StrCat(title, "\nuser,item,day\n1,2,Mon\n")),
                IsOkAndHolds(ElementsAre("[1] 1 | [1] 2")))
        << title;
  }
  const auto refused = IsRefused("line 2: may be a row, but stands above the header on line 3");
  for (const char* row : {"Mon,5,6", "Mon,true,false", "5,NA,", "5,6", "5\t6\t7"}) {
    EXPECT_THAT(Read(UserAndItem(), absl::StrCat("Title\n", row, "\nday,user,item\nTue,1,2\n")),
                refused)
        << row;
  }
  EXPECT_THAT(Read(UserAndItem(DType::kString), "\nann,tea\nuser,item\nbo,jam\n"), refused);
}

TEST(ParseColumns, ExpandsRanges) {
  EXPECT_THAT(ParseColumns({"label", "I1..I2", "C1"}),
              IsOkAndHolds(ElementsAre("label", "I1", "I2", "C1")));
  EXPECT_THAT(ParseColumns({"a", ""}), IsRefused("--columns: '' is not a name"));
  EXPECT_THAT(ParseColumns({"a1..a99999", "b1..b99999"}), IsRefused("exceeds the limit"));
}

TEST(CsvSource, ReadsEveryLineOfAFileWhoseColumnsAreGiven) {
  const SourceOptions options = {.columns = {"user_id", "x_0", "x_1"}};
  for (const char* text : {"7,0.5,1\n8,2,3\n", "\xEF\xBB\xBF\r\n7;0,5;1,0\r\n8;2;3\r\n",
                           "7\t0,5\t1,0\n8\t2,0\t3,0", "7|.5|1|\n8|2|3|\n", " 7  0.5 1\n8 2 3\n"}) {
    EXPECT_THAT(Read(IdAndDense(), text, options),
                IsOkAndHolds(ElementsAre("[2] 7 8 | [2, 2] 0.5 1 2 3")))
        << text;
  }
  EXPECT_THAT(Read(IdAndDense(), "", options), IsOkAndHolds(ElementsAre("[0] | [0, 2]")));
  EXPECT_THAT(Read({.inputs = {Spec("a", DType::kInt64, {"batch"})}}, "0\n1\n", {.columns = {"a"}}),
              IsOkAndHolds(ElementsAre("[2] 0 1")));
}

TEST(CsvSource, RefusesGivenColumnsThatDoNotSuitTheFile) {
  const auto read = [](std::string_view text) {
    return Read(IdAndDense(), text, {.columns = {"user_id", "x_0", "x_1"}});
  };
  EXPECT_THAT(read("User ID,x_0,x_1\n7,1,2\n"), IsRefused("line 1: this is a header"));
  EXPECT_THAT(read("u,a,b\n7,1,2\n"), IsRefused("if this line is a header"));
  EXPECT_THAT(read("0,1,2\n7,1,2\n"), IsRefused("line 1: this may be a row, or a header"));
  EXPECT_THAT(Read(UserAndItem(DType::kString), "item,user\na,b\n", {.columns = {"user", "item"}}),
              IsRefused("line 1: this is a header"));
  EXPECT_THAT(read("7\t1\t2\t3\n"), IsRefused("line 1: 4 cells where --columns names 3"));
  EXPECT_THAT(read("7,1 2 3\n"), IsRefused("line 1: 2 cells where --columns names 3"));
  EXPECT_THAT(read("7;1,5;2,5\n"), IsRefused("either ',' or ';' may separate the 3 columns"));
  EXPECT_THAT(read(R"({"user_id":7})"), IsRefused("is JSON"));
  EXPECT_THAT(Read(UserAndItem(), "1,2\n", {.columns = {"user", "sku"}}).status().message(),
              HasSubstr("in.csv: --columns: input 'item'"));
}

TEST(CsvSource, SplitsIntoBatches) {
  EXPECT_THAT(Read(IdAndDense(), "user_id,x\n1,1 1\n2,2 2\n3,3 3\n4,4 4\n", {.batch_size = 2}),
              IsOkAndHolds(ElementsAre("[2] 1 2 | [2, 2] 1 1 2 2", "[2] 3 4 | [2, 2] 3 3 4 4")));
  EXPECT_THAT(Read(IdAndDense(), "user_id,x\n"), IsOkAndHolds(ElementsAre("[0] | [0, 2]")));
  EXPECT_THAT(Read({.inputs = {Spec("a", DType::kInt64, {"1", "1"})}}, "a\n5\n6\n"),
              IsOkAndHolds(ElementsAre("[1, 1] 5", "[1, 1] 6")));
}

TEST(CsvSource, EndsABatchRatherThanPadASequence) {
  const Signature signature = {.inputs = {Spec("id", DType::kInt64, {"batch"}),
                                          Spec("h", DType::kInt64, {"batch", "steps"})}};
  EXPECT_THAT(
      Read(signature, "id,h\n1,1 2\n2,3 4\n3,5\n4,[]\n"),
      IsOkAndHolds(ElementsAre("[2] 1 2 | [2, 2] 1 2 3 4", "[1] 3 | [1, 1] 5", "[1] 4 | [1, 0]")));
  EXPECT_THAT(Read(signature, "id,h\n1,\n"), IsRefused("line 2: column 'h': the value is empty"));
  EXPECT_THAT(Read(signature, "id,h\n1,[[1]]\n"), IsRefused("nests lists"));
}

TEST(CsvSource, ReadsListsThatNestAsTheAxesDo) {
  const Signature signature = {.inputs = {Spec("h", DType::kInt64, {"batch", "steps", "2"})}};
  for (const char* cell : {"[[1, 2], [3, 4]]", "[[1 2]\n [3 4]]", "1 2 3 4", "(1,2,3,4,)"}) {
    EXPECT_THAT(Read(signature, absl::StrCat("h\n\"", cell, "\"\n")),
                IsOkAndHolds(ElementsAre("[1, 2, 2] 1 2 3 4")))
        << cell;
  }
  EXPECT_THAT(Read(signature, "h\n[[1 2 3 4]]"), IsRefused("nests lists as [1, 4]"));
  EXPECT_THAT(Read(signature, "h\n[[1] [2 3 4]]"), IsRefused("unequal length"));
  EXPECT_THAT(Read(signature, "h\n[[1 2] 3 4]"), IsRefused("both lists and single values"));
  EXPECT_THAT(Read(signature, "h\n" + std::string(100'000, '[') + std::string(100'000, ']')),
              IsRefused("deeper than the limit of 16"));
}

TEST(CsvSource, KeepsTheBitsOfUnsignedKeys) {
  Signature keyed = WeightedBag();
  const std::string_view text = "ids,weights\n18446744073709551615 -2,True false\n";
  EXPECT_THAT(Read(keyed, text), IsRefused("'18446744073709551615' is out of range"));
  keyed.inputs[0].holds_keys = true;
  EXPECT_THAT(Read(keyed, text), IsOkAndHolds(ElementsAre("[2] -1 -2 | [1] 0 | [2] 1 0")));
}

TEST(CsvSource, MakesOffsetsFromLists) {
  EXPECT_THAT(Read(WeightedBag(), "ids,weights\n\"1,2\",.5;2\n,\n{3},(1)\n", {.batch_size = 2}),
              IsOkAndHolds(ElementsAre("[2] 1 2 | [2] 0 2 | [2] 0.5 2", "[1] 3 | [1] 0 | [1] 1")));
  EXPECT_THAT(
      Read(WeightedBag(), "a,b,weights\n1,,1\n2,3,1 1\n", {.bindings = {{"ids", {"a", "b"}}}}),
      IsOkAndHolds(ElementsAre("[3] 1 2 3 | [2] 0 1 | [3] 1 1 1")));
  EXPECT_THAT(Read(WeightedBag(), "ids,weights\n1 2,1\n"),
              IsRefused("line 2: inputs 'ids' and 'weights' need lists of the same length"));
}

TEST(CsvSource, NamesLineColumnAndCause) {
  EXPECT_THAT(Read(IdAndDense(), "user_id,x_0,x_1\n\n1,,2\n"),
              IsRefused("in.csv: line 3: column 'x_0': the value is empty"));
  EXPECT_THAT(Read(IdAndDense(), "user_id,x\n1.5,1 2\n"),
              IsRefused("line 2: column 'user_id': '1.5' is not a whole number"));
  EXPECT_THAT(Read(IdAndDense(), "user_id,x\n1,1 2 3\n"),
              IsRefused("3 values where input 'x' takes 2"));
  EXPECT_THAT(Read(IdAndDense(), "user_id,x\n[1 2],1 2\n"),
              IsRefused("2 values where input 'user_id'"));
  EXPECT_THAT(Read(IdAndDense(), "user_id,x_0,x_1,x_2\n"), IsRefused("cannot be fed by 3 columns"));
  EXPECT_THAT(Read(IdAndDense(), "User_ID,x,USER_ID\n"),
              IsRefused("columns 1 and 3 are both named"));
  EXPECT_THAT(Read(IdAndDense(), "user_id\tx_0\tx_1\n1\t1\t2\n1\t1,234\t2\n"),
              IsRefused("line 3: column 'x_0': a point or comma before three digits"));
  EXPECT_THAT(
      Read(IdAndDense(), "user,x\n"),
      StatusIs(absl::StatusCode::kNotFound, HasSubstr("no column 'user_id' among 'user', 'x'")));
}

TEST(CsvSource, DoesNotGuessAtPointsBetweenSemicolons) {
  EXPECT_THAT(Read(IdAndDense(), "user_id;x\n1;1 2\n2;1.234 -2.500\n"),
              IsRefused("line 3: column 'x': a point or comma before three digits"));
  EXPECT_THAT(Read(IdAndDense(), "user_id;x\n1;2.500 1\n2;0.125 1\n"),
              IsOkAndHolds(ElementsAre("[2] 1 2 | [2, 2] 2.5 1 0.125 1")));
  for (const char* text : {"user_id;x\n1;2.500 1.5\n", "user_id,x\n1,2.500 1.500\n"}) {
    EXPECT_THAT(Read(IdAndDense(), text), IsOkAndHolds(ElementsAre("[1] 1 | [1, 2] 2.5 1.5")));
  }
  EXPECT_THAT(Read(IdAndDense(), "user_id;x_0;x_1\n1;1.234,5;2\n"),
              IsOkAndHolds(ElementsAre("[1] 1 | [1, 2] 1234.5 2")));
}

TEST(CsvSource, GivesAFileOneDecimalMark) {
  const Signature signature = {
      .inputs = {Spec("id", DType::kInt64, {"batch"}), Spec("x", DType::kFloat32, {"batch"})}};
  const std::pair<const char*, const char*> kRead[] = {
      {"id\tx\n1\t1.234,5\n1.000\t1.234\n", "[2] 1 1000 | [2] 1234.5 1234"},
      {"id,x\n1,\"1,234.5\"\n\"2,000\",\"1,234\"\n", "[2] 1 2000 | [2] 1234.5 1234"},
      {"id\tx\n1.000\t0.500\n", "[1] 1 | [1] 0.5"},
      {"id\tx\n1.000\t2\n1000.000\t3\n", "[2] 1 1000 | [2] 2 3"},
      {"id\tx\n1\t1.250\n", "[1] 1 | [1] 1.25"},
      {"id\tx\n1\t0,5\n1.000\t1\n", "[2] 1 1000 | [2] 0.5 1"},
      {"id;x\n1;45,193\n2;0,125\n", "[2] 1 2 | [2] 45.193 0.125"},
      {"id;x\n1;45,1930\n", "[1] 1 | [1] 45.193"},
      {"id\tx\n1\t1.234\n2\t987\n3\t0.125\n", "[3] 1 2 3 | [3] 1.234 987 0.125"},
      {"id,x\n1.000,2\n", "[1] 1 | [1] 2"},
  };
  for (const auto& [text, rows] : kRead)
    EXPECT_THAT(Read(signature, text), IsOkAndHolds(ElementsAre(rows))) << text;
  const std::pair<const char*, const char*> kRefused[] = {
      {"id\tx\n1.000\t1.234,5\n", "column 'x': '1.234,5' shows that an earlier number"},
      {"id,x\n1.000,\"0,5\"\n", "column 'x': '0,5' shows that an earlier number"},
      {"id\tx\n1\t987\n2\t12.500\n", "line 3: column 'x': a point or comma before three"},
      {"id;x\n1;12,500\n2;987\n", "line 2: column 'x': a point or comma before three"},
      {"id;x\n1;45,193\n", "line 2: column 'x': a point or comma before three"},
      {"id\tx\n1\t1.234\n2\t987\n", "line 2: column 'x': a point or comma before three"},
      {"id\tx\n39.244\t0,5\n", "line 2: column 'id': '39.244' may have a thousands separator"},
      {"id\tx\tprice\n1\t1.234\t0,5\n", "line 2: column 'x': a point or comma before three"},
      {"id\tx\tprice\n1.000\t2\t0,5\n", "line 2: column 'id': a point or comma before three"},
  };
  for (const auto& [text, cause] : kRefused)
    EXPECT_THAT(Read(signature, text), IsRefused(cause)) << text;
  EXPECT_THAT(Read({.inputs = {signature.inputs[1]}}, "sep=;\nx\n1,25\n"),
              IsOkAndHolds(ElementsAre("[1] 1.25")));
  EXPECT_THAT(Read(IdAndDense(), "user_id\tx_0\tx_1\n1\t35\t1.234\n2\t41\t12.375\n"),
              IsOkAndHolds(ElementsAre("[2] 1 2 | [2, 2] 35 1.234 41 12.375")));
}

TEST(CsvSource, ReadsAWideCellByItsOnlyReading) {
  for (const char* separator : {",", ";", "\t"}) {
    const auto read = [&](const char* cell) {
      return Read(IdAndDense(),
                  absl::StrCat("user_id", separator, "x\n7", separator, "\"", cell, "\"\n"));
    };
    for (const char* cell : {"1,2", "[np.int64(1), np.float32(2.0)]", "['1', '2']"}) {
      EXPECT_THAT(read(cell), IsOkAndHolds(ElementsAre("[1] 7 | [1, 2] 1 2"))) << cell;
    }
    for (const char* cell : {"1,5 2,5", "[1,5 2,5]", "1,5, 2,5", "1,5;2,5"}) {
      EXPECT_THAT(read(cell), IsOkAndHolds(ElementsAre("[1] 7 | [1, 2] 1.5 2.5"))) << cell;
    }
  }
}

TEST(CsvSource, GivesTheCommasOfAColumnOfListsOneReading) {
  const auto read = [](DType type, const char* text) {
    return Read({.inputs = {Spec("v", type, {"n"}), Spec("offsets", DType::kInt64, {"batch"})},
                 .bags = {{.offsets = 1, .values = 0}}},
                text);
  };
  const auto holds = [](const char* values) {
    return IsOkAndHolds(ElementsAre(StartsWith(absl::StrCat(values, " |"))));
  };
  EXPECT_THAT(read(DType::kInt64, "v;z\n12,0;\n7,3;\n"), holds("[4] 12 0 7 3"));
  EXPECT_THAT(read(DType::kInt64, "v;z\n1,0|2,0;\n7,0;\n"), holds("[3] 1 2 7"));
  EXPECT_THAT(read(DType::kInt64, "v,z\n\"12,0\",\n"), holds("[2] 12 0"));
  EXPECT_THAT(read(DType::kInt64, "v,z\n\"1,234\",\n\"7,3\",\n"), holds("[4] 1 234 7 3"));
  EXPECT_THAT(read(DType::kInt64, "v,z\n\"[ 1,20, 3]\",\n"), holds("[3] 1 20 3"));
  EXPECT_THAT(read(DType::kFloat32, "v;z\n0,5;\n1,5 2;\n"), holds("[3] 0.5 1.5 2"));
  EXPECT_THAT(read(DType::kFloat32, "v\tz\n1,2,3\t\n4,5\t\n"), holds("[5] 1 2 3 4 5"));
  EXPECT_THAT(read(DType::kFloat32, "v,z\n\"0,5;1,5\",\n\"0,5\",\n"), holds("[3] 0.5 1.5 0.5"));

  EXPECT_THAT(read(DType::kFloat32, "v;z\n+1,05;\n1.234,5;\n"), holds("[2] 1.05 1234.5"));
  EXPECT_THAT(read(DType::kFloat32, "v,z\n\"1,0625\",\n\"1,5\",\n"), holds("[2] 1.0625 1.5"));
  EXPECT_THAT(read(DType::kFloat32, "v;z\n[0,5 1,5];\n[2,5];\n"), holds("[3] 0.5 1.5 2.5"));
  EXPECT_THAT(read(DType::kFloat32, "v;z\n[2,5];\n"), holds("[2] 2 5"));
  EXPECT_THAT(read(DType::kFloat32, "v;z\n[1,234.5, 2.5];\n"), holds("[2] 1234.5 2.5"));
  EXPECT_THAT(read(DType::kFloat32, "v;z\n[ 0.5,10.5, 2.5];\n"), holds("[3] 0.5 10.5 2.5"));
  EXPECT_THAT(read(DType::kFloat32, "v;z\n[ 1,20, 3];\n"), IsRefused("with and without a space"));
  EXPECT_THAT(read(DType::kInt64, "v;z\n2|3|;\n"), IsRefused("'2|3|' has an empty item"));
  EXPECT_THAT(read(DType::kInt64, "v;z\nnp.log(2);\n"), IsRefused("is not a number"));

  const auto unsure = IsRefused("line 2: column 'v': the comma may separate two items");
  EXPECT_THAT(read(DType::kInt64, "v;z\n12,0;\n7,0;\n"), unsure);
  EXPECT_THAT(read(DType::kInt64, "v\tz\n12,0\t\n"), unsure);
  EXPECT_THAT(read(DType::kInt64, "v,z\n\"1,234\",\n987,\n"), unsure);
  EXPECT_THAT(read(DType::kFloat32, "v;z\n1,5;\n"), unsure);
  EXPECT_THAT(read(DType::kInt64, "v,z\n\"1,000\",\n"), unsure);
  EXPECT_THAT(read(DType::kInt64, "v,z\n\"12,045,003\",\n"), unsure);
  EXPECT_THAT(read(DType::kFloat32, "v,z\n\"1,234.50\",\n"), unsure);
  EXPECT_THAT(read(DType::kFloat32, "v\tz\n1,2\t\n"), unsure);
  EXPECT_THAT(read(DType::kFloat32, "v,z\n\"0,5\",\n\"0,5;1,5\",\n"),
              IsRefused("line 3: column 'v': '0,5;1,5' leaves open whether"));
}

TEST(CsvSource, TakesOneValueFromANumberedColumn) {
  EXPECT_THAT(
      Read({.inputs = {Spec("h", DType::kFloat32, {"batch", "steps"})}}, "h_0,z\n\"0,5\",\n"),
      IsOkAndHolds(ElementsAre("[1, 1] 0.5")));
}

TEST(CsvSource, RefusesAGapInASequencesColumns) {
  EXPECT_THAT(
      Read({.inputs = {Spec("h", DType::kInt64, {"batch", "steps"})}}, "h_0,h_1,h_3\n1,2,3\n"),
      StatusIs(absl::StatusCode::kNotFound, HasSubstr("no column 'h_2'")));
  EXPECT_THAT(Read(IdAndDense(), "user_id,x_0,x_1,x_2024\n7,1,2,3\n"),
              IsOkAndHolds(ElementsAre("[1] 7 | [1, 2] 1 2")));
}

TEST(CsvSource, LeavesOutNoColumnThatContinuesAList) {
  const TensorSpec sequence = Spec("h", DType::kInt64, {"batch", "steps"});
  const std::string_view text = "h,h.1,h.2\n1,2,3\n";
  EXPECT_THAT(Read({.inputs = {sequence}}, text), IsRefused("column 'h.1' may hold more items"));
  EXPECT_THAT(Read(WeightedBag(), "ids,ids_1,weights\n1,2,1\n"), IsRefused("column 'ids_1' may"));
  EXPECT_THAT(Read({.inputs = {sequence}}, text, {.bindings = {{"h", {"h", "h.1", "h.2"}}}}),
              IsOkAndHolds(ElementsAre("[1, 3] 1 2 3")));
  EXPECT_THAT(Read({.inputs = {sequence, Spec("h.1", DType::kInt64, {"batch"})}}, "h,h.1\n1,2\n"),
              IsOkAndHolds(ElementsAre("[1, 1] 1 | [1] 2")));
}

TEST(CsvSource, FeedsOnlyStringsThatAreUtf8) {
  const Signature city = {.inputs = {Spec("city", DType::kString, {"batch"})}};
  EXPECT_THAT(Read(city, "city\nK\xF6ln\n"),
              IsRefused("line 2: column 'city': 'K\\xf6ln' is not UTF-8"));
  EXPECT_THAT(Read(UserAndItem(), "user,item,city\n1,2,K\xF6ln\n"),
              IsOkAndHolds(ElementsAre("[1] 1 | [1] 2")));
}

TEST(CsvSink, KeepsCellsAndWidensOutputs) {
  const TempFolder folder;
  const auto source =
      OpenTextSource(folder.Write("in.csv", "Note;user_id;x\n a,\"b;007;1 2\n;8;3 4\n"),
                     IdAndDense(), {.keep = {"user_id", "note"}});
  LARDER_ASSERT_OK(source);
  LARDER_ASSERT_OK_AND_ASSIGN(const std::optional<Batch> next, (*source)->Next());
  const Batch batch = next.value_or(Batch());
  EXPECT_THAT(batch.lines, ElementsAre(2, 3));

  const auto sink = CreateCsvSink(folder.PathOf("out.csv"), {{.name = "=id,"}, {.name = "y"}},
                                  (*source)->kept_columns());
  LARDER_ASSERT_OK(sink);
  LARDER_ASSERT_OK((*sink)->Write(batch, batch.inputs));
  LARDER_ASSERT_OK((*sink)->Commit());
  EXPECT_THAT(ReadFile(folder.PathOf("out.csv")),
              IsOkAndHolds("user_id,Note,\"'=id,\",y_0,y_1\n007,\" a,\"\"b\",7,1,2\n8,,8,3,4\n"));
}

TEST(CsvSink, GuardsFormulasButNotNumbers) {
  const std::pair<const char*, const char*> kCells[] = {
      {"=1+1", "'=1+1"}, {"+A1", "'+A1"},
      {"-2+3", "'-2+3"}, {"@SUM(A1)", "'@SUM(A1)"},
      {" =1", "' =1"},   {"\r=1", "\"'\r=1\""},
      {"-5", "-5"},      {"+1.5e-3", "+1.5e-3"},
      {"a=b", "a=b"},    {"", ""}};
  const TempFolder folder;
  for (const char separator : {',', '\t'}) {
    for (const auto& [cell, written] : kCells) {
      Batch batch = {.rows = 1};
      batch.kept.Add(cell, CellKind::kText);
      LARDER_ASSERT_OK_AND_ASSIGN(const Tensor text, Tensor::Allocate(DType::kString, {1}));
      *static_cast<std::string*>(text.data()) = cell;
      const auto sink = CreateCsvSink(folder.PathOf("out"), {{.name = "y"}}, {cell}, separator);
      LARDER_ASSERT_OK((*sink)->Write(batch, {text}));
      LARDER_ASSERT_OK((*sink)->Commit());
      const std::string first = written + std::string(1, separator);
      EXPECT_THAT(ReadFile(folder.PathOf("out")),
                  IsOkAndHolds(absl::StrCat(first, "y\n", first, written, "\n")));
    }
  }
}

TEST(CsvSink, RefusesWhatIsNoTable) {
  const TempFolder folder;
  const Tensor wide = Tensor::Of<float>({1, 2}, {1, 2});
  const Tensor narrow = Tensor::Of<float>({}, {1});
  {
    const auto sink = CreateCsvSink(folder.PathOf("out.csv"), {{.name = "y"}, {.name = "y_1"}});
    EXPECT_THAT((*sink)->Write({.rows = 1}, {wide, narrow}), IsRefused("would be named 'y_1'"));
  }
  {
    const auto sink = CreateCsvSink(folder.PathOf("out.csv"), {{.name = "y"}});
    LARDER_ASSERT_OK((*sink)->Write({.rows = 1}, {wide}));
    EXPECT_THAT((*sink)->Write({.rows = 1}, {narrow}),
                StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr("from 2 to 1 columns")));
    EXPECT_THAT((*sink)->Write({.rows = 3}, {wide}),
                StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr("for 3 input rows")));
  }
  EXPECT_THAT(folder.List(), IsEmpty());
}

}  // namespace
}  // namespace larder
