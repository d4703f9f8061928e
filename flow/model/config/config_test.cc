#include "flow/model/config/config.h"

#include <string>
#include <utility>
#include <vector>

#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::HasSubstr;
using Ids = TableConfig::Ids;
using UnknownIds = TableConfig::UnknownIds;

TEST(ModelConfig, ReadsVersion1AndWritesItBack) {
  const ModelConfig expected = {.place = {"rocksdb:flow/model/config/testdata/rows", "ranking", 12},
                                .tables = {{.name = "items.weight",
                                            .alias = "items",
                                            .ids = Ids::kKeyed,
                                            .unknown_ids = UnknownIds::kRow,
                                            .substitute_id = -1},
                                           {.name = "users.weight",
                                            .alias = "users",
                                            .place = {"valkey://rows:6379", "people", 3},
                                            .unknown_ids = UnknownIds::kZeros},
                                           {.name = "hours.weight",
                                            .ids = Ids::kDense,
                                            .wrap_negative_ids = false,
                                            .unknown_ids = UnknownIds::kRow,
                                            .substitute_id = 23}},
                                .own_rows_only = true};
  EXPECT_THAT(ReadModelConfig("flow/model/config/testdata/version_1.txtpb"),
              IsOkAndHolds(expected));
  EXPECT_THAT(ParseModelConfig(FormatModelConfig(expected), ""), IsOkAndHolds(expected));
}

TEST(ModelConfig, KeepsTheSeedAndScaleOfRandomRowsExactly) {
  const ModelConfig expected = {.tables = {{.name = "a",
                                            .ids = Ids::kKeyed,
                                            .unknown_ids = UnknownIds::kRandom,
                                            .random_seed = ~uint64_t{0},
                                            .random_scale = 1.7320508F}}};
  EXPECT_THAT(ParseModelConfig("table { name: 'a' ids: KEYED unknown_ids: RANDOM "
                               "random_seed: 18446744073709551615 random_scale: 1.7320508 }",
                               ""),
              IsOkAndHolds(expected));
  EXPECT_THAT(ParseModelConfig(FormatModelConfig(expected), ""), IsOkAndHolds(expected));
}

TEST(ModelConfig, GivesEachStoredTableItsOwnSeed) {
  LARDER_ASSERT_OK_AND_ASSIGN(const ModelConfig config, ParseModelConfig(R"(
      table { name: 'a' ids: KEYED unknown_ids: RANDOM }
      table { name: 'b' ids: KEYED unknown_ids: ZEROS random_new_rows: true
              admit_after: 3 expire_after_steps: 50 }
      table { name: 'c' alias: 'a' ids: KEYED unknown_ids: RANDOM })",
                                                                         ""));
  EXPECT_EQ(config.tables[0].random_seed, 0x4f5da978776a9db1U);
  EXPECT_NE(config.tables[1].random_seed, config.tables[0].random_seed);
  EXPECT_EQ(config.tables[2].random_seed, config.tables[0].random_seed);
  EXPECT_EQ(config.tables[1].random_scale, 0.05F);
  EXPECT_EQ(config.tables[1].admit_after, 3);
  EXPECT_EQ(config.tables[1].expire_after_steps, 50);
  EXPECT_THAT(ParseModelConfig(FormatModelConfig(config), ""), IsOkAndHolds(config));
}

TEST(ModelConfig, TakesTextAsWindowsSavesIt) {
  EXPECT_THAT(ParseModelConfig("\xEF\xBB\xBF# Rows\rstore: 'rocksdb:/rows'\r\n", "models"),
              IsOkAndHolds(ModelConfig{.place = {.store = "rocksdb:/rows"}}));
}

TEST(ModelConfig, NamesEachMistake) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"\ntable { name: 'a' alais: 'b' }", "line 2"},
      {"table { name: 'a' alais: 'b' }", "alais"},
      {"table { alias: 'b' }", "no name"},
      {"table { name: 'a' alias: '' }", "alias is empty"},
      {"table { name: 'a' } table { name: 'a' }", "described twice"},
      {"table { name: 'a' ids: 7 }", "DENSE or KEYED"},
      {"table { name: 'a' unknown_ids: 7 }", "ERROR, ZEROS, ROW or RANDOM"},
      {"table { name: 'a' unknown_ids: ROW }", "go together"},
      {"table { name: 'a' substitute_id: 0 }", "go together"},
      {"table { name: 'a' ids: KEYED wrap_negative_ids: true }", "never wrap"},
      {"table { name: 'a' ids: KEYED unknown_ids: ZEROS random_seed: 1 }", "or random_new_rows"},
      {"table { name: 'a' ids: KEYED admit_after: 2 }", "what an id without a row reads"},
      {"table { name: 'a' unknown_ids: ZEROS expire_after_steps: 2 }", "need 'ids: KEYED'"},
      {"table { name: 'a' unknown_ids: ZEROS random_new_rows: true }", "need 'ids: KEYED'"},
      {"table { name: 'a' ids: KEYED unknown_ids: ZEROS admit_after: -1 }", "negative"},
      {"table { name: 'a' unknown_ids: RANDOM random_seed: 1 random_scale: 1 }",
       "needs 'ids: KEYED'"},
      {"table { name: 'a' ids: KEYED unknown_ids: RANDOM random_seed: 1 random_scale: nan }",
       "finite"},
      {"generation: -1", "count from 1"},
      {std::string("t\0a\0", 4), "UTF-16"}};
  for (const auto& [text, cause] : mistakes) {
    EXPECT_THAT(ParseModelConfig(text, ""),
                StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(cause)));
  }
  EXPECT_THAT(ParseModelConfig("version: 2 later: 1", ""),
              StatusIs(absl::StatusCode::kUnimplemented, HasSubstr("version is 2")));
}

}  // namespace
}  // namespace larder
