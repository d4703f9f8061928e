#include "tools/serve/warm_up.h"

#include <sys/stat.h>

#include <chrono>
#include <memory>
#include <optional>
#include <utility>

#include "base/path.h"
#include "base/status.h"
#include "tools/batches/batch.h"
#include "tools/batches/open.h"

namespace larder::serve {
namespace {

// For each batch. Other loads wait meanwhile.
constexpr std::chrono::minutes kPatience{5};

absl::Status Score(const Service& service, const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(const Location input, Location::ForInput(path));
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<BatchSource> source,
                          OpenSource(input, service.signature(), {}));
  while (true) {
    LARDER_ASSIGN_OR_RETURN(std::optional<Batch> batch, source->Next());
    if (!batch) return absl::OkStatus();
    LARDER_RETURN_IF_ERROR(Annotate(
        service.pipeline()
            .Call({.inputs = std::move(batch->inputs), .deadline = sched::Clock::now() + kPatience})
            .status(),
        path));
  }
}

}  // namespace

absl::Status WarmUp(const Service& service, const std::string& model_path) {
  const std::string folder = FolderOf(model_path);
  for (const char* const name : {"warmup.csv", "warmup"}) {
    const std::string path = folder + name;
    struct stat info;
    if (lstat(path.c_str(), &info) == 0) LARDER_RETURN_IF_ERROR(Score(service, path));
  }
  return absl::OkStatus();
}

}  // namespace larder::serve
