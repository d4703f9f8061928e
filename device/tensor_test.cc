#include "device/tensor.h"

#include <cstdint>
#include <memory>
#include <string>

#include "base/testing/status_matchers.h"
#include "device/dtype.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(DTypeTest, FollowsOnnxNumbers) {
  EXPECT_EQ(DTypeFromNumber(7), DType::kInt64);
  EXPECT_EQ(DTypeFromNumber(16), DType::kBfloat16);
  for (const int64_t number : {-1, 0, 14, 15, 17, 257})
    EXPECT_FALSE(DTypeFromNumber(number)) << number;
}

TEST(DTypeTest, DescribesAType) {
  EXPECT_EQ(NameOf(DType::kFloat16), "float16");
  EXPECT_EQ(SizeOf(DType::kFloat16), 2);
  EXPECT_TRUE(IsFloatingPoint(DType::kFloat16));
  EXPECT_FALSE(IsComputeType(DType::kFloat16));
  EXPECT_FALSE(IsFloatingPoint(DTypeOf<bool>()));
  EXPECT_TRUE(IsComputeType(DTypeOf<bool>()));
}

TEST(ByteSizeOfTest, MultipliesTheSizes) {
  EXPECT_THAT(ByteSizeOf(DType::kInt64, {}), IsOkAndHolds(8));
  EXPECT_THAT(ByteSizeOf(DType::kFloat32, {2, 3}), IsOkAndHolds(24));
  EXPECT_THAT(ByteSizeOf(DType::kFloat32, {2, 0}), IsOkAndHolds(0));
}

TEST(ByteSizeOfTest, RefusesImpossibleShapes) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  const auto refused = [](const char* cause) {
    return StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(cause));
  };
  EXPECT_THAT(ByteSizeOf(DType::kBool, {2, -1}), refused("[2, -1] has a negative size"));
  EXPECT_THAT(ByteSizeOf(DType::kBool, {kHuge, kHuge}), refused("too large"));
  EXPECT_THAT(ByteSizeOf(DType::kBool, {0, kHuge, kHuge}), refused("too large"));
  EXPECT_THAT(Tensor::Allocate(DType::kBool, Shape(kMaxRank + 1, 1)), refused("axes"));
}

TEST(TensorTest, IsViewedInRowMajorOrder) {
  LARDER_ASSERT_OK_AND_ASSIGN(const Tensor tensor, Tensor::Allocate(DType::kInt32, {2, 3, 4}));
  const TensorView view = tensor.view();
  EXPECT_EQ(reinterpret_cast<uintptr_t>(view.data) % 64, 0);
  EXPECT_THAT(view.shape(), ElementsAre(2, 3, 4));
  EXPECT_THAT(absl::MakeSpan(view.strides.data(), view.rank), ElementsAre(12, 4, 1));
  EXPECT_EQ(view.element_count(), 24);
  EXPECT_EQ(tensor.byte_size(), 96);
}

TEST(TensorTest, RowsShareTheElementsAndOutliveTheWhole) {
  Tensor whole = Tensor::Of<int64_t>({3, 2}, {1, 2, 3, 4, 5, 6});
  const Tensor part = whole.Rows(1, 3);
  EXPECT_EQ(whole.Rows(3, 3).element_count(), 0);
  whole.values<int64_t>()[2] = 30;
  whole = {};
  EXPECT_THAT(part.shape(), ElementsAre(2, 2));
  EXPECT_THAT(part.values<int64_t>(), ElementsAre(30, 4, 5, 6));
}

TEST(TensorTest, OwnsItsStrings) {
  LARDER_ASSERT_OK_AND_ASSIGN(const Tensor tensor, Tensor::Allocate(DType::kString, {2}));
  const absl::Span<std::string> strings(static_cast<std::string*>(tensor.data()), 2);
  strings[1].assign(100, 'x');
  EXPECT_THAT(strings, ElementsAre("", std::string(100, 'x')));
}

TEST(TensorTest, KeepsTheOwnerOfBorrowedElementsAlive) {
  auto owner = std::make_shared<float>(2);
  const std::weak_ptr<float> watcher = owner;
  Tensor tensor = Tensor::Borrow(DType::kFloat32, {}, owner.get(), owner);
  owner.reset();
  EXPECT_THAT(tensor.values<float>(), ElementsAre(2));
  tensor = {};
  EXPECT_TRUE(watcher.expired());
}

TEST(Tensor, HoldsEveryIntegerTypeAndStrings) {
  const auto check = []<typename T>(T value, std::string_view name) {
    const Tensor tensor = Tensor::Of<T>({1}, {value});
    EXPECT_EQ(NameOf(tensor.type()), name);
    EXPECT_EQ(tensor.values<T>()[0], value);
  };
  check(int8_t{-8}, "int8");
  check(int16_t{-16}, "int16");
  check(uint16_t{16}, "uint16");
  check(uint32_t{32}, "uint32");
  check(~uint64_t{0}, "uint64");
  check(std::string(100, 'x'), "string");
}

}  // namespace
}  // namespace larder
