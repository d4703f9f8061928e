// Tables whose rows a store keeps in another format than the model's file, and generations that
// were imported when fewer kinds of weight were tables.

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/graph/import/quantized_tables.h"
#include "flow/graph/onnx/read_model.h"
#include "flow/model/import_tables.h"
#include "flow/model/tables/bound_table.h"
#include "flow/model/tables/fingerprint.h"
#include "flow/model/testing/model_fixture.h"
#include "ps/store/converted_store.h"
#include "ps/store/import.h"
#include "ps/store/rocksdb/backend.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class RowFormats : public ModelFixture {
 protected:
  absl::StatusOr<std::shared_ptr<const Model>> Load(const std::string& path,
                                                    LoadOptions options = {}) const {
    return NewRuntime({.store = store_})->Load(path, options);
  }

  // A model with a table of floats, a vector, and a table of the sixteen 4-bit codes in `pairs`.
  std::string WriteMixed(const std::string& pairs) const {
    return Write(absl::StrCat(R"(<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
        m (int64[N] ids) => (a, b, c) <float[1, 1] scale = {1}, uint4[1, 16] codes = {)",
                              pairs, R"(}> {
          a = Gather(table, ids)
          b = Gather(bias, ids)
          c = com.microsoft.GatherBlockQuantized<block_size = 16>(codes, ids, scale) })"),
                 {{"table", RandomFloats({3, 4}, 1)}, {"bias", RandomFloats({300}, 2)}});
  }

  const std::shared_ptr<const ps::Store> store_ =
      std::make_shared<const ps::Store>(ps::Store::Open("rocksdb:" + folder_.PathOf("store"),
                                                        {ps::RocksDbBackend()}, {.create = true})
                                            .value());
};

TEST_F(RowFormats, OfAStoreServeAFloatModel) {
  const std::string path = Write(Ranker::kText, Ranker::Weights(1));
  const std::vector<Tensor> inputs = Ranker::Inputs(20, 2);
  for (const char* name : {"float16", "bfloat16", "int8", "int4"}) {
    const RowFormat format = *ParseCompactFormat(name).value();
    LARDER_ASSERT_OK(ImportTables(path, *store_, {.format = format}));
    LARDER_ASSERT_OK_AND_ASSIGN(const auto model, Load(path));
    EXPECT_EQ(model->Tables().at(0).type, format);

    Initializers rounded = Ranker::Weights(1);
    std::vector<std::byte> record(format.RowSize(Ranker::kWidth));
    for (int64_t row = 0; row < Ranker::kRows; ++row) {
      const absl::Span<float> values =
          rounded["table"].values<float>().subspan(row * Ranker::kWidth, Ranker::kWidth);
      EncodeRow(format, values, record.data());
      DecodeRow(format, record.data(), values);
    }
    EXPECT_THAT(
        FloatsOf(model->Run(inputs).value()[0]),
        ::testing::Pointwise(::testing::FloatNear(1e-4F), Ranker::Score(rounded, inputs[0])));
  }
}

TEST_F(RowFormats, OtherThanFloat32AreNeverMultipliedInPlace) {
  const std::string path = Write(
      "m (int64[N] ids) => (y) { rows = Gather(table, ids)  y = Gemm<transB = 1>(rows, table) }",
      {{"table", RandomFloats({50, 16}, 1)}});
  const RowFormat int8 = *ParseCompactFormat("int8").value();
  EXPECT_EQ(ImportTables(path, *store_, {.format = int8}).value().spec.tables.at(0).type,
            DType::kFloat32);
  const auto own =
      OpenOwnTable("table", graph::ReadModel(path).value(), /*direct_io=*/false).value();
  LARDER_ASSERT_OK(ps::Import(*store_, {}, {ps::ConvertRows(own, int8)}));
  EXPECT_THAT(Load(path, {.generation = 2}),
              StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr("needs float32 rows")));
}

TEST_F(RowFormats, AreDecodedForAReaderOfTheWholeWeight) {
  graph::OnnxModel model = graph::ReadModel(WriteMixed("1, 2, 3, 4, 5, 6, 7, 8")).value();
  graph::PackQuantizedTables(model);
  const graph::Weight& weight = model.weights.at("codes");
  ASSERT_NE(weight.quantized, nullptr);
  std::string whole(weight.size, '\0');
  LARDER_ASSERT_OK(weight.Read(whole.data()));
  const auto rows =
      ps::ConvertRows(OpenOwnTable("codes", model, /*direct_io=*/false).value(), weight.type);
  std::string scanned;
  LARDER_ASSERT_OK(rows->Scan([&](absl::Span<const ps::RowRef> block) {
    for (const ps::RowRef& row : block)
      scanned.append(reinterpret_cast<const char*>(row.data), rows->schema().row_size());
    return absl::OkStatus();
  }));
  EXPECT_EQ(whole, scanned);
}

TEST_F(RowFormats, OfFourBitsTellModelsApart) {
  LARDER_ASSERT_OK(ImportTables(WriteMixed("1, 2, 3, 4, 5, 6, 7, 8"), *store_));
  EXPECT_THAT(Load(folder_.PathOf("model.onnx")).value()->Generations().at(0).tables,
              ElementsAre("table", "bias", "codes"));
  EXPECT_THAT(Load(WriteMixed("8, 7, 6, 5, 4, 3, 2, 1")),
              StatusIs(absl::StatusCode::kNotFound, HasSubstr("belongs to other weights")));
}

TEST_F(RowFormats, ThatAnEarlierReleaseDidNotImportComeFromTheFile) {
  const std::string path = WriteMixed("1, 2, 3, 4, 5, 6, 7, 8");
  graph::OnnxModel model = graph::ReadModel(path).value();
  model.other_weights.clear();
  LARDER_ASSERT_OK(ps::Import(*store_,
                              {.fingerprint = FingerprintOf(model).value(),
                               .notes = {{ps::kWeightsDigestNote, DigestOf(model).value()}}},
                              {OpenOwnTable("table", model, /*direct_io=*/false).value()}));
  LARDER_ASSERT_OK_AND_ASSIGN(const auto loaded, Load(path));
  EXPECT_THAT(loaded->Generations().at(0).tables, ElementsAre("table"));
  const std::vector<Tensor> ids = {Tensor::Of<int64_t>({1}, {0})};
  EXPECT_EQ(BitsOfRun(*loaded, ids), BitsOfRun(*LoadAfresh(path), ids));
}

TEST_F(RowFormats, ThatAnEarlierReleaseDidNotImportNeedNoGeneration) {
  const std::string path = Write("m (int64[N] ids) => (y) { y = Gather(bias, ids) }",
                                 {{"bias", RandomFloats({300}, 1)}});
  LARDER_ASSERT_OK_AND_ASSIGN(const auto loaded, Load(path));
  EXPECT_THAT(loaded->Generations(), ::testing::IsEmpty());
  EXPECT_THAT(Load(path, {.generation = 1}), StatusIs(absl::StatusCode::kNotFound));
}

}  // namespace
}  // namespace larder
