#include "flow/model/import_tables.h"

#include <utility>
#include <vector>

#include "base/status.h"
#include "flow/graph/import/quantized_tables.h"
#include "flow/graph/onnx/read_model.h"
#include "flow/model/compile/cached_compile.h"
#include "flow/model/engine.h"
#include "flow/model/tables/fingerprint.h"
#include "flow/model/tables/ownership.h"
#include "flow/model/tables/table_binding.h"
#include "flow/model/tables/tied_copies.h"
#include "ps/store/converted_store.h"
#include "ps/store/import.h"

namespace larder {
namespace {

absl::StatusOr<std::vector<std::shared_ptr<ps::RowStore>>> StorableTablesOf(
    graph::OnnxModel model, const ImportTablesOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const auto engine, Engine::Create({.threads = 1}));
  LARDER_ASSIGN_OR_RETURN(const ModelConfig config,
                          ConfigFor(*model.files.front(), {.config_path = options.config_path}));
  graph::PackQuantizedTables(model);
  LARDER_RETURN_IF_ERROR(TieCopies(model).status());
  LoadReport report;
  LARDER_ASSIGN_OR_RETURN(const Compiled compiled, CompileUsualForm(*engine, model, {}, report));
  std::vector<std::shared_ptr<ps::RowStore>> tables;
  for (const program::Table& table : compiled.program.tables()) {
    const TableConfig* settings = config.Find(table.name());
    if (!IsStorable(table) || (settings != nullptr && settings->IsPlaceholder())) continue;
    LARDER_ASSIGN_OR_RETURN(auto rows, OpenOwnTable(table.name(), model, /*direct_io=*/false));
    const ps::TableSchema& own = rows->schema();
    const bool shrinks = options.format.has_value() && own.type.can_pool() &&
                         options.format->RowSize(own.width) < own.row_size() &&
                         table.multiplied_by().empty();
    tables.push_back(shrinks ? ps::ConvertRows(rows, *options.format) : rows);
  }
  if (tables.empty())
    return absl::FailedPreconditionError(
        "it has no table, placeholders aside, that can come from a store");
  return tables;
}

absl::StatusOr<WeightsIdentity> Identify(const graph::OnnxModel& model,
                                         const std::function<absl::Status(double)>& progress) {
  WeightsIdentity identity{.notes = {{kModelPathNote, model.files.front()->path()},
                                     {kFileStampNote, FileStampOf(model)}}};
  LARDER_ASSIGN_OR_RETURN(identity.fingerprint, FingerprintOf(model));
  LARDER_ASSIGN_OR_RETURN(identity.notes[ps::kWeightsDigestNote], DigestOf(model, progress));
  return identity;
}

}  // namespace

absl::StatusOr<WeightsIdentity> IdentifyModel(const std::string& path,
                                              const std::function<absl::Status(double)>& progress) {
  LARDER_ASSIGN_OR_RETURN(const graph::OnnxModel model, graph::ReadModel(path));
  return Identify(model, progress);
}

absl::StatusOr<ps::Generation> ImportTables(const std::string& path, const ps::Store& store,
                                            const ImportTablesOptions& options) {
  LARDER_RETURN_IF_ERROR(ps::ValidateNamespace(options.store_namespace));
  LARDER_ASSIGN_OR_RETURN(const graph::OnnxModel model, graph::ReadModel(path));
  const auto tables = StorableTablesOf(model, options);
  LARDER_RETURN_IF_ERROR(Annotate(tables.status(), path));
  const auto report = [&](std::string_view stage, double fraction) {
    return options.progress ? options.progress(stage, fraction) : absl::OkStatus();
  };

  LARDER_ASSIGN_OR_RETURN(WeightsIdentity identity, Identify(model, [&](double fraction) {
                            return report("Reading the weights", fraction);
                          }));
  ps::GenerationSpec spec{.store_namespace = options.store_namespace,
                          .fingerprint = std::move(identity.fingerprint),
                          .notes = std::move(identity.notes)};
  double total = 0;
  for (const auto& table : *tables) total += static_cast<double>(table->schema().rows);
  const auto report_rows = [&](int64_t rows) {
    return report("Writing the rows", static_cast<double>(rows) / total);
  };
  // The import has all of the model's tables, so a table that only earlier generations held is not
  // missing.
  return ps::Import(store, std::move(spec), *tables, report_rows, ps::MissingTables::kAllow);
}

}  // namespace larder
