#include "flow/model/quantize/quantize_job.h"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/atomic_file.h"
#include "base/file.h"
#include "base/new_folder.h"
#include "base/numbers/sizes.h"
#include "base/status.h"
#include "flow/io/batches/open.h"
#include "flow/io/formats/text.h"
#include "flow/io/formats/text_table.h"
#include "flow/model/quantize/table_rewriter.h"
#include "flow/model/runtime.h"
#include "flow/model/service/model_paths.h"
#include "flow/model/tables/table_binding.h"

namespace larder {
namespace {

constexpr char kQuantizedModelName[] = "model.onnx";

absl::Status CheckSettings(const QuantizeJob& job) {
  if (job.model.empty() || job.output.empty())
    return absl::InvalidArgumentError("quantising needs a model and an output folder");
  if (job.rows != "float16" && job.rows != "int8" && job.rows != "int4")
    return absl::InvalidArgumentError("the rows can be float16, int8 or int4, not " +
                                      Quoted(job.rows));
  if (IsPipelineFile(job.model))
    return absl::InvalidArgumentError(job.model +
                                      ": is a pipeline; quantise each of its models by itself");
  return job.reading.batch_size.value_or(1) < 1
             ? absl::InvalidArgumentError("--batch_size must be at least 1")
             : absl::OkStatus();
}

// The file's tables would be stand-ins, or might lack the store's updates.
absl::Status CheckRowsAreInFile(const QuantizeJob& job, const ModelConfig& config) {
  const auto is_stored = [](const TableConfig& table) {
    return table.IsPlaceholder() || table.place != StorePlace();
  };
  if (job.runtime.store == nullptr && config.place == StorePlace() &&
      std::ranges::none_of(config.tables, is_stored)) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      job.model + ": its rows are in a store; export them, and import them again with --quantize");
}

absl::StatusOr<std::shared_ptr<const Model>> LoadUncached(const QuantizeJob& job,
                                                          const std::string& path,
                                                          Precision precision) {
  RuntimeOptions options = job.runtime;
  options.precision = precision;
  // With room for them, the tables would be resident, and be read whole in the background.
  options.device_cache = options.host_cache = CacheSize::Bytes(0);
  LARDER_ASSIGN_OR_RETURN(const auto runtime, Runtime::Create(std::move(options)));
  return runtime->Load(path, job.load);
}

// The graph's type for a quantised table is that of its scales.
RowFormat FormatInFile(const std::string& rows, DType table_type) {
  if (rows == "float16") return DType::kFloat16;
  return RowFormat(Quantization{.bits = rows == "int8" ? 8 : 4,
                                .offset = Quantization::Offset::kZeroPoint,
                                .scale_type = table_type});
}

QuantizedTable PlanTable(const TableReport& table, const std::string& rows,
                         const TableRewriter& rewriter) {
  const auto bytes_in = [&](const RowFormat& format) {
    return table.rows * static_cast<int64_t>(format.RowSize(table.width));
  };
  QuantizedTable plan = {table.name, table.type, table.type, bytes_in(table.type),
                         bytes_in(table.type)};
  const RowFormat wanted = FormatInFile(rows, table.type.element_type());
  if (table.type.quantization() != nullptr) {
    plan.left_because = "it is quantised already";
  } else if (table.type != DType::kFloat32 && table.type != DType::kFloat16) {
    plan.left_because = "it is neither float32 nor float16";
  } else if (bytes_in(wanted) >= plan.bytes_before) {
    plan.left_because = "its rows would be no smaller";
  } else if (table.read_whole) {
    plan.left_because = "the model also reads all of it";
  } else if (!rewriter.CanRewrite(table.name)) {
    plan.left_because = "it is not a matrix among the initializers that only Gather reads";
  } else {
    plan.format_after = wanted;
    plan.bytes_after = bytes_in(wanted);
  }
  return plan;
}

absl::StatusOr<std::vector<QuantizedTable>> PlanTables(const QuantizeJob& job, const Model& model,
                                                       TableRewriter& rewriter) {
  std::vector<QuantizedTable> tables;
  std::string reasons;
  for (const TableReport& table : model.Tables()) {
    const QuantizedTable& plan = tables.emplace_back(PlanTable(table, job.rows, rewriter));
    if (plan.left_because.empty()) rewriter.Add(plan.name, plan.format_after);
    if (reasons.empty())
      reasons = absl::StrCat("; as for ", Quoted(plan.name), ", ", plan.left_because);
  }
  if (std::ranges::count(tables, "", &QuantizedTable::left_because) > 0) return tables;
  return absl::FailedPreconditionError(
      absl::StrCat(job.model, ": it has no table that ", job.rows, " rows can shrink", reasons));
}

}  // namespace

absl::StatusOr<QuantizeReport> RunQuantizeJob(const QuantizeJob& job) {
  LARDER_RETURN_IF_ERROR(CheckSettings(job));
  LARDER_ASSIGN_OR_RETURN(const File file, File::Open(job.model));
  LARDER_ASSIGN_OR_RETURN(const ModelConfig config, ConfigFor(file, job.load));
  LARDER_RETURN_IF_ERROR(CheckRowsAreInFile(job, config));
  LARDER_ASSIGN_OR_RETURN(NewFolder folder, NewFolder::Begin(job.output));

  LARDER_ASSIGN_OR_RETURN(const auto original, LoadUncached(job, job.model, Precision::kFloat32));
  std::optional<ScoringInput> sample;
  if (!job.sample.empty()) {
    LARDER_ASSIGN_OR_RETURN(const Location input, Location::ForInput(job.sample));
    LARDER_ASSIGN_OR_RETURN(sample, OpenScoringInput(input, original, job.reading));
  }

  QuantizeReport report = {.model = std::filesystem::path(job.output) / kQuantizedModelName};
  LARDER_ASSIGN_OR_RETURN(const auto rewriter, TableRewriter::Open(job.model));
  LARDER_ASSIGN_OR_RETURN(report.tables, PlanTables(job, *original, *rewriter));
  const std::string path = std::filesystem::path(folder.draft()) / kQuantizedModelName;
  LARDER_RETURN_IF_ERROR(rewriter->Write(path, StageReporter(job.progress, "Writing the rows")));
  if (config != ModelConfig())
    LARDER_RETURN_IF_ERROR(WriteFileAtomically(DefaultConfigPath(path), FormatModelConfig(config)));
  if (sample.has_value()) {
    LARDER_ASSIGN_OR_RETURN(const auto quantized, LoadUncached(job, path, job.runtime.precision));
    LARDER_ASSIGN_OR_RETURN(
        report.drifts,
        MeasureDrift(*sample, *quantized, StageReporter(job.progress, "Scoring the sample")));
  }
  LARDER_RETURN_IF_ERROR(folder.Commit());
  return report;
}

std::string FormatQuantizeReport(const QuantizeReport& report) {
  TextTable tables = {{"TABLE", "BEFORE", "SIZE", "AFTER", "SIZE", ""}};
  for (const QuantizedTable& table : report.tables) {
    tables.push_back({table.name, table.format_before.ToString(),
                      FormatByteSize(table.bytes_before), table.format_after.ToString(),
                      FormatByteSize(table.bytes_after),
                      table.left_because.empty() ? "" : "left, because " + table.left_because});
  }
  std::string text =
      absl::StrCat("Wrote ", Printable(report.model), "\n\n", FormatPlainTable(std::move(tables)));
  if (report.drifts.empty()) return text;
  TextTable drifts = {{"OUTPUT", "VALUES", "CHANGED", "MEAN DIFFERENCE", "LARGEST DIFFERENCE"}};
  for (const OutputDrift& drift : report.drifts) {
    drifts.push_back({drift.output, absl::StrCat(drift.elements), absl::StrCat(drift.changed),
                      absl::StrFormat("%.3g", drift.mean), absl::StrFormat("%.3g", drift.largest)});
  }
  return absl::StrCat(text, "\n", FormatPlainTable(std::move(drifts)));
}

}  // namespace larder
