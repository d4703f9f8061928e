#include "flow/io/batches/open.h"

#include <optional>
#include <string>

#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"

namespace larder {
namespace {

using ::testing::HasSubstr;

TEST(Location, TellsInputsApart) {
  const TempFolder folder;
  EXPECT_THAT(Location::ForInput(folder.path()), StatusIs(absl::StatusCode::kNotFound));
  EXPECT_EQ(Location::ForInput(folder.Write("x.NPY", ""))->kind, FileKind::kNpyFile);
  EXPECT_EQ(Location::ForInput(folder.path())->kind, FileKind::kNpyFolder);
  EXPECT_THAT(Location::ForInput({folder.path(), "-"}), IsRefused("one of several inputs"));
  EXPECT_EQ(Location::ForInput(folder.Write("x", ""))->kind, FileKind::kTable);
  EXPECT_EQ(Location::ForInput("-")->kind, FileKind::kTable);
  EXPECT_THAT(Location::ForInput(folder.PathOf("y")), StatusIs(absl::StatusCode::kNotFound));
}

TEST(Location, TellsOutputsApart) {
  const TempFolder folder;
  folder.Write("folder.csv/file", "");
  const auto kind = [&](const char* name, FileKind input) {
    return Location::ForOutput(folder.PathOf(name), input)->kind;
  };
  for (const FileKind input : {FileKind::kTable, FileKind::kNpyFolder}) {
    EXPECT_EQ(kind("new.CSV", input), FileKind::kTable);
    EXPECT_EQ(kind("folder.csv/file", input), FileKind::kTable);
    EXPECT_EQ(kind("new.npy", input), FileKind::kNpyFile);
    EXPECT_EQ(kind("new", input), FileKind::kNpyFolder);
    EXPECT_EQ(kind("new.csv/", input), FileKind::kNpyFolder);
    EXPECT_EQ(kind("folder.csv", input), FileKind::kNpyFolder);
    EXPECT_EQ(kind("new.v2", input), input);
    EXPECT_EQ(Location::ForOutput("-", input)->kind, FileKind::kTable);
  }
  EXPECT_THAT(Location::ForOutput("out.orc", FileKind::kTable),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("does not write .orc")));
  EXPECT_THAT(Location::ForOutput("out.parquet.gz", FileKind::kTable), IsRefused("only CSV"));
}

TEST(Location, TakesAFormatFromTheFlagOrElseTheName) {
  const auto format = [](const char* path, std::optional<TableFormat> flag = std::nullopt) {
    const Location output = Location::ForOutput(path, FileKind::kNpyFolder, flag).value();
    EXPECT_EQ(output.kind, FileKind::kTable) << path;
    return output.format;
  };
  EXPECT_EQ(format("-"), TableFormat::kCsv);
  EXPECT_EQ(format("a.TSV"), TableFormat::kTsv);
  EXPECT_EQ(format("a.jsonl"), TableFormat::kJsonLines);
  EXPECT_EQ(format("a.ndjson"), TableFormat::kJsonLines);
  EXPECT_EQ(format("a.tsv.zst"), TableFormat::kTsv);
  EXPECT_EQ(format("a.feather"), TableFormat::kArrowFile);
  for (const char* path : {"-", "a", "a.csv", "a.json"}) {
    EXPECT_EQ(format(path, TableFormat::kJsonLines), TableFormat::kJsonLines);
  }
  EXPECT_THAT(Location::ForOutput("a/", FileKind::kTable, TableFormat::kCsv),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("is for a table")));
}

TEST(Open, RefusesWhatArraysCannotDo) {
  const Signature two = {.inputs = {{.name = "a"}, {.name = "b"}},
                         .outputs = {{.name = "c"}, {.name = "d"}}};
  const Location file = {"x.npy", FileKind::kNpyFile};
  const auto refused = [](const char* message) {
    return StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(message));
  };
  EXPECT_THAT(OpenSource(file, two, {}).status(), refused("has 2 inputs"));
  EXPECT_THAT(CreateSink(file, two, {}).status(), refused("has 2 outputs"));
  EXPECT_THAT(OpenSource(file, two, {.keep = {"a"}}).status(), refused("has no columns"));
  EXPECT_THAT(CreateSink(file, two, {{.name = "a"}}).status(), refused("needs a table"));
}

}  // namespace
}  // namespace larder
