#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "device/testing/contract.h"
#include "gtest/gtest.h"
#include "tools/device_check/checks.h"

namespace larder {
namespace {

// GoogleTest reads these when it is initialised.
std::vector<Backend> all_subjects;
std::vector<Backend> computing_subjects;

INSTANTIATE_TEST_SUITE_P(Device, ContextContract, ::testing::ValuesIn(all_subjects));
INSTANTIATE_TEST_SUITE_P(Device, RowKernelsContract, ::testing::ValuesIn(all_subjects));
INSTANTIATE_TEST_SUITE_P(Device, ComputeKernelsContract, ::testing::ValuesIn(computing_subjects));
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(ComputeKernelsContract);

// The contract suites open ordinal 0, so the returned backend swaps ordinals 0 and `chosen`. The
// suites also open every listed device, so the backend lists only `chosen`: the other devices may
// be in use by someone else.
Backend WithFirst(const Backend& backend, int chosen) {
  const auto traded = [chosen](int ordinal) {
    return ordinal == 0 ? chosen : ordinal == chosen ? 0 : ordinal;
  };
  return {
      .kind = backend.kind,
      .open = [=](int ordinal, ThreadPool& pool) { return backend.open(traded(ordinal), pool); },
      .list = [=]() -> absl::StatusOr<std::vector<DeviceInfo>> {
        LARDER_ASSIGN_OR_RETURN(std::vector<DeviceInfo> devices, backend.list());
        std::erase_if(devices, [&](const DeviceInfo& info) { return info.ordinal != chosen; });
        for (DeviceInfo& info : devices) info.ordinal = 0;
        return devices;
      }};
}

}  // namespace

absl::Status CheckContract(const CheckOptions& options) {
  const std::vector<Backend>& backends = options.runtime.backends;
  ThreadPool pool(1);
  for (const std::string_view name : absl::StrSplit(options.runtime.device, ',')) {
    LARDER_ASSIGN_OR_RETURN(const Device device, OpenDevice(name, backends, pool));
    const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(name, ':');
    int ordinal = 0;
    if (!absl::SimpleAtoi(parts.second, &ordinal)) ordinal = 0;
    all_subjects.push_back(
        WithFirst(*std::ranges::find(backends, parts.first, &Backend::kind), ordinal));
    if (device.compute_kernels != nullptr) computing_subjects.push_back(all_subjects.back());
  }
  GTEST_FLAG_SET(filter, options.tests);
  ::testing::InitGoogleTest();
  const int outcome = RUN_ALL_TESTS();
  const ::testing::UnitTest& tests = *::testing::UnitTest::GetInstance();
  if (tests.test_to_run_count() == 0) return absl::InvalidArgumentError("--tests matches no test");
  if (outcome == 0) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat(tests.failed_test_count(), " of ", tests.test_to_run_count(), " tests failed"));
}

}  // namespace larder
