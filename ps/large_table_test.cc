// A table far larger than memory. It has a process to itself, whose peak size is checked.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "base/system.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/embeddings.h"
#include "ps/store/file_store.h"
#include "ps/testing/rig.h"

namespace larder::ps {
namespace {

TEST(LargeTable, GivesTheRightRowsOf40GbWithinItsBudget) {
  constexpr int64_t kWidth = 64;
  constexpr int64_t kRowSize = kWidth * sizeof(float);
  constexpr int64_t kRows = 40'000'000'000 / kRowSize;
  constexpr int64_t kBudget = 256 << 20;
  // The file is a hole but for these rows, which lie at its ends, around 2^31 and 2^32 bytes and
  // elements, and at random.
  std::vector<int64_t> marked = {0, kRows - 1};
  for (const int bits : {31, 32, 33, 34})
    marked.insert(marked.end(),
                  {(int64_t{1} << bits) / kRowSize - 1, (int64_t{1} << bits) / kRowSize});
  std::mt19937_64 random(1);
  while (marked.size() < 64) marked.push_back(static_cast<int64_t>(random() % kRows));
  const TempFolder folder;
  const std::string path = folder.Write("table", "");
  const FileDescriptor fd(open(path.c_str(), O_WRONLY));
  for (const int64_t id : marked)
    ASSERT_EQ(pwrite(fd.get(), PatternRows({id}, kWidth).data(), kRowSize, id * kRowSize),
              kRowSize);

  const Rig rig("cpu", std::to_string(kBudget));
  const auto store = OpenFileStore({.name = "large", .rows = kRows, .width = kWidth},
                                   std::make_shared<File>(File::Open(path).value()), 0)
                         .value();
  const auto embeddings = Embeddings::OpenToRead(*rig.cache, {{store}}).value();
  const EmbeddingTable& table = embeddings->table(0);

  // Runs of rows from all over the file, until the cache is full and has evicted many rows. Once it
  // is full, each run is looked up three times, since a row that is seen once evicts nothing.
  std::vector<float> rows;
  while (table.stats().evictions < kBudget / kRowSize / 8) {
    std::vector<int64_t> ids = marked;
    std::vector<float> expected = PatternRows(ids, kWidth);
    const auto first = static_cast<int64_t>(random() % (kRows - 4096));
    for (int64_t id = first; id < first + 4096; ++id) {
      if (std::ranges::find(marked, id) == marked.end()) ids.push_back(id);
    }
    expected.resize(ids.size() * kWidth);
    for (int pass = 0; pass < (table.stats().cache_bytes < kBudget * 0.99 ? 1 : 3); ++pass) {
      rows.assign(expected.size(), -1);
      LARDER_ASSERT_OK(table.Lookup(ids, absl::MakeSpan(rows)));
      ASSERT_EQ(std::memcmp(rows.data(), expected.data(), rows.size() * sizeof(float)), 0);
    }
  }
  RecordProperty("peak_mib", static_cast<int>(PeakResidentBytes() >> 20));
  EXPECT_GT(PeakResidentBytes(), kBudget * 3 / 4);
  EXPECT_LT(PeakResidentBytes(), kBudget + (150 << 20));
}

}  // namespace
}  // namespace larder::ps
