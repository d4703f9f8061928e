// A stand-in must never be scored: not because its config was missed behind a link, and not because
// the exporter built it into the graph.

#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status.h"
#include "base/testing/status_matchers.h"
#include "flow/model/config/find_config.h"
#include "flow/model/function_library.h"
#include "flow/model/import_tables.h"
#include "flow/model/testing/model_fixture.h"
#include "flow/testing/link.h"
#include "ps/store/rocksdb/backend.h"
#include "ps/store/store.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using enum absl::StatusCode;

constexpr char kConfig[] = "store: 'rocksdb:rows' table { name: 't' alias: 'items' }";
constexpr char kLookup[] = "m (int64[N] ids) => (y) { y = Gather(t, ids) }";
constexpr int64_t kStoredRows = 6;

class PlaceholderTest : public ModelFixture {
 protected:
  ps::Store OpenStore(const std::string& name) const {
    std::filesystem::create_directories(folder_.PathOf(name));
    return ps::Store::Open("rocksdb:" + folder_.PathOf(name), {ps::RocksDbBackend()},
                           {.create = true})
        .value();
  }

  // Writes `folder`/rows, in which row i of `items` is {value + i, 0}.
  void WriteStore(const std::string& folder, float value) const {
    const ps::Store store = OpenStore(folder + "/rows");
    ps::Draft draft =
        store.Begin({.tables = {{.name = "items", .rows = kStoredRows, .width = 2}}}).value();
    for (int64_t id = 0; id < kStoredRows; ++id) {
      float row[] = {value + static_cast<float>(id), 0};
      LARDER_ASSERT_OK(
          draft.tables()->tables()[0]->Write({{id, reinterpret_cast<std::byte*>(row)}}));
    }
    LARDER_ASSERT_OK(draft.Publish());
  }

  // Writes a model, its config and its store into `folder`.
  void WriteVersion(const std::string& folder, float value) const {
    WriteStore(folder, value);
    folder_.Write(folder + "/larder.txtpb", kConfig);
    folder_.Write(folder + "/model.onnx", SerializeModel(kLookup, {{"t", stand_in_}}));
  }

  static absl::StatusOr<float> Score(const absl::StatusOr<std::shared_ptr<const Model>>& model,
                                     int64_t id = 0) {
    LARDER_RETURN_IF_ERROR(model.status());
    LARDER_ASSIGN_OR_RETURN(const auto outputs, (*model)->Run({Tensor::Of<int64_t>({1}, {id})}));
    return FloatsOf(outputs[0])[0];
  }

  absl::StatusOr<float> Score(const std::string& name, const LoadOptions& options = {}) const {
    return Score(runtime_->Load(folder_.PathOf(name), options));
  }

  const Tensor stand_in_ = Tensor::Of<float>({4, 2}, {-1, -2, -3, -4, -5, -6, -7, -8});
  const std::unique_ptr<Runtime> runtime_ = NewRuntime({.store_backends = {ps::RocksDbBackend()}});
};

TEST_F(PlaceholderTest, TheConfigIsFoundBesideTheTargetOfAChainOfLinks) {
  WriteVersion("v7", 70);
  Link(folder_, "current.onnx", "v7/model.onnx");
  Link(folder_, "far/away/model.onnx", "../../current.onnx");
  EXPECT_THAT(Score("current.onnx"), IsOkAndHolds(70));
  EXPECT_THAT(Score("far/away/model.onnx"), IsOkAndHolds(70));
}

TEST_F(PlaceholderTest, TheConfigIsFoundBesideALinkToABlob) {
  WriteStore("snapshot", 70);
  folder_.Write("blobs/a1", SerializeModel(kLookup, {{"t", stand_in_}}));
  folder_.Write("blobs/b2", kConfig);
  Link(folder_, "snapshot/model.onnx", "../blobs/a1");
  Link(folder_, "snapshot/larder.txtpb", "../blobs/b2");
  Link(folder_, "current.onnx", "snapshot/model.onnx");
  EXPECT_THAT(Score("snapshot/model.onnx"), IsOkAndHolds(70));
  EXPECT_THAT(Score("current.onnx"), IsOkAndHolds(70));
}

// Kubernetes volumes and Bazel's runfiles link each file by itself.
TEST_F(PlaceholderTest, OneConfigOnBothSidesStartsItsPathsBesideTheLink) {
  WriteVersion("mount/..2026", 10);
  WriteStore("mount", 70);
  Link(folder_, "mount/..data", "..2026");
  for (const std::string name : {"model.onnx", "larder.txtpb"})
    Link(folder_, "mount/" + name, "..data/" + name);
  EXPECT_THAT(Score("mount/model.onnx"), IsOkAndHolds(70));
}

TEST_F(PlaceholderTest, TwoConfigsMustAgreeUnlessOneIsNamed) {
  WriteVersion("v7", 70);
  WriteStore(".", 10);
  Link(folder_, "current.onnx", "v7/model.onnx");
  folder_.Write("larder.txtpb", "table { name: 't' alias: 'items' } store: 'rocksdb:./v7/rows'");
  EXPECT_THAT(Score("current.onnx"), IsOkAndHolds(70));

  // The same text names another store here.
  const std::string near = folder_.Write("larder.txtpb", kConfig);
  EXPECT_THAT(Score("current.onnx"),
              StatusIs(kFailedPrecondition, AllOf(HasSubstr(near), HasSubstr("v7/larder.txtpb"))));
  EXPECT_THAT(Score("current.onnx", {.config_path = near}), IsOkAndHolds(10));
}

TEST_F(PlaceholderTest, AConfigThatLeadsNowhereIsAnError) {
  WriteVersion("v7", 70);
  Link(folder_, "v7/larder.txtpb", "gone");
  Link(folder_, "current.onnx", "v7/model.onnx");
  EXPECT_THAT(Score("current.onnx"), StatusIs(kNotFound, HasSubstr("v7/larder.txtpb")));
}

TEST_F(PlaceholderTest, EachLoadFollowsALinkToWhereItLeadsThen) {
  WriteVersion("v7", 70);
  WriteVersion("v8", 80);
  for (const auto& [link, inside] : {std::pair("current.onnx", ""), {"current", "/model.onnx"}}) {
    const std::string target = *inside == '\0' ? "/model.onnx" : "";
    const std::string path = Link(folder_, link, "v7" + target) + inside;
    const auto old = runtime_->Load(path);
    const std::unique_ptr<FunctionLibrary> library = runtime_->NewLibrary();
    LARDER_ASSERT_OK(library->Add("m", path));
    LARDER_ASSERT_OK_AND_ASSIGN(const File opened, File::Open(path));

    Link(folder_, link, "v8" + target);
    EXPECT_THAT(Score(runtime_->Load(path)), IsOkAndHolds(80)) << link;
    EXPECT_THAT(Score(old), IsOkAndHolds(70)) << link;
    EXPECT_THAT(Score(library->Get("m")), IsOkAndHolds(70)) << link;
    LARDER_ASSERT_OK(library->Replace("m", path));
    EXPECT_THAT(Score(library->Get("m")), IsOkAndHolds(80)) << link;
    EXPECT_THAT(FindModelConfig(opened), StatusIs(kUnavailable, HasSubstr("load it again")));
  }
}

TEST_F(PlaceholderTest, AStandInBehindALinkIsNotImported) {
  WriteVersion("v7", 70);
  EXPECT_THAT(ImportTables(Link(folder_, "current.onnx", "v7/model.onnx"), OpenStore("other"), {}),
              StatusIs(kFailedPrecondition, HasSubstr("placeholders aside")));
}

TEST_F(PlaceholderTest, IdsThatAreLimitedToTheStandInsSizeAreRefused) {
  WriteVersion(".", 70);
  const auto score = [&](const char* nodes, const Tensor& stand_in) {
    const std::string text = absl::StrCat(
        "m (int64[N] ids) => (y) <int64 zero = {0}, int64 three = {3}, int64 four = {4}, ",
        "int64 one = {1}, int64 two = {2}, int64 five = {5}, int64 six = {6}> {", nodes,
        " kept = Identity(limited) y = Gather(t, kept) }");
    return Score(runtime_->Load(Write(text, {{"t", stand_in}})), 5);
  };
  for (const auto& [nodes, culprit] :
       {std::pair("limited = Mod(ids, four)", "Mod node 'limited'"),
        {"m = Mod(ids, three) limited = Add(m, one)", "Mod node 'm'"},
        {"m = Mod(ids, one) limited = Add(three, m)", "Mod node 'm'"},
        {"limited = Mod(ids, two)", "Mod node"},
        {"m = Mod(ids, two) s = Add(m, two) p = Equal(ids, zero) limited = Where(p, ids, s)",
         "Mod node 'm'"},
        {"fits = Less(ids, three) limited = Where(fits, ids, three)", "Less node"},
        {"limited = Clip(ids, zero, three)", "Clip node"},
        {"last = Cast<to = 7>(three) limited = Min(ids, last)", "Min node"},
        {"fits = Less(ids, four) limited = Where(fits, ids, zero)", "Less node"}}) {
    EXPECT_THAT(score(nodes, stand_in_),
                StatusIs(kInvalidArgument, AllOf(HasSubstr(culprit), HasSubstr("the 4 rows"))));
  }
  EXPECT_THAT(score("limited = Mod(ids, six)", stand_in_), IsOkAndHolds(75));
  for (const int64_t rows : {2, 5, 7, 10}) {
    EXPECT_THAT(score("m = Mod(ids, five) limited = Add(m, one)", RandomFloats({rows, 2}, 1)),
                IsOkAndHolds(71))
        << rows;
  }
  // A limit that is meant passes with a smaller stand-in, and so does a mere step of a hash.
  EXPECT_THAT(score("limited = Mod(ids, three)", RandomFloats({2, 2}, 1)), IsOkAndHolds(72));
  EXPECT_THAT(score("m = Mod(ids, two) limited = Mul(m, ids)", stand_in_), IsOkAndHolds(75));
  EXPECT_THAT(score("limited = Mod(ids, six)", RandomFloats({kStoredRows, 2}, 1)),
              IsOkAndHolds(75));
  EXPECT_THAT(
      score("real = Greater(ids, zero) limited = Where(real, ids, zero)", RandomFloats({1, 2}, 1)),
      IsOkAndHolds(75));
}

TEST_F(PlaceholderTest, PaddingWithTheStandInsLastRowIsRefused) {
  WriteVersion(".", 70);
  const std::string text =
      R"(m (int64[N] ids) => (y) <int64 pad = {3}, int64[2] column = {-1, 1}, float none = {0}> {
      each = Reshape(ids, column)  is_pad = Equal(each, pad)
      rows = Gather(t, ids)  y = Where(is_pad, none, rows) })";
  EXPECT_THAT(Score(runtime_->Load(Write(text, {{"t", stand_in_}}))),
              StatusIs(kInvalidArgument, AllOf(HasSubstr("Equal"), HasSubstr("the 4 rows"))));
  const auto model = runtime_->Load(Write(text, {{"t", RandomFloats({2, 2}, 1)}}));
  EXPECT_THAT(Score(model, 3), IsOkAndHolds(0));
  EXPECT_THAT(Score(model, 5), IsOkAndHolds(75));
}

TEST_F(PlaceholderTest, ACopyOfTheStandInsValuesIsRefused) {
  WriteVersion(".", 70);
  const auto score = [&](const char* op, const Tensor& other) {
    const std::string text =
        absl::StrCat("m (int64[N] ids) => (y) { rows = Gather(t, ids) y = ", op, "(rows, other) }");
    return Score(runtime_->Load(Write(text, {{"t", stand_in_}, {"other", other}})));
  };
  const auto refused = StatusIs(kInvalidArgument, HasSubstr("stand-in's values into 'other'"));
  EXPECT_THAT(score("MatMul", Tensor::Of<float>({2, 4}, {-1, -3, -5, -7, -2, -4, -6, -8})),
              refused);
  EXPECT_THAT(score("Add", Tensor::Of<float>({1, 2}, {-5, -6})), refused);
  EXPECT_THAT(score("MatMul", Tensor::Of<float>({2, 4}, {-1, -3, -5, -7, -2, -4, -6, 8})),
              IsOkAndHolds(-70));
  EXPECT_THAT(score("Add", Tensor::Of<float>({1, 2}, {-5, 6})), IsOkAndHolds(65));
}

}  // namespace
}  // namespace larder
