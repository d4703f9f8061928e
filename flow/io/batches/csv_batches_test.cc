#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/io/batches/columns/column_options.h"
#include "flow/io/batches/testing/samples.h"

namespace larder {
namespace {

using namespace std::string_literals;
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
  return ReadBatches(OpenFileSource(folder.Write("in.csv", text), signature, options));
}

absl::StatusOr<ColumnBindings> Bindings(std::vector<std::string> parts) {
  LARDER_ASSIGN_OR_RETURN(ColumnOptions options, ColumnFlags{.bind = std::move(parts)}.Parse());
  return std::move(options.bindings);
}

TEST(CsvSource, EndsOffsetsIfTheModelWantsThat) {
  Signature bounded = WeightedBag();
  bounded.bags[0].has_end = true;
  EXPECT_THAT(Read(bounded, "ids,weights\n7 8,1 2\n9,3\n"),
              IsOkAndHolds(ElementsAre("[3] 7 8 9 | [3] 0 2 3 | [3] 1 2 3")));
}

TEST(ColumnFlags, ExpandsListsAndRanges) {
  EXPECT_THAT(Bindings({"x=I09..I10", "age", "c0..c1=C1..2"}),
              IsOkAndHolds(UnorderedElementsAre(Pair("x", ElementsAre("I09", "I10", "age")),
                                                Pair("c0", ElementsAre("C1")),
                                                Pair("c1", ElementsAre("C2")))));
  EXPECT_THAT(Bindings({"x"}), IsRefused("follows no input"));
  EXPECT_THAT(Bindings({"x="}), IsRefused("is not a name"));
  EXPECT_THAT(Bindings({"x=a", "x=b"}), IsRefused("bound twice"));
  EXPECT_THAT(Bindings({"x=a..b"}), IsRefused("is not a range"));
  EXPECT_THAT(Bindings({"x=a1..a999999999"}), IsRefused("is not a range"));
  EXPECT_THAT(Bindings({"x1..x3=a"}), IsRefused("as many columns"));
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
                   {.columns = {.bindings = {{"x", {"I2", "I1"}}, {"user_id", {"u"}}}}}),
              IsOkAndHolds(ElementsAre("[1] 3 | [1, 2] 2 1")));
  EXPECT_THAT(Read(IdAndDense(), "user_id\n", {.columns = {.bindings = {{"y", {"a"}}}}}),
              IsRefused("'y', which is no"));
  EXPECT_THAT(Read(WeightedBag(), "ids\n", {.columns = {.bindings = {{"offsets", {"a"}}}}}),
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
        Read(UserAndItem(), text, {.columns = {.bindings = {{"user", {"1"}}, {"item", {"2"}}}}});
    EXPECT_THAT(by_number, missing) << text;
    EXPECT_THAT(by_number.status().message(), HasSubstr("--columns"));
  }
  EXPECT_THAT(Read(UserAndItem(DType::kString), "ann,tea\n").status().message(),
              HasSubstr("--columns"));
  EXPECT_THAT(
      Read(IdAndDense(), "user_id,0,1\n7,8,9\n", {.columns = {.bindings = {{"x", {"0", "1"}}}}}),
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
  for (const char* row : {"Mon,5,6", "5,NA,", "5,6", "5\t6\t7"}) {
    EXPECT_THAT(Read(UserAndItem(), absl::StrCat("Title\n", row, "\nday,user,item\nTue,1,2\n")),
                refused)
        << row;
  }
}

TEST(ColumnFlags, AreCheckedBeforeAnyFileIsRead) {
  const ColumnOptions options = With({.columns = {"label", "I1..I2"},
                                      .fill = {"I1..I2=0", "b=[1", "2]", "c=a=b"},
                                      .separator = "\\t"})
                                    .columns;
  EXPECT_THAT(options.names, ElementsAre("label", "I1", "I2"));
  EXPECT_THAT(options.fills,
              ElementsAre(Pair("I1", "0"), Pair("I2", "0"), Pair("b", "[1,2]"), Pair("c", "a=b")));
  EXPECT_EQ(options.separator, "\t");
  const std::pair<ColumnFlags, const char*> kRefused[] = {
      {{.columns = {"a", ""}}, "--columns: '' is not a name"},
      {{.hex = {"a1..a99999", "b1..b99999"}}, "exceeds the limit"},
      {{.fill = {"a"}}, "is not COLUMN=VALUE"},
      {{.fill = {"a1..a2=0", "a2=1"}}, "'a2' is filled twice"},
      {{.separator = "\\n"}, "has a line ending"},
      {{.decimal = ";"}, "neither . nor ,"}};
  for (const auto& [flags, cause] : kRefused) EXPECT_THAT(flags.Parse(), IsRefused(cause));
}

TEST(CsvSource, ReadsEveryLineOfAFileWhoseColumnsAreGiven) {
  const SourceOptions options = {.columns = {.names = {"user_id", "x_0", "x_1"}}};
  for (const char* text : {"7,0.5,1\n8,2,3\n", "\xEF\xBB\xBF\r\n7;0,5;1\r\n8;2,0;3\r\n",
                           "7\t0,5\t1,0\n8\t2,0\t3,0", "7|.5|1|\n8|2|3|\n", " 7  0.5 1\n8 2 3\n"}) {
    EXPECT_THAT(Read(IdAndDense(), text, options),
                IsOkAndHolds(ElementsAre("[2] 7 8 | [2, 2] 0.5 1 2 3")))
        << text;
  }
  EXPECT_THAT(Read(IdAndDense(), "", options), IsOkAndHolds(ElementsAre("[0] | [0, 2]")));
  EXPECT_THAT(Read({.inputs = {Spec("a", DType::kInt64, {"batch"})}}, "0\n1\n",
                   {.columns = {.names = {"a"}}}),
              IsOkAndHolds(ElementsAre("[2] 0 1")));
}

TEST(CsvSource, RefusesGivenColumnsThatDoNotSuitTheFile) {
  const auto read = [](std::string_view text) {
    return Read(IdAndDense(), text, {.columns = {.names = {"user_id", "x_0", "x_1"}}});
  };
  EXPECT_THAT(read("User ID,x_0,x_1\n7,1,2\n"), IsRefused("line 1: this is a header"));
  EXPECT_THAT(read("u,a,b\n7,1,2\n"), IsRefused("line 1: column 'user_id': 'u' is not a number"));
  EXPECT_THAT(read("0,1,2\n7,1,2\n"), IsRefused("line 1: this may be a row, or a header"));
  EXPECT_THAT(Read(UserAndItem(DType::kString), "item,user\na,b\n",
                   {.columns = {.names = {"user", "item"}}}),
              IsRefused("line 1: this is a header"));
  EXPECT_THAT(read("7\t1\t2\t3\n"), IsRefused("line 1: 4 cells where --columns names 3"));
  EXPECT_THAT(read("7,1 2 3\n"), IsRefused("line 1: 2 cells where --columns names 3"));
  EXPECT_THAT(read("7;1,5;2,5\n"), IsRefused("either ',' or ';' may separate the 3 columns"));
  EXPECT_THAT(read(R"({"user_id":7})"), IsRefused("is not CSV"));
  EXPECT_THAT(
      Read(UserAndItem(), "1,2\n", {.columns = {.names = {"user", "sku"}}}).status().message(),
      HasSubstr("in.csv: input 'item'"));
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
  EXPECT_THAT(Read(signature, "h\n[[1 2] 3 4]"), IsRefused("unequal length or depth"));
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
  EXPECT_THAT(Read(WeightedBag(), "a,b,weights\n1,,1\n2,3,1 1\n",
                   {.columns = {.bindings = {{"ids", {"a", "b"}}}}}),
              IsOkAndHolds(ElementsAre("[3] 1 2 3 | [2] 0 1 | [3] 1 1 1")));
  EXPECT_THAT(
      Read(WeightedBag(), "ids,weights\n1 2,1\n"),
      IsRefused(
          "line 2: column 'weights': the list's length is 1, but the list for input 'ids' has 2"));
}

TEST(CsvSource, NamesLineColumnAndCause) {
  EXPECT_THAT(Read(IdAndDense(), "user_id,x_0,x_1\n\n1,,2\n"),
              IsRefused("in.csv: line 3: column 'x_0': the value is empty"));
  EXPECT_THAT(Read(IdAndDense(), "user_id,x\n1.5,1 2\n"),
              IsRefused("line 2: column 'user_id': '1.5' is not a whole number"));
  EXPECT_THAT(Read(IdAndDense(), "user_id,x\n1,1 2 3\n"),
              IsRefused("3 values where input 'x' takes 2"));
  EXPECT_THAT(Read(IdAndDense(), "user_id,x\n[1 2],1 2\n"),
              IsRefused("'[1 2]' is a list, where one value"));
  EXPECT_THAT(Read(IdAndDense(), "user_id,x_0,x_1,x_2\n"), IsRefused("cannot be fed by 3 columns"));
  EXPECT_THAT(Read(IdAndDense(), "User_ID,x,USER_ID\n"),
              IsRefused("columns 1 and 3 are both named"));
  EXPECT_THAT(Read(IdAndDense(), "user_id\tx_0\tx_1\n1\t1\t2\n1\t1,234\t2\n"),
              IsRefused("line 3: column 'x_0': '1,234' may have a decimal mark"));
  EXPECT_THAT(
      Read(IdAndDense(), "user,x\n"),
      StatusIs(absl::StatusCode::kNotFound, HasSubstr("no column 'user_id' among 'user', 'x'")));
}

TEST(CsvSource, ReadsANumberByItselfAndTheSeparator) {
  const Signature signature = {.inputs = {Spec("x", DType::kFloat32, {"batch"})}};
  const auto read = [&](const char* separator, const char* cell, const char* decimal = "") {
    // Neither the row before nor the other column may settle anything.
    return Read(
        signature,
        absl::StrCat("x", separator, "y\n2", separator, "0.5\n\"", cell, "\"", separator, "1\n"),
        With({.decimal = decimal}));
  };
  const auto gives = [](const char* value) {
    return IsOkAndHolds(ElementsAre(absl::StrCat("[2] 2 ", value)));
  };
  const auto asks = IsRefused("line 3: column 'x': '1");
  for (const char* separator : {",", ";", "\t", "|", " "}) {
    for (const char* cell : {"1234.5", "1234,5", "1.234,5", "1,234.5"})
      EXPECT_THAT(read(separator, cell), gives("1234.5")) << separator << cell;
    EXPECT_THAT(read(separator, "1,250"), asks);
    EXPECT_THAT(read(separator, "1,250").status().message(), HasSubstr("--decimal"));
    EXPECT_THAT(read(separator, "1,250", ","), gives("1.25"));
    EXPECT_THAT(read(separator, "1,250", "."), gives("1250"));
    EXPECT_THAT(read(separator, "1.250", "."), gives("1.25"));
    EXPECT_THAT(read(separator, "1.250", ","), gives("1250"));
  }
  for (const char* separator : {",", " "}) EXPECT_THAT(read(separator, "1.250"), gives("1.25"));
  for (const char* separator : {";", "\t", "|"}) EXPECT_THAT(read(separator, "1.250"), asks);
}

TEST(CsvSource, ReadsAWideCellByItsOnlyReading) {
  for (const char* separator : {",", ";", "\t"}) {
    const auto read = [&](const char* cell) {
      return Read(IdAndDense(),
                  absl::StrCat("user_id", separator, "x\n7", separator, "\"", cell, "\"\n"));
    };
    for (const char* cell :
         {"1,2", "[np.int64(1), np.float32(2.0)]", "['1', '2']", "1.000 2.000", "[ 1 , 2 ]"})
      EXPECT_THAT(read(cell), IsOkAndHolds(ElementsAre("[1] 7 | [1, 2] 1 2"))) << cell;
    for (const char* cell : {"1,5 2,5", "[1,5 2,5]", "1,5;2,5"})
      EXPECT_THAT(read(cell), IsOkAndHolds(ElementsAre("[1] 7 | [1, 2] 1.5 2.5"))) << cell;
  }
}

TEST(CsvSource, AsksWhatTheCommasOfABagMeanIfTheyCouldMeanTwoThings) {
  const auto read = [](DType type, const char* cell, const char* decimal = "") {
    return Read({.inputs = {Spec("v", type, {"n"}), Spec("offsets", DType::kInt64, {"batch"})},
                 .bags = {{.offsets = 1, .values = 0}}},
                absl::StrCat("v;z\n", cell, ";\n"), With({.decimal = decimal}));
  };
  const auto holds = [](const char* values) {
    return IsOkAndHolds(ElementsAre(StartsWith(absl::StrCat(values, " |"))));
  };
  EXPECT_THAT(read(DType::kInt64, "7,3"), holds("[2] 7 3"));
  EXPECT_THAT(read(DType::kInt64, "[1,234]"), holds("[2] 1 234"));
  EXPECT_THAT(read(DType::kInt64, "1,0|2,0"), holds("[2] 1 2"));
  EXPECT_THAT(read(DType::kFloat32, "1,2,3"), holds("[3] 1 2 3"));
  EXPECT_THAT(read(DType::kFloat32, "0.5,1.5"), holds("[2] 0.5 1.5"));
  for (const char* cell : {"12,0", "1,234", "12,045,003", "[ 1,20, 3]"})
    EXPECT_THAT(read(DType::kInt64, cell), IsRefused("--decimal")) << cell;
  EXPECT_THAT(read(DType::kFloat32, "1,5"), IsRefused("--decimal"));
  EXPECT_THAT(read(DType::kInt64, "1,234", "."), holds("[2] 1 234"));
  EXPECT_THAT(read(DType::kInt64, "[ 1,20, 3]", "."), holds("[3] 1 20 3"));
  EXPECT_THAT(read(DType::kFloat32, "1,5, 2,250", ","), holds("[2] 1.5 2.25"));
  // pandas leaves the points in a list when it writes decimal commas.
  EXPECT_THAT(read(DType::kFloat32, "[1.250, 2.5]", ","), holds("[2] 1.25 2.5"));
  EXPECT_THAT(read(DType::kInt64, "2|3|"), IsRefused("'2|3|' has an empty item"));
  EXPECT_THAT(read(DType::kInt64, "2,,3"), IsRefused("has an empty item"));
  EXPECT_THAT(read(DType::kInt64, "[2 3"), IsRefused("unpaired brackets"));
  EXPECT_THAT(read(DType::kInt64, "np.log(2)"), IsRefused("is not a number"));
}

TEST(CsvSource, SplitsListsOfStrings) {
  const Signature words = {.inputs = {Spec("w", DType::kString, {"batch", "2"})}};
  const std::pair<const char*, const char*> kCells[] = {
      {"Sci-Fi|Film (noir)", "'Sci-Fi' 'Film (noir)'"},
      {"New York, Rome", "'New York' 'Rome'"},
      {R"(['a, b', "it's"])", "'a, b' 'it's'"},
      {R"(["\u00e9", "]"])", "'é' ']'"},
      {"'Til dawn|x", "''Til dawn' 'x'"},
      {"['a' 'b']", "'a' 'b'"}};
  for (const auto& [cell, items] : kCells) {
    EXPECT_THAT(Read(words, absl::StrCat("z\tw\n1\t", cell, "\n")),
                IsOkAndHolds(ElementsAre(absl::StrCat("[1, 2] ", items))));
  }
}

TEST(CsvSource, FillsAndCountsEmptyCellsAndReadsHexadecimalIds) {
  const Signature signature = {.inputs = {Spec("dense", DType::kFloat32, {"batch", "2"}),
                                          Spec("cat", DType::kInt64, {"batch", "1"})}};
  const std::string_view text = "0\t3\t\t5b1c07fa\n1\tNA\t7\t\n0\t1\t2\t00031e02\n";
  ColumnFlags flags = {.columns = {"label", "I1..I2", "C1"}, .bind = {"dense=I1..I2", "cat=C1"}};
  EXPECT_THAT(Read(signature, text, With(flags)),
              IsRefused("line 2: column 'I1': the value is empty or null; --fill=I1="));
  flags.fill = {"I1..I2=0.5", "C1=ff"};
  EXPECT_THAT(
      Read(signature, text, With(flags)),
      IsRefused("--fill for column 'C1': 'ff' is not a number; for hexadecimal ids give --hex=C1"));
  flags.hex = {"C1"};
  SourceOptions options = With(flags);
  options.filled = std::make_shared<FillCounts>();
  EXPECT_THAT(Read(signature, text, options),
              IsOkAndHolds(ElementsAre("[3, 2] 3 0.5 0.5 7 1 2 | [3, 1] 1528563706 255 204290")));
  EXPECT_THAT(options.filled->ByColumn(), ElementsAre(Pair("C1", 1), Pair("I1", 1), Pair("I2", 1)));
  flags.fill.emplace_back("C2=0");
  EXPECT_THAT(Read(signature, text, With(flags)),
              StatusIs(absl::StatusCode::kNotFound, HasSubstr("--fill: no column 'C2'")));
}

TEST(CsvSource, ChangesNoHexadecimalId) {
  TensorSpec id = Spec("id", DType::kInt64, {"batch"});
  const auto read = [&](const char* cell) {
    return Read({.inputs = {id}}, absl::StrCat("id\n", cell), With({.hex = {"id"}}));
  };
  EXPECT_THAT(read("0X1e5"), IsOkAndHolds(ElementsAre("[1] 485")));
  EXPECT_THAT(read("ffffffffffffffff"), IsRefused("is out of range"));
  EXPECT_THAT(read("10000000000000000"), IsRefused("up to 16 digits"));
  id.holds_keys = true;
  EXPECT_THAT(read("ffffffffffffffff"), IsOkAndHolds(ElementsAre("[1] -1")));
  id.type = DType::kFloat32;
  EXPECT_THAT(read("5b1c07fa"), IsRefused("would round to another"));
}

TEST(CsvSource, TakesAnySeparator) {
  const SourceOptions options = With({.columns = {"user", "title", "item"}, .separator = "::"});
  const std::string_view text = "1::\"Great: Cats, (1998)::2\r\n3::x::4";
  EXPECT_THAT(Read(UserAndItem(), text, options), IsOkAndHolds(ElementsAre("[2] 1 3 | [2] 2 4")));
  EXPECT_THAT(Read(UserAndItem(), "1::x::2\n", With({.columns = {"user", "title", "item"}})),
              IsRefused("--separator"));
  EXPECT_THAT(Read(UserAndItem(), "user::item\n1::2\n"), IsRefused("--separator"));
  EXPECT_THAT(Read(UserAndItem(),
                   "user\1item\n1\1"
                   "2\n",
                   With({.separator = "\\x01"})),
              IsOkAndHolds(ElementsAre("[1] 1 | [1] 2")));
}

TEST(CsvSource, TakesOneValueThroughoutForAnInputWithoutRows) {
  Signature signature = {.inputs = {Spec("k", DType::kInt64, {}),
                                    Spec("items", DType::kInt64, {"m"}),
                                    Spec("user", DType::kInt64, {"batch"})}};
  signature.inputs[0].row_axis = signature.inputs[1].row_axis = std::nullopt;
  const std::string text = "k,items,user\n2,7 8 9,1\n2.0,[7 8 9],4\n";
  EXPECT_THAT(Read(signature, text, {.batch_size = 1}),
              IsOkAndHolds(ElementsAre("[] 2 | [3] 7 8 9 | [1] 1", "[] 2 | [3] 7 8 9 | [1] 4")));
  EXPECT_THAT(Read(signature, text + "3,7 8 9,1\n"),
              IsRefused("line 4: column 'k': input 'k', int64[], has no axis of rows"));
  EXPECT_THAT(Read(signature, text + "2,7 8,1\n"), IsRefused("line 4: column 'items'"));
}

TEST(CsvSource, MakesLengthsAndStackedOffsets) {
  Signature signature = {
      .inputs = {Spec("a", DType::kInt64, {"n"}), Spec("b", DType::kInt64, {"m"}),
                 Spec("offsets", DType::kInt32, {"2", "batch"}),
                 Spec("h", DType::kInt64, {"steps", "batch"})},
      .bags = {{.offsets = 2, .values = 0}, {.offsets = 2, .values = 1, .line = 1}}};
  signature.inputs[2].row_axis = signature.inputs[3].row_axis = 1;
  EXPECT_THAT(Read(signature, "a,b,h\n1 2,,5 6\n3,4,7 8\n"),
              IsOkAndHolds(ElementsAre("[3] 1 2 3 | [1] 4 | [2, 2] 0 2 0 0 | [2, 2] 5 7 6 8")));
  const Signature lengths = {
      .inputs = {Spec("a", DType::kInt64, {"n"}), Spec("lengths", DType::kInt32, {"batch"})},
      .bags = {{.offsets = 1, .values = 0, .holds_lengths = true}}};
  for (const char* text : {"a,z\n1 2,\n3,\n", "a,lengths\n1 2,2\n3,1\n"})
    EXPECT_THAT(Read(lengths, text), IsOkAndHolds(ElementsAre("[3] 1 2 3 | [2] 2 1")));
  EXPECT_THAT(Read(lengths, "a,lengths\n1 2,2\n3 0,1\n"),
              IsRefused("line 3: column 'lengths': the length is 1, but"));
}

TEST(CsvSource, CountsLinesThroughQuotesAndBlankRowsAcrossBlocks) {
  for (const std::string ending : {"\n", "\r\n", "\r", "\r\r\n"}) {
    std::mt19937 random(1);
    std::string text = absl::StrCat("user,\"a", ending, "note\",item", ending);
    std::vector<int64_t> lines;
    for (int64_t line = 3; text.size() < 1'500'000; ++line) {
      const uint32_t kind = random() % 8;
      if (kind > 2) lines.push_back(line);
      const std::string note = kind == 3 ? absl::StrCat("\"a\"\",", ending, ending, "b\"")
                                         : std::string(random() % 200, 'x');
      absl::StrAppend(
          &text, kind > 2 ? absl::StrCat(line, ",", note, ",1") : std::string(kind, ','), ending);
      if (kind == 3) line += 2;
    }
    const MemoryFile file(text);
    const Batch batch = OpenFileSource(file.path(), UserAndItem(), {.batch_size = 1 << 20})
                            .value()
                            ->Next()
                            .value()
                            .value_or(Batch());
    std::vector<int64_t> places;
    for (const RowPlace place : batch.places) places.push_back(place.number);
    EXPECT_TRUE(places == lines);
    EXPECT_TRUE(batch.inputs.at(0).values<int64_t>() == absl::MakeSpan(lines));
  }
}

TEST(CsvSource, LosesNoRowToAQuoteOrAMissingCell) {
  const std::pair<const char*, const char*> kRefused[] = {
      {"user,item,note\n1,2,\"a\n3,4,b\n", "line 2: a quote is not closed"},
      {"user\titem\tnote\n1\t2\t\"5 inch\n3\t4\t7\"\n", "line 2: a quoted cell has whole records"},
      {"user,item,note\n1,2,a\n3,4\n",
       "line 3: 2 cells where the header has 3; column 'note' is missing"},
      {"user,item\n1,2,\n3,4,5\n", "line 3: 3 cells where the header has 2"},
      {"user,item\n\"r1\",1,2\n", "line 2: 3 cells where the header has 2"},
      {"user|item\n----+----\n1|2\n", "line 2: 1 cell"}};
  for (const auto& [text, cause] : kRefused)
    EXPECT_THAT(Read(UserAndItem(), text), IsRefused(cause)) << text;
  for (const char* text : {"user,item,,\n1,2\n", "user,item\n1,2,,\n", ",user,item,\n0,1,2,note\n"})
    EXPECT_THAT(Read(UserAndItem(), text), IsOkAndHolds(ElementsAre("[1] 1 | [1] 2"))) << text;
  const Signature one = {.inputs = {Spec("a", DType::kInt64, {"batch"})}};
  EXPECT_THAT(Read(one, "a\n1\n\n2\n"), IsRefused("line 3: in a file of one column a blank line"));
  EXPECT_THAT(Read(one, "a\n1\n\"\"\n\n\n", With({.fill = {"a=5"}})),
              IsOkAndHolds(ElementsAre("[2] 1 5")));
}

TEST(CsvSource, DecodesWhatAByteOrderMarkAnnounces) {
  const Signature words = {.inputs = {Spec("w", DType::kString, {"batch"})}};
  // Surrogate pairs fall across the ends of blocks.
  std::string little = "\xFF\xFEw\0\n\0"s;
  std::string expected;
  for (int i = 0; i < 100'000; ++i) {
    little += "\x3D\xD8\x00\xDE"s;
    expected += "\xF0\x9F\x98\x80";
  }
  EXPECT_TRUE(Read(words, little).value().at(0) == "[1] '" + expected + "'");
  EXPECT_THAT(Read(words, "\xFE\xFF\0w\0\n\x20\xAC"s), IsOkAndHolds(ElementsAre("[1] '€'")));
  EXPECT_THAT(Read(words, "\xFF\xFEw\0\n"s),
              StatusIs(absl::StatusCode::kDataLoss, HasSubstr("UTF-16")));
  EXPECT_THAT(Read(words, "w\0\n\0"s), IsRefused("UTF-16 without a byte order mark"));
  EXPECT_THAT(Read(words, "PK\x03\x04"), IsRefused("xlsx"));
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
  EXPECT_THAT(
      Read({.inputs = {sequence}}, text, {.columns = {.bindings = {{"h", {"h", "h.1", "h.2"}}}}}),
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
  const Signature signature = {.inputs = {Spec("=id,", DType::kInt64, {"batch"}),
                                          Spec("x", DType::kFloat32, {"batch", "2"})}};
  LARDER_ASSERT_OK(CopyTable(
      folder.Write("in.csv", "Note;user_id;x\n a,\"b;007;1 2\n;8;3 4\n"), folder.PathOf("out.csv"),
      signature, {.columns = {.bindings = {{"=id,", {"user_id"}}}}, .keep = {"user_id", "note"}}));
  EXPECT_THAT(ReadFile(folder.PathOf("out.csv")),
              IsOkAndHolds("user_id,Note,\"'=id,\",x_0,x_1\n007,\" a,\"\"b\",7,1,2\n8,,8,3,4\n"));
  LARDER_ASSERT_OK(
      CopyTable(folder.Write("none.csv", "user_id,x\n"), folder.PathOf("out.csv"), IdAndDense()));
  EXPECT_THAT(ReadFile(folder.PathOf("out.csv")), IsOkAndHolds("user_id,x_0,x_1\n"));
}

TEST(CsvSink, GuardsFormulasButNotNumbers) {
  const std::pair<const char*, const char*> kCells[] = {
      {"=1+1", "'=1+1"}, {"+A1", "'+A1"},
      {"-2+3", "'-2+3"}, {"@SUM(A1)", "'@SUM(A1)"},
      {" =1", "' =1"},   {"\r=1", "\"'\r=1\""},
      {"-5", "-5"},      {"+1.5e-3", "+1.5e-3"},
      {"a=b", "a=b"},    {"", ""}};
  const TempFolder folder;
  for (const auto& [out, separator] : {std::pair("out.csv", ","), {"out.tsv", "\t"}}) {
    for (const auto& [cell, written] : kCells) {
      const std::string in =
          folder.Write("in.csv", absl::StrCat("k,y\n\"", cell, "\",\"", cell, "\"\n"));
      LARDER_ASSERT_OK(CopyTable(in, folder.PathOf(out),
                                 {.inputs = {Spec("y", DType::kString, {"batch"})}},
                                 {.keep = {"k"}}));
      EXPECT_THAT(
          ReadFile(folder.PathOf(out)),
          IsOkAndHolds(absl::StrCat("k", separator, "y\n", written, separator, written, "\n")));
    }
  }
}

TEST(CsvSink, RefusesWhatIsNoTable) {
  const TempFolder folder;
  const Location out = {folder.PathOf("out.csv")};
  const Tensor wide = Tensor::Of<float>({1, 2}, {1, 2});
  const Tensor narrow = Tensor::Of<float>({1, 1}, {1});
  {
    const auto sink = CreateSink(out, {.outputs = {{.name = "y"}, {.name = "y_1"}}}, {});
    EXPECT_THAT((*sink)->Write({.rows = 1}, {wide, narrow}), IsRefused("would be named 'y_1'"));
  }
  {
    const auto sink = CreateSink(out, {.outputs = {{.name = "y"}}}, {});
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
