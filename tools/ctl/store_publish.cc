#include "tools/ctl/store_publish.h"

#include <vector>

#include "absl/flags/flag.h"
#include "absl/strings/str_cat.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/io/row_files/export_rows.h"
#include "flow/model/store_jobs/generation_text.h"
#include "flow/model/store_jobs/publish.h"
#include "tools/cli/command.h"
#include "tools/ctl/interruptible_work.h"
#include "tools/ctl/named_store.h"
#include "tools/ctl/table_flags.h"
#include "tools/flags/flags.h"
#include "tools/flags/store_flags.h"

ABSL_FLAG(std::string, model, "",
          "For store import and update: an ONNX file whose weights the rows belong to, so that no "
          "other model takes them unasked.");
ABSL_FLAG(bool, allow_missing_tables, false,
          "For store import: publish even if the generation before has some of these tables and "
          "others too. Models that need those others keep their old rows.");

namespace larder {
namespace {

std::string Origin(const ps::Generation& generation) {
  if (generation.kind() == ps::Generation::Kind::kImport) return "";
  const std::string parent = absl::StrCat(generation.spec.store_namespace, "/", generation.parent);
  if (generation.kind() == ps::Generation::Kind::kCompaction) return ": " + parent + " compacted";
  int64_t deletes = 0;
  for (const ps::TableLayer& table : generation.table_layers) deletes += table.deletes;
  return absl::StrCat(": ", parent, " with ",
                      Counted(generation.changed_rows() - deletes, "upsert"), " and ",
                      Counted(deletes, "delete"));
}

absl::Status Announce(const Published& published, InterruptibleWork& work) {
  work.Finish();
  const ps::Generation& generation = published.generation;
  LARDER_RETURN_IF_ERROR(
      Print(absl::StrCat("Published ", Summary(generation), Origin(generation), "\n")));
  for (const std::string& warning : published.warnings) PrintDiagnostic("warning: " + warning);
  return absl::OkStatus();
}

absl::Status ImportOwnTables(const std::string& path) {
  if (!absl::GetFlag(FLAGS_model).empty())
    return absl::InvalidArgumentError("a model's own tables belong to it, and take no --model");
  LARDER_ASSIGN_OR_RETURN(const auto store, NamedStore());
  InterruptibleWork work;
  LARDER_ASSIGN_OR_RETURN(const std::optional<RowFormat> format, RowFormatFromFlags());
  LARDER_ASSIGN_OR_RETURN(
      const Published published,
      ImportModel(*store, path, LoadOptionsFromFlags().config_path, work.Reporter(), format));
  return Announce(published, work);
}

absl::Status ImportFiles(absl::Span<const RowFilesSpec> specs) {
  LARDER_ASSIGN_OR_RETURN(const auto store, NamedStore());
  InterruptibleWork work;
  const ImportRowsOptions options = {
      .model = absl::GetFlag(FLAGS_model),
      .allow_missing_tables = absl::GetFlag(FLAGS_allow_missing_tables),
      .progress = work.Reporter()};
  LARDER_ASSIGN_OR_RETURN(const Published published, ImportRows(*store, specs, options));
  LARDER_RETURN_IF_ERROR(Announce(published, work));
  // Raw files do not state their width, so printing it lets the user notice a misread file.
  for (const ps::TableSchema& table : published.generation.spec.tables) {
    LARDER_RETURN_IF_ERROR(
        Print(absl::StrCat("  ", Quoted(table.name), ": ", Counted(table.rows, "row"), " of width ",
                           table.width, "\n")));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ImportToStore(const std::string& source) {
  if (GenerationFromFlags() != 0) {
    return absl::InvalidArgumentError(
        "an import makes a new generation, and takes no --generation");
  }
  if (source.empty() != HasTableFlags()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "store import needs just one of MODEL.onnx, an exported DIR, or --table with --rows",
        source.empty()
            ? ""
            : "; if " + Quoted(source) +
                  " is a shard, join the files with commas, or put wildcards in quotes"));
  }
  std::vector<RowFilesSpec> specs;
  if (IsFolder(source)) {
    LARDER_ASSIGN_OR_RETURN(specs, ExportedTables(source));
    for (RowFilesSpec& spec : specs) {
      spec.allow_non_finite = AllowNonFiniteFromFlags();
      LARDER_ASSIGN_OR_RETURN(spec.format, RowFormatFromFlags());
    }
  } else if (!source.empty()) {
    return ImportOwnTables(source);
  }
  LARDER_ASSIGN_OR_RETURN(const std::vector<RowChangesSpec> groups, TableGroupsFromFlags());
  for (const RowChangesSpec& group : groups) {
    if (!group.deletes.empty()) return absl::InvalidArgumentError("--delete is for store update");
    specs.push_back(group.upserts);
  }
  return ImportFiles(specs);
}

absl::Status UpdateStore() {
  LARDER_ASSIGN_OR_RETURN(const std::vector<RowChangesSpec> tables, TableGroupsFromFlags());
  LARDER_ASSIGN_OR_RETURN(const auto store, NamedStore());
  InterruptibleWork work;
  const UpdateRowsOptions options = {.parent = GenerationFromFlags(),
                                     .model = absl::GetFlag(FLAGS_model),
                                     .progress = work.Reporter()};
  LARDER_ASSIGN_OR_RETURN(const Published published, UpdateRows(*store, tables, options));
  return Announce(published, work);
}

absl::Status CompactStore() {
  LARDER_ASSIGN_OR_RETURN(const auto store, NamedStore());
  LARDER_ASSIGN_OR_RETURN(const ps::Generation before,
                          store->NamedOrCurrent(GenerationFromFlags()));
  InterruptibleWork work;
  LARDER_ASSIGN_OR_RETURN(const Published published,
                          CompactRows(*store, GenerationFromFlags(), work.Reporter()));
  if (published.is_new) return Announce(published, work);
  const ps::Generation& after = published.generation;
  return Print(absl::StrCat("Generation ", before.name(), " is compact already",
                            after.id() == before.id() ? "" : ", as " + after.name(), "\n"));
}

}  // namespace larder
