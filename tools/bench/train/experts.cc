#include "tools/bench/train/experts.h"

#include <unistd.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/io/formats/npy/npy.h"

namespace larder {
namespace {

constexpr const char* kWorkloadModule =
#include "tools/bench/workloads/workload.inc"
    ;
constexpr const char* kFeatureModelsModule =
#include "tools/bench/workloads/feature_models.inc"
    ;

absl::Status WriteLabels(const std::string& requests) {
  LARDER_ASSIGN_OR_RETURN(const NpyReader reader, NpyReader::Open(requests + "/dense.npy"));
  const Shape& shape = reader.shape();
  if (shape.size() != 2 || shape[1] < std::ssize(kExpertsLabels))
    return absl::InvalidArgumentError(reader.path() + ": needs a feature for each task");
  LARDER_ASSIGN_OR_RETURN(const Tensor dense, reader.ReadAll(DType::kFloat32));
  std::vector<float> labels(shape[0]);
  for (int64_t task = 0; task < std::ssize(kExpertsLabels); ++task) {
    for (int64_t row = 0; row < shape[0]; ++row)
      labels[row] = dense.values<float>()[row * shape[1] + task] > 0 ? 1 : 0;
    LARDER_ASSIGN_OR_RETURN(NpyWriter file, NpyWriter::Create(absl::StrCat(
                                                requests, "/", kExpertsLabels[task], ".npy")));
    LARDER_RETURN_IF_ERROR(file.Append(Tensor::Of<float>({shape[0]}, labels)));
    LARDER_RETURN_IF_ERROR(file.Commit());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Workload> PrepareExperts(Workload exported, const WorkFolder& folder) {
  LARDER_RETURN_IF_ERROR(WriteFileAtomically(folder.PathOf("workload.py"), kWorkloadModule));
  LARDER_RETURN_IF_ERROR(
      WriteFileAtomically(folder.PathOf("feature_models.py"), kFeatureModelsModule));
  LARDER_ASSIGN_OR_RETURN(const std::string inputs, RealPath(exported.requests));
  exported.requests = folder.PathOf("experts_requests");
  LARDER_RETURN_IF_ERROR(MakeFolder(exported.requests));
  for (const char* name : {"/dense.npy", "/fields.npy"}) {
    const std::string link = exported.requests + name;
    if (symlink((inputs + name).c_str(), link.c_str()) != 0)
      return FileErrorFromErrno(link, "link");
  }
  LARDER_RETURN_IF_ERROR(WriteLabels(exported.requests));
  return exported;
}

}  // namespace larder
