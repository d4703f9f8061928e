// What the tests of `larder-ctl store` cannot reach: tensors in and out, and model folders.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/folder.h"
#include "base/testing/status_matchers.h"
#include "flow/model/store_jobs/export_generation.h"
#include "flow/model/store_jobs/model_folder.h"
#include "flow/model/store_jobs/publish.h"
#include "flow/model/testing/model_fixture.h"
#include "gmock/gmock.h"
#include "ps/store/rocksdb/backend.h"
#include "ps/testing/map_store.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAre;
using enum absl::StatusCode;

class StoreJobs : public ModelFixture {
 protected:
  // Stages a model that multiplies each id's row by `factor`.
  absl::StatusOr<std::unique_ptr<ModelFolderDraft>> Stage(float factor, const ps::MapRows& rows) {
    const std::string staged = folder_.PathOf("staged");
    LARDER_EXPECT_OK(MakeFolder(staged));
    WriteModel(staged, "m (int64[N] ids) => (float[N, 1] y) { x = Gather(t, ids) y = Mul(x, k) }",
               {{"t", Tensor::Of<float>({0, 1}, {})}, {"k", Tensor::Of<float>({}, {factor})}});
    const FolderTable table = {.config = {.name = "t", .alias = "t", .ids = TableConfig::Ids::kKeyed},
                               .rows = ps::MapStore::Keyed(rows),
                               .zero_id = -1};
    return ModelFolderDraft::Begin(staged, {table}, folder_.path());
  }

  static std::vector<float> Scores(const Model& model) {
    return FloatsOf(model.Run({Tensor::Of<int64_t>({2}, {7, -1})}).value()[0]);
  }

  const std::string served_ = folder_.PathOf("model.onnx");
  const LazyStore store_{"rocksdb:" + folder_.PathOf("rows"), "default", {ps::RocksDbBackend()}};
};

TEST_F(StoreJobs, TakeAndReturnTensors) {
  const RowFilesSpec table = {.table = "t",
                              .rows = {{"rows", Tensor::Of<float>({2, 1}, {1, 2})}},
                              .keys = {{"keys", Tensor::Of<int64_t>({2}, {-5, 9})}}};
  LARDER_ASSERT_OK(ImportRows(store_, {table}));
  const RowChangesSpec changes = {{.table = "t"}, {{"delete", Tensor::Of<int32_t>({1}, {9})}}};
  LARDER_ASSERT_OK(UpdateRows(store_, {changes}));
  LARDER_ASSERT_OK_AND_ASSIGN(const auto first, ReadGeneration(store_, 1));
  EXPECT_THAT(FloatsOf(first[0].rows), UnorderedElementsAre(1, 2));
  LARDER_ASSERT_OK_AND_ASSIGN(const auto newest, ReadGeneration(store_, 0));
  EXPECT_THAT(newest[0].keys->values<int64_t>(), ElementsAre(-5));
  EXPECT_THAT(FloatsOf(newest[0].rows), ElementsAre(1));

  const auto cancel = [](std::string_view, double) { return absl::CancelledError(); };
  EXPECT_THAT(CompactRows(store_, 0, cancel), StatusIs(kCancelled));
  EXPECT_THAT(store_.Open()->List(), IsOkAndHolds(SizeIs(2)));
  EXPECT_THAT(ExportGeneration(store_, 0, folder_.PathOf("out"), cancel), StatusIs(kCancelled));
  EXPECT_THAT(ListFolder(folder_.path()), IsOkAndHolds(ElementsAre("rows")));
}

TEST_F(StoreJobs, AFolderServesItsOldModelUntilADraftIsCommitted) {
  const RuntimeOptions options = {.store_backends = {ps::RocksDbBackend()}};
  LARDER_ASSERT_OK(Stage(1, {{7, 2}}).value()->Commit());
  const auto first = LoadAfresh(served_, {.follow_updates = true}, options);
  EXPECT_THAT(Scores(*first), ElementsAre(2, 0));

  LARDER_ASSERT_OK_AND_ASSIGN(auto draft, Stage(10, {{7, 3}, {-1, 4}}));
  EXPECT_THAT(Scores(*LoadAfresh(folder_.PathOf("staged/model.onnx"), {}, options)),
              ElementsAre(30, 40));
  EXPECT_THAT(Scores(*LoadAfresh(served_, {}, options)), ElementsAre(2, 0));
  EXPECT_THAT(Stage(100, {}), StatusIs(kAborted));
  draft->Close();
  EXPECT_THAT(draft->Commit(), StatusIs(kFailedPrecondition));
  EXPECT_THAT(store_.Open()->List(), IsOkAndHolds(SizeIs(1)));

  LARDER_ASSERT_OK(Stage(10, {{7, 5}}).value()->Commit());
  EXPECT_THAT(first->Refresh(), IsOkAndHolds(false));
  EXPECT_THAT(Scores(*first), ElementsAre(2, 0));
  EXPECT_THAT(Scores(*LoadAfresh(served_, {}, options)), ElementsAre(50, 0));
}

}  // namespace
}  // namespace larder
