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
  EXPECT_EQ(Location::ForInput(folder.path())->kind, FileKind::kNpyFolder);
  EXPECT_EQ(Location::ForInput(folder.Write("x.NPY", ""))->kind, FileKind::kNpyFile);
  EXPECT_EQ(Location::ForInput(folder.Write("x", ""))->kind, FileKind::kText);
  EXPECT_EQ(Location::ForInput("-")->kind, FileKind::kText);
  EXPECT_THAT(Location::ForInput(folder.PathOf("y")), StatusIs(absl::StatusCode::kNotFound));
}

TEST(Location, TellsOutputsApart) {
  const TempFolder folder;
  folder.Write("folder.csv/file", "");
  const auto kind = [&](const char* name, FileKind input) {
    return Location::ForOutput(folder.PathOf(name), input)->kind;
  };
  for (const FileKind input : {FileKind::kText, FileKind::kNpyFolder}) {
    EXPECT_EQ(kind("new.CSV", input), FileKind::kText);
    EXPECT_EQ(kind("folder.csv/file", input), FileKind::kText);
    EXPECT_EQ(kind("new.npy", input), FileKind::kNpyFile);
    EXPECT_EQ(kind("new", input), FileKind::kNpyFolder);
    EXPECT_EQ(kind("new.csv/", input), FileKind::kNpyFolder);
    EXPECT_EQ(kind("folder.csv", input), FileKind::kNpyFolder);
    EXPECT_EQ(kind("new.v2", input), input);
    EXPECT_EQ(Location::ForOutput("-", input)->kind, FileKind::kText);
  }
  EXPECT_THAT(Location::ForOutput("out.parquet", FileKind::kText),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("does not write .parquet")));
}

TEST(Location, TakesATextFormatFromTheFlagOrElseTheName) {
  const auto format = [](const char* path, std::optional<TextFormat> flag = std::nullopt) {
    const Location output = Location::ForOutput(path, FileKind::kNpyFolder, flag).value();
    EXPECT_EQ(output.kind, FileKind::kText) << path;
    return output.format;
  };
  EXPECT_EQ(format("-"), TextFormat::kCsv);
  EXPECT_EQ(format("a.TSV"), TextFormat::kTsv);
  EXPECT_EQ(format("a.jsonl"), TextFormat::kJsonLines);
  EXPECT_EQ(format("a.ndjson"), TextFormat::kJsonLines);
  for (const char* path : {"-", "a", "a.csv", "a.json"}) {
    EXPECT_EQ(format(path, TextFormat::kJsonLines), TextFormat::kJsonLines);
  }
  EXPECT_THAT(Location::ForOutput("a/", FileKind::kText, TextFormat::kCsv),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("is for text")));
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
  EXPECT_THAT(OpenSource(file, two, {.keep = {"a"}}).status(), refused("need CSV or JSON input"));
  EXPECT_THAT(CreateSink(file, two, {"a"}).status(), refused("needs a text output"));
}

}  // namespace
}  // namespace larder
