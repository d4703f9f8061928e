// --trace, read back by a JSON parser.

#include <set>
#include <string>

#include "absl/strings/str_replace.h"
#include "base/testing/status_matchers.h"
#include "flow/graph/testing/model_file.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/struct.pb.h"
#include "tools/run/run_fixture.h"

namespace larder {
namespace {

using ::testing::IsSupersetOf;

using Timeline = RunFixture;

TEST_F(Timeline, ShowsKernelsCopiesAndFetchesWhateverTheyAreCalled) {
  const std::string model = SerializeModel(
      "m (int64[N] id) => (float[N, 2] y) { rows = Gather(table, id)  odd_name = Abs(rows)"
      " y = Softmax(odd_name) }",
      {{"table", Tensor::Of<float>({2, 2}, {1, 2, 3, 4})}});
  folder_.Write("model.onnx", absl::StrReplaceAll(model, {{"odd_name", "\"\\\n\xff</b>"}}));
  folder_.Write("in.csv", "id\n1\n0\n");
  for (const char* outcome : {"miss", "hit"}) {
    EXPECT_EQ(Succeed({"model.onnx", "--input=in.csv", "--output=out.csv", "--device=sim:0",
                       "--device_cache=1", "--host_cache=1", "--trace=trace.json"})
                  .compile_cache(),
              outcome);
  }

  google::protobuf::Struct json;
  LARDER_ASSERT_OK(google::protobuf::json::JsonStringToMessage(Read("trace.json"), &json));
  std::set<std::string> spans;
  for (const auto& event : json.fields().at("traceEvents").list_value().values()) {
    const auto& fields = event.struct_value().fields();
    EXPECT_EQ(fields.at("ph").string_value(), "X");
    EXPECT_GE(fields.at("dur").number_value(), 0);
    spans.insert(fields.at("cat").string_value() + ", " + fields.at("name").string_value());
  }
  EXPECT_THAT(spans, IsSupersetOf<std::string>({"batch, Run", "fetch, Read table", "kernel, Pool",
                                                R"(kernel, Map: Abs node '"\\x0a\xff</b>')",
                                                "copy, Download: Softmax node 'y'"}));
}

}  // namespace
}  // namespace larder
