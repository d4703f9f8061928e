#include "tools/ctl/table_flags.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/flags/flag.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/io/row_files/paths.h"
#include "tools/cli/group_flag.h"

namespace larder {
namespace {

struct FlagUse {
  std::string_view flag;
  std::string value;
};

// Every use of the table flags, in command-line order. Abseil itself keeps only each flag's last
// value.
std::vector<FlagUse>& FlagUses() {
  static std::vector<FlagUse> uses;
  return uses;
}

void Note(const absl::Flag<GroupFlag>& flag) {
  if (const auto text = absl::GetFlag(flag).text)
    FlagUses().push_back({absl::GetFlagReflectionHandle(flag).Name(), *text});
}

}  // namespace
}  // namespace larder

ABSL_FLAG(larder::GroupFlag, table, {},
          "For store import and update: a table's name in the store. Repeat it, each time before "
          "that table's flags, to publish several tables at once.")
    .OnUpdate([] { larder::Note(FLAGS_table); });
ABSL_FLAG(larder::GroupFlag, rows, {},
          "The table's rows, as FILE,...: Parquet files or folders, .npy matrices, raw float32, or "
          "HugeCTR's folders. "
          "For quantize: float16, int8 or int4.")
    .OnUpdate([] { larder::Note(FLAGS_rows); });
ABSL_FLAG(larder::GroupFlag, keys, {},
          "The rows' ids, as FILE,...: a .npy vector, or raw int64, for each file of rows. An "
          "import without them makes a dense table.")
    .OnUpdate([] { larder::Note(FLAGS_keys); });
ABSL_FLAG(larder::GroupFlag, delete, {}, "For store update: files of ids to remove, as for --keys.")
    .OnUpdate([] { larder::Note(FLAGS_delete); });
ABSL_FLAG(larder::GroupFlag, key_column, {},
          "The Parquet column with the table's ids, or nothing for a dense table. Default: key, or "
          "the only one named like item_id.")
    .OnUpdate([] { larder::Note(FLAGS_key_column); });
ABSL_FLAG(larder::GroupFlag, vector_column, {},
          "The Parquet column with the table's rows. Default: vector, or the only one with lists.")
    .OnUpdate([] { larder::Note(FLAGS_vector_column); });
ABSL_FLAG(larder::GroupFlag, width, {}, "How many values each of the table's rows must have.")
    .OnUpdate([] { larder::Note(FLAGS_width); });
ABSL_FLAG(larder::GroupFlag, fused, {},
          "8 or 4, if the table's files hold FBGEMM's fused rows with codes of that many bits.")
    .OnUpdate([] { larder::Note(FLAGS_fused); });
ABSL_FLAG(std::string, quantize, "",
          "For store import and update: round the rows to float16, bfloat16, int8 or int4.");
ABSL_FLAG(bool, allow_non_finite, false, "Let files of rows hold NaN and infinities.");

namespace larder {
namespace {

absl::Status Apply(const FlagUse& use, RowChangesSpec& group) {
  if (use.flag == "fused") {
    if (use.value != "8" && use.value != "4")
      return absl::InvalidArgumentError(Quoted(use.value) + " is neither 8 nor 4");
    group.upserts.fused_bits = use.value == "8" ? 8 : 4;
    return absl::OkStatus();
  }
  if (use.flag == "key_column" || use.flag == "vector_column") {
    if (use.flag == "vector_column" && use.value.empty())
      return absl::InvalidArgumentError("the name is empty");
    (use.flag == "key_column" ? group.upserts.key_column : group.upserts.vector_column) = use.value;
    return absl::OkStatus();
  }
  if (use.flag == "width") {
    if (group.upserts.width != 0)
      return absl::InvalidArgumentError("is given twice for table " + Quoted(group.upserts.table));
    if (absl::SimpleAtoi(use.value, &group.upserts.width) && group.upserts.width > 0)
      return absl::OkStatus();
    return absl::InvalidArgumentError(Quoted(use.value) + " is not a positive integer");
  }
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> paths, ExpandPaths(use.value));
  std::vector<ArraySource>& list = use.flag == "rows"   ? group.upserts.rows
                                   : use.flag == "keys" ? group.upserts.keys
                                                        : group.deletes;
  list.insert(list.end(), paths.begin(), paths.end());
  return absl::OkStatus();
}

absl::Status StartGroup(const std::string& table, std::vector<RowChangesSpec>& groups) {
  if (table.empty()) return absl::InvalidArgumentError("the name is empty");
  for (const RowChangesSpec& group : groups) {
    if (group.upserts.table == table)
      return absl::InvalidArgumentError(Quoted(table) + " is named twice");
  }
  groups.push_back({.upserts = {.table = table, .allow_non_finite = AllowNonFiniteFromFlags()}});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<RowChangesSpec>> TableGroupsFromFlags() {
  std::vector<FlagUse> uses = FlagUses();
  const auto starts_group = [](const FlagUse& use) { return use.flag == "table"; };
  if (std::ranges::count_if(uses, starts_group) == 1) {
    const auto table = std::ranges::find_if(uses, starts_group);
    std::rotate(uses.begin(), table, table + 1);
  }
  std::vector<RowChangesSpec> groups;
  for (const FlagUse& use : uses) {
    const std::string flag = absl::StrCat("--", use.flag);
    if (!starts_group(use) && groups.empty())
      return absl::InvalidArgumentError(flag + " must follow the --table that it belongs to");
    LARDER_RETURN_IF_ERROR(Annotate(
        starts_group(use) ? StartGroup(use.value, groups) : Apply(use, groups.back()), flag));
  }
  for (RowChangesSpec& group : groups) {
    LARDER_ASSIGN_OR_RETURN(group.upserts.format, RowFormatFromFlags());
  }
  return groups;
}

bool HasTableFlags() { return !FlagUses().empty(); }

std::string SoleRowsFlag() {
  return FlagUses().size() == 1 && FlagUses()[0].flag == "rows" ? FlagUses()[0].value : "";
}

absl::StatusOr<std::optional<RowFormat>> RowFormatFromFlags() {
  return ParseCompactFormat(absl::GetFlag(FLAGS_quantize));
}

bool AllowNonFiniteFromFlags() { return absl::GetFlag(FLAGS_allow_non_finite); }

}  // namespace larder
