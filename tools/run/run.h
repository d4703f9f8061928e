// Scoring files with a model: all of larder-run but its flags.

#ifndef LARDER_TOOLS_RUN_RUN_H_
#define LARDER_TOOLS_RUN_RUN_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "tools/batches/open.h"
#include "tools/batches/text_source.h"

namespace larder {

struct ScoringJob {
  std::string model;
  std::string input;
  std::string output;
  std::optional<TextFormat> output_format;  // By default, the output's name decides.
  std::string stats;                        // Empty for no report.
  std::string trace;                        // Empty for no timeline.
  SourceOptions reading;
};

// Loads the model as the shared flags say. On failure, no output file appears or changes.
absl::Status RunScoringJob(const ScoringJob& job);

}  // namespace larder

#endif  // LARDER_TOOLS_RUN_RUN_H_
