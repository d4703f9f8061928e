#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/testing/status_matchers.h"
#include "flow/model/testing/four_tables.h"
#include "flow/model/testing/model_fixture.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

class VisitIdsTest : public ModelFixture {
 protected:
  using IdsByTable = std::map<std::string, std::vector<int64_t>>;

  void Load(std::string_view text, const Initializers& weights) {
    model_ = LoadAfresh(Write(text, weights), {}, {.device_cache = CacheSize::Bytes(0)});
  }

  absl::StatusOr<IdsByTable> Visit(absl::Span<const Tensor> inputs) const {
    IdsByTable ids;
    LARDER_RETURN_IF_ERROR(model_->VisitIds(inputs, [&](absl::Span<const TableIds> lookups) {
      for (const TableIds& lookup : lookups) {
        std::vector<int64_t>& of_table = ids[model_->Tables()[lookup.table].name];
        for (const int64_t id : lookup.ids) {
          if (id != lookup.padding_id) of_table.push_back(id);
        }
      }
      return absl::OkStatus();
    }));
    return ids;
  }

  int64_t RowsRead(std::string_view table) const {
    const std::vector<TableReport> tables = model_->Tables();
    return std::ranges::find(tables, table, &TableReport::name)->store_reads;
  }

  std::shared_ptr<const Model> model_;
};

TEST_F(VisitIdsTest, GivesIdsAfterHashingAndWrappingAndReadsNoRow) {
  Load(R"(
      g (int64[N] hashed, int64[N] plain) => (y) <int64 buckets = {100}> {
        bucket = Mod(hashed, buckets)
        first = Gather(table, bucket)
        second = Gather(table, plain)
        y = Add(first, second)
      })",
       {{"table", RandomFloats({100, 4}, 1)}});
  const Tensor hashed = Tensor::Of<int64_t>({2}, {1234, 7});
  LARDER_ASSERT_OK_AND_ASSIGN(IdsByTable ids, Visit({hashed, Tensor::Of<int64_t>({2}, {-1, 7})}));
  EXPECT_THAT(ids["table"], testing::UnorderedElementsAre(34, 7, 99, 7));
  EXPECT_EQ(RowsRead("table"), 0);

  EXPECT_THAT(Visit({hashed, Tensor::Of<int64_t>({2}, {0, 100})}),
              StatusIs(absl::StatusCode::kOutOfRange, testing::HasSubstr("id 100")));
  EXPECT_THAT(model_->VisitIds({hashed, Tensor::Of<int64_t>({2}, {0, 1})},
                               [](auto) { return absl::AbortedError("enough"); }),
              StatusIs(absl::StatusCode::kAborted));
}

TEST_F(VisitIdsTest, ReadsOnlyTheRowsThatLaterIdsNeed) {
  Load(kFourTables, FourTableWeights());
  LARDER_ASSERT_OK_AND_ASSIGN(IdsByTable ids, Visit(FourTableInputs(50)));
  EXPECT_GT(RowsRead("b"), 0);
  EXPECT_EQ(RowsRead("d"), 0);

  const auto scored = LoadAfresh(folder_.PathOf("model.onnx"));
  LARDER_ASSERT_OK(scored->Run(FourTableInputs(50)).status());
  for (const TableReport& table : scored->Tables()) {
    EXPECT_EQ(std::ssize(ids[table.name]), table.lookups) << table.name;
    EXPECT_EQ(table.read_whole, table.name == "c");
  }
}

}  // namespace
}  // namespace larder
