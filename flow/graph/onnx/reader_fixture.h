// A fixture and a matcher for the tests of the ONNX reader. The fixture writes a model to a
// temporary folder and reads it back.

#ifndef LARDER_FLOW_GRAPH_ONNX_READER_FIXTURE_H_
#define LARDER_FLOW_GRAPH_ONNX_READER_FIXTURE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/graph/onnx/read_model.h"
#include "flow/graph/testing/model_file.h"
#include "gtest/gtest.h"

namespace larder::graph {

class ReaderFixture : public ::testing::Test {
 protected:
  absl::StatusOr<OnnxModel> ReadBytes(std::string_view bytes) const {
    return ReadModel(folder_.Write("model.onnx", bytes));
  }

  absl::StatusOr<OnnxModel> ReadText(std::string_view text,
                                     const Initializers& weights = {}) const {
    return ReadBytes(SerializeModel(text, weights));
  }

  template <typename T>
  static std::vector<T> ValuesOf(const OnnxModel& model, const std::string& name) {
    const Weight& weight = model.weights.at(name);
    std::vector<T> values(weight.size / sizeof(T));
    CHECK_OK(weight.Read(values.data()));
    return values;
  }

  TempFolder folder_;
};

// Matches an error with this code whose message contains `cause`, is one line, and starts with the
// model's path.
inline ::testing::Matcher<absl::Status> Refuses(absl::StatusCode code, const std::string& cause) {
  return StatusIs(code, ::testing::AllOf(::testing::HasSubstr(cause),
                                         ::testing::MatchesRegex("/[^ ]*[.]onnx: [^\n]*")));
}

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_READER_FIXTURE_H_
