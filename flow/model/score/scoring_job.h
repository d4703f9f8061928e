// Scores the rows of a file with a model, and writes the scores to another file. This is all that
// larder-run does besides reading its flags.

#ifndef LARDER_FLOW_MODEL_SCORE_SCORING_JOB_H_
#define LARDER_FLOW_MODEL_SCORE_SCORING_JOB_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "flow/io/batches/open.h"
#include "flow/io/batches/text/text_source.h"
#include "flow/model/options.h"
#include "flow/model/report/job_observer.h"

namespace larder {

struct ScoringJob {
  std::string model;
  std::string input;
  std::string output;
  std::optional<TextFormat> output_format;  // By default, the output's name decides.
  std::string stats;                        // Empty for no report.
  std::string trace;                        // Empty for no timeline.
  SourceOptions reading;
  RuntimeOptions runtime;
  LoadOptions load;
};

// Loads the model, which may be a pipeline, and scores the whole input. On failure, no output file
// appears or changes. Jobs with different outputs may run at the same time.
absl::Status RunScoringJob(const ScoringJob& job, JobObserver& observer);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SCORE_SCORING_JOB_H_
