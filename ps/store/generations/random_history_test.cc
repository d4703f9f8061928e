// Random imports, updates, compactions, drops and pins, against plain maps.

#include <array>
#include <limits>
#include <random>
#include <set>

#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/store/update.h"
#include "ps/testing/changes.h"
#include "ps/testing/every_store.h"

namespace larder::ps {
namespace {

constexpr size_t kTables = 2;
using Ids = std::set<int64_t>;

struct PlainGeneration {
  Generation generation;
  std::array<Records, kTables> rows;
  std::array<Ids, kTables> changed;
  bool dropped = false;
  // Opened when it was published.
  std::vector<std::shared_ptr<RowStore>> reader;
};

class RandomHistory : public ::testing::TestWithParam<std::tuple<ServerKind, int>> {
 protected:
  RandomHistory() {
    for (int64_t id = 0; id < 30; ++id) ids_[0].push_back(id);
    ids_[1] = {std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max(), -1, 0};
    while (ids_[1].size() < 60) ids_[1].push_back(static_cast<int64_t>(random_()));
  }

  bool OneIn(uint64_t n) { return random_() % n == 0; }

  std::string RandomRecord(size_t table) {
    std::string record(schemas_[table].record_size(), '\0');
    for (char& byte : record) byte = static_cast<char>(random_());
    return record;
  }

  std::vector<int64_t> Listed() const {
    std::vector<int64_t> numbers;
    for (const auto& [number, plain] : history_) {
      if (!plain.dropped) numbers.push_back(number);
    }
    return numbers;
  }

  int64_t AnyListed() {
    const std::vector<int64_t> numbers = Listed();
    return numbers[random_() % numbers.size()];
  }

  void Remember(const absl::StatusOr<Generation>& published, PlainGeneration plain) {
    LARDER_ASSERT_OK_AND_ASSIGN(plain.generation, published);
    LARDER_ASSERT_OK_AND_ASSIGN(plain.reader, reader_.OpenTables(plain.generation));
    ExpectRows(plain);
    history_[published->number] = std::move(plain);
  }

  // Mostly the newest. Otherwise any, which is pinned so that its child may leave out the rest.
  int64_t PickParent(uint64_t rarity) {
    if (!OneIn(rarity)) return Listed().back();
    pinned_ = AnyListed();
    LARDER_EXPECT_OK(writer_.Pin("default", pinned_));
    return pinned_;
  }

  void ImportSome() {
    PlainGeneration plain;
    for (size_t table = 0; table < kTables; ++table) {
      for (const int64_t id : ids_[table]) {
        if (table == 0 || OneIn(2)) plain.rows[table][id] = RandomRecord(table);
      }
    }
    Remember(
        Import(writer_, {},
               {SourceOf(schemas_[0], {plain.rows[0]}), SourceOf(schemas_[1], {plain.rows[1]})}),
        plain);
  }

  void UpdateSome() {
    const int64_t parent = PickParent(8);
    UpdateSpec spec{.parent = pinned_ != 0 || OneIn(2) ? parent : 0};
    PlainGeneration plain{.rows = history_[parent].rows};
    for (size_t table = 0; table < kTables; ++table) {
      if (OneIn(3)) continue;
      Records upserts;
      std::vector<int64_t> deletes;
      const uint64_t rarity = 2 + random_() % 20;
      for (const int64_t id : ids_[table]) {
        if (!OneIn(rarity)) continue;
        plain.changed[table].insert(id);
        if (schemas_[table].keyed && OneIn(3)) {
          deletes.push_back(id);
          plain.rows[table].erase(id);
        } else {
          plain.rows[table][id] = upserts[id] = RandomRecord(table);
        }
      }
      spec.tables.push_back(ChangesOf(schemas_[table].name, upserts, deletes));
      if (OneIn(4)) spec.tables.back().expected_ids = 0;
    }
    Remember(Update(writer_, spec), plain);
  }

  void CompactOne() {
    const int64_t parent = PickParent(2);
    if (history_[parent].generation.layer_count() == 0) return;
    Remember(Compact(writer_, "default", parent), {.rows = history_[parent].rows});
  }

  // The newest may have to stay, to keep readers from a generation that was rolled back.
  void DropOne() {
    if (Listed().size() == 1) return;
    const int64_t number = AnyListed();
    const absl::Status status = writer_.Drop("default", number);
    if (number == Listed().back() && absl::IsFailedPrecondition(status)) return;
    history_[number].dropped = number != pinned_;
    EXPECT_EQ(status.ok(), number != pinned_);
  }

  void Unpin() {
    LARDER_EXPECT_OK(writer_.Pin("default", Listed().back()));
    LARDER_EXPECT_OK(writer_.Unpin("default"));
    pinned_ = 0;
  }

  void MovePin() {
    if (OneIn(2)) return Unpin();
    pinned_ = AnyListed();
    LARDER_EXPECT_OK(writer_.Pin("default", pinned_));
  }

  // Only a dropped generation may fail to be read, and none may give other rows.
  void ExpectRows(const PlainGeneration& plain) const {
    SCOPED_TRACE(plain.generation.name());
    for (size_t table = 0; table < kTables; ++table) {
      RowStore& rows = *plain.reader[table];
      EXPECT_EQ(rows.schema().rows, std::ssize(plain.rows[table]));
      for (const auto& read : {ReadRecords(rows, ids_[table]), ScanRecords(rows)}) {
        if (plain.dropped && absl::IsUnavailable(read.status())) continue;
        EXPECT_THAT(read, IsOkAndHolds(plain.rows[table]));
      }
    }
  }

  void ExpectList() const {
    std::vector<Generation> expected;
    for (const int64_t number : Listed())
      expected.emplace_back(history_.at(number).generation).pinned = number == pinned_;
    EXPECT_THAT(reader_.List("default"), IsOkAndHolds(expected));
  }

  // The ids that were changed between the two and their common ancestor. nullopt if they have none,
  // or something on the way was dropped.
  std::optional<Ids> ExactChanges(int64_t a, int64_t b, size_t table) const {
    const int64_t earlier = std::min(a, b);
    Ids ids;
    for (; a != 0 && b != 0; a = history_.at(a).generation.parent) {
      if (a < b) std::swap(a, b);
      if (history_.at(a).dropped && (a != b || a != earlier)) break;
      if (a == b) return ids;
      ids.insert(history_.at(a).changed[table].begin(), history_.at(a).changed[table].end());
    }
    return std::nullopt;
  }

  void ExpectChangedIds(const PlainGeneration& from, const PlainGeneration& to) const {
    SCOPED_TRACE(from.generation.name() + " to " + to.generation.name());
    LARDER_ASSERT_OK_AND_ASSIGN(const auto changed,
                                ChangedIds(reader_, from.generation, to.generation, 90));
    for (size_t table = 0; table < kTables; ++table) {
      const std::optional<std::vector<int64_t>>& ids = changed[table];
      if (const auto exact = ExactChanges(from.generation.number, to.generation.number, table)) {
        EXPECT_THAT(ids, ::testing::Optional(::testing::ElementsAreArray(*exact)));
      }
      if (!ids) continue;
      Records before = from.rows[table];
      Records after = to.rows[table];
      for (const int64_t id : *ids) before[id] = after[id] = "";
      EXPECT_EQ(before, after);
    }
  }

  const PlainGeneration& AnyEver() {
    return std::next(history_.begin(), static_cast<int>(random_() % history_.size()))->second;
  }

  const std::array<TableSchema, kTables> schemas_ = {
      TableSchema{.name = "dense", .rows = 30, .width = 3, .type = DType::kFloat16},
      TableSchema{.name = "keyed", .width = 2, .keyed = true, .state_width = 1}};
  std::mt19937_64 random_{static_cast<uint64_t>(std::get<1>(GetParam()))};
  const TestStore place_{std::get<0>(GetParam())};
  const Store writer_ = place_.Open();
  const Store reader_ = place_.Open();
  std::array<std::vector<int64_t>, kTables> ids_;
  std::map<int64_t, PlainGeneration> history_;
  int64_t pinned_ = 0;
};

INSTANTIATE_TEST_SUITE_P(All, RandomHistory,
                         ::testing::Values(std::tuple(ServerKind::kRocksDb, 1),
                                           std::tuple(ServerKind::kValkey, 2),
                                           std::tuple(ServerKind::kValkey, 3)));

TEST_P(RandomHistory, AgreesWithPlainMaps) {
  ImportSome();
  // RocksDB's steps mostly wait for the disk.
  const int steps = std::get<0>(GetParam()) == ServerKind::kRocksDb ? 45 : 120;
  for (int step = 0; step < steps && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    if (OneIn(60)) {
      ImportSome();
    } else if (OneIn(16)) {
      CompactOne();
    } else if (OneIn(10)) {
      MovePin();
    } else if (OneIn(4)) {
      DropOne();
    } else {
      UpdateSome();
    }
    ExpectList();
    ExpectRows(AnyEver());
    const PlainGeneration& some = AnyEver();
    ExpectChangedIds(some, history_[Listed().back()]);
    ExpectChangedIds(some, history_[AnyListed()]);
  }
  EXPECT_TRUE(std::ranges::any_of(history_, [](const auto& entry) {
    const Generation& each = entry.second.generation;
    return each.layer_count() > 0 && each.beneath.back().number != each.parent;
  })) << "no update was folded";

  // Nothing outlives the last generation.
  Unpin();
  for (const int64_t number : Listed()) LARDER_ASSERT_OK(writer_.Drop("default", number));
  for (const auto& [number, plain] : history_)
    EXPECT_THAT(ScanRecords(*plain.reader[0]), StatusIs(absl::StatusCode::kUnavailable)) << number;
}

}  // namespace
}  // namespace larder::ps
