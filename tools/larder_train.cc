#include <malloc.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "base/status.h"
#include "flow/model/train/job/training_flags.h"
#include "flow/model/train/job/training_job.h"
#include "tools/cli/command.h"
#include "tools/cli/interrupts.h"
#include "tools/cli/repeated_flag.h"
#include "tools/flags/flags.h"
#include "tools/flags/input_flags.h"
#include "tools/flags/terminal_observer.h"

ABSL_FLAG(std::vector<std::string>, label, {},
          "For each task, the column or the .npy file that holds its labels.");
ABSL_FLAG(std::string, output, "", "The folder for the checkpoint and for the trained model.onnx.");
ABSL_FLAG(std::vector<std::string>, loss, {},
          "For each task or for all: bce (the default), mse, softmax, or model for a model that "
          "outputs its own loss.");
ABSL_FLAG(std::vector<std::string>, task_weights, {},
          "The factor of each task's loss. Default: 1.");
ABSL_FLAG(
    std::vector<std::string>, task_outputs, {},
    "The output that each task trains. Default: the one of its label's name, or by position.");
ABSL_FLAG(std::vector<std::string>, sample_weight, {},
          "For each task or for all, the column with a factor for each row's loss.");
ABSL_FLAG(std::string, optimizer, "adam", "sgd, adagrad or adam.");
ABSL_FLAG(std::optional<double>, learning_rate, std::nullopt,
          "Default: 0.01 for either kind of Adagrad, and 0.001 for the others.");
ABSL_FLAG(std::string, table_optimizer, "",
          "For the tables: sgd, adagrad, adam or rowwise_adagrad. Default: --optimizer.");
ABSL_FLAG(std::optional<double>, table_learning_rate, std::nullopt,
          "For the tables. Default: --learning_rate.");
ABSL_FLAG(double, weight_decay, 0,
          "An L2 penalty on the dense weights and on a step's table rows.");
ABSL_FLAG(std::optional<double>, clip_norm, std::nullopt,
          "The largest L2 norm of all of a step's gradients together.");
ABSL_FLAG(std::string, scoring_model, "",
          "Another export of the model, from the same weights, to write the trained weights into.");
ABSL_FLAG(int64_t, epochs, 1, "Passes over the input. A larger number continues a finished run.");
ABSL_FLAG(std::optional<int64_t>, batch_size, std::nullopt, "Rows in a step. Default: 256.");
ABSL_FLAG(bool, shuffle, true, "Mix the rows, differently in each epoch.");
ABSL_FLAG(uint64_t, seed, 0, "Decides how the rows are mixed, and dropout's masks.");
ABSL_FLAG(std::string, shuffle_buffer, "32MiB", "Memory for the rows that are mixed at a time.");
ABSL_FLAG(std::vector<std::string>, trainable, {},
          "The weights to train, as in top.*,bias or -tables.*. Default: the model's parameters.");
ABSL_FLAG(std::vector<std::string>, padding_rows, {},
          "Rows that never change, as in items=0, or none. Default: a lone row of zeros.");
ABSL_FLAG(larder::RepeatedFlag, eval, {},
          "Labelled rows to report each task's loss and quality on after each epoch.");
ABSL_FLAG(int64_t, checkpoint_steps, 0,
          "Steps between checkpoints. With 0 they are 30 s apart, or more if they are slow.");
ABSL_FLAG(bool, allow_changes, false,
          "Go on from the checkpoint although a learning rate or the input has changed.");
ABSL_FLAG(bool, publish, false,
          "At the end, publish the changed rows as a child of the generation they came from.");
ABSL_FLAG(std::string, stats, "", "Where to write a JSON report of times and cache hits.");

namespace larder {
namespace {

constexpr char kUsage[] = R"(Trains an ONNX model on labelled rows, and writes DIR/model.onnx.
The same command resumes a run that was interrupted.

Usage:
  larder-train MODEL.onnx --input=FILE|DIR --label=COLUMN[,...] --output=DIR [FLAGS]

Example:
  larder-train model.onnx --input=clicks.csv --label=clicked --output=trained --loss=bce \
      --optimizer=adam --learning_rate=0.001 --epochs=3 --device_cache=10%
)";

TrainingFlags ReadTrainingFlags() {
  return {.label = absl::GetFlag(FLAGS_label),
          .loss = absl::GetFlag(FLAGS_loss),
          .task_weights = absl::GetFlag(FLAGS_task_weights),
          .task_outputs = absl::GetFlag(FLAGS_task_outputs),
          .sample_weight = absl::GetFlag(FLAGS_sample_weight),
          .optimizer = absl::GetFlag(FLAGS_optimizer),
          .table_optimizer = absl::GetFlag(FLAGS_table_optimizer),
          .learning_rate = absl::GetFlag(FLAGS_learning_rate),
          .table_learning_rate = absl::GetFlag(FLAGS_table_learning_rate),
          .weight_decay = absl::GetFlag(FLAGS_weight_decay),
          .clip_norm = absl::GetFlag(FLAGS_clip_norm),
          .batch_size = absl::GetFlag(FLAGS_batch_size),
          .shuffle = absl::GetFlag(FLAGS_shuffle),
          .seed = absl::GetFlag(FLAGS_seed),
          .shuffle_buffer = absl::GetFlag(FLAGS_shuffle_buffer),
          .trainable = absl::GetFlag(FLAGS_trainable),
          .padding_rows = absl::GetFlag(FLAGS_padding_rows),
          .scoring_model = absl::GetFlag(FLAGS_scoring_model),
          .publish = absl::GetFlag(FLAGS_publish)};
}

absl::Status Main(absl::Span<const std::string> arguments) {
  TrainingJob job = {.input = InputFromFlags(),
                     .eval = absl::GetFlag(FLAGS_eval).values,
                     .output = absl::GetFlag(FLAGS_output),
                     .stats = absl::GetFlag(FLAGS_stats),
                     .trainer = {.load = LoadOptionsFromFlags()},
                     .reading = {.columns = ColumnsFromFlags()},
                     .epochs = absl::GetFlag(FLAGS_epochs),
                     .checkpoint_steps = absl::GetFlag(FLAGS_checkpoint_steps),
                     .allow_changes = absl::GetFlag(FLAGS_allow_changes)};
  if (arguments.size() != 1 || job.input.empty() || job.output.empty()) {
    return absl::InvalidArgumentError(
        "needs one MODEL.onnx, --input=FILE|DIR and --output=DIR; see --help");
  }
  job.model = arguments[0];
  LARDER_RETURN_IF_ERROR(ReadTrainingFlags().Parse(job.trainer, job.reading));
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
