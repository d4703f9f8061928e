#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/io/batches/npy/npy_sink.h"
#include "flow/io/batches/npy/npy_source.h"
#include "flow/io/batches/testing/samples.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/io/formats/npy/npy_names.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Tensor Ints(const std::vector<int64_t>& values) {
  return Tensor::Of<int64_t>({std::ssize(values)}, values);
}

Signature Bags() {
  return {.inputs = {Spec("ids", DType::kInt64, {"n"}), Spec("offsets", DType::kInt32, {"batch"}),
                     Spec("x", DType::kInt8, {"batch"}), Spec("scale", DType::kInt64, {"1"})},
          .outputs = {Spec("y", DType::kFloat32, {"batch"})},
          .bags = {{.offsets = 1, .values = 0}}};
}

absl::StatusOr<std::vector<std::string>> Read(const Signature& signature,
                                              const std::vector<Tensor>& inputs,
                                              std::optional<int64_t> batch_size) {
  const TempFolder folder;
  std::vector<std::string> paths;
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    paths.push_back(folder.PathOf(NpyFileName(signature.inputs[i].name)));
    if (i < inputs.size()) SaveNpy(paths[i], inputs[i]);
  }
  return ReadBatches(OpenNpySource("in", paths, signature, batch_size));
}

std::vector<Tensor> BagsAt(const std::vector<int64_t>& offsets) {
  return {Ints({10, 11, 12, 13}), Ints(offsets), Ints({1, 2, 3}), Ints({9})};
}

TEST(NpySource, IsOneBatchByDefault) {
  EXPECT_THAT(Read(Bags(), BagsAt({0, 1, 3}), std::nullopt),
              IsOkAndHolds(ElementsAre("[4] 10 11 12 13 | [3] 0 1 3 | [3] 1 2 3 | [1] 9")));
  EXPECT_THAT(Read(Bags(), {Ints({}), Ints({}), Ints({}), Ints({9})}, 2),
              IsOkAndHolds(ElementsAre("[0] | [0] | [0] | [1] 9")));
}

TEST(NpySource, RebasesOffsetsWhenItSplits) {
  EXPECT_THAT(Read(Bags(), BagsAt({1, 1, 3}), 2),
              IsOkAndHolds(ElementsAre("[2] 11 12 | [2] 0 0 | [2] 1 2 | [1] 9",
                                       "[1] 13 | [1] 0 | [1] 3 | [1] 9")));
}

TEST(NpySource, SplitsOffsetsThatHaveAnEnd) {
  Signature bounded = Bags();
  bounded.inputs[1] = Spec("offsets", DType::kInt32, {"bounds"});
  bounded.bags[0].has_end = true;
  EXPECT_THAT(Read(bounded, BagsAt({0, 1, 3, 4}), 2),
              IsOkAndHolds(ElementsAre("[3] 10 11 12 | [3] 0 1 3 | [2] 1 2 | [1] 9",
                                       "[1] 13 | [2] 0 1 | [1] 3 | [1] 9")));
  EXPECT_THAT(Read(bounded, BagsAt({0, 1, 3, 3}), 2),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("the last offset is 3")));
}

TEST(NpySource, KeepsTheBitsOfUnsignedKeys) {
  Signature keyed = Bags();
  std::vector<Tensor> inputs = BagsAt({0, 1, 1});
  const Tensor bits = Ints({-1, 5});
  inputs[0] = Tensor::Borrow(DType::kUint64, {2}, bits.data());
  EXPECT_THAT(Read(keyed, inputs, 2),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("18446744073709551615")));
  keyed.inputs[0].holds_keys = true;
  EXPECT_THAT(Read(keyed, inputs, 2), IsOkAndHolds(ElementsAre("[1] -1 | [2] 0 1 | [2] 1 2 | [1] 9",
                                                               "[1] 5 | [1] 0 | [1] 3 | [1] 9")));
  EXPECT_THAT(Read(keyed, inputs, std::nullopt),
              IsOkAndHolds(ElementsAre("[2] -1 5 | [3] 0 1 1 | [3] 1 2 3 | [1] 9")));
}

TEST(NpySource, TakesAColumnForAVectorAndAVectorForAColumn) {
  const Signature signature = {
      .inputs = {Spec("a", DType::kInt64, {"batch"}), Spec("b", DType::kInt64, {"batch", "1"})},
      .outputs = {Spec("y", DType::kFloat32, {"batch"})}};
  const std::vector<Tensor> inputs = {Tensor::Of<int64_t>({2, 1}, {1, 2}), Ints({3, 4})};
  EXPECT_THAT(Read(signature, inputs, std::nullopt),
              IsOkAndHolds(ElementsAre("[2] 1 2 | [2, 1] 3 4")));
  EXPECT_THAT(Read(signature, inputs, 1),
              IsOkAndHolds(ElementsAre("[1] 1 | [1, 1] 3", "[1] 2 | [1, 1] 4")));
}

TEST(NpySource, DoesNotSplitAListThatMerelyIsAsLongAsTheBatch) {
  Signature candidates = Bags();
  candidates.bags.clear();
  const std::vector<Tensor> inputs = {Ints({7, 8, 9}), Ints({0, 1, 2}), Ints({1, 2, 3}), Ints({9})};
  EXPECT_THAT(Read(candidates, inputs, 2),
              StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr("input 'ids', int64[n]")));
  LARDER_EXPECT_OK(Read(candidates, inputs, std::nullopt));
}

TEST(NpySource, ChecksWhatTheModelWillNotSee) {
  const auto refused = [](std::string_view message) {
    return StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(message));
  };
  EXPECT_THAT(Read(Bags(), BagsAt({0, 3, 2}), 1), refused("row 2: offset 2 decreases from 3"));
  EXPECT_THAT(Read(Bags(), BagsAt({0, 1, 5}), 2), refused("row 2: offset 5 overruns the 4 values"));
  EXPECT_THAT(Read(Bags(), BagsAt({0, 1}), 1),
              refused("x.npy: has 3 rows, but input 'offsets' has 2"));
  EXPECT_THAT(
      Read(Bags(), {Tensor::Of<int64_t>({}, {1}), Ints({0, 0}), Ints({1, 2}), Ints({9})}, 1),
      refused("ids.npy: has shape []"));
  EXPECT_THAT(Read(Bags(), {Ints({})}, 1),
              StatusIs(absl::StatusCode::kNotFound, HasSubstr("offsets.npy: is missing")));
}

TEST(NpySource, DoesNotSplitRowsThatBelongTogether) {
  for (const std::vector<std::string>& axes :
       std::vector<std::vector<std::string>>{{"batch", "batch"}, {"1"}, {}}) {
    Signature signature = Bags();
    signature.outputs = {Spec("y", DType::kFloat32, axes)};
    EXPECT_THAT(Read(signature, BagsAt({0, 1, 3}), 2),
                StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr("cannot be split")));
    LARDER_EXPECT_OK(Read(signature, BagsAt({0, 1, 3}), 3));
  }
}

TEST(NpySink, MakesTheFolderAndItsParentsAtCommit) {
  const TempFolder folder;
  const auto sink = CreateNpyFolderSink(folder.PathOf("a/b/"), {{.name = "../y%\n"}});
  LARDER_ASSERT_OK(sink);
  LARDER_ASSERT_OK((*sink)->Write({.rows = 2}, {Ints({1, 2})}));
  LARDER_ASSERT_OK((*sink)->Write({.rows = 1}, {Tensor::Of<int64_t>({}, {3})}));
  EXPECT_THAT(folder.List(), ::testing::Not(::testing::Contains("a")));
  LARDER_ASSERT_OK((*sink)->Commit());
  EXPECT_THAT(folder.List(), ElementsAre("a"));
  LARDER_ASSERT_OK_AND_ASSIGN(const NpyReader y,
                              NpyReader::Open(folder.PathOf("a/b/..%2Fy%25%0A.npy")));
  EXPECT_EQ(TensorText(*y.ReadAll(DType::kInt64)), "[3] 1 2 3");
}

TEST(NpySink, LeavesNothingWithoutCommit) {
  const TempFolder folder;
  {
    const auto sink = CreateNpyFolderSink(folder.PathOf("a/b"), {{.name = "y"}});
    LARDER_ASSERT_OK((*sink)->Write({.rows = 1, .whole = true}, {Ints({1, 2})}));
    EXPECT_THAT((*sink)->Write({.rows = 1}, {Ints({1, 2})}),
                StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr("for 1 input rows")));
    EXPECT_THAT(
        (*sink)->Write({.rows = 1}, {Tensor::Of<float>({1}, {1})}),
        StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("a/b/y.npy: cannot append")));
  }
  EXPECT_THAT(folder.List(), IsEmpty());
}

TEST(NpySink, ReplacesOnlyItsOwnFilesInAFolderThatExists) {
  const TempFolder folder;
  folder.Write("other", "stays");
  const std::string path = folder.Write("y.npy", "old");
  const auto sink = CreateNpyFolderSink(folder.path(), {{.name = "y"}});
  LARDER_ASSERT_OK((*sink)->Write({.rows = 1}, {Ints({1})}));
  EXPECT_THAT(ReadFile(path), IsOkAndHolds("old"));
  LARDER_ASSERT_OK((*sink)->Commit());
  LARDER_EXPECT_OK(NpyReader::Open(path));
  EXPECT_THAT(folder.List(), ElementsAre("other", "y.npy"));
}

TEST(NpySource, SplitsAlongEachInputsOwnRowAxis) {
  Signature signature = {
      .inputs = {Spec("a", DType::kInt64, {"n"}), Spec("b", DType::kInt64, {"m"}),
                 Spec("offsets", DType::kInt32, {"2", "batch"}),
                 Spec("h", DType::kInt64, {"steps", "batch"})},
      .bags = {{.offsets = 2, .values = 0}, {.offsets = 2, .values = 1, .line = 1}}};
  signature.outputs = {Spec("y", DType::kFloat32, {"batch"})};
  signature.inputs[2].row_axis = signature.inputs[3].row_axis = 1;
  const TempFolder folder;
  SaveNpy(folder.PathOf("a.npy"), Tensor::Of<int64_t>({4}, {1, 2, 3, 4}));
  SaveNpy(folder.PathOf("b.npy"), Tensor::Of<int64_t>({2}, {8, 9}));
  SaveNpy(folder.PathOf("h.npy"), Tensor::Of<int64_t>({2, 3}, {1, 2, 3, 4, 5, 6}));
  const auto read = [&](const std::vector<int64_t>& stack) {
    SaveNpy(folder.PathOf("offsets.npy"), Tensor::Of<int64_t>({2, 3}, stack));
    return ReadBatches(OpenFileSource(folder.path(), signature, {.batch_size = 2}));
  };
  EXPECT_THAT(read({0, 2, 3, 0, 0, 1}),
              IsOkAndHolds(ElementsAre("[3] 1 2 3 | [1] 8 | [2, 2] 0 2 0 0 | [2, 2] 1 2 4 5",
                                       "[1] 4 | [1] 9 | [2, 1] 0 0 | [2, 1] 3 6")));
  for (BagSpec& bag : signature.bags) bag.holds_lengths = true;
  EXPECT_THAT(read({2, 1, 1, 0, 1, 1}),
              IsOkAndHolds(ElementsAre("[3] 1 2 3 | [1] 8 | [2, 2] 2 1 0 1 | [2, 2] 1 2 4 5",
                                       "[1] 4 | [1] 9 | [2, 1] 1 1 | [2, 1] 3 6")));
  EXPECT_THAT(read({2, 1, 2, 0, 1, 1}), IsRefused("row 2: offset 5 overruns the 4 values of 'a'"));
  EXPECT_THAT(read({2, 1, 0, 0, 1, 1}), IsRefused("the last offset is 3, but 'a' has 4 values"));
}

}  // namespace
}  // namespace larder
