// Collects whether each check in one part of larder-device-check passed, and prints the outcomes as
// a table.

#ifndef LARDER_TOOLS_DEVICE_CHECK_RESULTS_H_
#define LARDER_TOOLS_DEVICE_CHECK_RESULTS_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/text_table.h"
#include "tools/cli/command.h"

namespace larder {

class Results {
 public:
  explicit Results(std::string heading) : table_{{std::move(heading), "Result"}} {}

  // `extent` says how much a passing check covered, such as "3 cases".
  void Add(std::string name, const absl::Status& status, std::string_view extent) {
    failures_ += status.ok() ? 0 : 1;
    table_.push_back({std::move(name), status.ok() ? absl::StrCat("passed ", extent)
                                                   : absl::StrCat("FAILED: ", status.message())});
  }

  // Prints the table, and fails if a check did.
  absl::Status Report() const {
    LARDER_RETURN_IF_ERROR(Print(absl::StrCat("\n", FormatMarkdownTable(table_))));
    if (failures_ == 0) return absl::OkStatus();
    return absl::InternalError(absl::StrCat(failures_, " of ", table_.size() - 1, " failed"));
  }

 private:
  TextTable table_;
  int failures_ = 0;
};

}  // namespace larder

#endif  // LARDER_TOOLS_DEVICE_CHECK_RESULTS_H_
