// Placeholders, rules for ids, and models that follow a store.

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <limits>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/model/import_tables.h"
#include "flow/model/tables/ownership.h"
#include "flow/model/testing/model_fixture.h"
#include "ps/store/rocksdb/backend.h"
#include "ps/store/update.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Code = absl::StatusCode;
using Ids = std::vector<int64_t>;
// Tables of width 1, with whole numbers, so that every sum is exact.
using Rows = std::map<int64_t, float>;

constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();

// A row of `users` for each id, and the sum of the rows of `items` in each bag.
constexpr std::string_view kModel = R"(
    m (int64[N] user, int64[V] item, int64[N] starts) => (float[N, 1] u, float[N, 1] bags)
      <int64[1] zero = {0}, int64[1] one = {1}, int64[1] last = {9223372036854775807}> {
      u = Gather(users, user)
      count = Shape(item)
      bounds = Concat<axis = 0>(starts, count)
      ends = Slice(bounds, one, last)
      trips = Size(ends)
      bags = Loop(trips, "") <body = bag (int64 i, bool go) => (bool more, row) {
        from = Gather(bounds, i)
        to = Gather(ends, i)
        start = Unsqueeze(from, zero)
        end = Unsqueeze(to, zero)
        own = Slice(item, start, end)
        found = Gather(items, own)
        row = ReduceSum<keepdims = 0>(found, zero)
        more = Identity(go)
      }>
    })";

std::vector<ps::RowRef> RefsTo(Rows& rows) {
  std::vector<ps::RowRef> refs;
  for (auto& [id, value] : rows) refs.push_back({id, reinterpret_cast<std::byte*>(&value)});
  return refs;
}

Tensor Vector(const Ids& ids) { return Tensor::Of<int64_t>({std::ssize(ids)}, ids); }

// The user's row, and then the bag's sum.
absl::StatusOr<std::vector<float>> Score(const Model& model, int64_t user, const Ids& items,
                                         std::vector<int64_t>* generations = nullptr) {
  const auto outputs =
      model.Run({Vector({user}), Vector(items), Vector({0})}, {.generations = generations});
  if (!outputs.ok()) return outputs.status();
  return std::vector{FloatsOf((*outputs)[0])[0], FloatsOf((*outputs)[1])[0]};
}

class LiveTables : public ModelFixture {
 protected:
  // `users` is dense, and `items` keyed.
  int64_t Import(Rows users, Rows items, ps::GenerationSpec spec = {}) {
    spec.tables = {{.name = "u", .rows = std::ssize(users), .width = 1},
                   {.name = "i", .rows = std::ssize(items), .width = 1, .keyed = true}};
    ps::Draft draft = store_.Begin(spec).value();
    LARDER_EXPECT_OK(draft.tables()->tables()[0]->Write(RefsTo(users)));
    LARDER_EXPECT_OK(draft.tables()->tables()[1]->Write(RefsTo(items)));
    LARDER_EXPECT_OK(draft.Publish());
    return draft.generation().number;
  }

  int64_t Update(Rows users, Rows items, const Ids& deletes = {}) {
    const auto upserts = [](Rows& rows) {
      return [&rows](ps::RowStore::Visit visit) { return visit(RefsTo(rows)); };
    };
    const auto remove = [&](ps::TableChanges::VisitIds visit) { return visit(deletes); };
    return ps::Update(store_, {.tables = {{"u", upserts(users)}, {"i", upserts(items), remove}}})
        .value()
        .number;
  }

  void Configure(std::string_view users, std::string_view items) const {
    std::ofstream(folder_.PathOf("larder.txtpb"))
        << "store: 'rocksdb:store' table { name: 'users' alias: 'u' " << users
        << " } table { name: 'items' alias: 'i' " << items << " }";
  }

  absl::StatusOr<std::shared_ptr<const Model>> Load(LoadOptions load = {.follow_updates = true},
                                                    RuntimeOptions options = {}) {
    options.store_backends = {ps::RocksDbBackend()};
    options.cache_dir = folder_.PathOf("cache");
    runtime_ = NewRuntime(std::move(options));
    return runtime_->Load(path_, load);
  }

  void SetUp() override {
    Import({{0, 1}, {1, 2}, {2, 3}}, {{kLeast, 10}, {kLeast + 1, 20}, {-1, 40}, {7, 80}});
    Configure("", "");
  }

  const Initializers stand_ins_ = {{"users", Tensor::Of<float>({1, 1}, {-1})},
                                   {"items", Tensor::Of<float>({2, 1}, {-2, -3})}};
  std::string path_ = Write(kModel, stand_ins_);
  const ps::Store store_ = ps::Store::Open("rocksdb:" + folder_.PathOf("store"),
                                           {ps::RocksDbBackend()}, {.create = true})
                               .value();
  std::unique_ptr<Runtime> runtime_;
};

TEST_F(LiveTables, TakesIdsAndSizesFromTheStore) {
  const auto model = Load().value();
  EXPECT_THAT(Score(*model, 2, {kLeast, -1, 7}), IsOkAndHolds(ElementsAre(3, 130)));
  EXPECT_THAT(Score(*model, -3, {}), IsOkAndHolds(ElementsAre(1, 0)));
  // An id before the first bag is in none, and no key is mistaken for the mark that it gets.
  const auto outputs = model->Run({Vector({0}), Vector({5, kLeast, kLeast + 1}), Vector({1})});
  EXPECT_THAT(FloatsOf(outputs.value()[1]), ElementsAre(30));

  const std::vector<TableReport> tables = model->Tables();
  EXPECT_EQ(tables[0].rows, 3);
  EXPECT_EQ(tables[0].wraps, 1);
  EXPECT_EQ(tables[1].rows, 4);
  EXPECT_EQ(tables[1].alias, "i");
  EXPECT_EQ(tables[1].wraps, 0);
  EXPECT_FALSE(model->signature().inputs[0].holds_keys);
  EXPECT_TRUE(model->signature().inputs[1].holds_keys);
}

TEST_F(LiveTables, NamesTheTableIdAndRowOfAnUnknownIdOnEveryDevice) {
  Configure("wrap_negative_ids: false", "");
  for (const char* device : {"cpu", "sim:0", "sim:0,sim:1"}) {
    const auto model = Load({}, {.device = device}).value();
    const absl::Status status =
        model->Run({Vector({0, 0}), Vector({7, 7, -2}), Vector({0, 1})}, {.first_row = 10})
            .status();
    EXPECT_THAT(status, StatusIs(Code::kOutOfRange,
                                 "id -2 (18446744073709551614 unsigned) is not "
                                 "in table 'items', in input row 11"));
    EXPECT_EQ(BlamedRow(status), 1);
    EXPECT_THAT(Score(*model, -1, {}), StatusIs(Code::kOutOfRange, HasSubstr("id -1 is out of")));
    for (const TableReport& table : model->Tables()) {
      EXPECT_EQ(table.unknown_ids, 1) << table.name;
      EXPECT_EQ(table.substitutes, 0);
    }
  }
}

TEST_F(LiveTables, CountsEachSubstituteAndTakesItIntoAMean) {
  path_ = Write(R"(m (int64[N] user, int64[N, 2] item) => (float[N, 1] u, float[N, 1] mean)
                     <int64[1] axes = {1}> {
                     u = Gather(users, user)
                     rows = Gather(items, item)
                     mean = ReduceMean<keepdims = 0>(rows, axes) })",
                stand_ins_);
  Configure("unknown_ids: ROW substitute_id: 1", "unknown_ids: ZEROS");
  const auto model = Load().value();
  for (int run = 1; run <= 2; ++run) {
    const auto outputs =
        model->Run({Vector({kLeast, -1}), Tensor::Of<int64_t>({2, 2}, {7, 8, 8, 9})}).value();
    EXPECT_THAT(FloatsOf(outputs[0]), ElementsAre(2, 3));
    EXPECT_THAT(FloatsOf(outputs[1]), ElementsAre(40, 0));
    EXPECT_EQ(model->Tables()[0].substitutes, run);
    EXPECT_EQ(model->Tables()[1].substitutes, 3 * run);
  }
}

TEST_F(LiveTables, RefusesAConfigThatDoesNotFit) {
  const auto expect_refused = [&](Code code, const std::string& cause) {
    EXPECT_THAT(Load(), StatusIs(code, HasSubstr(cause)));
  };
  Configure("ids: KEYED", "");
  expect_refused(Code::kFailedPrecondition, "'u' is dense, but the config says KEYED");
  Configure("", "wrap_negative_ids: true");
  expect_refused(Code::kFailedPrecondition, "'i' is keyed, but the config says that ids wrap");
  Configure("", "unknown_ids: ROW substitute_id: 8");
  expect_refused(Code::kInvalidArgument, "'items' has no row 8");
  Configure("", "} table { name: 'itemz'");
  expect_refused(Code::kInvalidArgument,
                 "'itemz' is not among the model's matrices (items, users)");
  Configure("store_namespace: 'other'", "");
  expect_refused(Code::kNotFound, "default/1 is in another namespace");

  Configure("", "");
  path_ = Write(kModel, {{"users", RandomFloats({1, 1}, 1)}, {"items", RandomFloats({1, 2}, 2)}});
  expect_refused(Code::kFailedPrecondition, "the width of its placeholder");
  path_ = Write(R"(m (int64[N] id) => (float[N, 1] y, float[1, 1] all) {
                     a = Gather(users, id)  b = Gather(items, id)  y = Add(a, b)
                     all = ReduceSum(items) })",
                stand_ins_);
  expect_refused(Code::kInvalidArgument, "reads all of it");
}

TEST_F(LiveTables, GivesTheGraphADenseTablesSizeButNotAKeyedOnes) {
  const auto write = [&](std::string_view table) {
    path_ = Write(absl::StrCat("m (int64[N] id) => (float[N, 1] y) { rows = Shape<end = 1>(", table,
                               R"()  slot = Mod(id, rows)  a = Gather(users, slot)
                                  b = Gather(items, id)  y = Add(a, b) })"),
                  stand_ins_);
  };
  write("users");
  EXPECT_THAT(FloatsOf(Load().value()->Run({Vector({7})}).value()[0]), ElementsAre(82));
  write("items");
  EXPECT_THAT(Load(), StatusIs(Code::kInvalidArgument, HasSubstr("number of rows of 'items'")));
}

TEST_F(LiveTables, KeepsTheBitsOfUint64Ids) {
  path_ = Write(R"(m (int64[N] user, uint64[N] hash) => (float[N, 1] u, float[N, 1] y) {
                     u = Gather(users, user)  id = Cast<to = 7>(hash)  y = Gather(items, id) })",
                stand_ins_);
  const Tensor hashes = Tensor::Allocate(DType::kUint64, {2}).value();
  std::ranges::copy(std::array{~uint64_t{0}, (uint64_t{1} << 63) + 1},
                    static_cast<uint64_t*>(hashes.data()));
  EXPECT_THAT(FloatsOf(Load().value()->Run({Vector({0, 0}), hashes}).value()[1]),
              ElementsAre(40, 20));
}

TEST_F(LiveTables, PassesOverTheGenerationsOfOtherWeights) {
  const WeightsIdentity own = IdentifyModel(path_).value();
  ps::GenerationSpec others = {.fingerprint = "other weights"};
  Import({{0, 5}}, {{7, 6}}, others);
  EXPECT_EQ(Load().value()->Generations()[0].number, 1);
  Import({{0, 5}}, {{7, 6}}, {.fingerprint = own.fingerprint, .notes = own.notes});
  EXPECT_EQ(Load().value()->Generations()[0].number, 3);
  AddOwner(own.fingerprint, own.notes.at(ps::kWeightsDigestNote), others.notes);
  Import({{0, 5}}, {{7, 6}}, others);
  EXPECT_EQ(Load().value()->Generations()[0].number, 4);
  Import({{0, 5}}, {{7, 6}});  // Nobody's, now that these weights have rows of their own.
  EXPECT_EQ(Load().value()->Generations()[0].number, 4);
  EXPECT_EQ(Load({.generation = 2}).value()->Generations()[0].number, 2);
  const auto model = Load().value();
  for (const int64_t own_generation : {3, 4})
    LARDER_ASSERT_OK(store_.Drop("default", own_generation));
  EXPECT_THAT(model->Refresh(), StatusIs(Code::kNotFound, HasSubstr("only rows of its own")));
  std::ofstream(folder_.PathOf("larder.txtpb"), std::ios::app) << " own_rows_only: true";
  EXPECT_THAT(Load(), StatusIs(Code::kNotFound, HasSubstr("only rows of its own")));
  EXPECT_THAT(ImportTables(path_, store_),
              StatusIs(Code::kFailedPrecondition, HasSubstr("placeholders")));
}

TEST_F(LiveTables, ReadsOneGenerationFromEachNamespace) {
  Import({{0, 5}}, {{7, 6}}, {.store_namespace = "other"});
  Configure("store_namespace: 'other'", "");
  const auto model = Load().value();
  Update({{0, 100}}, {{7, 9}});
  EXPECT_THAT(model->Refresh(), IsOkAndHolds(true));
  Ids generations;
  EXPECT_THAT(Score(*model, 0, {7}, &generations), IsOkAndHolds(ElementsAre(5, 9)));
  EXPECT_THAT(generations, ElementsAre(1, 2));
  EXPECT_THAT(model->Generations()[0].tables, ElementsAre("users"));
}

TEST_F(LiveTables, TakesANumberOnlyWhereItWasMeant) {
  Import({{0, 5}}, {{7, 6}}, {.store_namespace = "other"});
  Configure("generation: 1", "");
  EXPECT_THAT(Load({.store_namespace = "other"}),
              StatusIs(Code::kInvalidArgument, HasSubstr("another store or namespace")));
  Configure("store: 'rocksdb:./store/'", "");
  EXPECT_EQ(Load().value()->Generations().size(), 1);
}

TEST_F(LiveTables, WarnsOnceOfEachGenerationThatWasLikelyMeantForIt) {
  std::vector<std::string> warnings;
  const auto model = Load({.follow_updates = true},
                          {.warn = [&](std::string_view text) { warnings.emplace_back(text); }})
                         .value();
  LARDER_ASSERT_OK(
      store_.Begin({.tables = {{.name = "i", .width = 1, .keyed = true}}}).value().Publish());
  for (int poll = 0; poll < 2; ++poll) EXPECT_THAT(model->Refresh(), IsOkAndHolds(false));
  EXPECT_THAT(warnings,
              ElementsAre(HasSubstr("default/2 is passed over, because it has no table 'u'")));
  const WeightsIdentity own = IdentifyModel(path_).value();
  Import({{0, 5}, {1, 0}, {2, 0}}, {{7, 6}}, {.fingerprint = own.fingerprint, .notes = own.notes});
  Import({{0, 5}, {1, 0}, {2, 0}}, {{7, 6}});
  EXPECT_THAT(model->Refresh(), IsOkAndHolds(true));
  EXPECT_THAT(warnings.back(), HasSubstr("default/4 is passed over, because it belongs to no"));
}

TEST_F(LiveTables, ReadsOnlyTheChangedRowsAgain) {
  Configure("", "unknown_ids: ZEROS");
  const auto model = Load().value();
  EXPECT_THAT(Score(*model, 0, {-1, 7, 8, 9, kLeast}), IsOkAndHolds(ElementsAre(1, 130)));
  EXPECT_THAT(model->Refresh(), IsOkAndHolds(false));
  Update({}, {{7, 100}, {8, 200}}, {kLeast});
  EXPECT_THAT(Score(*model, 0, {7}), IsOkAndHolds(ElementsAre(1, 80)));
  EXPECT_THAT(model->Refresh(), IsOkAndHolds(true));
  const int64_t reads = model->Tables()[1].store_reads;
  EXPECT_THAT(Score(*model, 0, {-1, 7, 8, 9, kLeast}), IsOkAndHolds(ElementsAre(1, 340)));
  EXPECT_EQ(model->Tables()[1].store_reads, reads + 3);
}

TEST_F(LiveTables, StaysPutUnlessItFollowsButALoadGivesTheNewest) {
  const auto old = Load({}).value();
  EXPECT_EQ(runtime_->Load(path_).value(), old);
  Update({{0, 9}}, {});
  EXPECT_THAT(old->Refresh(), IsOkAndHolds(false));
  EXPECT_THAT(Score(*runtime_->Load(path_).value(), 0, {}), IsOkAndHolds(ElementsAre(9, 0)));
  EXPECT_THAT(Score(*old, 0, {}), IsOkAndHolds(ElementsAre(1, 0)));
  Configure("generation: 1", "");
  EXPECT_THAT(Score(*runtime_->Load(path_).value(), 0, {}), IsOkAndHolds(ElementsAre(1, 0)));
}

TEST_F(LiveTables, KeepsItsGenerationIfTheNextCannotServe) {
  Configure("", "unknown_ids: ROW substitute_id: 7");
  const auto model = Load().value();
  Update({}, {}, {7});
  EXPECT_THAT(model->Refresh(), StatusIs(Code::kInvalidArgument, HasSubstr("has no row 7")));
  Import({{0, 5}}, {{7, 6}});
  EXPECT_THAT(model->Refresh(),
              StatusIs(Code::kFailedPrecondition, HasSubstr("load the model again")));
  EXPECT_THAT(Score(*model, 0, {8}), IsOkAndHolds(ElementsAre(1, 80)));
}

TEST_F(LiveTables, FailsFromTheDropOfItsLastGenerationUntilThereIsAnother) {
  const auto model = Load().value();
  LARDER_ASSERT_OK(Score(*model, 0, {7}));
  LARDER_ASSERT_OK(store_.Drop("default", 1));
  EXPECT_THAT(model->Refresh(), StatusIs(Code::kNotFound));
  EXPECT_THAT(Score(*model, 0, {7}),
              StatusIs(Code::kUnavailable, AllOf(HasSubstr("default/1"), HasSubstr("dropped"))));
  Import({{0, 5}, {1, 0}, {2, 0}}, {{7, 6}});
  EXPECT_THAT(model->Refresh(), IsOkAndHolds(true));
  EXPECT_THAT(Score(*model, 0, {7}), IsOkAndHolds(ElementsAre(5, 6)));
}

// In generation g, user 0 has the row g, and so has each item up to g; the others are unknown.
TEST_F(LiveTables, GivesEachBatchOneGenerationThroughUpdatesAndRollbacks) {
  constexpr int64_t kLast = 9;
  Ids items;
  for (int64_t item = 101; item <= 100 + kLast; ++item) items.push_back(item);
  for (int64_t generation = 2; generation <= kLast; ++generation) {
    Rows changed;
    for (int64_t i = 0; i < generation; ++i) changed[items[i]] = static_cast<float>(generation);
    ASSERT_EQ(Update({{0, static_cast<float>(generation)}}, changed), generation);
  }
  Configure("", "unknown_ids: ZEROS");
  const std::vector<RuntimeOptions> setups = {
      {}, {.device_cache = CacheSize::Bytes(400)}, {.device = "sim:0"}, {.device = "sim:0,sim:1"}};
  std::mt19937 random(7);
  for (const RuntimeOptions& options : setups) {
    const auto model = Load({.follow_updates = true}, options).value();
    const auto check = [&] {
      Ids read;
      model->Prefetch({Vector({0}), Vector(items), Vector({0})});
      const std::vector<float> scores = Score(*model, 0, items, &read).value();
      EXPECT_THAT(scores, ElementsAre(read[0], read[0] == 1 ? 0 : read[0] * read[0]));
      return read[0];
    };
    const std::jthread client([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) check();
    });
    for (int step = 0; step < 12; ++step) {
      const auto pinned = static_cast<int64_t>(random() % (kLast + 1));
      LARDER_ASSERT_OK(pinned == 0 ? store_.Unpin("default") : store_.Pin("default", pinned));
      LARDER_ASSERT_OK(model->Refresh());
      EXPECT_EQ(check(), pinned == 0 ? kLast : pinned);
      EXPECT_EQ(model->Generations()[0].pinned, pinned != 0);
    }
  }
}

}  // namespace
}  // namespace larder
