#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/testing/status_matchers.h"
#include "flow/io/batches/columns/arrow_sink.h"
#include "flow/io/batches/columns/table_source.h"
#include "flow/io/batches/testing/arrow_samples.h"
#include "flow/io/batches/testing/samples.h"
#include "flow/io/formats/arrow/column.h"
#include "flow/io/formats/number.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum DType;

const TensorSpec kId = Spec("id", kInt64, {"N"});
const Signature kBag = {.inputs = {Spec("ids", kInt64, {"M"}), Spec("offsets", kInt32, {"N"})},
                        .bags = {{.offsets = 1, .values = 0}}};

absl::StatusOr<std::unique_ptr<BatchSource>> OpenArrowSource(ArrowTable table,
                                                             const Signature& signature,
                                                             const SourceOptions& options = {}) {
  LARDER_ASSIGN_OR_RETURN(TableInput input, TableInput::Of(std::move(table), signature, options));
  return OpenTableSource(std::move(input), signature, options);
}

absl::StatusOr<std::vector<std::string>> Read(const Signature& signature, TypedArray rows,
                                              const SourceOptions& options = {},
                                              std::vector<int64_t> chunks = {}) {
  return ReadBatches(
      OpenArrowSource(TableOf(std::move(rows), std::move(chunks)), signature, options));
}

absl::StatusOr<std::vector<std::string>> ReadColumn(const TensorSpec& input, TypedArray column) {
  return Read({.inputs = {input}}, Columns({{input.name, std::move(column)}}));
}

template <typename... Batches>
auto Gives(Batches... batches) {
  return IsOkAndHolds(ElementsAre(batches...));
}

Batch FirstBatch(const Signature& signature, ArrowTable table, const SourceOptions& options = {}) {
  return OpenArrowSource(std::move(table), signature, options).value()->Next().value().value();
}

// Gives an array the buffer of other values, as its second buffer or a later one.
TypedArray WithBuffer(TypedArray array, size_t buffer, const TypedArray& values) {
  array.data.buffers.resize(std::max(array.data.buffers.size(), buffer + 1));
  array.data.buffers[buffer] = values.data.buffers[1];
  array.data.owners.push_back(values.data.owners.front());
  return array;
}

TypedArray WithFormat(std::string format, TypedArray array) {
  array.field.format = std::move(format);
  return array;
}

TypedArray ShortLists(TypedArray items, absl::Span<const int32_t> offsets) {
  TypedArray lists = ArrayOfLists(std::move(items), std::vector<int64_t>(offsets.size()));
  return WithFormat("+l", WithBuffer(std::move(lists), 1, Values<int32_t>(offsets)));
}

TypedArray Dictionary(TypedArray indices, TypedArray values) {
  indices.field.dictionary = {std::move(values.field)};
  indices.data.dictionary = {std::move(values.data)};
  return indices;
}

TypedArray Sliced(TypedArray array, int64_t begin, int64_t count) {
  array.data = array.data.Slice(begin, count);
  return array;
}

TEST(ArrowSourceTest, FindsColumnsAsTextDoesAndIgnoresTheOthers) {
  const Signature signature = {
      .inputs = {Spec("user_id", kInt64, {"N", "1"}), Spec("dense", kFloat32, {"N", "2"})}};
  const TypedArray rows = Columns({{"dense_1", Values<double>({0.5, 1.5})},
                                   {"when", WithFormat("tsu:", Values<int64_t>({1, 2}))},
                                   {"notes", ArrayOfNulls(2)},
                                   {"dense_0", Values<int8_t>({-1, 2})},
                                   {"User ID", Values<int32_t>({7, 8})}});
  EXPECT_THAT(Read(signature, rows), Gives("[2, 1] 7 8 | [2, 2] -1 0.5 2 1.5"));
  EXPECT_THAT(Read(signature, rows, {.columns = {.bindings = {{"dense", {"dense_1", "user_id"}}}}}),
              Gives("[2, 1] 7 8 | [2, 2] 0.5 7 1.5 8"));
  EXPECT_THAT(Read(signature, rows, {.columns = {.bindings = {{"user_id", {"when"}}}}}),
              IsRefused("table: column 'when': holds dates or times"));
  EXPECT_THAT(Read({.inputs = {kId}}, rows),
              StatusIs(absl::StatusCode::kNotFound, HasSubstr("no column 'id' among 'dense_1'")));
  EXPECT_THAT(Read({.inputs = {kId}}, Values<int64_t>({1})), IsRefused("not a table"));
}

TEST(ArrowSourceTest, CutsBatchesWhereverTheRecordBatchesEnd) {
  const TypedArray rows = Columns({{"id", Sliced(Values<int64_t>({0, 1, 2, 3, 4, 5, 6}), 2, 5)}});
  EXPECT_THAT(Read({.inputs = {kId}}, rows, {.batch_size = 2}, {1, 0, 3}),
              Gives("[2] 2 3", "[2] 4 5", "[1] 6"));
  EXPECT_THAT(Read({.inputs = {kId}}, rows, {.max_batch_bytes = 16}, {2}),
              Gives("[3] 2 3 4", "[2] 5 6"));
  EXPECT_THAT(Read({.inputs = {kId}}, Sliced(rows, 0, 0)), Gives("[0]"));
}

TEST(ArrowSourceTest, SharesBuffersWhoseTypeAndLayoutAgree) {
  const TypedArray items = Values<float>({1, 2, 3, 4, 5, 6});
  const Signature signature = {.inputs = {Spec("x", kFloat32, {"N", "2"})}};
  for (const TypedArray& lists : {ArrayOfFixedLists(items, 3, 2), ShortLists(items, {0, 2, 4, 6}),
                                  ArrayOfLists(items, {0, 2, 4, 6})}) {
    const Batch batch = FirstBatch(signature, TableOf(Columns({{"x", Sliced(lists, 1, 2)}})));
    EXPECT_EQ(TensorText(batch.inputs[0]), "[2, 2] 3 4 5 6");
    EXPECT_EQ(batch.inputs[0].data(), static_cast<const float*>(items.data.buffers[1]) + 2);
  }
}

TEST(ArrowSourceTest, ReleasesARecordBatchWithItsLastTensor) {
  TypedArray rows = Columns({{"id", Values<int64_t>({4, 5})}});
  const std::weak_ptr<const void> buffer = rows.data.children[0].owners[0];
  std::optional<Batch> batch = FirstBatch({.inputs = {kId}}, TableOf(std::move(rows)));
  EXPECT_EQ(TensorText(batch->inputs[0]), "[2] 4 5");
  batch.reset();
  EXPECT_TRUE(buffer.expired());
}

TEST(ArrowSourceTest, CopiesUnalignedNumbers) {
  TypedArray column = WithFormat("l", Values<uint8_t>({0, 9, 0, 0, 0, 0, 0, 0, 0}));
  column.data.buffers[1] = static_cast<const char*>(column.data.buffers[1]) + 1;
  const Batch batch =
      FirstBatch({.inputs = {kId}}, TableOf(Columns({{"id", Sliced(column, 0, 1)}})));
  EXPECT_THAT(batch.inputs[0].values<int64_t>(), ElementsAre(9));
}

TEST(ArrowSourceTest, ReadsBooleansHalvesAndDictionaries) {
  const TensorSpec input = Spec("x", kFloat32, {"N"});
  const TypedArray flags =
      Values<bool>({false, false, false, false, false, false, false, true, false, true});
  EXPECT_THAT(ReadColumn(input, Sliced(flags, 7, 3)), Gives("[3] 1 0 1"));
  const Tensor halves = ConvertWithoutLoss(Tensor::Of<float>({2}, {0.5, -3}), kFloat16).value();
  EXPECT_THAT(ReadColumn(input, ArrayOfValues(halves).value()), Gives("[2] 0.5 -3"));
  const TypedArray words =
      Sliced(WithNulls(Values<int64_t>({0, 10, 20, 30}), {false, false, false, true}), 1, 3);
  EXPECT_THAT(ReadColumn(input, Dictionary(Values<uint8_t>({1, 0, 1}), words)),
              Gives("[3] 20 10 20"));
  EXPECT_THAT(ReadColumn(input, Dictionary(Values<int16_t>({1, 2}), words)),
              IsRefused("column 'x': row 1: the value is null"));
  EXPECT_THAT(
      ReadColumn(input, Dictionary(WithNulls(Values<int8_t>({1, 99}), {false, true}), words)),
      IsRefused("column 'x': row 1: the value is null"));
  EXPECT_THAT(ReadColumn(input, Dictionary(Values<int32_t>({3}), words)),
              IsRefused("an index lies outside its dictionary"));
}

TEST(ArrowSourceTest, ReadsEachLayoutOfStrings) {
  const std::string long_text = "more than twelve bytes";
  const TypedArray large = Values<std::string>({"", "short", long_text});
  const TypedArray small = WithFormat("u", WithBuffer(large, 1, Values<int32_t>({0, 0, 5, 27})));
  std::array<int32_t, 12> words = {0, 0, 0, 0, 5, 0, 0, 0, 22, 0, 0, 5};
  std::memcpy(&words[5], "short", 5);
  const auto views = [&](int64_t buffer_size) {
    return WithFormat("vu", WithBuffer(WithBuffer(large, 1, Values<int32_t>(words)), 3,
                                       Values<int64_t>({buffer_size})));
  };
  const TensorSpec input = Spec("s", kString, {"N"});
  for (const TypedArray& column : {large, small, views(27)}) {
    const Batch batch =
        FirstBatch({.inputs = {input}}, TableOf(Columns({{"s", column}}), /*chunks=*/{1}));
    EXPECT_THAT(batch.inputs[0].values<std::string>(), ElementsAre("", "short", long_text));
  }
  EXPECT_THAT(ReadColumn(input, views(26)), IsRefused("a string lies outside its buffer"));
  EXPECT_THAT(ReadColumn(kId, large), IsRefused("column 'id': holds strings"));
  EXPECT_THAT(ReadColumn(input, Values<int64_t>({1})), IsRefused("column 's': holds numbers"));
}

TEST(ArrowSourceTest, ConvertsOnlyWhatKeepsItsValue) {
  EXPECT_THAT(ReadColumn(kId, Values<double>({1, 2.5})),
              IsRefused("column 'id': row 1: the float64 value 2.5 cannot be read as int64"));
  const TypedArray large = Values<uint64_t>({~uint64_t{0}});
  EXPECT_THAT(ReadColumn(kId, large), IsRefused("that type cannot hold it"));
  TensorSpec keys = kId;
  keys.holds_keys = true;
  EXPECT_THAT(ReadColumn(keys, large), Gives("[1] -1"));
  EXPECT_THAT(
      Read(kBag, Columns({{"ids", ArrayOfLists(Values<double>({1, 2, 0.5}), {0, 1, 2, 2, 3})}}), {},
           {1}),
      IsRefused("column 'ids': row 3: the float64 value 0.5"));

  TensorSpec mixed = Spec("x", kFloat32, {"N", "2"});
  mixed.holds_ids = {false, true};
  const TypedArray odd = Values<double>({1, 16'777'217});
  const TypedArray plain = Values<double>({2, 3});
  LARDER_EXPECT_OK(Read({.inputs = {mixed}}, Columns({{"x_0", odd}, {"x_1", plain}})));
  EXPECT_THAT(Read({.inputs = {mixed}}, Columns({{"x_0", plain}, {"x_1", odd}})),
              IsRefused("column 'x_1': row 1: 16777217 is an id"));
  EXPECT_THAT(ReadColumn(mixed, ArrayOfFixedLists(odd, 1, 2)),
              IsRefused("row 0: 16777217 is an id"));
}

TEST(ArrowSourceTest, RefusesNullsWithColumnAndRow) {
  const TypedArray ids = WithNulls(Values<int64_t>({1, 2, 3, 4}), {true, false, false, true});
  EXPECT_THAT(Read({.inputs = {kId}}, Columns({{"id", Sliced(ids, 1, 3)}}), {}, {1}),
              IsRefused("table: column 'id': row 2: the value is null"));
  EXPECT_THAT(ReadColumn(kId, Sliced(ids, 1, 2)), Gives("[2] 2 3"));
  EXPECT_THAT(ReadColumn(kId, ArrayOfNulls(1)), IsRefused("row 0: the value is null"));
  EXPECT_THAT(Read(kBag, Columns({{"ids", ArrayOfLists(ids, {1, 3, 3, 4})}})),
              IsRefused("column 'ids': row 2: the list holds a null"));
  EXPECT_THAT(
      Read(kBag, Columns({{"ids", WithNulls(ArrayOfLists(ids, {1, 3, 3}), {false, true})}})),
      IsRefused("row 1: the value is null; --fill=ids=[] reads that as an empty bag"));
  EXPECT_THAT(
      Read({.inputs = {kId}}, WithNulls(Columns({{"id", Sliced(ids, 1, 2)}}), {false, true})),
      IsRefused("row 1: the whole row is null"));
}

TEST(ArrowSourceTest, ReadsBagsFromListsAndFromSeveralColumns) {
  EXPECT_THAT(Read(kBag, Columns({{"ids", ArrayOfLists(ArrayOfNulls(0), {0, 0, 0})}})),
              Gives("[0] | [2] 0 0"));
  EXPECT_THAT(Read(kBag, Columns({{"ids", Values<int64_t>({4, 5})}})), Gives("[2] 4 5 | [2] 0 1"));
  const TypedArray rows =
      Columns({{"a", WithNulls(Values<int64_t>({1, 2, 3}), {false, true, false})},
               {"b", ArrayOfNulls(3)},
               {"c", WithNulls(Values<double>({4, 0.5, 6}), {false, true, false})}});
  EXPECT_THAT(Read(kBag, rows, {.columns = {.bindings = {{"ids", {"a", "b", "c"}}}}}, {1}),
              Gives("[4] 1 4 3 6 | [3] 0 2 2"));
}

TEST(ArrowSourceTest, NeedsAWeightForEachIdOfABag) {
  Signature weighted = kBag;
  weighted.inputs.push_back(Spec("weights", kFloat32, {"M"}));
  weighted.bags[0].has_end = true;
  const TypedArray ids = ArrayOfLists(Values<int64_t>({1, 2, 3}), {0, 1, 2, 3});
  const TypedArray weights = Values<float>({0.5, 1, 2});
  EXPECT_THAT(Read(weighted, Columns({{"ids", ids}, {"weights", weights}})),
              Gives("[3] 1 2 3 | [4] 0 1 2 3 | [3] 0.5 1 2"));
  EXPECT_THAT(
      Read(weighted, Columns({{"ids", ids}, {"weights", ArrayOfLists(weights, {0, 1, 3, 3})}})),
      IsRefused(
          "column 'weights': row 1: the list's length is 2, but the list for input 'ids' has 1"));
}

TEST(ArrowSourceTest, FillsNullsOnlyWhereAskedAndCountsThem) {
  const Signature signature = {.inputs = {kId, Spec("x", kFloat32, {"N", "2"})}};
  // What lies under a null must not matter.
  const TypedArray rows =
      Columns({{"id", WithNulls(Values<double>({1, 0.5, 3}), {false, true, false})},
               {"x", WithNulls(ArrayOfLists(Values<float>({1, 2, 9}), {0, 2, 2, 3}),
                               {false, true, true})}});
  SourceOptions options = With({.fill = {"id=-1", "x=[7 8]"}});
  options.filled = std::make_shared<FillCounts>();
  EXPECT_THAT(Read(signature, rows, options), Gives("[3] 1 -1 3 | [3, 2] 1 2 7 8 7 8"));
  EXPECT_EQ(options.filled->Summary(), "filled 3 empty cells: 1 in 'id', 2 in 'x'");
  EXPECT_THAT(Read(signature, rows, With({.fill = {"id=0"}})),
              IsRefused("column 'x': row 1: the value is null; --fill=x=VALUE"));
  EXPECT_THAT(Read(signature, rows, With({.fill = {"id=0", "x=1"}})),
              IsRefused("--fill for column 'x': 1 value"));
}

TEST(ArrowSourceTest, ReadsHexadecimalStrings) {
  const TypedArray words =
      WithNulls(Values<std::string>({"ff", "zz", "", "10"}), {false, true, false, false});
  const TypedArray rows = Columns({{"id", words}});
  EXPECT_THAT(Read({.inputs = {kId}}, rows, With({.fill = {"id=a"}, .hex = {"id"}})),
              Gives("[4] 255 10 10 16"));
  EXPECT_THAT(Read({.inputs = {kId}}, rows), IsRefused("or give --hex"));
  const TypedArray lists = ArrayOfLists(Values<std::string>({"a", "b", "g"}), {0, 2, 3});
  EXPECT_THAT(Read(kBag, Columns({{"ids", Sliced(lists, 0, 1)}}), With({.hex = {"ids"}})),
              Gives("[2] 10 11 | [1] 0"));
  EXPECT_THAT(Read(kBag, Columns({{"ids", lists}}), With({.hex = {"ids"}})),
              IsRefused("row 1: 'g' is not a hex"));
  EXPECT_THAT(
      Read({.inputs = {kId}}, Columns({{"id", Values<int64_t>({10})}}), With({.hex = {"id"}})),
      IsRefused("--hex is for a column of text"));
}

TEST(ArrowSourceTest, ChecksTheLengthAndNestingOfLists) {
  const TensorSpec pairs = Spec("x", kInt64, {"N", "T", "2"});
  const TypedArray items = Values<int64_t>({1, 2, 3, 4, 5, 6});
  EXPECT_THAT(ReadColumn(pairs, ShortLists(ArrayOfFixedLists(items, 3, 2), {0, 2, 2, 3})),
              Gives("[1, 2, 2] 1 2 3 4", "[1, 0, 2]", "[1, 1, 2] 5 6"));
  EXPECT_THAT(ReadColumn(pairs, ArrayOfLists(items, {0, 2, 5})),
              IsRefused("row 1: 3 values where input 'x' takes a multiple of 2"));
  EXPECT_THAT(ReadColumn(pairs, ArrayOfLists(ArrayOfFixedLists(items, 2, 3), {0, 2})),
              IsRefused("row 0: the value nests lists as [2, 3]"));
  EXPECT_THAT(ReadColumn(pairs, ArrayOfLists(ArrayOfLists(items, {0, 2, 3, 6}), {0, 3})),
              IsRefused("row 0: the value has inner lists of unequal length"));
  EXPECT_THAT(ReadColumn(Spec("x", kInt64, {"N", "2"}), items), IsRefused("1 value where input"));
}

TEST(ArrowSourceTest, RefusesArraysThatContradictThemselves) {
  const TypedArray items = Values<int64_t>({1, 2});
  for (const std::vector<int64_t>& offsets : {std::vector<int64_t>{0, 3}, {-1, 1}, {0, 2, 1}}) {
    EXPECT_THAT(Read(kBag, Columns({{"ids", ArrayOfLists(items, offsets)}})),
                IsRefused("malformed"));
  }
  TypedArray rows = Columns({{"id", items}});
  rows.data.children[0] = ArrayOfLists(items, {0, 1, 2}).data;
  rows.data.children[0].buffers.pop_back();
  EXPECT_THAT(Read({.inputs = {kId}}, rows), IsRefused("the type that the schema gives"));
  rows.data.children.clear();
  EXPECT_THAT(Read({.inputs = {kId}}, rows), IsRefused("does not have the schema's columns"));
}

TEST(ArrowSourceTest, PassesOnTheProducersError) {
  ArrowArrayStream stream;
  ExportArrow({.schema = Columns({{"id", ArrayOfNulls(0)}}).field,
               .next = [] { return absl::InvalidArgumentError("part 7 is torn"); }},
              stream);
  LARDER_ASSERT_OK_AND_ASSIGN(ArrowStream imported, ImportArrow(stream));
  EXPECT_THAT(ImportArrow(stream).status(), IsRefused("has been read already"));
  EXPECT_THAT(ReadBatches(OpenArrowSource({.stream = std::move(imported)}, {.inputs = {kId}})),
              IsRefused("table: part 7 is torn"));
}

TEST(ArrowSourceTest, GivesTheBatchesOfTheSameRowsAsText) {
  Signature signature = kBag;
  signature.inputs.push_back(Spec("history", kInt32, {"N", "T"}));
  std::mt19937 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    std::array<std::vector<int64_t>, 2> items;
    std::array<std::vector<int64_t>, 2> offsets = {{{0}, {0}}};
    std::string text = "ids;history\n";
    std::vector<int64_t> chunks = {0};
    for (int row = 0; row < 30; ++row) {
      for (const size_t column : {0, 1}) {
        const size_t length = column == 0 ? random() % 4 : 2 + (random() % 6 == 0 ? 1 : 0);
        for (size_t i = 0; i < length; ++i) items[column].push_back(random() % 100);
        offsets[column].push_back(std::ssize(items[column]));
        absl::StrAppend(&text, "[", absl::StrJoin(absl::MakeSpan(items[column]).last(length), " "),
                        column == 0 ? "];" : "]\n");
      }
      ++chunks.back();
      if (random() % 5 == 0) chunks.push_back(0);
    }
    const SourceOptions options = {.batch_size = 1 + random() % 9};
    const TypedArray rows =
        Columns({{"ids", ArrayOfLists(Values<int64_t>(items[0]), offsets[0])},
                 {"history", ArrayOfLists(Values<int64_t>(items[1]), offsets[1])}});
    EXPECT_THAT(
        Read(signature, rows, options, chunks),
        IsOkAndHolds(
            ReadBatches(OpenFileSource(MemoryFile(text).path(), signature, options)).value()));
  }
}

// A column's name, its format at each depth, and its values.
std::string ColumnText(const ArrowField& field, const ArrowData& data) {
  std::string text = field.name;
  for (const ArrowField* level = &field; level != nullptr;
       level = level->children.empty() ? nullptr : &level->children.front()) {
    absl::StrAppend(&text, " ", level->format);
  }
  ArrowColumn column = ArrowColumn::Create(field).value();
  LARDER_EXPECT_OK(column.Reset(data));
  return absl::StrCat(text, " ", TensorText(column.Read(0, column.rows()).value()));
}

std::vector<std::string> TakeColumns(ArrowSink& sink) {
  const ArrowData scores = sink.Take().value();
  std::vector<std::string> columns;
  for (size_t i = 0; i < scores.children.size(); ++i)
    columns.push_back(ColumnText(sink.schema().children[i], scores.children[i]));
  return columns;
}

TEST(ArrowSinkTest, WritesAColumnForEachOutput) {
  LARDER_ASSERT_OK_AND_ASSIGN(
      ArrowSink sink,
      ArrowSink::Create({Spec("score", kFloat32, {"N", "1"}), Spec("vector", kBfloat16, {"N", "2"}),
                         Spec("steps", kBool, {"N", "T", "1"})},
                        {}));
  const Tensor vectors = Tensor::Of<float>({2, 2}, {1, 2, 3, 4});
  std::vector<Tensor> outputs = {Tensor::Of<float>({2}, {0.5, 1}),
                                 ConvertWithoutLoss(vectors, kBfloat16).value(),
                                 Tensor::Of<bool>({2, 2, 1}, {true, false, false, true})};
  LARDER_ASSERT_OK(sink.Write({.rows = 2}, outputs));
  EXPECT_THAT(TakeColumns(sink), ElementsAre("score f [2] 0.5 1", "vector +w:2 f [4] 1 2 3 4",
                                             "steps +L +w:1 b [4] 1 0 0 1"));
  EXPECT_FALSE(sink.Take().has_value());
  outputs[0] = vectors;
  EXPECT_THAT(sink.Write({.rows = 2}, outputs), StatusIs(absl::StatusCode::kFailedPrecondition,
                                                         HasSubstr("'score' has shape [2, 2]")));
}

TEST(ArrowSinkTest, PutsTheKeptRowsBesideTheirOutputs) {
  const TypedArray rows =
      Columns({{"id", Values<int64_t>({1, 2, 3})},
               {"tags", ArrayOfLists(Values<int8_t>({7, 8, 9}), {0, 2, 2, 3})}});
  const Batch batch = FirstBatch({.inputs = {kId}}, TableOf(rows, {1}), {.keep = {"Tags"}});
  LARDER_ASSERT_OK_AND_ASSIGN(ArrowSink sink, ArrowSink::Create({kId}, {rows.field.children[1]}));
  LARDER_ASSERT_OK(sink.Write(batch, batch.inputs));
  EXPECT_THAT(TakeColumns(sink), ElementsAre("tags +L c [2] 7 8", "id l [1] 1"));
  EXPECT_THAT(TakeColumns(sink), ElementsAre("tags +L c [1] 9", "id l [2] 2 3"));
  EXPECT_THAT(ArrowSink::Create({kId}, {rows.field.children[0]}).status(),
              IsRefused("two columns would be named 'id'"));
}

}  // namespace
}  // namespace larder
