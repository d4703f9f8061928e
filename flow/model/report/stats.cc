#include "flow/model/report/stats.h"

#include <cmath>
#include <vector>

#include "base/file.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/model/hit_rate.h"
#include "flow/model/service/model_paths.h"
#include "google/protobuf/json/json.h"

namespace larder {
namespace {

void AddTable(const TableReport& report, RunStats& stats) {
  RunStats::Table& table = *stats.add_tables();
  table.set_name(Printable(report.name));
  table.set_rows(report.rows);
  table.set_dim(report.width);
  table.set_format(report.type.ToString());
  table.set_device(report.device);
  table.set_placement(report.cached ? "cached" : "resident");
  table.set_lookups(report.lookups);
  table.set_device_hits(report.device_hits);
  table.set_host_hits(report.host_hits);
  table.set_hit_rate(HitRateOf({report}).value_or(0));
  table.set_store_reads(report.store_reads);
  table.set_evictions(report.evictions);
  table.set_writebacks(report.writebacks);
  table.set_unknown_ids(report.unknown_ids);
  table.set_substitutes(report.substitutes);
  table.set_wraps(report.wraps);
}

}  // namespace

void AddModel(const std::string& path, const Model& model, RunStats& stats) {
  stats.set_model_version(VersionOfModelFile(path));
  for (const std::string& op : model.FallbackOperators()) stats.add_fallback_ops(Printable(op));
  for (const DeviceReport& device : model.Devices()) stats.add_devices(device.name);
  AddTables(model.Tables(), stats);
  for (const UnbudgetedWeight& weight : model.UnbudgetedWeights()) {
    RunStats::UnbudgetedWeight& listed = *stats.add_unbudgeted_weights();
    listed.set_name(Printable(weight.name));
    listed.set_bytes(weight.bytes);
    listed.set_reason(Printable(weight.reason));
  }
  const std::vector<GenerationReport> reports = model.Generations();
  if (reports.size() == 1) stats.set_generation(reports.front().number);
  for (const GenerationReport& report : reports) {
    RunStats::Generation& generation = *stats.add_generations();
    generation.set_store_namespace(report.store_namespace);
    generation.set_number(report.number);
    generation.set_pinned(report.pinned);
    for (const std::string& table : report.tables) generation.add_tables(Printable(table));
  }
}

void AddTables(absl::Span<const TableReport> tables, RunStats& stats) {
  for (const TableReport& table : tables) AddTable(table, stats);
  stats.set_hit_rate(HitRateOf(tables).value_or(0));
}

void AddProgress(int64_t batches, int64_t rows, double seconds,
                 absl::FunctionRef<std::vector<TableReport>()> tables, RunStats& stats) {
  // When the list is full, every fifth point stays, and the spacing becomes five times as wide.
  constexpr int kThinning = 5;
  auto& points = *stats.mutable_progress();
  if (!points.empty() && batches % points[0].batches() != 0) return;
  RunStats::Progress& point = *points.Add();
  point.set_batches(batches);
  point.set_rows(rows);
  point.set_run_ms(std::round(1e6 * seconds) / 1000);
  for (const TableReport& table : tables()) {
    point.set_lookups(point.lookups() + table.lookups);
    point.set_store_reads(point.store_reads() + table.store_reads);
  }
  if (points.size() < kThinning * kThinning) return;
  for (int i = 0; i < kThinning; ++i) points.SwapElements(i, (i + 1) * kThinning - 1);
  points.DeleteSubrange(kThinning, points.size() - kThinning);
}

absl::StatusOr<std::string> FormatStats(const RunStats& stats) {
  google::protobuf::json::PrintOptions options;
  options.add_whitespace = true;
  options.always_print_fields_with_no_presence = true;
  options.preserve_proto_field_names = true;
  options.unquote_int64_if_possible = true;
  std::string text;
  LARDER_RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(stats, &text, options));
  return text;
}

absl::StatusOr<RunStats> ReadStats(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  RunStats stats;
  LARDER_RETURN_IF_ERROR(Annotate(google::protobuf::json::JsonStringToMessage(text, &stats), path));
  return stats;
}

}  // namespace larder
