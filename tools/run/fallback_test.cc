// larder-run on a model of strings, which needs ONNX Runtime.

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/graph/testing/model_file.h"
#include "tools/run/run_fixture.h"

namespace larder {
namespace {

using std::string_view_literals::operator""sv;
using ::testing::ElementsAre;

std::string Npy(std::string_view type, std::string_view shape, std::string_view data) {
  const std::string header =
      absl::StrCat("{'descr': '", type, "', 'fortran_order': False, 'shape': ", shape, "}\n");
  return absl::StrCat("\x93NUMPY\x01\0"sv, std::string{static_cast<char>(header.size()), 0}, header,
                      data);
}

class FallbackRunTest : public RunFixture {
 protected:
  FallbackRunTest() {
    WriteModel(folder_.path(), R"(<ir_version: 9, opset_import: ["" : 18, "ai.onnx.ml" : 3]>
        g (string[N] city, string[N, 2] tags) => (float[N, 1] score, string[N, 2] same) {
          ids = ai.onnx.ml.LabelEncoder<keys_strings = ["[a, b]", "é"], values_int64s = [1, 2], default_int64 = 0>(city)
          score = Gather(table, ids)
          same = Identity(tags)
        })",
               {{"table", Tensor::Of<float>({3, 1}, {10, 11, 12})}});
  }
};

TEST_F(FallbackRunTest, ReadsAndWritesStringsInCsvAndSaysWhatFellBack) {
  folder_.Write("in.csv", "city,tags\n\"[a, b]\",x y\né,\"['p q', 'r']\"\n,u|v\n");
  const RunStats stats = Succeed(
      {"model.onnx", "--input=in.csv", "--output=out.csv", "--batch_size=2", "--device_cache=0"});
  EXPECT_EQ(Read("out.csv"), "score,same_0,same_1\n11,x,y\n12,p q,r\n10,u,v\n");
  EXPECT_THAT(stats.fallback_ops(), ElementsAre("Identity", "ai.onnx.ml.LabelEncoder"));
  EXPECT_EQ(stats.tables(0).lookups(), 3);

  folder_.Write("in.csv", "city,tags\nx,\"['p, q']\"\n");
  ExpectFailure({"model.onnx", "--input=in.csv", "--output=new.csv"},
                {"line 2", "1 value where input 'tags' takes 2"});
  ExpectFailure({"model.onnx", "--input=in.csv", "--output=new.csv", "--fallback=false"},
                {"unsupported operators: ai.onnx.ml.LabelEncoder"});
}

TEST_F(FallbackRunTest, ReadsNumpyStrings) {
  folder_.Write("in/city.npy", Npy("<U2", "(2,)", "\xE9\0\0\0\0\0\0\0x\0\0\0y\0\0\0"sv));
  folder_.Write("in/tags.npy", Npy("|S2", "(2, 2)", "abc\0d\0ef"sv));
  Succeed({"model.onnx", "--input=in", "--output=out.csv", "--batch_size=1"});
  EXPECT_EQ(Read("out.csv"), "score,same_0,same_1\n12,ab,c\n10,d,ef\n");

  folder_.Write("in/city.npy", Npy(">U1", "(2,)", "\0\0\0x\0\0\xD8\0"sv));
  ExpectFailure({"model.onnx", "--input=in", "--output=new.csv"},
                {"city.npy", "not valid Unicode"});
  folder_.Write("in/city.npy", Npy("|u1", "(2,)", "ab"));
  ExpectFailure({"model.onnx", "--input=in", "--output=new.csv"},
                {"city.npy", "save it as strings"});
}

}  // namespace
}  // namespace larder
