#include <malloc.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/numbers/sizes.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/model/train/job/training_job.h"
#include "tools/cli/command.h"
#include "tools/cli/interrupts.h"
#include "tools/cli/repeated_flag.h"
#include "tools/flags/flags.h"
#include "tools/flags/input_flags.h"
#include "tools/flags/terminal_observer.h"

ABSL_FLAG(std::string, label, "", "The column, or the .npy file, that holds the labels.");
ABSL_FLAG(std::string, output, "", "The folder for the checkpoint and for the trained model.onnx.");
ABSL_FLAG(std::string, loss, "bce", "bce, binary cross-entropy, or mse, mean squared error.");
ABSL_FLAG(std::string, optimizer, "adam", "sgd, adagrad or adam.");
ABSL_FLAG(std::optional<double>, learning_rate, std::nullopt,
          "Default: 0.01 for adagrad, and 0.001 for the others.");
ABSL_FLAG(int64_t, epochs, 1, "Passes over the input. A larger number continues a finished run.");
ABSL_FLAG(std::optional<int64_t>, batch_size, std::nullopt, "Rows in a step. Default: 256.");
ABSL_FLAG(bool, shuffle, true, "Mix the rows, differently in each epoch.");
ABSL_FLAG(uint64_t, seed, 0, "Decides how the rows are mixed.");
ABSL_FLAG(std::string, shuffle_buffer, "32MiB", "Memory for the rows that are mixed at a time.");
ABSL_FLAG(std::vector<std::string>, trainable, {},
          "The weights to train, as in top.*,bias or -tables.*. Default: the model's parameters.");
ABSL_FLAG(std::vector<std::string>, padding_rows, {},
          "Rows that never change, as in items=0, or none. Default: a lone row of zeros.");
ABSL_FLAG(larder::RepeatedFlag, eval, {},
          "Labelled rows to report the loss and the AUC on after each epoch.");
ABSL_FLAG(int64_t, checkpoint_steps, 0,
          "Steps between checkpoints. With 0 they are 30 s apart, or more if they are slow.");
ABSL_FLAG(bool, allow_changes, false,
          "Go on from the checkpoint although the learning rate or the input has changed.");
ABSL_FLAG(bool, publish, false,
          "At the end, publish the changed rows as a child of the generation they came from.");
ABSL_FLAG(std::string, stats, "", "Where to write a JSON report of times and cache hits.");

namespace larder {
namespace {

constexpr char kUsage[] = R"(Trains an ONNX model on labelled rows, and writes DIR/model.onnx.
The same command resumes a run that was interrupted.

Usage:
  larder-train MODEL.onnx --input=FILE|DIR --label=COLUMN --output=DIR [FLAGS]

Example:
  larder-train model.onnx --input=clicks.csv --label=clicked --output=trained --loss=bce \
      --optimizer=adam --learning_rate=0.001 --epochs=3 --device_cache=10%
)";

absl::Status ReadObjective(TrainingJob& job) {
  const std::string loss = absl::GetFlag(FLAGS_loss);
  if (loss != "bce" && loss != "mse")
    return absl::InvalidArgumentError(absl::StrCat("--loss is bce or mse, not ", Quoted(loss)));
  job.trainer.loss = loss == "bce" ? Loss::kBinaryCrossEntropy : Loss::kMeanSquaredError;

  const std::map<std::string, ps::Optimizer> defaults = {{"sgd", ps::Optimizer::Sgd(0.001)},
                                                         {"adagrad", ps::Optimizer::Adagrad(0.01)},
                                                         {"adam", ps::Optimizer::Adam(0.001)}};
  const std::string name = absl::GetFlag(FLAGS_optimizer);
  if (!defaults.contains(name)) {
    return absl::InvalidArgumentError(
        absl::StrCat("--optimizer is sgd, adagrad or adam, not ", Quoted(name)));
  }
  ps::Optimizer& optimizer = job.trainer.optimizer = defaults.at(name);
  optimizer.learning_rate = absl::GetFlag(FLAGS_learning_rate).value_or(optimizer.learning_rate);
  return absl::OkStatus();
}

absl::Status ReadWeights(TrainerOptions& options) {
  options.trainable = absl::GetFlag(FLAGS_trainable);
  const std::vector<std::string> entries = absl::GetFlag(FLAGS_padding_rows);
  for (const std::string& entry : entries) {
    if (!options.padding_rows.has_value()) options.padding_rows.emplace();
    if (entry == "none" && entries.size() == 1) continue;
    const size_t equals = entry.rfind('=');
    int64_t row = 0;
    if (equals == std::string::npos || !absl::SimpleAtoi(entry.substr(equals + 1), &row) ||
        !options.padding_rows->emplace(entry.substr(0, equals), row).second) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--padding_rows takes one TABLE=ROW for each table, or none, not ", Quoted(entry)));
    }
  }
  return absl::OkStatus();
}

absl::Status ReadInputOptions(TrainingJob& job) {
  ReadingOptions& reading = job.reading;
  reading.batch_size = absl::GetFlag(FLAGS_batch_size);
  reading.columns = ColumnsFromFlags();
  if (!absl::GetFlag(FLAGS_shuffle)) return absl::OkStatus();
  const absl::StatusOr<int64_t> bytes = ParseByteSize(absl::GetFlag(FLAGS_shuffle_buffer));
  LARDER_RETURN_IF_ERROR(Annotate(bytes.status(), "--shuffle_buffer"));
  reading.shuffle = {.seed = absl::GetFlag(FLAGS_seed), .buffer_bytes = *bytes};
  return absl::OkStatus();
}

absl::Status Main(absl::Span<const std::string> arguments) {
  TrainingJob job = {
      .input = InputFromFlags(),
      .eval = absl::GetFlag(FLAGS_eval).values,
      .output = absl::GetFlag(FLAGS_output),
      .stats = absl::GetFlag(FLAGS_stats),
      .trainer = {.load = LoadOptionsFromFlags(), .publish = absl::GetFlag(FLAGS_publish)},
      .reading = {.label = absl::GetFlag(FLAGS_label)},
      .epochs = absl::GetFlag(FLAGS_epochs),
      .checkpoint_steps = absl::GetFlag(FLAGS_checkpoint_steps),
      .allow_changes = absl::GetFlag(FLAGS_allow_changes)};
  if (arguments.size() != 1 || job.input.empty() || job.reading.label.empty() ||
      job.output.empty()) {
    return absl::InvalidArgumentError(
        "needs one MODEL.onnx, --input=FILE|DIR, --label=COLUMN and --output=DIR; see --help");
  }
  job.model = arguments[0];
  LARDER_RETURN_IF_ERROR(ReadObjective(job));
  LARDER_RETURN_IF_ERROR(ReadWeights(job.trainer));
  LARDER_RETURN_IF_ERROR(ReadInputOptions(job));
  HandleInterrupts("larder-train: interrupted; the same command resumes\n");
  LARDER_ASSIGN_OR_RETURN(job.runtime, RuntimeOptionsFromFlags());
  TerminalObserver terminal;
  return RunTrainingJob(job, terminal);
}

}  // namespace
}  // namespace larder

int main(int argc, char** argv) {
  // Each of the store's threads would otherwise keep a heap as large as it has ever needed.
  mallopt(M_ARENA_MAX, 2);
  return larder::RunCommand({"larder-train", larder::kUsage, larder::Main}, argc, argv);
}
