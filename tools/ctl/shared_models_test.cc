// What larder-ctl says of the models that PyTorch exported: that their rows are independent, and
// that a group of devices can share their tables.

#include "base/testing/shared_models.h"

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "device/sim/backend.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/model/testing/model_fixture.h"

namespace larder {
namespace {

using ::testing::Contains;
using ::testing::Field;

class SharedModel : public ModelFixture, public ::testing::WithParamInterface<const char*> {
 protected:
  static std::string PathOf(const std::string& name) {
    return SharedModelFolder(GetParam()) + name;
  }

  absl::StatusOr<std::shared_ptr<const Model>> Load(const char* devices, double percent = 100,
                                                    const SimOptions& sim = {}) const {
    return NewRuntime({.device = devices,
                       .backends = {SimBackend(sim)},
                       .device_cache = CacheSize::Percent(percent),
                       .cache_dir = folder_.path()})
        ->Load(PathOf("model.onnx"));
  }

  static std::vector<Tensor> InputsOf(const Model& model, int test_case) {
    std::vector<Tensor> inputs;
    for (const TensorSpec& input : model.signature().inputs) {
      const std::string path = PathOf(absl::StrCat("case_", test_case, "/inputs/", input.name));
      inputs.push_back(NpyReader::Open(path + ".npy").value().ReadAll(input.type).value());
    }
    return inputs;
  }
};

INSTANTIATE_TEST_SUITE_P(All, SharedModel,
                         ::testing::Values("ncf", "dlrm", "dlrm_bags", "dlrm_bags_dynamo", "deepfm",
                                           "dcn_v2", "din", "two_tower"),
                         [](const auto& info) { return info.param; });

TEST_P(SharedModel, HasIndependentRows) {
  for (const char* devices : {"cpu", "sim:0", "sim:0,sim:1"}) {
    LARDER_ASSERT_OK_AND_ASSIGN(const auto model, Load(devices));
    EXPECT_TRUE(model->signature().independent_rows) << model->RowDependence();
  }
}

TEST_P(SharedModel, GivesTheSameBitsOnTwoDevices) {
  LARDER_ASSERT_OK_AND_ASSIGN(const auto alone, Load("sim:0"));
  for (const double percent : {100, 5}) {
    LARDER_ASSERT_OK_AND_ASSIGN(const auto group, Load("sim:0,sim:1", percent));
    EXPECT_THAT(group->Tables(), Contains(Field(&TableReport::device, "sim:1")));
    for (const int test_case : {0, 2, 1}) {
      const std::vector<Tensor> inputs = InputsOf(*alone, test_case);
      group->Prefetch(inputs);
      EXPECT_EQ(BitsOfRun(*group, inputs), BitsOfRun(*alone, inputs)) << percent << "%";
    }
  }
}

TEST_P(SharedModel, RunsOnTwoDevicesThatAreEachTooSmallForIt) {
  LARDER_ASSERT_OK_AND_ASSIGN(const auto alone, Load("sim:0"));
  const std::vector<Tensor> inputs = InputsOf(*alone, 1);
  const auto fits_on_one = [&](size_t memory) {
    const auto model = Load("sim:0", 100, {.memory = memory});
    const absl::Status outcome = model.ok() ? (*model)->Run(inputs).status() : model.status();
    EXPECT_TRUE(outcome.ok() || absl::IsResourceExhausted(outcome)) << outcome;
    return outcome.ok();
  };
  size_t too_little = 0;
  for (size_t step = size_t{1} << 26; step >= 1024; step /= 2) {
    if (!fits_on_one(too_little + step)) too_little += step;
  }
  LARDER_ASSERT_OK_AND_ASSIGN(const auto group, Load("sim:0,sim:1", 100, {.memory = too_little}));
  EXPECT_EQ(BitsOfRun(*group, inputs), BitsOfRun(*alone, inputs));
}

}  // namespace
}  // namespace larder
