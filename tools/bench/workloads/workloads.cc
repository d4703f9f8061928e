#include "tools/bench/workloads/workloads.h"

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/synthetic/dlrm_requests.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

// One table, with as many rows as all of dlrm's, of 32 bytes each. The layers are tiny, so lookups
// take most of the time.
DlrmSpec NarrowDlrm(int64_t rows) {
  return {.bags = true,
          .tables = 1,
          .rows = DlrmSpec().tables * rows,
          .width = 8,
          .bottom = {32},
          .top = {32}};
}

std::string StemOf(const DlrmSpec& spec) {
  return absl::StrCat(spec.bags ? "bags_" : "dlrm_", spec.tables, "x", spec.rows, "x", spec.width);
}

// label.npy appears last, so its presence shows that the folder is complete.
absl::Status WriteDlrmRequests(const DlrmSpec& spec, int64_t batch_size, int64_t batches,
                               const std::string& folder) {
  LARDER_RETURN_IF_ERROR(MakeFolder(folder));
  std::vector<TensorSpec> columns = spec.Inputs();
  columns.push_back({.name = "label"});
  std::vector<NpyWriter> files;
  for (const TensorSpec& column : columns) {
    LARDER_ASSIGN_OR_RETURN(NpyWriter file,
                            NpyWriter::Create(absl::StrCat(folder, "/", column.name, ".npy")));
    files.push_back(std::move(file));
  }
  DlrmRequests requests(spec, /*seed=*/1);
  for (int64_t done = 0; done < batches; ++done) {
    std::vector<Tensor> batch = requests.NextBatch(batch_size);
    // In a file, a bag's offset counts from the first batch.
    for (size_t offsets = 2; spec.bags && offsets < batch.size(); offsets += 2) {
      for (int64_t& offset : batch[offsets].values<int64_t>())
        offset += done * batch_size * DlrmRequests::kIdsPerBag;
    }
    std::vector<float> labels;
    for (int64_t row = 0; row < batch_size; ++row)
      labels.push_back(batch[0].values<float>()[row * DlrmSpec::kDenseFeatures] > 0 ? 1 : 0);
    batch.push_back(Tensor::Of<float>({batch_size}, labels));
    for (size_t i = 0; i < files.size(); ++i) LARDER_RETURN_IF_ERROR(files[i].Append(batch[i]));
  }
  for (NpyWriter& file : files) LARDER_RETURN_IF_ERROR(file.Commit());
  return absl::OkStatus();
}

// The paths of `parent` and of its subfolders that hold `name`, in order.
std::vector<std::string> FoldersHolding(const std::string& name, const std::string& parent) {
  std::vector<std::string> folders = {parent};
  for (const std::string& each : ListFolder(parent).value_or(std::vector<std::string>()))
    folders.push_back(absl::StrCat(parent, "/", each));
  std::erase_if(folders, [&](const std::string& folder) { return !Exists(folder + "/" + name); });
  std::ranges::sort(folders);
  return folders;
}

absl::StatusOr<Workload> WorkloadIn(const std::string& folder, const BenchOptions& options) {
  const std::vector<std::string> samples = FoldersHolding("inputs", folder);
  if (samples.empty()) return absl::NotFoundError(folder + " has no folder named inputs");
  Workload workload = {.name = FileNameOf(folder),
                       .model = folder + "/model.onnx",
                       .requests = samples.back() + "/inputs",
                       .batch_size = options.largest_batch_size(),
                       .per_request = folder + "/per_request"};
  const std::string path = folder + "/batch_sizes";
  if (!Exists(path)) return workload;
  LARDER_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  for (const std::string_view word : absl::StrSplit(text, ',')) {
    int64_t& size = workload.own_batch_sizes.emplace_back();
    if (!absl::SimpleAtoi(word, &size) || size < 1)
      return absl::InvalidArgumentError(path + ": must hold positive numbers, with commas between");
  }
  workload.batch_size = std::ranges::max(workload.own_batch_sizes);
  return workload;
}

}  // namespace

absl::StatusOr<Workloads> Workloads::Create(const BenchOptions& options) {
  if (!options.keep_dir.empty()) LARDER_RETURN_IF_ERROR(MakeFolder(options.keep_dir));
  LARDER_ASSIGN_OR_RETURN(WorkFolder scratch, WorkFolder::Create(options.work_dir));
  return Workloads(options, std::move(scratch));
}

std::string Workloads::PathOf(const std::string& name) const {
  return options_.keep_dir.empty() ? scratch_.PathOf(name)
                                   : absl::StrCat(options_.keep_dir, "/", name);
}

absl::StatusOr<std::string> Workloads::DlrmFile(const DlrmSpec& spec) const {
  const std::string name =
      StemOf(spec) + (spec.TableBytes() > spec.max_file_bytes ? "_external.onnx" : ".onnx");
  if (Exists(PathOf(name))) return PathOf(name);
  ProgressLine progress;
  progress.Show("Generating " + name);
  LARDER_RETURN_IF_ERROR(WriteDlrm(spec, PathOf(name)));
  return PathOf(name);
}

absl::StatusOr<Workload> Workloads::Dlrm(std::string name, const DlrmSpec& spec,
                                         int64_t batches) const {
  const int64_t batch_size = options_.largest_batch_size();
  Workload workload = {
      .name = std::move(name),
      .requests = PathOf(absl::StrCat(StemOf(spec), "_requests_", batches, "x", batch_size)),
      .batch_size = batch_size};
  LARDER_ASSIGN_OR_RETURN(workload.model, DlrmFile(spec));
  if (Exists(workload.requests + "/label.npy")) return workload;
  ProgressLine progress;
  progress.Show("Generating requests for " + workload.name);
  LARDER_RETURN_IF_ERROR(WriteDlrmRequests(spec, batch_size, batches, workload.requests));
  return workload;
}

absl::StatusOr<Workload> Workloads::Dlrm(std::string name, const DlrmSpec& spec) const {
  // After two lookups for each row, a 10% cache has fetched about four times its capacity. The
  // number of batches is rounded up to a multiple of 50.
  constexpr int64_t kLookupsPerRow = 4;
  constexpr int64_t kStep = 50;
  const int64_t ids = options_.largest_batch_size() * (spec.bags ? DlrmRequests::kIdsPerBag : 1);
  return Dlrm(std::move(name), spec, (kLookupsPerRow * spec.rows / ids / kStep + 1) * kStep);
}

absl::Status Workloads::ForEach(absl::FunctionRef<absl::Status(const Workload&)> visit) const {
  LARDER_ASSIGN_OR_RETURN(const std::vector<Workload> exported, ExportedWorkloads(options_));
  for (const auto& [name, spec] : ChosenDlrms(options_)) {
    LARDER_ASSIGN_OR_RETURN(const Workload workload, Dlrm(name, spec));
    LARDER_RETURN_IF_ERROR(Annotate(visit(workload), name));
  }
  for (const Workload& workload : exported)
    LARDER_RETURN_IF_ERROR(Annotate(visit(workload), workload.name));
  return absl::OkStatus();
}

std::vector<NamedDlrm> ChosenDlrms(const BenchOptions& options) {
  std::vector<NamedDlrm> dlrms = {{"dlrm", {.rows = options.rows}},
                                  {"dlrm_bags", {.bags = true, .rows = options.rows}},
                                  {"narrow", NarrowDlrm(options.rows)}};
  std::erase_if(dlrms, [&](const NamedDlrm& dlrm) {
    return std::ranges::count(options.dlrms, dlrm.name) == 0 || !options.Chooses(dlrm.name);
  });
  return dlrms;
}

absl::StatusOr<std::vector<Workload>> ExportedWorkloads(const BenchOptions& options) {
  std::vector<Workload> workloads;
  for (const std::string& parent : options.models) {
    const std::vector<std::string> folders =
        FoldersHolding("model.onnx", std::string(absl::StripSuffix(parent, "/")));
    if (folders.empty())
      return absl::NotFoundError(absl::StrCat("--models: ", parent, " has no NAME/model.onnx"));
    for (const std::string& folder : folders) {
      if (!options.Chooses(FileNameOf(folder))) continue;
      LARDER_ASSIGN_OR_RETURN(workloads.emplace_back(), WorkloadIn(folder, options));
    }
  }
  return workloads;
}

std::string FileOfTables(const std::string& model) {
  return Exists(model + ".data") ? model + ".data" : model;
}

}  // namespace larder
