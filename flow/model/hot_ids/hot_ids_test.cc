#include "flow/model/hot_ids/hot_ids.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "base/sha256.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using enum absl::StatusCode;

constexpr char kGoldenPath[] = "flow/model/hot_ids/testdata/format_1.hot_ids";
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

// The plain model of one list: each id's uses.
using Uses = std::map<int64_t, int>;

Uses UsesOf(const HotIds::List& list) {
  Uses uses;
  for (size_t i = 0; i < list.ids.size(); ++i)
    uses[list.ids[i]] = std::max<int>(uses[list.ids[i]], list.uses[i]);
  return uses;
}

// The `count` highest uses.
std::vector<int> Highest(const Uses& uses, size_t count) {
  std::vector<int> highest;
  for (const auto& [id, used] : uses) highest.push_back(used);
  std::ranges::sort(highest, std::greater());
  highest.resize(std::min(count, highest.size()));
  return highest;
}

// The ids are either a dense table's or keys, whose gaps have every length. Two lists share some.
HotIds::List RandomList(std::mt19937_64& random) {
  HotIds::List list;
  const bool is_dense = random() % 2 == 0;
  for (uint64_t count = random() % 200; count > 0; --count) {
    uint64_t id = random() % 300;
    if (!is_dense) id = id % 2 == 0 ? id - 150 : random() >> id % 64;
    list.ids.push_back(static_cast<int64_t>(id));
    list.uses.push_back(random() % (HotIds::kMaxUses + 1));
  }
  return list;
}

HotIds WithList(const HotIds::List& list) {
  HotIds hot;
  hot.Set("t", list);
  return hot;
}

std::string Sealed(std::string_view tables) {
  std::string bytes = std::string("LarderHotIds\x01").append(tables);
  return bytes.append(Sha256Of(bytes).view());
}

TEST(HotIds, ReadsAndWritesTheGoldenFile) {
  HotIds expected;
  expected.Set("items", {{5000, 0, 1, 9, 18}, {3, 15, 0, 7, 1}});
  expected.Set("rank/unused", {});
  expected.Set("rank/users", {{-1, kLowest, 42}, {2, 9, 14}});
  LARDER_ASSERT_OK_AND_ASSIGN(const HotIds golden, HotIds::Load(kGoldenPath));
  EXPECT_EQ(golden, expected);
  EXPECT_THAT(golden.Get("rank/users").ids, ElementsAre(42, kLowest, -1));
  EXPECT_THAT(ReadFile(kGoldenPath), IsOkAndHolds(expected.Serialize()));
}

TEST(HotIds, RandomListsBehaveLikeMaps) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 300; ++round) {
    const HotIds::List list = RandomList(random);
    const Uses plain = UsesOf(list);
    LARDER_ASSERT_OK_AND_ASSIGN(HotIds hot, HotIds::Parse(WithList(list).Serialize()));
    ASSERT_EQ(UsesOf(hot.Get("t")), plain);
    ASSERT_EQ(hot.size(), plain.size());

    const size_t room = random() % 200;
    hot.KeepMostUsed(static_cast<int64_t>(room));
    const Uses kept = UsesOf(hot.Get("t"));
    ASSERT_TRUE(std::ranges::includes(plain, kept));
    ASSERT_EQ(Highest(kept, kept.size()), Highest(plain, room));
  }
}

TEST(HotIds, ToppingUpKeepsAllNewIdsAndTheMostUsedOldIds) {
  std::mt19937_64 random(2);
  for (int round = 0; round < 300; ++round) {
    HotIds hot = WithList(RandomList(random));
    const HotIds older = WithList(RandomList(random));
    Uses newer = UsesOf(hot.Get("t"));
    Uses only_older;
    for (const auto& [id, uses] : UsesOf(older.Get("t"))) {
      int& aged = newer.contains(id) ? newer[id] : only_older[id];
      aged = std::max(aged, uses - 1);
    }
    const int64_t room = std::max<int64_t>(older.size() - hot.size(), 0);

    hot.TopUpFrom(older);
    Uses added = UsesOf(hot.Get("t"));
    ASSERT_TRUE(std::ranges::includes(added, newer));
    std::erase_if(added, [&](const auto& entry) { return newer.contains(entry.first); });
    ASSERT_TRUE(std::ranges::includes(only_older, added));
    ASSERT_EQ(Highest(added, added.size()), Highest(only_older, room));
  }
}

TEST(HotIds, TablesAreToppedUpAndCutSeparately) {
  HotIds older;
  older.Set("gone", {{1}, {1}});
  older.Set("large", {{1, 2, 3, 4}, {2, 3, 4, 5}});
  HotIds hot;
  hot.Set("large", {});
  hot.Set("small", {{1, 2}, {200, 14}});
  hot.TopUpFrom(older);
  EXPECT_THAT(hot.tables(), ElementsAre("large", "small"));
  hot.KeepMostUsed(3);
  EXPECT_THAT(hot.Get("large").ids, ElementsAre(3, 4));
  EXPECT_EQ(UsesOf(hot.Get("small")), (Uses{{1, HotIds::kMaxUses}}));
  EXPECT_THAT(hot.Get("gone").ids, IsEmpty());
}

TEST(HotIds, TakesLittleMoreThanAByteForAnIdOfADenseTable) {
  HotIds::List tenth;
  std::mt19937_64 random(3);
  for (int64_t id = 0; id < 100'000; ++id) {
    if (random() % 10 == 0) tenth.ids.push_back(id);
  }
  tenth.uses.resize(tenth.ids.size());
  EXPECT_LT(WithList(tenth).Serialize().size(), tenth.ids.size() * 3 / 2);
}

TEST(HotIds, RefusesEveryTruncationAndFlippedBit) {
  const std::string sound = ReadFile(kGoldenPath).value();
  const size_t version_at = sound.find('\x01');
  for (size_t i = 0; i < sound.size(); ++i) {
    EXPECT_THAT(HotIds::Parse(sound.substr(0, i)), StatusIs(kDataLoss));
    for (int bit = 0; bit < 8; ++bit) {
      std::string flipped = sound;
      flipped[i] = static_cast<char>(flipped[i] ^ 1 << bit);
      EXPECT_THAT(HotIds::Parse(flipped), StatusIs(i == version_at ? kUnimplemented : kDataLoss));
    }
  }
}

TEST(HotIds, RefusesBadListsThatHaveATrueChecksum) {
  LARDER_EXPECT_OK(HotIds::Parse(Sealed("\x01t\x0a\xf0\xff\xff\xff\xff\xff\xff\xff\xff\x1f")));
  for (const std::string_view tables : {
           "\x01t",                                                  // No list.
           "\x01t\xff\xff\xff\xff\x0f",                              // A list beyond the file.
           "\x01t\x01\x80",                                          // Half an entry.
           "\x01t\x01\x01\x01t\x01\x02",                             // A table twice.
           "\x01t\x0a\xf0\xff\xff\xff\xff\xff\xff\xff\xff\x3f",      // A gap of 65 bits.
           "\x01t\x0b\xf0\xff\xff\xff\xff\xff\xff\xff\xff\x1f\x01",  // An id after the last.
       }) {
    EXPECT_THAT(HotIds::Parse(Sealed(tables)), StatusIs(kDataLoss));
  }
}

TEST(HotIds, FilesArePrivateAndErrorsNameThem) {
  const TempFolder folder;
  const std::string path = folder.PathOf("ids");
  EXPECT_THAT(HotIds::Load(path), StatusIs(kNotFound));
  folder.Write("ids", "something else");
  chmod(path.c_str(), 0666);
  EXPECT_THAT(HotIds::Load(path), StatusIs(kDataLoss, HasSubstr(path)));

  const HotIds hot = WithList({{7}, {1}});
  LARDER_ASSERT_OK(hot.Save(path));
  EXPECT_THAT(HotIds::Load(path), IsOkAndHolds(hot));
  struct stat info{};
  ASSERT_EQ(stat(path.c_str(), &info), 0);
  EXPECT_EQ(info.st_mode & 0777, 0600);

  ASSERT_EQ(mkfifo(folder.PathOf("pipe").c_str(), 0600), 0);
  EXPECT_THAT(HotIds::Load(folder.PathOf("pipe")), StatusIs(kInvalidArgument));
}

}  // namespace
}  // namespace larder
