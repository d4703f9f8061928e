#include "flow/io/row_files/row_files.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/file_faults.h"
#include "base/status.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/io/row_files/paths.h"
#include "flow/io/row_files/sample_files.h"
#include "gmock/gmock.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum DType;

class RowFilesTest : public ::testing::Test {
 protected:
  std::string Npy(const std::string& name, DType type, const Shape& shape,
                  const std::vector<Number>& values) {
    return folder_.Write(name, NpyBytes(type, shape, values));
  }
  std::string Raw(const std::string& name, DType type, const std::vector<Number>& values) {
    return folder_.Write(name, RawBytes(type, values));
  }

  // "id: values; ...", read two rows at a time, or else the error without the folder.
  std::string Show(RowFilesSpec spec, std::optional<ps::TableSchema> table = std::nullopt) {
    spec.block_bytes = 40;
    std::string text;
    const absl::Status status = [&]() -> absl::Status {
      LARDER_ASSIGN_OR_RETURN(const RowFiles files, RowFiles::Open(spec));
      LARDER_RETURN_IF_ERROR(CheckDistinct(files.keys()));
      const ps::TableSchema schema = table.value_or(files.schema());
      const DType type = schema.type.element_type();
      return files.Scan(schema, [&](absl::Span<const ps::RowRef> block) {
        for (const ps::RowRef& row : block) {
          absl::StrAppend(&text, text.empty() ? "" : "; ", row.id, ":");
          for (size_t at = 0; at < schema.record_size(); at += SizeOf(type))
            absl::StrAppend(&text, " ", static_cast<double>(LoadNumber(type, row.data + at)));
        }
        return absl::OkStatus();
      });
    }();
    return status.ok() ? text : absl::StrReplaceAll(status.message(), {{folder_.path() + "/", ""}});
  }

  std::string ShowKeys(DType type, const std::vector<Number>& keys) {
    return Show({.rows = {two_rows_}, .keys = {Npy("k.npy", type, {2}, keys)}});
  }

  TempFolder folder_;
  const std::string two_rows_ = Npy("two.npy", kFloat32, {2, 1}, {1, 2});
};

TEST_F(RowFilesTest, NumbersDenseRowsAcrossShardsOfAnyFloatType) {
  const std::string half = Npy("a.npy", kFloat16, {3, 2}, {1, 2, 3, 4, 5, 6});
  const RowFilesSpec spec = {.rows = {half, Npy("b.npy", kFloat32, {0, 2}, {}),
                                      Npy("c.npy", kFloat64, {1, 2}, {0.1L, -7})}};
  EXPECT_EQ(Show(spec), "0: 1 2; 1: 3 4; 2: 5 6; 3: 0.1 -7");
  EXPECT_EQ(RowFiles::Open(spec)->schema(), (ps::TableSchema{.rows = 4, .width = 2}));
  EXPECT_EQ(RowFiles::Open({.rows = {half}})->schema().type, kFloat16);
}

TEST_F(RowFilesTest, TakesTensorsInPlaceOfFiles) {
  const ArraySource rows("rows", Tensor::Of<float>({3, 1}, {3, 4, 5}));
  const ArraySource keys("keys", Tensor::Of<int32_t>({3}, {7, 8, 7}));
  const ArraySource state("state", Tensor::Of<double>({5, 1}, {6, 7, 8, 9, 10}));
  EXPECT_EQ(Show({.rows = {two_rows_, rows}, .state = state}),
            "0: 1 6; 1: 2 7; 2: 3 8; 3: 4 9; 4: 5 10");
  EXPECT_EQ(Show({.rows = {rows}, .state = state}),
            "state: needs a row of optimizer state for each of 3 rows");
  EXPECT_EQ(Show({.rows = {rows}, .keys = {keys}}),
            "keys: row 2: duplicate key 7, which is also in row 0 of keys");
  EXPECT_THAT(Show({.rows = {keys}}), HasSubstr("keys: holds int32[3], but rows are a matrix"));
}

TEST_F(RowFilesTest, ReadsFortranOrderAndBigEndian) {
  std::string values = RawBytes(kFloat32, {6, 4, 2, 5, 3, 1});
  std::ranges::reverse(values);
  const std::string header = absl::StrReplaceAll(FormatNpyHeader(kFloat32, {3, 2}).value(),
                                                 {{"<f4", ">f4"}, {"False", "True "}});
  EXPECT_EQ(Show({.rows = {folder_.Write("f.npy", header + values)}}), "0: 1 2; 1: 3 4; 2: 5 6");
}

TEST_F(RowFilesTest, TakesKeysOfAnyIntegerTypeAndExactFloats) {
  for (const DType type : {kInt8, kInt16, kInt32, kInt64, kFloat16, kFloat32, kFloat64})
    EXPECT_EQ(ShowKeys(type, {-5, 100}), "-5: 1; 100: 2") << NameOf(type);
  EXPECT_EQ(ShowKeys(kUint32, {0xFFFF'FFFF, 0}), "4294967295: 1; 0: 2");
  EXPECT_EQ(ShowKeys(kUint64, {0x1p64L - 1, 0x1p63L}), "-1: 1; -9223372036854775808: 2");
  EXPECT_EQ(ShowKeys(kFloat64, {0x1p53L - 1, 0}), "9007199254740991: 1; 0: 2");
  EXPECT_EQ(Show({.rows = {two_rows_}, .keys = {Npy("column.npy", kInt64, {2, 1}, {8, 9})}}),
            "8: 1; 9: 2");
}

TEST_F(RowFilesTest, RefusesKeysThatAreNotSurelyIntegers) {
  EXPECT_THAT(ShowKeys(kFloat64, {0, -0x1p53L}),
              HasSubstr("k.npy: row 1: the float64 key -9007199254740992 may have been rounded"));
  EXPECT_THAT(ShowKeys(kFloat32, {0x1p24L, 0}), HasSubstr("2^24"));
  EXPECT_THAT(ShowKeys(kFloat16, {2048, 0}), HasSubstr("2^11"));
  EXPECT_THAT(ShowKeys(kFloat32, {1.5, 0}), HasSubstr("1.5 is not whole"));
  EXPECT_THAT(ShowKeys(kFloat32, {NAN, 0}), HasSubstr("nan is not whole"));
  EXPECT_THAT(ShowKeys(kBool, {0, 1}), HasSubstr("keys are a vector of integers"));
}

TEST_F(RowFilesTest, ReadsHugeCtrsPairAsFilesOrFolders) {
  const std::string keys = Raw("a/key", kInt64, {-1, 7, 3});
  const std::string rows = Raw("a/emb_vector", kFloat32, {1, 2, 3, 4, 5, 6});
  Raw("b/key", kInt64, {});
  Raw("b/emb_vector", kFloat32, {});
  const std::string a = folder_.PathOf("a");
  const std::string b = folder_.PathOf("b");
  const std::string expected = "-1: 1 2; 7: 3 4; 3: 5 6";
  EXPECT_EQ(Show({.rows = {rows}, .keys = {keys}}), expected);
  EXPECT_EQ(Show({.rows = {b, a}}), expected);
  EXPECT_EQ(Show({.rows = {a}, .keys = {a}, .width = 2}), expected);
  EXPECT_EQ(Show({.rows = {rows}, .width = 3}), "0: 1 2 3; 1: 4 5 6");

  EXPECT_THAT(Show({.rows = {a}, .width = 3}), HasSubstr("it has 2 rows, but a/key has 3 keys"));
  EXPECT_THAT(Show({.rows = {a}, .width = 4}), HasSubstr("truncated, or has another width"));
  EXPECT_THAT(Show({.rows = {rows}}), HasSubstr("need --keys"));
  EXPECT_THAT(Show({.rows = {b}}), HasSubstr("--width"));
  EXPECT_THAT(Show({.rows = {keys}, .keys = {rows}}), HasSubstr("holds rows, not keys"));
  Raw("a/emb_vector", kFloat32, {1, 2, 3, 4, 5});
  EXPECT_THAT(Show({.rows = {a}}),
              HasSubstr("5 floats make no equal rows for the 3 keys of a/key"));
  folder_.Write("a/key", "1234567");
  EXPECT_THAT(Show({.rows = {a}}), HasSubstr("a/key: is truncated"));
}

TEST_F(RowFilesTest, ReadsRawKeysThatLookLikeSomethingElseOnlyIfTheirNameSaysSo) {
  const std::string rows = Raw("emb_vector", kFloat32, {1, 2, 3, 4});
  const auto show = [&](const std::string& keys) { return Show({.rows = {rows}, .keys = {keys}}); };
  EXPECT_THAT(show(Raw("key", kUint32, {0, 1, 2, 3})), HasSubstr("key: looks like keys of 32"));
  EXPECT_EQ(show(Raw("key.uint32", kUint32, {0, 1, 2, 3})), "0: 1; 1: 2; 2: 3; 3: 4");
  EXPECT_EQ(show(Raw("key.int64", kUint32, {0, 1, 2, 3})), "4294967296: 1 2; 12884901890: 3 4");
  EXPECT_EQ(show(Raw("prefixed", kUint32, {5, 1, 6, 1})), "4294967301: 1 2; 4294967302: 3 4");
  EXPECT_THAT(show(folder_.Write("ids", "1234567\n7654321\n")), HasSubstr("ids: looks like text"));
  EXPECT_THAT(show(folder_.Write("id", "12345678")), HasSubstr("id: looks like text"));
}

TEST_F(RowFilesTest, RefusesDumpsWithHeadersByName) {
  const auto expect_refused = [&](const std::string& name, const std::string& key_header,
                                  const std::string& row_header, const std::string& format) {
    const std::string keys = folder_.Write(name + "/key0", key_header + RawBytes(kInt64, {5, 6}));
    const std::string rows =
        folder_.Write(name + "/weight0", row_header + RawBytes(kFloat32, {1, 2, 3, 4}));
    const auto refused =
        AllOf(HasSubstr(format), HasSubstr(absl::StrCat("offset=", key_header.size())));
    EXPECT_THAT(Show({.rows = {rows}, .keys = {keys}}), refused);
    EXPECT_THAT(Show({.rows = {rows}, .width = 2}), refused);
    EXPECT_THAT(Show({.rows = {folder_.PathOf(name)}}), refused);
  };
  const auto collection = [](int kind) {
    return RawBytes(kInt32, {static_cast<Number>(kind), 7}) + std::string(120, '\0');
  };
  expect_refused("collection", collection(1), collection(2), "HugeCTR embedding collection");
  const auto sok = [](char kind, char type) {
    const std::string zeros(3, '\0');
    return std::string(251, ' ') + "items" + zeros + kind + std::string(32, ' ') + zeros + type;
  };
  expect_refused("sok", sok(0, 1), sok(1, 5), "Sparse Operation Kit");

  // A table may well start with a padding row of zeros.
  const std::string padded = Raw("padded", kFloat32, std::vector<Number>(128, 0));
  LARDER_EXPECT_OK(RowFiles::Open({.rows = {padded}, .width = 64}).status());
}

TEST_F(RowFilesTest, RefusesFilesThatDisagreeOrAreSomethingElse) {
  const std::string one_key = Npy("one.npy", kInt64, {1}, {4});
  const std::string wide = Npy("wide.npy", kFloat32, {1, 2}, {1, 2});
  EXPECT_EQ(Show({.rows = {two_rows_}, .keys = {one_key}}),
            "two.npy: the lengths disagree: it has 2 rows, but one.npy has 1 keys");
  EXPECT_THAT(Show({.rows = {two_rows_, wide}, .keys = {one_key}}),
              HasSubstr("2 of rows and 1 of keys"));
  EXPECT_EQ(Show({.rows = {two_rows_, wide}}),
            "wide.npy: has rows of width 2, but those of two.npy have width 1");
  EXPECT_EQ(Show({.rows = {wide}, .width = 3}), "wide.npy: has rows of width 2, not 3");
  EXPECT_EQ(Show({.rows = {wide, wide}}), "wide.npy: is named twice");
  EXPECT_THAT(Show({.rows = {one_key}}), HasSubstr("holds int64[1], but rows are a matrix"));
  EXPECT_THAT(Show({.rows = {Npy("s.npy", kFloat32, {}, {1})}}), HasSubstr("scalar"));
  EXPECT_THAT(Show({.rows = {Npy("cut.npy", kFloat32, {2, 2}, {1, 2, 3})}}),
              HasSubstr("cut.npy: float32[2, 2] takes 16 bytes"));
  EXPECT_THAT(Show({.rows = {folder_.Write("r.csv", "1,2\n")}, .keys = {one_key}}),
              HasSubstr("r.csv: is not a .npy or Parquet file"));
  EXPECT_THAT(Show({.rows = {folder_.Write("e.npy", "")}, .width = 1}), HasSubstr("e.npy: "));
}

TEST_F(RowFilesTest, NamesBothPlacesOfADuplicateKey) {
  EXPECT_EQ(Show({.rows = {two_rows_, Npy("r.npy", kFloat32, {3, 1}, {1, 2, 3})},
                  .keys = {Npy("a.npy", kInt32, {2}, {5, -1}),
                           Npy("b.npy", kUint64, {3}, {6, 7, 0x1p64L - 1})}}),
            "b.npy: row 2: duplicate key 18446744073709551615, which is also in row 1 of a.npy");
}

TEST_F(RowFilesTest, RefusesValuesThatAreNotFiniteUnlessAllowed) {
  for (const DType type : {kFloat16, kFloat32, kFloat64}) {
    RowFilesSpec spec = {.rows = {Npy("r.npy", type, {3, 2}, {1, 2, 3, 65504, 5, -INFINITY})},
                         .keys = {Npy("k.npy", kInt64, {3}, {7, 8, 9})}};
    EXPECT_THAT(Show(spec), HasSubstr("r.npy: row 2 (key 9): column 1 is -inf"));
    spec.allow_non_finite = true;
    EXPECT_EQ(Show(spec), "7: 1 2; 8: 3 65504; 9: 5 -inf");
    EXPECT_THAT(Show({.rows = {Npy("r.npy", type, {1, 1}, {NAN})}}), HasSubstr("column 0 is nan"));
  }
  EXPECT_THAT(Show({.rows = {Npy("r.npy", kFloat64, {1, 1}, {1e300L})}}), HasSubstr("cannot hold"));
}

TEST_F(RowFilesTest, FitsRowsToAnotherTableOnlyWithoutLoss) {
  const ps::TableSchema half = {.rows = 9, .width = 1, .type = kFloat16};
  const std::string keys = Npy("k.npy", kInt64, {2}, {8, 0});
  const RowFilesSpec spec = {.rows = {two_rows_}, .keys = {keys}};
  EXPECT_EQ(Show(spec, half), "8: 1; 0: 2");
  EXPECT_EQ(Show(spec, {{.rows = 9, .width = 1, .state_width = 2}}), "8: 1 0 0; 0: 2 0 0");
  EXPECT_THAT(Show(spec, {{.rows = 8, .width = 1}}),
              HasSubstr("row 0 (key 8): that id is outside"));
  EXPECT_THAT(Show(spec, {{.rows = 9, .width = 2}}), HasSubstr("width 1, unlike table"));
  EXPECT_THAT(Show({.rows = {Raw("r.bin", kFloat32, {1, 0.1L})}, .keys = {keys}}, half),
              HasSubstr("r.bin: row 1: the float32 value 0.1"));
}

TEST_F(RowFilesTest, NoticesAFileThatChangesAfterItsChecks) {
  LARDER_ASSERT_OK_AND_ASSIGN(const RowFiles files, RowFiles::Open({.rows = {two_rows_}}));
  Npy("two.npy", kFloat32, {1, 1}, {1});
  EXPECT_TRUE(absl::IsDataLoss(files.AsSource()->Scan([](auto) { return absl::OkStatus(); })));
}

TEST_F(RowFilesTest, ExpandsWildcardsWithNumbersInOrder) {
  for (const char* name : {"p-10", "p-9", "p-100", "[x]"}) folder_.Write(name, "");
  const auto path = [&](const char* name) { return folder_.PathOf(name); };
  EXPECT_THAT(ExpandPaths(path("[x]") + "," + path("p-*")).value(),
              ElementsAre(path("[x]"), path("p-9"), path("p-10"), path("p-100")));
  EXPECT_TRUE(absl::IsNotFound(ExpandPaths(path("q-*")).status()));
  EXPECT_TRUE(absl::IsInvalidArgument(ExpandPaths("a,").status()));
}

absl::StatusOr<std::optional<int64_t>> Repeat(const std::vector<int64_t>& keys,
                                              const RepeatSearch& search) {
  return FindRepeatedKey(keys.size(), [&](VisitKeys visit) { return visit(keys); }, search);
}

TEST(FindRepeatedKey, AgreesWithASetWhateverItsMemory) {
  std::mt19937_64 random(1);
  int with_repeats = 0;
  for (int round = 0; round < 400; ++round) {
    std::vector<int64_t> keys(random() % 60);
    for (int64_t& key : keys) key = static_cast<int64_t>(random() % 1024 << 54);
    LARDER_ASSERT_OK_AND_ASSIGN(const auto repeat,
                                Repeat(keys, {.keys_in_memory = 1 + random() % 40}));
    ASSERT_EQ(repeat.has_value(), std::set(keys.begin(), keys.end()).size() < keys.size());
    if (!repeat) continue;
    ASSERT_GT(std::ranges::count(keys, *repeat), 1);
    ++with_repeats;
  }
  EXPECT_NEAR(with_repeats, 200, 100);
}

TEST(FindRepeatedKey, StopsForAFullDiskOrAtItsCallersWish) {
  const std::vector<int64_t> keys = {5, 4, 3, 2, 1};
  const auto stop_late = [](double done) {
    return done == 1 ? absl::AbortedError("") : absl::OkStatus();
  };
  EXPECT_TRUE(absl::IsAborted(Repeat(keys, {2, stop_late}).status()));
  const ScopedFileFaults full([](FileOperation operation, std::string_view) {
    return operation == FileOperation::kWrite ? ENOSPC : 0;
  });
  EXPECT_THAT(Repeat(keys, {2}).status().message(), HasSubstr("$TMPDIR"));
  LARDER_EXPECT_OK(Repeat(keys, {5}).status());
}

}  // namespace
}  // namespace larder
