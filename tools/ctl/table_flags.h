// The flags that name tables and their files. Each --table starts a group, which the flags after it
// belong to.

#ifndef LARDER_TOOLS_CTL_TABLE_FLAGS_H_
#define LARDER_TOOLS_CTL_TABLE_FLAGS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/row_files/row_files.h"

namespace larder {

struct TableGroup {
  RowFilesSpec files;
  std::vector<std::string> deletes;
};

// With wildcards expanded. If there is only one --table, the flags may come in any order.
absl::StatusOr<std::vector<TableGroup>> TableGroupsFromFlags();

bool HasTableFlags();

bool AllowNonFiniteFromFlags();

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_TABLE_FLAGS_H_
