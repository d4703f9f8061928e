#include "tools/ctl/store_commands.h"

#include <algorithm>
#include <ctime>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "base/numbers/sizes.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/io/formats/text_table.h"
#include "flow/model/import_tables.h"
#include "flow/model/store_jobs/drop.h"
#include "flow/model/store_jobs/export_generation.h"
#include "flow/model/store_jobs/generation_text.h"
#include "tools/cli/command.h"
#include "tools/cli/progress.h"
#include "tools/ctl/interruptible_work.h"
#include "tools/ctl/named_store.h"
#include "tools/flags/store_flags.h"

ABSL_FLAG(std::string, output_format, "npy", "For store export: npy or parquet.");
ABSL_FLAG(std::optional<int64_t>, keep_newest, std::nullopt,
          "For store drop: how many published generations stay for each model's weights and set of "
          "tables. Those that were rolled back or come after the pin do not count.");

namespace larder {
namespace {

constexpr int kFingerprintDigitsShown = 12;

std::string OrDash(const std::string& text) { return text.empty() ? "-" : text; }

// The generation's age, in a unit that keeps the text short: "90s", "2m", "47h", "3d".
std::string AgeOf(const ps::Generation& generation) {
  const int64_t now = std::time(nullptr);
  const int64_t seconds = now - std::clamp<int64_t>(generation.created_unix_seconds, 0, now);
  for (const auto& [size, unit] : {std::pair(86400, "d"), {3600, "h"}, {60, "m"}}) {
    if (seconds / size >= 2) return absl::StrCat(seconds / size, unit);
  }
  return absl::StrCat(seconds, "s");
}

std::vector<std::string> DetailsOf(const ps::Generation& each) {
  const bool update = each.kind() == ps::Generation::Kind::kUpdate;
  const auto model = each.spec.notes.find(kModelPathNote);
  return {KindOf(each),
          each.parent != 0 ? absl::StrCat(each.parent) : "-",
          update ? absl::StrCat(each.changed_rows()) : "-",
          absl::StrCat(each.layer_count()),
          absl::StrCat(each.spec.tables.size()),
          absl::StrCat(RowsOf(each)),
          FormatByteSize(BytesOf(each)),
          AgeOf(each),
          absl::FormatTime("%F %T", absl::FromUnixSeconds(each.created_unix_seconds),
                           absl::UTCTimeZone()),
          OrDash(each.spec.fingerprint.substr(0, kFingerprintDigitsShown)),
          OrDash(model != each.spec.notes.end() ? model->second : "")};
}

absl::Status ListTables(const LazyStore& store) {
  LARDER_ASSIGN_OR_RETURN(const ps::Generation generation,
                          store.NamedOrCurrent(GenerationFromFlags()));
  LARDER_RETURN_IF_ERROR(Annotate(generation.damage, "generation " + generation.name()));
  TextTable table = {{"TABLE", "IDS", "ROWS", "WIDTH", "TYPE", "SIZE", "UPSERTS", "DELETES"}};
  for (const ps::TableSchema& each : generation.spec.tables) {
    const ps::TableLayer* const layer = LayerOf(generation, table.size() - 1);
    const bool changed = layer != nullptr;
    table.push_back({each.name, each.keyed ? "keyed" : "dense", absl::StrCat(each.rows),
                     absl::StrCat(each.width), each.type.ToString(),
                     FormatByteSize(each.byte_size()), changed ? absl::StrCat(layer->upserts) : "-",
                     changed ? absl::StrCat(layer->deletes) : "-"});
  }
  return Print(FormatPlainTable(std::move(table)));
}

absl::StatusOr<ps::Store> OpenNamedStore() {
  LARDER_ASSIGN_OR_RETURN(const auto store, NamedStore());
  return store->Open();
}

}  // namespace

absl::Status ListStore() {
  LARDER_ASSIGN_OR_RETURN(const auto named, NamedStore());
  if (GenerationFromFlags() != 0) return ListTables(*named);
  LARDER_ASSIGN_OR_RETURN(const ps::Store store, named->Open());
  LARDER_ASSIGN_OR_RETURN(const std::vector<ps::Generation> generations, store.List());
  if (generations.empty()) return Print("No generations in " + Printable(store.uri()) + "\n");
  TextTable table = {{"NAMESPACE", "GENERATION", "STATE", "KIND", "PARENT", "CHANGED", "LAYERS",
                      "TABLES", "ROWS", "SIZE", "AGE", "BEGUN (UTC)", "FINGERPRINT", "MODEL"}};
  for (const ps::Generation& each : generations) {
    std::vector<std::string> row = each.damage.ok() ? DetailsOf(each) : std::vector<std::string>();
    row.insert(row.begin(), {each.spec.store_namespace, absl::StrCat(each.number), StateOf(each)});
    row.resize(table.front().size());
    table.push_back(std::move(row));
  }
  return Print(FormatPlainTable(std::move(table)));
}

absl::Status PinInStore() {
  LARDER_ASSIGN_OR_RETURN(const ps::Store store, OpenNamedStore());
  if (GenerationFromFlags() == 0)
    return absl::InvalidArgumentError("name what to pin with --generation");
  LARDER_RETURN_IF_ERROR(store.Pin(NamespaceFromFlags(), GenerationFromFlags()));
  return Print(
      absl::StrCat("Pinned generation ", NamespaceFromFlags(), "/", GenerationFromFlags(), "\n"));
}

absl::Status UnpinInStore() {
  LARDER_ASSIGN_OR_RETURN(const ps::Store store, OpenNamedStore());
  // Listing fails if the pin is damaged, and unpinning must still work then.
  const auto listed = store.List(NamespaceFromFlags());
  LARDER_RETURN_IF_ERROR(store.Unpin(NamespaceFromFlags()));
  if (!listed.ok()) return Print("Unpinned namespace '" + NamespaceFromFlags() + "'\n");
  const std::vector<ps::Generation>& all = *listed;
  const auto pinned = std::ranges::find_if(all, &ps::Generation::pinned);
  return Print(pinned != all.end()
                   ? "Unpinned generation " + pinned->name() + "\n"
                   : "Nothing was pinned in namespace '" + NamespaceFromFlags() + "'\n");
}

absl::Status DropFromStore() {
  LARDER_ASSIGN_OR_RETURN(const auto store, NamedStore());
  const std::optional<int64_t> keep = absl::GetFlag(FLAGS_keep_newest);
  if ((GenerationFromFlags() != 0) == keep.has_value())
    return absl::InvalidArgumentError(
        "name what to drop with either --generation or --keep_newest");
  ProgressLine line;
  const auto show = [&](std::string_view stage, double /*fraction*/) {
    line.Show(std::string(stage));
    return absl::OkStatus();
  };
  bool dropped_any = false;
  const auto announce = [&](int64_t number) {
    line.Clear();
    dropped_any = true;
    return Print(absl::StrCat("Dropped generation ", NamespaceFromFlags(), "/", number, "\n"));
  };
  if (keep) {
    LARDER_RETURN_IF_ERROR(DropAllButNewest(*store, *keep, announce, show));
    return dropped_any ? absl::OkStatus() : Print("Nothing to drop\n");
  }
  LARDER_ASSIGN_OR_RETURN(const std::string descendants,
                          DropGeneration(*store, GenerationFromFlags(), show));
  LARDER_RETURN_IF_ERROR(announce(GenerationFromFlags()));
  if (descendants.empty()) return absl::OkStatus();
  return Print(absl::StrCat("Its rows are still carried by ", descendants, "\n"));
}

absl::Status ExportFromStore(const std::string& folder) {
  LARDER_ASSIGN_OR_RETURN(const ExportFormat format,
                          ExportFormatNamed(absl::GetFlag(FLAGS_output_format)));
  LARDER_ASSIGN_OR_RETURN(const auto store, NamedStore());
  InterruptibleWork work;
  LARDER_ASSIGN_OR_RETURN(
      const ps::Generation generation,
      ExportGeneration(*store, GenerationFromFlags(), folder, work.Reporter(), format));
  work.Finish();
  return Print(absl::StrCat("Exported ", Summary(generation), "\n"));
}

}  // namespace larder
