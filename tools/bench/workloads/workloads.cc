#include "tools/bench/workloads/workloads.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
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

absl::StatusOr<Workload> WorkloadIn(const std::string& folder, const BenchOptions& options) {
  Workload workload = {.name = FileNameOf(folder),
                       .model = folder + "/model.onnx",
                       .requests = absl::StrCat(folder, "/", options.sample),
                       .batch_size = options.largest_batch_size()};
  const std::string path = folder + "/batch_size";
  if (!Exists(path)) return workload;
  LARDER_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  if (!absl::SimpleAtoi(text, &workload.batch_size) || workload.batch_size < 1)
    return absl::InvalidArgumentError(path + ": must hold a positive number");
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
  std::vector<Workload> exported;
  if (!options_.models.empty()) {
    LARDER_ASSIGN_OR_RETURN(exported, ExportedWorkloads(options_));
  }
  const std::pair<const char*, DlrmSpec> generated[] = {
      {"dlrm", {.rows = options_.rows}},
      {"dlrm_bags", {.bags = true, .rows = options_.rows}},
      {"narrow", NarrowDlrm(options_.rows)}};
  for (const auto& [name, spec] : generated) {
    if (!options_.Chooses(name)) continue;
    LARDER_ASSIGN_OR_RETURN(const Workload workload, Dlrm(name, spec));
    LARDER_RETURN_IF_ERROR(Annotate(visit(workload), name));
  }
  for (const Workload& workload : exported)
    LARDER_RETURN_IF_ERROR(Annotate(visit(workload), workload.name));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Workload>> ExportedWorkloads(const BenchOptions& options) {
  const std::string parent(absl::StripSuffix(options.models, "/"));
  std::vector<std::string> folders = {parent};
  for (const std::string& name : ListFolder(parent).value_or(std::vector<std::string>()))
    folders.push_back(absl::StrCat(parent, "/", name));
  std::erase_if(folders, [](const std::string& folder) { return !Exists(folder + "/model.onnx"); });
  if (folders.empty()) return absl::NotFoundError("--models must name a folder of NAME/model.onnx");
  std::ranges::sort(folders);
  std::vector<Workload> workloads;
  for (const std::string& folder : folders) {
    if (!options.Chooses(FileNameOf(folder))) continue;
    LARDER_ASSIGN_OR_RETURN(workloads.emplace_back(), WorkloadIn(folder, options));
  }
  return workloads;
}

std::string FileOfTables(const std::string& model) {
  return Exists(model + ".data") ? model + ".data" : model;
}

}  // namespace larder
