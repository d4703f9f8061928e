// Seeded random steps against plain maps: on each device, over each store, at many cache sizes,
// with faults. --gtest_repeat=N --gtest_shuffle tries further seeds.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>
#include <optional>
#include <random>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/embeddings.h"
#include "ps/testing/every_store.h"
#include "ps/testing/hooked_store.h"
#include "ps/testing/plain_table.h"
#include "ps/testing/rig.h"

namespace larder::ps {
namespace {

constexpr int kSteps = 60;
// Tables that are only read call their store less often, so they need more steps to meet faults.
constexpr int kReadOnlySteps = 180;

struct CacheSizes {
  const char* device;
  const char* host;
};

// 64 bytes hold one of the small records.
constexpr std::array<CacheSizes, 6> kCacheSizes = {
    {{"0", "0"}, {"64", "0"}, {"3KiB", "1KiB"}, {"64", "512"}, {"1MiB", "0"}, {"25%", "50%"}}};

// How a device lays out and moves rows has nothing to do with the store, so this one store meets
// every device at every size. For the others, "cpu" and "sim" share the sizes.
bool MeetsEverything(const TableStorage& storage) {
  return storage.kind == TableStorage::Kind::kOverlay;
}

// Fails one store call after a given number of others.
struct StoreFaults {
  absl::Status Next() {
    if (countdown.fetch_sub(1) != 0) return absl::OkStatus();
    ++count;
    return absl::UnavailableError("an injected fault");
  }

  std::atomic<int64_t> countdown = -1;
  std::atomic<int64_t> count = 0;
};

class FaultyTables final : public WritableTables {
 public:
  FaultyTables(const TestTables& held, StoreFaults& faults)
      : real_(held.writable()), faults_(faults) {
    for (const auto& table : held.tables()) {
      const auto hooked = std::make_shared<HookedStore>(table);
      hooked->before_read = hooked->before_write = [&faults](auto) { return faults.Next(); };
      tables_.push_back(hooked);
    }
  }

  const std::vector<std::shared_ptr<RowStore>>& tables() const override { return tables_; }
  absl::StatusOr<std::string> ReadState() override { return real_->ReadState(); }
  bool supports_checkpoints() const override { return real_->supports_checkpoints(); }
  bool has_checkpoint() const override { return real_->has_checkpoint(); }
  absl::Status Flush(std::string_view state) override {
    LARDER_RETURN_IF_ERROR(faults_.Next());
    return real_->Flush(state);
  }
  absl::Status Checkpoint(std::string_view state) override {
    LARDER_RETURN_IF_ERROR(faults_.Next());
    return real_->Checkpoint(state);
  }
  absl::Status Restore() override {
    LARDER_RETURN_IF_ERROR(faults_.Next());
    return real_->Restore();
  }

 private:
  const std::shared_ptr<WritableTables> real_;
  StoreFaults& faults_;
  std::vector<std::shared_ptr<RowStore>> tables_;
};

bool SameBits(const std::vector<float>& a, const std::vector<float>& b) {
  return a.size() == b.size() &&
         (a.empty() || std::memcmp(a.data(), b.data(), a.size() * sizeof(float)) == 0);
}

Optimizer OptimizerOf(const TableSchema& schema) {
  return std::array{Optimizer::Sgd(0.1), Optimizer::Adagrad(0.1),
                    Optimizer::Adam(0.1)}[schema.state_width / schema.width];
}

class RandomStepsTest : public ::testing::TestWithParam<std::tuple<TableStorage, std::string>> {
 protected:
  void SetUp() override {
    // The first two have records of one size, and so share slots.
    std::vector<TableSchema> schemas = {
        {.name = "adagrad", .rows = 200, .width = 2, .state_width = 2},
        {.name = "sgd", .rows = 30, .width = 4},
        {.name = "adam", .rows = 80, .width = 19, .type = DType::kFloat16, .state_width = 38},
        {.name = "wide adam", .rows = 40, .width = 17, .state_width = 34}};
    if (storage().takes_keys())
      schemas.push_back(
          {.name = "keyed", .rows = 100, .width = 2, .keyed = true, .state_width = 2});
    std::vector<Records> records;
    for (const TableSchema& schema : schemas) {
      // Half of the keyed table's ids are unknown at first.
      TableSchema doubled = schema;
      if (schema.keyed) doubled.rows *= 2;
      const uint64_t seed = random_();
      ids_.push_back(IdsOf(RandomRecords(doubled, seed)));
      records.push_back(WithoutState(schema, RandomRecords(schema, seed)));
      plain_.push_back({schema, records.back()});
    }
    auto held = TestTables::Create(storage(), schemas, records);
    if (storage().kind == TableStorage::Kind::kFileDirect &&
        absl::IsFailedPrecondition(held.status()))
      GTEST_SKIP() << held.status();
    LARDER_ASSERT_OK_AND_ASSIGN(held_, std::move(held));
  }

  static const TableStorage& storage() { return std::get<0>(GetParam()); }
  size_t Below(size_t limit) { return random_() % limit; }

  void Open(const char* device_cache, const char* host_cache) {
    rig_.emplace(std::get<1>(GetParam()), device_cache, host_cache);
    const auto faulty = std::make_shared<FaultyTables>(*held_, faults_);
    std::vector<UnknownIds> rules;
    std::vector<TableOptions> tables;
    for (const auto& table : faulty->tables()) {
      rules.push_back(
          {table->schema().keyed ? UnknownIds::Action::kZeros : UnknownIds::Action::kError});
      tables.push_back({.store = table, .unknown_ids = rules.back()});
    }
    embeddings_ = (storage().writes() ? Embeddings::OpenToWrite(*rig_->cache, faulty, rules)
                                      : Embeddings::OpenToRead(*rig_->cache, tables))
                      .value();
  }

  // Sometimes with a fault in its way, after which one more try must succeed.
  void Call(const std::function<absl::Status()>& call) {
    static constexpr std::array kCalls = {SimCall::kAllocate, SimCall::kCopy, SimCall::kLaunch};
    const size_t fault = Below(12);
    if (fault < kCalls.size()) rig_->control->FailAfter(kCalls[fault], Below(4), 1 + Below(2));
    if (fault >= kCalls.size() && fault < 6) faults_.countdown = static_cast<int64_t>(Below(3));
    const int64_t before = FaultCount();
    absl::Status status = call();
    faults_.countdown = -1;
    for (const SimCall each : kCalls) rig_->control->FailAfter(each, 0, 0);
    if (!status.ok()) {
      ASSERT_GT(FaultCount(), before) << status;
      ++failed_calls_;
      status = call();
    }
    LARDER_ASSERT_OK(status);
  }

  int64_t FaultCount() const {
    const SimControl& control = *rig_->control;
    return faults_.count + control.fault_count(SimCall::kAllocate) +
           control.fault_count(SimCall::kCopy) + control.fault_count(SimCall::kLaunch);
  }

  // None, the last ones again, a few hot ones, a stretch of a scan, or more than any cache holds.
  std::vector<int64_t> DrawIds(size_t table) {
    const std::vector<int64_t>& all = ids_[table];
    const size_t kind = Below(8);
    if (kind == 0) return {};
    if (kind == 1) return last_ids_[table];
    std::vector<int64_t> ids(kind == 2 ? 2 * all.size() : 1 + Below(12));
    for (int64_t& id : ids)
      id = all[kind == 2 ? Below(all.size()) : kind < 5 ? scan_++ % all.size() : Below(6)];
    return last_ids_[table] = ids;
  }

  std::vector<float> DrawValues(size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random_);
    return values;
  }

  void Lookup(size_t index, const std::vector<int64_t>& ids) {
    std::vector<float> rows(ids.size() * plain_[index].schema.width, 77);
    const EmbeddingTable& table = embeddings_->table(index);
    int64_t before = 0;
    Call([&] {
      before = table.stats().substitutes;
      return table.Lookup(ids, absl::MakeSpan(rows));
    });
    const auto unknown = [&](int64_t id) { return !plain_[index].records.contains(id); };
    ASSERT_EQ(table.stats().substitutes - before, std::ranges::count_if(ids, unknown));
    ASSERT_TRUE(SameBits(rows, plain_[index].Lookup(ids))) << plain_[index].schema.name;
  }

  void Pool(size_t index, std::vector<int64_t> ids) {
    std::vector<int64_t> starts(1 + Below(5));
    for (size_t i = 1; i < starts.size(); ++i)
      starts[i] = static_cast<int64_t>(Below(ids.size() + 1));
    std::ranges::sort(starts);
    // Powers of two, so that a fused multiply-add changes nothing.
    std::vector<float> weights(ids.size());
    for (float& weight : weights) weight = static_cast<float>(1 << Below(4)) / 4;
    Bags bags{ids, starts, Below(3) == 0 ? Pooling::kMean : Pooling::kSum};
    if (bags.pooling == Pooling::kSum && Below(2) == 0) bags.weights = weights;
    if (!ids.empty() && Below(2) == 0) bags.padding_id = Below(2) == 0 ? ids[0] : (ids[0] = -1);
    std::vector<float> rows(starts.size() * plain_[index].schema.width, 77);
    Call([&] { return embeddings_->table(index).Pool(bags, absl::MakeSpan(rows)); });
    ASSERT_TRUE(SameBits(rows, plain_[index].Pool(bags))) << plain_[index].schema.name;
  }

  void Change(size_t index, const std::vector<int64_t>& ids) {
    PlainTable& plain = plain_[index];
    EmbeddingTable& table = embeddings_->table(index);
    const std::vector<float> values = DrawValues(ids.size() * plain.schema.width);
    if (Below(4) == 0) {
      Call([&] { return table.Assign(ids, values); });
      plain.Assign(ids, values);
      return;
    }
    const Optimizer optimizer = OptimizerOf(plain.schema);
    Call([&] { return table.ApplyGradients(ids, values, optimizer); });
    plain.ApplyGradients(ids, values, optimizer);
  }

  // One step of all tables that suit an optimizer, some of them looked up twice and in bags.
  void StepTogether() {
    struct Use {
      std::vector<int64_t> ids, sources;
      std::vector<float> values, factors;
    };
    const Optimizer optimizer = OptimizerOf(plain_[Below(plain_.size())].schema);
    std::deque<Use> uses;
    std::vector<TableGradients> gradients;
    std::map<size_t, Use> spelled_out;
    for (size_t turn = 0; turn < 2 * plain_.size(); ++turn) {
      const size_t table = turn % plain_.size();
      const int64_t width = plain_[table].schema.width;
      if (OptimizerOf(plain_[table].schema).kind != optimizer.kind || Below(4) == 0) continue;
      const int64_t stride = width + static_cast<int64_t>(Below(3));
      Use& use = uses.emplace_back(Use{.ids = DrawIds(table), .values = DrawValues(5 * stride)});
      use.factors = DrawValues(use.ids.size());
      const int64_t padding = ids_[table][Below(6)];
      Use& plain = spelled_out[table];
      for (size_t i = 0; i < use.ids.size(); ++i) {
        use.sources.push_back(static_cast<int64_t>(Below(5)));
        if (use.ids[i] == padding) continue;
        plain.ids.push_back(use.ids[i]);
        for (int64_t j = 0; j < width; ++j)
          plain.values.push_back(use.factors[i] * use.values[use.sources[i] * stride + j]);
      }
      gradients.push_back({table, use.ids, padding, use.values, stride, use.sources, use.factors});
    }
    Call([&] { return embeddings_->ApplyGradients(gradients, optimizer); });
    for (const auto& [table, plain] : spelled_out)
      plain_[table].ApplyGradients(plain.ids, plain.values, optimizer);
  }

  void Persist(int step) {
    const size_t kind = held_->writable()->supports_checkpoints() ? Below(3) : 0;
    if (kind == 0) {
      Call([&] { return embeddings_->Flush(); });
      ExpectStoresMatch();
    } else if (kind == 1 || checkpoint_.empty()) {
      blob_ = absl::StrCat("step ", step);
      Call([&] { return embeddings_->Checkpoint(blob_); });
      checkpoint_ = plain_;
    } else {
      absl::StatusOr<std::string> blob;
      Call([&] { return (blob = embeddings_->Restore()).status(); });
      EXPECT_THAT(blob, IsOkAndHolds(blob_));
      plain_ = checkpoint_;
      ExpectStoresMatch();
    }
  }

  void ExpectStoresMatch() {
    for (size_t i = 0; i < plain_.size(); ++i) {
      ASSERT_TRUE(ScanRecords(*held_->tables()[i]).value() == plain_[i].records)
          << plain_[i].schema.name;
      ASSERT_EQ(embeddings_->table(i).steps(), plain_[i].steps);
    }
  }

  void Step(int step) {
    const size_t table = Below(plain_.size());
    const size_t kind = Below(storage().writes() ? 66 : 36);
    if (kind < 20) return Lookup(table, DrawIds(table));
    if (kind < 30) return Pool(table, DrawIds(table));
    if (kind >= 62) return Persist(step);
    if (kind >= 52) return StepTogether();
    if (kind >= 36) return Change(table, DrawIds(table));
    for (size_t depth = 1 + Below(Below(8) == 0 ? 20 : 3); depth > 0; --depth)
      embeddings_->table(table).Prefetch(DrawIds(table));
  }

  std::mt19937_64 random_{
      std::hash<std::string>()(::testing::PrintToString(GetParam())) +
      (GTEST_FLAG_GET(shuffle) ? ::testing::UnitTest::GetInstance()->random_seed() : 0)};
  std::vector<std::vector<int64_t>> ids_;
  std::map<size_t, std::vector<int64_t>> last_ids_;
  size_t scan_ = 0;
  std::vector<PlainTable> plain_;
  std::vector<PlainTable> checkpoint_;
  std::string blob_;
  int failed_calls_ = 0;
  StoreFaults faults_;
  std::unique_ptr<TestTables> held_;
  std::optional<Rig> rig_;
  std::unique_ptr<Embeddings> embeddings_;
};

std::vector<RandomStepsTest::ParamType> Cases() {
  std::vector<RandomStepsTest::ParamType> cases;
  for (const TableStorage& storage : EveryStorage()) {
    for (const char* device : {"cpu", "sim"}) cases.emplace_back(storage, device);
    if (!MeetsEverything(storage)) continue;
    for (const char* device : {"padded", "holder", "ascend"}) cases.emplace_back(storage, device);
  }
  return cases;
}

INSTANTIATE_TEST_SUITE_P(All, RandomStepsTest, ::testing::ValuesIn(Cases()), [](const auto& info) {
  return ::testing::PrintToString(std::get<0>(info.param)) + "_" + std::get<1>(info.param);
});

TEST_P(RandomStepsTest, AgreeWithPlainMaps) {
  for (size_t size = 0; size < kCacheSizes.size(); ++size) {
    if (!MeetsEverything(storage()) && (size % 2 == 0) != (std::get<1>(GetParam()) == "cpu"))
      continue;
    const auto [device_cache, host_cache] = kCacheSizes[size];
    Open(device_cache, host_cache);
    for (int step = 0; step < (storage().writes() ? kSteps : kReadOnlySteps); ++step) {
      ASSERT_NO_FATAL_FAILURE(Step(step))
          << "step " << step << " with " << device_cache << " + " << host_cache;
      const MemoryUse use = rig_->cache->memory_use();
      ASSERT_LE(use.device_used, use.device_budget);
      ASSERT_LE(use.host_used, use.host_budget);
    }
    for (size_t i = 0; i < plain_.size(); ++i) ASSERT_NO_FATAL_FAILURE(Lookup(i, ids_[i]));
    LARDER_ASSERT_OK(embeddings_->Flush());
    ASSERT_NO_FATAL_FAILURE(ExpectStoresMatch());
    embeddings_.reset();
    if (storage().writes()) {
      LARDER_ASSERT_OK(held_->Reopen());
    }
  }
  EXPECT_GT(failed_calls_, 2);
}

}  // namespace
}  // namespace larder::ps
