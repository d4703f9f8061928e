// Models whose rows come from a store.

#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "base/testing/status_matchers.h"
#include "flow/model/import_tables.h"
#include "flow/model/testing/model_fixture.h"
#include "ps/store/rocksdb/backend.h"

namespace larder {
namespace {

using ::testing::ElementsAre;

class StoredModel : public ModelFixture {
 protected:
  // Large enough for a fingerprint to sample it.
  static Tensor Table(float first) {
    std::vector<float> rows(30'000);
    std::iota(rows.begin(), rows.end(), first);
    return Tensor::Of<float>({std::ssize(rows), 1}, rows);
  }

  static std::vector<float> Score(const Model& model) {
    return FloatsOf(model.Run({Tensor::Of<int64_t>({1}, {0})}).value()[0]);
  }

  // Each call of the function has a constant that the reader must make up a name for.
  const std::string path_ = Write(R"(
      <ir_version: 10, opset_import: ["" : 18, "local" : 1]>
      m (int64[N] id) => (float[N, 1] y) {
        rows = Gather(table, id)
        once = local.Triple(rows)
        y = local.Triple(once)
      }
      <domain: "local", opset_import: ["" : 18]>
      Triple (x) => (y) { three = Constant<value_float = 3.0>()  y = Mul(x, three) })",
                                  {{"table", Table(1)}});
  const std::shared_ptr<const ps::Store> store_ =
      std::make_shared<ps::Store>(ps::Store::Open("rocksdb:" + folder_.PathOf("store"),
                                                  {ps::RocksDbBackend()}, {.create = true})
                                      .value());
  const ps::Generation first_ = ImportTables(path_, *store_).value();
  const std::unique_ptr<Runtime> runtime_ =
      NewRuntime({.device_cache = CacheSize::Bytes(0), .store = store_});
};

// Published generations are found by these values, so they may never change.
TEST_F(StoredModel, HasTheFingerprintAndDigestThatItAlwaysHad) {
  EXPECT_EQ(first_.spec.fingerprint,
            "9f153b8f96755648fc4af6099cd007ae08846f432779ac69f7b14ecb391fd962");
  EXPECT_EQ(first_.spec.notes.at("model.digest"),
            "328a7b769b6b318d182893af12975eab1c9e122a1bf5af806058fb8472a6b266");
}

TEST_F(StoredModel, TakesATableFromItsCallerBeforeTheStore) {
  const auto model =
      runtime_->Load(path_, {.weights = {{"table", Table(5)}}, .generation = first_.number});
  EXPECT_THAT(Score(*model.value()), ElementsAre(45));
}

TEST_F(StoredModel, IsLoadedAgainOnceItsGenerationIsDropped) {
  const auto old = runtime_->Load(path_).value();
  LARDER_ASSERT_OK(ImportTables(path_, *store_));
  LARDER_ASSERT_OK(store_->Drop(first_.spec.store_namespace, first_.number));
  const auto fresh = runtime_->Load(path_).value();
  EXPECT_NE(fresh, old);
  EXPECT_THAT(Score(*fresh), ElementsAre(9));
}

}  // namespace
}  // namespace larder
