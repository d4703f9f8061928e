#include "flow/io/formats/npy/npy.h"

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"

namespace larder {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string Npy(std::string_view descr, std::string_view fortran, std::string_view shape,
                std::string_view data, char version = 1) {
  const std::string text = absl::StrCat("{'descr': ", descr, ", 'fortran_order': ", fortran,
                                        ", 'shape': ", shape, ", }\n");
  std::string start = "\x93NUMPY"s + version + '\0' + static_cast<char>(text.size());
  start.append(version == 1 ? 1 : 3, '\0');
  return absl::StrCat(start, text, data);
}

class NpyTest : public ::testing::Test {
 protected:
  absl::StatusOr<NpyReader> Open(std::string_view bytes) {
    return NpyReader::Open(folder_.Write("x.npy", bytes));
  }

  TempFolder folder_;
};

TEST_F(NpyTest, ReadsEachVersionAndByteOrder) {
  for (const char version : {1, 2, 3}) {
    for (const std::string& bytes :
         {Npy("'<i2'", "False", "(2,)", "\x01\x02\xFF\xFF", version),
          Npy("\">i2\"", "True", "(2L,)", "\x02\x01\xFF\xFF", version)}) {
      LARDER_ASSERT_OK_AND_ASSIGN(const NpyReader reader, Open(bytes));
      EXPECT_THAT(reader.ReadAll(DType::kInt64)->values<int64_t>(), ElementsAre(513, -1));
      EXPECT_THAT(reader.ReadRows(1, 2, DType::kInt32)->values<int32_t>(), ElementsAre(-1));
    }
  }
}

TEST_F(NpyTest, ReadsRowsOfAFortranArray) {
  // Element (i, j, k) is 100 i + 10 j + k.
  std::string data;
  for (int k = 0; k < 3; ++k) {
    for (int j = 0; j < 2; ++j) {
      for (int i = 0; i < 3; ++i) data += static_cast<char>(100 * i + 10 * j + k);
    }
  }
  LARDER_ASSERT_OK_AND_ASSIGN(const NpyReader reader,
                              Open(Npy("'|u1'", "True", "(3, 2, 3)", data)));
  LARDER_ASSERT_OK_AND_ASSIGN(const Tensor rows, reader.ReadRows(1, 3, DType::kUint8));
  EXPECT_THAT(rows.shape(), ElementsAre(2, 2, 3));
  EXPECT_THAT(rows.values<uint8_t>(),
              ElementsAre(100, 101, 102, 110, 111, 112, 200, 201, 202, 210, 211, 212));
}

TEST_F(NpyTest, ReadsScalarsEmptyArraysAndLooseBooleans) {
  EXPECT_THAT(Open(Npy("'|b1'", "False", "()", "\x07"))->ReadAll(DType::kBool)->values<bool>(),
              ElementsAre(true));
  EXPECT_THAT(Open(Npy("'<f8'", "True", "(0, 3)", ""))->ReadAll(DType::kFloat32)->shape(),
              ElementsAre(0, 3));
}

TEST_F(NpyTest, RefusesEveryTruncation) {
  const std::string bytes = Npy("'<i2'", "False", "(2,)", "1234");
  for (size_t size = 6; size < bytes.size(); ++size) {
    EXPECT_THAT(Open(bytes.substr(0, size)), StatusIs(absl::StatusCode::kDataLoss)) << size;
  }
  EXPECT_THAT(Open(bytes + "56"), StatusIs(absl::StatusCode::kDataLoss));
}

TEST_F(NpyTest, SaysWhatIsWrong) {
  const auto refused = [](std::string_view cause) {
    return StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(cause));
  };
  EXPECT_THAT(Open("a,b\n"), refused("x.npy: is not a .npy file"));
  EXPECT_THAT(Open(Npy("'<i2'", "False", "()", "12", 4)), refused("version 4"));
  EXPECT_THAT(Open(Npy("'|O'", "False", "(1,)", "")), refused("type '|O'"));
  EXPECT_THAT(Open(Npy("[('a', '<i2')]", "False", "(1,)", "")), refused("holds records"));
  EXPECT_THAT(Open(Npy("'<i2'", "0", "()", "12")), refused("'fortran_order'"));
  EXPECT_THAT(Open(Npy("'<i2'", "False", "(-1,)", "")), refused("negative"));
  EXPECT_THAT(Open(Npy("'<i2'", "False", "(4294967296, 4294967296)", "")), refused("too large"));
  EXPECT_THAT(Open(Npy("'|i1'", "False", "(2,)", "\x01\xFF"))->ReadRows(1, 2, DType::kUint8),
              refused("x.npy: row 1: the int8 value -1"));
}

TEST_F(NpyTest, AppendsToTheBytesThatNumPyWrites) {
  const std::string path = folder_.PathOf("out.npy");
  LARDER_ASSERT_OK_AND_ASSIGN(NpyWriter writer, NpyWriter::Create(path));
  std::string data;
  for (uint8_t i = 0; i < 10; ++i) {
    LARDER_ASSERT_OK(writer.Append(Tensor::Of<uint8_t>({1, 2}, {i, 42})));
    data += {static_cast<char>(i), 42};
  }
  EXPECT_THAT(writer.Append(Tensor::Of<uint8_t>({1, 1}, {0})),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("[1, 1] to uint8[10, 2]")));
  EXPECT_THAT(ReadFile(path), StatusIs(absl::StatusCode::kNotFound));
  LARDER_ASSERT_OK(writer.Commit());

  std::string header =
      "\x93NUMPY\x01\0v\0{'descr': '|u1', 'fortran_order': False, 'shape': (10, 2), }"s;
  header.resize(127, ' ');
  EXPECT_THAT(ReadFile(path), IsOkAndHolds(header + "\n" + data));
}

}  // namespace
}  // namespace larder
