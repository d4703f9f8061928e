#include "tools/ctl/devices_command.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/numbers/sizes.h"
#include "device/cpu/backend.h"
#include "device/device.h"
#include "flow/io/formats/text_table.h"
#include "flow/model/settings/settings.h"
#include "tools/cli/command.h"

namespace larder {
namespace {

void AddDevices(const Backend& backend, TextTable& table) {
  const absl::StatusOr<std::vector<DeviceInfo>> devices =
      backend.list ? backend.list() : absl::UnimplementedError("its devices cannot be listed");
  if (!devices.ok() || devices->empty()) {
    table.push_back({backend.kind, "",
                     absl::StrCat("unavailable: ", devices.ok() ? "there is no device"
                                                                : devices.status().message())});
    return;
  }
  for (const DeviceInfo& device : *devices) {
    table.push_back(
        {backend.kind == "cpu" ? backend.kind : absl::StrCat(backend.kind, ":", device.ordinal),
         FormatByteSize(static_cast<int64_t>(device.memory)), device.description});
  }
}

}  // namespace

absl::Status ShowDevices() {
  TextTable table = {{"DEVICE", "MEMORY", "DESCRIPTION"}};
  AddDevices(CpuBackend(), table);
  for (const Backend& backend : LinkedBackends()) AddDevices(backend, table);
  return Print(FormatPlainTable(std::move(table)));
}

}  // namespace larder
