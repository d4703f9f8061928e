// A fixture for tests that run the real larder-run on files in a temporary folder.

#ifndef LARDER_TOOLS_RUN_RUN_FIXTURE_H_
#define LARDER_TOOLS_RUN_RUN_FIXTURE_H_

#include <string>
#include <string_view>
#include <vector>

#include "base/testing/temp_folder.h"
#include "device/tensor.h"
#include "flow/model/report/stats.pb.h"
#include "gtest/gtest.h"
#include "tools/cli/process.h"

namespace larder {

// The part of an ONNX graph's text that follows its inputs and outputs. The graph computes `y`, the
// sum of the rows of `table` in each bag that `ids` and `offsets` describe.
inline constexpr char kSumOfEachBag[] = R"(
      <int64[1] zero = {0}, int64[1] one = {1}> {
        count = Shape(ids)
        bounds = Concat<axis = 0>(offsets, count)
        bags = Size(offsets)
        y = Loop<body = b (int64 bag, bool go) => (bool on, float[1] sum) {
          on = Identity(go)
          here = Add(bag, zero)
          next = Add(bag, one)
          start = Gather(bounds, here)
          end = Gather(bounds, next)
          part = Slice(ids, start, end)
          rows = Gather(table, part)
          sum = ReduceSum<keepdims = 0>(rows, zero)
        }>(bags, "")
      })";

// Relative paths are inside `folder_`. The compile cache is elsewhere, and starts empty.
class RunFixture : public ::testing::Test {
 protected:
  // Runs `script` in a shell, in which "$RUN" is the binary.
  ProcessResult Shell(const std::string& script) const;
  ProcessResult Run(const std::vector<std::string>& arguments) const;

  // Expects a quiet success, and returns what --stats reports.
  RunStats Succeed(std::vector<std::string> arguments) const;

  // Expects status 1, one line that holds each of `words`, and no new file.
  void ExpectFailure(const std::vector<std::string>& arguments,
                     const std::vector<std::string>& words) const;

  std::string Read(const std::string& path) const;
  Tensor ReadNpy(const std::string& path) const;
  // The numbers of a one-column CSV file.
  Tensor ReadScores(const std::string& path) const;

  TempFolder folder_;

 private:
  std::string Absolute(const std::string& path) const;

  TempFolder elsewhere_;
};

}  // namespace larder

#endif  // LARDER_TOOLS_RUN_RUN_FIXTURE_H_
