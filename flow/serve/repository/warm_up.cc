#include "flow/serve/repository/warm_up.h"

#include <chrono>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/open.h"
#include "flow/io/batches/rows.h"
#include "flow/links.h"
#include "flow/model/score/scoring_input.h"
#include "flow/serve/triton/warm_up_samples.h"

namespace larder::serve {
namespace {

// Limits each warm-up batch, because other loads wait during a warm-up.
constexpr std::chrono::minutes kWarmUpBatchTimeout{5};

absl::Status ScoreBatch(const Service& service, std::vector<Tensor> inputs) {
  return service.pipeline()
      .Call({.inputs = std::move(inputs), .deadline = sched::Clock::now() + kWarmUpBatchTimeout})
      .status();
}

absl::Status Score(const Service& service, const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(const Location input, Location::ForInput(path));
  // The scores are thrown away, so a table may be split whether or not its rows are independent.
  SourceOptions options;
  if (input.kind == FileKind::kTable) options.batch_size = BatchSizeFor({}, service.signature());
  const std::shared_ptr<const Model> borrowed(std::shared_ptr<void>(), &service);
  LARDER_ASSIGN_OR_RETURN(const ScoringInput batches, OpenScoringInput(input, borrowed, options));
  while (true) {
    LARDER_ASSIGN_OR_RETURN(std::optional<Batch> batch, batches.source->Next());
    if (!batch) return absl::OkStatus();
    LARDER_RETURN_IF_ERROR(Annotate(ScoreBatch(service, std::move(batch->inputs)), path));
  }
}

}  // namespace

absl::Status WarmUp(const ServedModel& model, const std::string& model_path) {
  const Service& service = *model.service;
  for (const char* const name :
       {"warmup.csv", "warmup.jsonl", "warmup.parquet", "warmup.arrow", "warmup"}) {
    const std::vector<std::string> found = FilesBeside(model_path, name);
    // Warm-up inputs affect no answer, so several candidates are not an error: the one nearest to
    // the version's own folder is used.
    if (!found.empty()) LARDER_RETURN_IF_ERROR(Score(service, found.front()));
  }
  return ScoreWarmUpSamples(model.config, model.tensors, [&](std::vector<Tensor> inputs) {
    return ScoreBatch(service, std::move(inputs));
  });
}

}  // namespace larder::serve
