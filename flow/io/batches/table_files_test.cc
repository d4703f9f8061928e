// Tables in each format and in parts, and files that are damaged or too large.

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/io/batches/open.h"
#include "flow/io/batches/testing/samples.h"
#include "flow/io/formats/arrow/builders.h"

namespace larder {
namespace {

using namespace std::string_view_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

const Signature kIds = {.inputs = {Spec("id", DType::kInt64, {"N"})}};

class TableFormats : public ::testing::TestWithParam<std::string> {
 protected:
  // Writes some rows in the format under test, and returns them as JSON Lines.
  std::string WriteRows(int count) const {
    std::mt19937 random(1);
    std::string rows;
    for (int row = 0; row < count; ++row) {
      absl::StrAppend(&rows, R"({"note":"n\")", row, R"(","id":)", static_cast<int32_t>(random()),
                      R"(,"x":[0.5,)", random() % 100, R"(.25],"s":"é, )", row, R"(","b":true})",
                      "\n");
    }
    LARDER_EXPECT_OK(
        CopyTable(folder_.Write("in.jsonl", rows), path_, signature_, {.keep = {"note"}}));
    return rows;
  }

  const TempFolder folder_;
  const std::string path_ = folder_.PathOf("table." + GetParam());
  const Signature signature_ = {
      .inputs = {Spec("id", DType::kInt64, {"N"}), Spec("x", DType::kFloat16, {"N", "2"}),
                 Spec("s", DType::kString, {"N"}), Spec("b", DType::kBool, {"N"})}};
};

TEST_P(TableFormats, GiveBackWhatWasWrittenWhateverTheFileIsCalled) {
  const std::string rows = WriteRows(20'000);
  const std::string nameless = folder_.Write("nameless", ReadFile(path_).value());
  LARDER_ASSERT_OK(CopyTable(nameless, folder_.PathOf("out.jsonl"), signature_,
                             {.batch_size = 777, .keep = {"note"}}));
  EXPECT_TRUE(ReadFile(folder_.PathOf("out.jsonl")).value() == rows);
}

TEST_P(TableFormats, MayHaveNoRows) {
  if (GetParam().starts_with("jsonl")) GTEST_SKIP() << "JSON Lines has no header";
  LARDER_ASSERT_OK(CopyTable(folder_.Write("in.csv", "id\n"), path_, kIds));
  EXPECT_THAT(ReadBatches(OpenFileSource(path_, kIds)), IsOkAndHolds(ElementsAre("[0]")));
}

INSTANTIATE_TEST_SUITE_P(All, TableFormats,
                         ::testing::Values("parquet", "arrow", "arrows", "csv", "tsv.gz", "csv.zst",
                                           "jsonl.gz"));

using CheckedFormats = TableFormats;

TEST_P(CheckedFormats, AreRefusedInOneLineIfTheyAreCutShort) {
  WriteRows(300);
  const std::string whole = ReadFile(path_).value();
  for (size_t size = whole.size() / 13; size < whole.size(); size += whole.size() / 13) {
    const std::string path = folder_.Write("cut", whole.substr(0, size - 1));
    const absl::Status status = ReadBatches(OpenFileSource(path, signature_)).status();
    EXPECT_THAT(status.message(), AllOf(HasSubstr("cut: is damaged"), Not(HasSubstr("\n"))))
        << size;
  }
}

INSTANTIATE_TEST_SUITE_P(All, CheckedFormats,
                         ::testing::Values("parquet", "arrow", "csv.gz", "csv.zst"));

TEST(Parts, AreReadInOrderAsOneTableAndKeepTheirPlaces) {
  const TempFolder folder;
  folder.Write("d/_SUCCESS", "{}");
  folder.Write("d/.part-2.csv.crc", "crc");
  folder.Write("d/_temporary/part-0.csv", "id\n0\n");
  folder.Write("d/part-1.csv", "");
  folder.Write("d/part-2.csv", "z,ID\n,1\n,2\n");
  folder.Write("d/part-3/day.csv", "id\n");
  LARDER_ASSERT_OK(
      CopyTable(folder.Write("a,b.csv", "id\n3\n4\n"), folder.PathOf("d/part-10.parquet"), kIds));
  for (const Paths& paths :
       {Paths(folder.PathOf("d")), Paths(folder.PathOf("d/*")),
        Paths({folder.PathOf("d/part-[23]*"), folder.PathOf("d/part-10.parquet")})}) {
    EXPECT_THAT(ReadBatches(OpenFileSource(paths, kIds, {.batch_size = 3})),
                IsOkAndHolds(ElementsAre("[3] 1 2 3", "[1] 4")));
  }
  LARDER_ASSERT_OK_AND_ASSIGN(const auto source, OpenFileSource(folder.PathOf("d"), kIds));
  const Batch batch = source->Next().value().value_or(Batch());
  EXPECT_EQ(source->info().PlaceOf(batch, 1), folder.PathOf("d/part-2.csv: line 3"));
  EXPECT_EQ(source->info().PlaceOf(batch, 3), folder.PathOf("d/part-10.parquet: row 1"));

  EXPECT_THAT(ReadBatches(OpenFileSource(folder.PathOf("d"), kIds, {.keep = {"id"}})),
              IsRefused("part-10.parquet: --keep: column 'id' has another type than in"));
  EXPECT_THAT(Location::ForInput({folder.PathOf("d"), folder.PathOf("d/part-2.csv")}),
              IsRefused("among the inputs twice"));
  EXPECT_THAT(Location::ForInput(folder.PathOf("d/*/*.csv"))->parts,
              ElementsAre(folder.PathOf("d/part-3/day.csv")));
  EXPECT_THAT(Location::ForInput(folder.PathOf("d/*.orc")), StatusIs(absl::StatusCode::kNotFound));
  folder.Write("d/part-11.csv", "id\nx\n");
  EXPECT_THAT(ReadBatches(OpenFileSource(folder.PathOf("d"), kIds)),
              IsRefused("part-11.csv: line 2: column 'id'"));
}

// Writes the one column `id`, and `count` copies of the array.
std::string WriteColumn(const std::string& path, const TypedArray& array, int count = 1) {
  const TypedArray table = ArrayOfStructs({Named("id", array)}, array.data.length);
  const Location place = Location::ForOutput(path, FileKind::kTable).value();
  const auto file = GetTableFiles()
                        .value()
                        ->Create({path, place.format, place.compression, table.field, 1})
                        .value();
  for (int i = 0; i < count; ++i) LARDER_EXPECT_OK(file->Write(table.data));
  LARDER_EXPECT_OK(file->Commit());
  return path;
}

TEST(Limits, StopACompressedFileThatExpandsWithoutEnd) {
  const TempFolder folder;
  PackedStrings row;
  row.Add(std::string(1 << 20, '0'));
  WriteColumn(folder.PathOf("rows.csv.zst"), ArrayOfStrings(row), 160);
  EXPECT_THAT(
      ReadBatches(OpenFileSource(folder.PathOf("rows.csv.zst"), kIds)),
      StatusIs(absl::StatusCode::kResourceExhausted, HasSubstr("expands to more than the limit")));
  for (const char filler : {'7', '\n'}) {
    const std::string path =
        folder.Write("long.csv", "id,z\n" + std::string(size_t{17} << 20, filler));
    EXPECT_THAT(ReadBatches(OpenFileSource(path, kIds)),
                IsRefused("no record ends within the limit of 16 MiB"));
  }
}

TEST(Limits, StopAParquetSchemaThatNestsWithoutEnd) {
  const TempFolder folder;
  for (const int depth : {101, 32'000, 200'000}) {
    // In Thrift's compact protocol: a root, groups of one child each, a column, and no row groups.
    const int count = depth + 2;
    std::string footer = "\x15\x02\x19\xFC";
    footer += {static_cast<char>(count | 0x80), static_cast<char>(count >> 7 | 0x80),
               static_cast<char>(count >> 14)};
    footer += "\x48\x01r\x15\x02\0"sv;
    for (int i = 0; i < depth; ++i) footer += "\x35\0\x18\x01x\x15\x02\0"sv;
    footer += "\x15\x02\x25\0\x18\x01x\0\x16\0\x19\x0C\0"sv;
    const auto size = std::bit_cast<std::array<char, 4>>(static_cast<uint32_t>(footer.size()));
    const std::string file = absl::StrCat("PAR1", footer, std::string_view(size.data(), 4), "PAR1");
    EXPECT_THAT(OpenFileSource(folder.Write("deep", file), kIds).status().message(),
                HasSubstr("limit"));
  }
}

TEST(Parquet, NoticesAChangedByteAndReadsNoOtherColumn) {
  const TempFolder folder;
  const Signature both = {.inputs = {kIds.inputs[0], Spec("s", DType::kString, {"N"})}};
  LARDER_ASSERT_OK(CopyTable(folder.Write("in.csv", "id,s\n7,aardvark\n8,unmistakable\n9,zebra\n"),
                             folder.PathOf("t.parquet"), both));
  std::string bytes = ReadFile(folder.PathOf("t.parquet")).value();
  bytes[bytes.find("unmistakable")] = 'U';
  const std::string path = folder.Write("t.parquet", bytes);
  EXPECT_THAT(ReadBatches(OpenFileSource(path, both)), StatusIs(absl::StatusCode::kDataLoss));
  EXPECT_THAT(ReadBatches(OpenFileSource(path, kIds)), IsOkAndHolds(ElementsAre("[3] 7 8 9")));
}

}  // namespace
}  // namespace larder
