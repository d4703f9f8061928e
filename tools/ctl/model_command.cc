#include "tools/ctl/model_command.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/numbers/sizes.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/io/formats/text_table.h"
#include "flow/model/model.h"
#include "flow/model/runtime.h"
#include "flow/model/service/service.h"
#include "flow/signature.h"
#include "tools/cli/command.h"
#include "tools/flags/flags.h"

namespace larder {
namespace {

std::string DescribeInputs(const Signature& signature) {
  TextTable table = {{"INPUT", "TYPE", ""}};
  for (const TensorSpec& input : signature.inputs)
    table.push_back({input.name, input.TypeString(), ""});
  for (const TensorSpec& input : signature.optional_inputs)
    table.push_back({input.name, input.TypeString(), "optional"});
  for (const BagSpec& bag : signature.bags) {
    const TensorSpec& offsets = signature.inputs[bag.offsets];
    table[bag.values + 1][2] = absl::StrCat(
        bag.holds_lengths ? "in bags whose lengths are " : "in bags that start at ",
        offsets.axes.size() > 1 ? absl::StrCat("line ", bag.line, " of ") : "", offsets.name);
    if (bag.has_end) table[bag.offsets + 1][2] = "with one more for the end";
  }
  return FormatPlainTable(std::move(table));
}

std::string DescribeOutputs(const Signature& signature) {
  TextTable table = {{"OUTPUT", "TYPE"}};
  for (const TensorSpec& output : signature.outputs)
    table.push_back({output.name, output.TypeString()});
  return FormatPlainTable(std::move(table));
}

std::string DescribeRows(const Model& model) {
  const Signature& signature = model.signature();
  if (signature.independent_rows) {
    return absl::StrCat("ROWS\nindependent, so files are split and requests ",
                        signature.squeezes_one_row ? "of two rows or more " : "", "are merged\n");
  }
  return absl::StrCat(
      signature.splittable_rows
          ? "ROWS\nindependent, so files are split, but requests are not merged: "
          : "ROWS\nnot proved independent, so files are not split and requests are not merged: ",
      Printable(model.RowDependence()), "\n");
}

int64_t TableBytes(const TableReport& report) {
  return report.rows * static_cast<int64_t>(report.type.RowSize(report.width));
}

std::string DescribeDevices(const Model& model) {
  const std::vector<TableReport> reports = model.Tables();
  TextTable table = {{"DEVICE", "TABLES", "SIZE", "WORK"}};
  for (const DeviceReport& device : model.Devices()) {
    int64_t count = 0;
    int64_t bytes = 0;
    for (const TableReport& report : reports) {
      if (report.device != device.name) continue;
      ++count;
      bytes += TableBytes(report);
    }
    table.push_back({device.name, absl::StrCat(count), FormatByteSize(bytes),
                     device.runs_kernels ? "pools its rows and runs the kernels"
                     : device.computes_on_rows
                         ? "pools its rows"
                         : "only holds rows; the CPU pools them and runs the kernels"});
  }
  return FormatPlainTable(std::move(table));
}

std::string GenerationOf(const TableReport& table, absl::Span<const GenerationReport> generations) {
  for (const GenerationReport& each : generations) {
    if (std::ranges::find(each.tables, table.name) == each.tables.end()) continue;
    return absl::StrCat(each.store_namespace, "/", each.number, each.pinned ? " (pinned)" : "",
                        " in ", each.store);
  }
  return "-";
}

std::string DescribeTables(const Model& model) {
  const std::vector<TableReport> reports = model.Tables();
  const std::vector<GenerationReport> generations = model.Generations();
  TextTable table = {{"TABLE", "ROWS", "WIDTH", "TYPE", "SIZE", "DEVICE", "PLACEMENT", "ALIAS",
                      "GENERATION", "IDS"}};
  int64_t total = 0;
  for (const TableReport& report : reports) {
    const int64_t bytes = TableBytes(report);
    total += bytes;
    table.push_back({report.name, absl::StrCat(report.rows), absl::StrCat(report.width),
                     report.type.ToString(), FormatByteSize(bytes), report.device,
                     report.cached ? "cached" : "resident",
                     report.alias.empty() ? "-" : report.alias, GenerationOf(report, generations),
                     report.id_description});
  }
  table.push_back({"total", "", "", "", FormatByteSize(total)});
  table.back().resize(table.front().size());
  return FormatPlainTable(std::move(table));
}

std::string DescribeUnbudgeted(const Model& model) {
  TextTable table = {{"OUTSIDE THE BUDGET", "SIZE", "WHY"}};
  for (const UnbudgetedWeight& weight : model.UnbudgetedWeights())
    table.push_back({weight.name, FormatByteSize(weight.bytes), weight.reason});
  return table.size() == 1 ? "" : FormatPlainTable(std::move(table)) + "\n";
}

std::string DescribeFallback(const Model& model) {
  const std::vector<std::string> operators = model.FallbackOperators();
  return absl::StrCat("FALLBACK\n",
                      operators.empty() ? "none" : Printable(absl::StrJoin(operators, ", ")), "\n");
}

std::string DescribeProgram(const Model& model) {
  std::string text = "PROGRAM\n";
  for (const std::string_view line :
       absl::StrSplit(model.DescribeProgram(), '\n', absl::SkipEmpty())) {
    absl::StrAppend(&text, Printable(line), "\n");
  }
  return text;
}

}  // namespace

absl::Status ShowModel(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(const RuntimeOptions options, RuntimeOptionsFromFlags());
  LoadReport report;
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<const Model> model,
                          LoadModelOrPipeline(path, options, LoadOptionsFromFlags(), &report));
  ExplainMissIfAsked(report);
  return Print(absl::StrCat(
      DescribeInputs(model->signature()), "\n", DescribeOutputs(model->signature()), "\n",
      DescribeRows(*model), "\n", DescribeTables(*model), "\n", DescribeUnbudgeted(*model),
      DescribeDevices(*model), "\n", DescribeFallback(*model), "\n", DescribeProgram(*model)));
}

}  // namespace larder
