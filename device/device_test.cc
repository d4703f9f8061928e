#include "device/device.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"

namespace larder {
namespace {

using ::testing::HasSubstr;

// Opens `name` among two backends of four devices each, and says which device that was.
absl::StatusOr<std::string> Resolve(std::string_view name) {
  std::vector<Backend> backends;
  for (const char* kind : {"cpu", "sim"}) {
    backends.push_back({kind, [kind](int ordinal, ThreadPool&) -> absl::StatusOr<Device> {
                          if (ordinal >= 4) return absl::NotFoundError("there are four");
                          return Device{.features = absl::StrCat(kind, " ", ordinal)};
                        }});
  }
  ThreadPool pool(1);
  LARDER_ASSIGN_OR_RETURN(const Device device, OpenDevice(name, backends, pool));
  return device.features;
}

TEST(OpenDeviceTest, TakesAKindAndAnOptionalOrdinal) {
  EXPECT_THAT(Resolve("cpu"), IsOkAndHolds("cpu 0"));
  EXPECT_THAT(Resolve("sim:3"), IsOkAndHolds("sim 3"));
}

TEST(OpenDeviceTest, ListsTheKindsForAnyOtherName) {
  for (const char* name : {"", "gpu", "CPU", "sim:", ":0", "sim:-1", "sim:+1", "sim: 1", "sim:1x",
                           "sim:0:0", "sim:99999999999"}) {
    EXPECT_THAT(Resolve(name), StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("cpu, sim")))
        << name;
  }
}

TEST(OpenDeviceTest, NamesTheDeviceThatFailedToOpen) {
  EXPECT_THAT(Resolve("sim:4"),
              StatusIs(absl::StatusCode::kNotFound, "device sim:4: there are four"));
}

}  // namespace
}  // namespace larder
