// Checks a device's row cache: several threads look up rows and compare them with the store's rows,
// and the store is replaced between rounds.

#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "ps/embeddings.h"
#include "tools/device_check/checks.h"
#include "tools/device_check/results.h"

namespace larder {
namespace {

constexpr int64_t kCheckedWidth = 36;
constexpr int kRounds = 6;
constexpr int kThreads = 4;
constexpr int kBatches = 4;

// A store whose rows are computed from their number and version. A keyed table lacks each row in
// every third version of that row.
class VersionedStore final : public ps::RowStore {
 public:
  VersionedStore(bool keyed, std::vector<int> versions)
      : RowStore(
            {.name = "rows", .rows = std::ssize(versions), .width = kCheckedWidth, .keyed = keyed}),
        versions_(std::move(versions)) {}

  const std::vector<int>& versions() const { return versions_; }

  int64_t IdOf(int64_t number) const { return schema().keyed ? -number * kKeyStep : number; }

  // Returns false, and leaves `row` unchanged, if the table has no such id.
  bool Fill(int64_t id, void* row) const {
    const int64_t number = schema().keyed ? -id / kKeyStep : id;
    const int version = versions_[number];
    if (schema().keyed && (number + version) % 3 == 0) return false;
    float values[kCheckedWidth];
    for (int64_t i = 0; i < kCheckedWidth; ++i) {
      values[i] =
          static_cast<float>(((number * kCheckedWidth + i) * (kRounds + 1) + version) % (1 << 24));
    }
    std::memcpy(row, values, sizeof(values));
    return true;
  }

  absl::Status Read(absl::Span<ps::RowRef> rows) override {
    for (ps::RowRef& row : rows) row.found = Fill(row.id, row.data);
    return absl::OkStatus();
  }

 private:
  static constexpr int64_t kKeyStep = (int64_t{1} << 36) + 1;

  const std::vector<int> versions_;
};

absl::Status LookUpBatches(const ps::EmbeddingTable& table, const VersionedStore& store,
                           uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto rows = static_cast<uint64_t>(store.schema().rows);
  const auto draw = [&] {
    std::vector<int64_t> ids(1 + random() % (rows / 4));
    // Half of the ids come from a few hot rows, which stay in the cache.
    for (int64_t& id : ids) {
      const uint64_t choice = random() % 2 == 0 ? rows : rows / 50 + 1;
      id = store.IdOf(static_cast<int64_t>(random() % choice));
    }
    return ids;
  };
  std::vector<int64_t> next = draw();
  for (int batch = 0; batch < kBatches; ++batch) {
    const std::vector<int64_t> ids = std::exchange(next, draw());
    table.Prefetch(next);  // The last prefetch races with the change of stores.
    std::vector<float> expected(ids.size() * kCheckedWidth);
    for (size_t i = 0; i < ids.size(); ++i) store.Fill(ids[i], &expected[i * kCheckedWidth]);
    std::vector<float> actual(expected.size(), -1);
    LARDER_RETURN_IF_ERROR(table.Lookup(ids, absl::MakeSpan(actual)));
    if (actual != expected) return absl::InternalError("the rows are not the store's");
  }
  return absl::OkStatus();
}

// Changes about every fifth row.
std::shared_ptr<VersionedStore> NextStore(const VersionedStore& store, std::mt19937_64& random,
                                          std::vector<int64_t>& changed_ids) {
  std::vector<int> versions = store.versions();
  for (int64_t number = 0; number < std::ssize(versions); ++number) {
    if (random() % 5 != 0) continue;
    ++versions[number];
    changed_ids.push_back(store.IdOf(number));
  }
  return std::make_shared<VersionedStore>(store.schema().keyed, std::move(versions));
}

struct TableSetup {
  std::string_view name;
  bool keyed = false;
  ps::RowCacheOptions sizes;
};

absl::Status CheckLayout(const Device& device, ThreadPool& pool, const TableSetup& layout,
                         int64_t rows) {
  LARDER_ASSIGN_OR_RETURN(
      const auto cache,
      ps::RowCache::Create(*device.context, *device.row_kernels, pool, layout.sizes));
  auto store = std::make_shared<VersionedStore>(layout.keyed, std::vector<int>(rows));
  ps::TableOptions options = {.store = store};
  if (layout.keyed) options.unknown_ids.action = ps::UnknownIds::Action::kZeros;
  LARDER_ASSIGN_OR_RETURN(const auto embeddings, ps::Embeddings::OpenToRead(*cache, {options}));
  const ps::EmbeddingTable& table = embeddings->table(0);

  ThreadPool readers(kThreads);
  std::mt19937_64 random(1);
  for (int round = 0; round < kRounds; ++round) {
    std::vector<absl::Status> statuses(kThreads);
    readers.ParallelFor(kThreads, [&](int64_t reader) {
      statuses[reader] = LookUpBatches(table, *store, int64_t{round} * kThreads + reader);
    });
    for (const absl::Status& status : statuses) {
      LARDER_RETURN_IF_ERROR(Annotate(status, absl::StrCat("after ", round, " updates")));
    }
    ps::StoreChange change = {.table = &table.table()};
    change.store = store = NextStore(*store, random, change.changed_ids.emplace());
    if (round % 3 == 2) change.changed_ids.reset();
    LARDER_RETURN_IF_ERROR(cache->ReplaceStores({change}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckTables(const CheckOptions& options) {
  const CacheSize tenth = CacheSize::Percent(10);
  const TableSetup layouts[] = {
      {"dense, resident", /*keyed=*/false, {}},
      {"dense, 10% cache", /*keyed=*/false, {tenth, CacheSize::Bytes(0)}},
      {"keyed, 10% cache and 30% on the host", /*keyed=*/true, {tenth, CacheSize::Percent(30)}},
      {"keyed, room for all", /*keyed=*/true, {}}};
  ThreadPool pool(2);
  Results results("Table");
  for (const std::string_view name : absl::StrSplit(options.runtime.device, ',')) {
    LARDER_ASSIGN_OR_RETURN(const Device device, OpenDevice(name, options.runtime.backends, pool));
    LARDER_RETURN_IF_ERROR(device.context->MakeCurrent());
    for (const TableSetup& layout : layouts) {
      results.Add(absl::StrCat(name, ": ", layout.name),
                  CheckLayout(device, pool, layout, options.rows / 20),
                  absl::StrCat(kRounds, " rounds"));
    }
  }
  return results.Report();
}

}  // namespace larder
