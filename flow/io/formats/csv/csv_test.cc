#include <algorithm>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/io/formats/csv/csv_reader.h"
#include "flow/io/formats/csv/csv_record.h"

namespace larder {
namespace {

using ::testing::ElementsAre;

// The header and each record as "line:cell/cell", from a file that should have columns a and b.
absl::StatusOr<std::vector<std::string>> Read(std::string_view text) {
  const TempFolder folder;
  const auto score = [](absl::Span<const std::string_view> cells) {
    return static_cast<int>(std::ranges::count(cells, "a") + std::ranges::count(cells, "b"));
  };
  LARDER_ASSIGN_OR_RETURN(CsvReader reader, CsvReader::Open(folder.Write("in.csv", text), score));
  std::vector<std::string> records = {
      absl::StrCat(reader.line(), ":", absl::StrJoin(reader.header(), "/"))};
  while (true) {
    LARDER_ASSIGN_OR_RETURN(const bool found, reader.Next());
    if (!found) return records;
    records.push_back(absl::StrCat(reader.line(), ":", absl::StrJoin(reader.cells(), "/")));
  }
}

TEST(CsvReader, ReadsEachSeparatorAndLineEnding) {
  for (const char* separator : {",", ";", "\t", "|", " ", "   "}) {
    for (const char* end : {"\n", "\r\n", "\r", "\r\r\n"}) {
      EXPECT_THAT(Read(absl::StrCat("a", separator, "b", end, "1", separator, "2", end, "3",
                                    separator, "4")),
                  IsOkAndHolds(ElementsAre("1:a/b", "2:1/2", "3:3/4")));
    }
  }
}

TEST(CsvReader, FindsTheHeaderBelowATitle) {
  EXPECT_THAT(Read("Report, \"draft, b\n\na;x,y,z;b\n1;2;3\n"),
              IsOkAndHolds(ElementsAre("3:a/x,y,z/b", "4:1/2/3")));
}

TEST(CsvReader, SplitsAtSpacesOnlyIfNothingElseFits) {
  EXPECT_THAT(Read("# a b\n 1  \"2 3\" \n"), IsOkAndHolds(ElementsAre("1:a/b", "2:1/2 3")));
  EXPECT_THAT(Read("a and b\na,b\n1 2,3\n"), IsOkAndHolds(ElementsAre("2:a/b", "3:1 2/3")));
}

TEST(CsvReader, TakesTheLikeliestLineWhenNoneNamesAColumn) {
  EXPECT_THAT(Read("\nx;y\n1,5;2,5\n"), IsOkAndHolds(ElementsAre("2:x/y", "3:1,5/2,5")));
  for (const char* title : {"sep=;", "Table 1"}) {
    EXPECT_THAT(Read(absl::StrCat(title, "\nx;y\n1;2\n")),
                IsOkAndHolds(ElementsAre("2:x/y", "3:1/2")));
  }
}

TEST(CsvReader, ReadsQuotes) {
  EXPECT_THAT(Read("\"a\", \"b\" \n\"1,\"\"\r\n\",2\n\"Heat\" (1995),5\"\n"),
              IsOkAndHolds(ElementsAre("1:a/b", "2:1,\"\r\n/2", "4:\"Heat\" (1995)/5\"")));
}

TEST(CsvReader, DoesNotLetStrayQuotesSwallowRecords) {
  EXPECT_THAT(Read("a\tb\nw\t\"Big sale\nx\ty\nz\tdisk 7\"\n"),
              IsRefused("line 2: the quote that opens column 2 closes on line 4"));
  EXPECT_THAT(Read("a,b,c\r\nu1,\"Big,x\r\n\r\nu22,7\",y\r\n"),
              IsRefused("line 2: the quote that opens column 2 closes on line 4"));
  EXPECT_THAT(Read("a,b\n1,\"12 Main St\nSalem 97301, OR\"\n"),
              IsOkAndHolds(ElementsAre("1:a/b", "2:1/12 Main St\nSalem 97301, OR")));
  EXPECT_THAT(Read("a,b,c\n1,9,\"Hi\n12, High St, Ely\"\n"),
              IsOkAndHolds(ElementsAre("1:a/b/c", "2:1/9/Hi\n12, High St, Ely")));
  EXPECT_THAT(Read("a\tb\n1\t\"two\nlines\"\n"),
              IsOkAndHolds(ElementsAre("1:a/b", "2:1/two\nlines")));
}

TEST(CsvReader, SkipsBlankLinesAndTrailingSeparators) {
  EXPECT_THAT(Read("a,b,\n\n1,2,\n \n3,4\n\n"),
              IsOkAndHolds(ElementsAre("1:a/b", "3:1/2", "5:3/4")));
  EXPECT_THAT(Read("a,b\n1,2,\n3,4,\n"), IsOkAndHolds(ElementsAre("1:a/b", "2:1/2", "3:3/4")));
}

TEST(CsvReader, DoesNotTakeAShiftedRecordForATrailingSeparator) {
  EXPECT_THAT(Read("a,b,c\n1,0.5,x\n2,0,5,\n"), IsRefused("line 3: 4 cells where line 2 has 3"));
  EXPECT_THAT(Read("a,b,c\n2,0,5,\n1,0.5,x\n"), IsRefused("line 2: 4 cells where line 3 has 3"));
  EXPECT_THAT(Read("a,b,\n1,2\n3,0,5\n"), IsRefused("line 3: some records fill a column without"));
  EXPECT_THAT(Read("a,b,\n1,2,\n3,4,note\n"), IsOkAndHolds(ElementsAre("1:a/b", "2:1/2", "3:3/4")));
}

TEST(CsvReader, DoesNotSkipWhatMayBeAnEmptyCell) {
  EXPECT_THAT(Read("a\n1,5\n\"\"\n\n"), IsOkAndHolds(ElementsAre("1:a", "2:1,5", "3:")));
  EXPECT_THAT(Read("a\n1\n\n2\n"), IsRefused("line 3: in a file of one column"));
}

TEST(CsvReader, NamesTheBrokenLine) {
  EXPECT_THAT(Read("\n \n"), IsRefused("in.csv: line 1: the file is empty"));
  EXPECT_THAT(Read("a,b\n1,2\n3"),
              IsRefused("line 3: 1 cell, '3', where the header has 2; column 'b'"));
  EXPECT_THAT(Read("a,b\n1,2,3\n"), IsRefused("line 2: 3 cells"));
  EXPECT_THAT(Read("\"a\" \"b\"\n\"1\" 2 3\n"), IsRefused("a column of row names"));
  EXPECT_THAT(Read("a|b\n-+-\n1|2\n"), IsRefused("line 2: this is a table drawn for a terminal"));
  EXPECT_THAT(Read("a,b\n1,\"2\n3,4\n"), IsRefused("line 2: the quote that opens column 2"));
  EXPECT_THAT(Read("a,b\n1,\"2\n3,\"4\"\n"), IsRefused("line 2: the quote that opens column 2"));
}

TEST(CsvReader, HoldsToItsLimits) {
  EXPECT_THAT(Read("a,b\n1,\"" + std::string(kMaxTextRecordBytes, 'x') + "\"\n"),
              IsRefused("line 2: the record is longer than the limit"));
  EXPECT_THAT(Read("a,b\n" + std::string(kMaxColumns, ',')), IsRefused("line 2: more than"));
}

TEST(CsvReader, ReadsBackRandomCellsAcrossBlocks) {
  std::mt19937 random(1);
  std::string text = "a,b\r\n";
  std::vector<std::string> written;
  while (text.size() < 2 << 20) {
    std::vector<std::string> cells(2);
    for (std::string& cell : cells) {
      const size_t letters = random() % 2 == 0 ? 9 : 13;  // Half need no quotes.
      for (size_t n = random() % 150; n > 0; --n) cell += "xxxxxxx ;,\"\r\n"[random() % letters];
      AppendCsvCell(cell, ',', text);
      text += &cell == &cells.back() ? "\r\n" : ",";
    }
    written.push_back(absl::StrJoin(cells, "/"));
  }
  LARDER_ASSERT_OK_AND_ASSIGN(const std::vector<std::string> records, Read(text));
  ASSERT_EQ(records.size(), written.size() + 1);
  for (size_t i = 0; i < written.size(); ++i) {
    ASSERT_EQ(records[i + 1].substr(records[i + 1].find(':') + 1), written[i]);
  }
}

TEST(CsvSplitter, GivesTheSameRecordWhereverTheTextIsCut) {
  const std::string_view text = "1, \"x\"\"y\" ,z\r\r\nnext,line\n";
  for (size_t size = 0; size <= text.size(); ++size) {
    CsvSplitter splitter(',');
    const CsvSplitter::Result result = splitter.Split(text.substr(0, size), /*at_end=*/false);
    if (result == CsvSplitter::Result::kNeedsMoreText && size < text.size()) continue;
    ASSERT_EQ(result, CsvSplitter::Result::kRecord) << size;
    EXPECT_THAT(splitter.cells(), ElementsAre("1", "x\"y", "z"));
    EXPECT_EQ(splitter.byte_count(), text.find("next"));
  }
}

}  // namespace
}  // namespace larder
