#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/reference/tolerance.h"
#include "flow/synthetic/dlrm.h"
#include "flow/synthetic/dlrm_requests.h"
#include "tools/cli/progress.h"
#include "tools/device_check/checks.h"
#include "tools/device_check/results.h"

namespace larder {
namespace {

namespace fs = std::filesystem;
using Tensors = std::vector<Tensor>;
using Loaded = std::shared_ptr<const Model>;

struct ModelCase {
  std::string name;
  Tensors inputs;
  Tensors expected;
};

absl::StatusOr<Loaded> Load(const std::string& path, RuntimeOptions options, CacheSize cache = {}) {
  options.device_cache = cache;
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<Runtime> runtime, Runtime::Create(options));
  return runtime->Load(path);
}

// The folders in `parent` that hold `entry`, in order.
absl::StatusOr<std::vector<fs::path>> FoldersWith(const fs::path& parent, const char* entry) {
  std::vector<fs::path> folders;
  std::error_code error;
  for (fs::directory_iterator next(parent, error), end; next != end; next.increment(error)) {
    std::error_code absent;
    if (fs::exists(next->path() / entry, absent)) folders.push_back(next->path());
  }
  if (error || folders.empty()) {
    return absl::NotFoundError(absl::StrCat(
        parent.string(), ": ", error ? error.message() : absl::StrCat("no folder holds ", entry)));
  }
  std::ranges::sort(folders);
  return folders;
}

absl::StatusOr<Tensors> ReadTensors(const fs::path& folder, const std::vector<TensorSpec>& specs) {
  Tensors tensors;
  for (const TensorSpec& spec : specs) {
    LARDER_ASSIGN_OR_RETURN(const NpyReader file, NpyReader::Open(folder / (spec.name + ".npy")));
    LARDER_ASSIGN_OR_RETURN(tensors.emplace_back(), file.ReadAll(spec.type));
  }
  return tensors;
}

bool HaveTheSameBits(const Tensor& a, const Tensor& b) {
  if (a.shape() != b.shape()) return false;
  return a.byte_size() == 0 || a.type() == DType::kString ||
         std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

absl::Status CheckCase(const Model& resident, const Model& cached, const ModelCase& one) {
  LARDER_ASSIGN_OR_RETURN(const Tensors outputs, resident.Run(one.inputs));
  LARDER_RETURN_IF_ERROR(CheckWithinTolerance(outputs, one.expected));
  const auto repeat = [&](const Model& model, const char* complaint) -> absl::Status {
    LARDER_ASSIGN_OR_RETURN(const Tensors again, model.Run(one.inputs));
    return std::ranges::equal(outputs, again, HaveTheSameBits) ? absl::OkStatus()
                                                               : absl::InternalError(complaint);
  };
  LARDER_RETURN_IF_ERROR(repeat(cached, "cached tables give other bits than resident ones"));
  // Some rows are in the cache by now.
  std::array<absl::Status, 3> statuses;
  ThreadPool(statuses.size()).ParallelFor(statuses.size(), [&](int64_t caller) {
    statuses[caller] = repeat(caller == 0 ? resident : cached, "calls at once give other bits");
  });
  for (const absl::Status& status : statuses) LARDER_RETURN_IF_ERROR(status);
  return absl::OkStatus();
}

// Returns how many cases passed.
absl::StatusOr<size_t> CheckCases(const std::string& path, const RuntimeOptions& runtime,
                                  const Model& resident, const std::vector<ModelCase>& cases) {
  LARDER_ASSIGN_OR_RETURN(const Loaded cached, Load(path, runtime, CacheSize::Percent(10)));
  for (const ModelCase& one : cases) {
    LARDER_RETURN_IF_ERROR(Annotate(CheckCase(resident, *cached, one), one.name));
  }
  return cases.size();
}

absl::StatusOr<size_t> CheckSaved(const fs::path& folder, const RuntimeOptions& runtime) {
  const std::string path = folder / "model.onnx";
  LARDER_ASSIGN_OR_RETURN(const Loaded resident, Load(path, runtime));
  const Signature& signature = resident->signature();
  LARDER_ASSIGN_OR_RETURN(const std::vector<fs::path> folders, FoldersWith(folder, "inputs"));
  std::vector<ModelCase> cases;
  for (const fs::path& saved : folders) {
    ModelCase& one = cases.emplace_back(saved.filename());
    LARDER_ASSIGN_OR_RETURN(one.inputs, ReadTensors(saved / "inputs", signature.inputs));
    LARDER_ASSIGN_OR_RETURN(one.expected, ReadTensors(saved / "expected", signature.outputs));
  }
  return CheckCases(path, runtime, *resident, cases);
}

absl::StatusOr<size_t> CheckGenerated(const DlrmSpec& spec, const RuntimeOptions& runtime) {
  LARDER_ASSIGN_OR_RETURN(const WorkFolder folder, WorkFolder::Create());
  const std::string path = folder.PathOf("model.onnx");
  LARDER_RETURN_IF_ERROR(WriteDlrm(spec, path));
  LARDER_ASSIGN_OR_RETURN(const Loaded on_cpu, Load(path, {}));
  DlrmRequests requests(spec, /*seed=*/1);
  std::vector<ModelCase> cases;
  for (const int rows : {1, 7, 100}) {
    ModelCase& one = cases.emplace_back(absl::StrCat("batch of ", rows), requests.NextBatch(rows));
    LARDER_ASSIGN_OR_RETURN(one.expected, on_cpu->Run(one.inputs));
  }
  LARDER_ASSIGN_OR_RETURN(const Loaded resident, Load(path, runtime));
  return CheckCases(path, runtime, *resident, cases);
}

}  // namespace

absl::Status CheckModels(const CheckOptions& options) {
  Results results("Model");
  const auto check = [&](const std::string& name, const auto& run) {
    ProgressLine progress;
    progress.Show("Checking " + name);
    const absl::StatusOr<size_t> passed = run();
    results.Add(name, passed.status(), absl::StrCat(passed.value_or(0), " cases"));
  };
  if (options.models.empty()) {
    for (const bool bags : {false, true}) {
      check(bags ? "generated dlrm_bags" : "generated dlrm",
            [&] { return CheckGenerated({.bags = bags, .rows = 2000}, options.runtime); });
    }
  } else {
    LARDER_ASSIGN_OR_RETURN(const auto folders, FoldersWith(options.models, "model.onnx"));
    for (const fs::path& folder : folders) {
      check(folder.filename(), [&] { return CheckSaved(folder, options.runtime); });
    }
  }
  return results.Report();
}

}  // namespace larder
