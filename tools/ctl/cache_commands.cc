#include "tools/ctl/cache_commands.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "base/numbers/sizes.h"
#include "base/status.h"
#include "cache/compile/compile_cache.h"
#include "cache/compile/maintenance.h"
#include "flow/io/formats/text.h"
#include "flow/io/formats/text_table.h"
#include "tools/cli/command.h"
#include "tools/flags/flags.h"

ABSL_FLAG(std::string, max_size, absl::StrCat(larder::kDefaultCompileCacheBytes >> 20, "MiB"),
          "How much `cache prune` keeps; 0 empties the cache.");

namespace larder {
namespace {

constexpr int kKeyDigitsShown = 16;

absl::StatusOr<std::string> Folder() {
  std::string folder = CacheDirFromFlags();
  if (!folder.empty()) return folder;
  return absl::FailedPreconditionError("the compile cache is off; name a folder with --cache_dir");
}

std::string Entries(int64_t count) {
  return absl::StrCat(count, count == 1 ? " entry" : " entries");
}

}  // namespace

absl::Status ListCache() {
  LARDER_ASSIGN_OR_RETURN(const std::string folder, Folder());
  LARDER_ASSIGN_OR_RETURN(const std::vector<CompileCacheEntryInfo> entries,
                          ListCompileCache(folder));
  TextTable table = {{"KEY", "SIZE", "LAST USED (UTC)", "MADE FOR"}};
  int64_t bytes = 0;
  for (const CompileCacheEntryInfo& entry : entries) {
    bytes += entry.bytes;
    table.push_back(
        {entry.key.substr(0, kKeyDigitsShown), FormatByteSize(entry.bytes),
         absl::FormatTime("%F %T", absl::FromChrono(entry.last_used), absl::UTCTimeZone()),
         entry.status.ok() ? entry.label : "(damaged)"});
  }
  if (!entries.empty()) LARDER_RETURN_IF_ERROR(Print(FormatPlainTable(std::move(table))));
  return Print(absl::StrCat(Entries(std::ssize(entries)), ", ", FormatByteSize(bytes), ", in ",
                            Printable(folder), "\n"));
}

absl::Status VerifyCache() {
  LARDER_ASSIGN_OR_RETURN(const std::string folder, Folder());
  LARDER_ASSIGN_OR_RETURN(const CompileCacheVerification result, VerifyCompileCache(folder));
  for (const absl::Status& problem : result.problems) {
    LARDER_RETURN_IF_ERROR(Print(Printable(problem.message()) + "\n"));
  }
  LARDER_RETURN_IF_ERROR(Print(Entries(result.sound_entries) + " sound\n"));
  if (result.problems.empty()) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat(folder, ": ", Entries(std::ssize(result.problems)),
                   " damaged; `larder-ctl cache prune` removes such entries"));
}

absl::Status PruneCache() {
  LARDER_ASSIGN_OR_RETURN(const std::string folder, Folder());
  const absl::StatusOr<int64_t> max_bytes = ParseByteSize(absl::GetFlag(FLAGS_max_size));
  LARDER_RETURN_IF_ERROR(Annotate(max_bytes.status(), "--max_size"));
  LARDER_ASSIGN_OR_RETURN(const CompileCachePruning result, PruneCompileCache(folder, *max_bytes));
  return Print(
      absl::StrCat("Removed ", Entries(result.removed_entries), " and ", result.removed_debris,
                   " leftover files (", FormatByteSize(result.removed_bytes), "); kept ",
                   Entries(result.kept_entries), " (", FormatByteSize(result.kept_bytes), ")\n"));
}

}  // namespace larder
