#include "flow/model/train/job/run_folder.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/atomic_file.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"

namespace larder {
namespace {

constexpr uint32_t kRecordVersion = 1;
constexpr size_t kMaxRecordBytes = size_t{16} << 20;

// A record that lacks one of these flags was written before the flag existed, by a run that behaved
// as the flag's default does.
void AddDefaults(RunRecord& record) {
  auto& flags = *record.mutable_flags();
  for (const std::string flag : {"optimizer", "learning_rate"})
    flags.insert({"table_" + flag, flags[flag]});
  flags.insert(
      {{"task_weights", "1"}, {"sample_weight", ""}, {"weight_decay", "0"}, {"clip_norm", ""}});
}

absl::StatusOr<RunRecord> ParseRecord(const std::string& text) {
  // Otherwise protobuf would log its own lines.
  class Silence final : public google::protobuf::io::ErrorCollector {
    void RecordError(int /*line*/, int /*column*/, std::string_view /*message*/) override {}
  } silence;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&silence);
  parser.AllowUnknownField(true);
  RunRecord record;
  if (!parser.ParseFromString(text, &record) || record.version() == 0)
    return absl::DataLossError("is damaged");
  AddDefaults(record);
  if (record.version() == kRecordVersion) return record;
  return absl::FailedPreconditionError(
      absl::StrCat("has format ", record.version(), ", not ", kRecordVersion));
}

}  // namespace

absl::StatusOr<RunFolder> RunFolder::Open(std::string path, bool allow_changes) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  RunFolder folder(std::move(path), allow_changes);
  // Locking makes a file, so a folder that no run has used is only looked at until Claim.
  LARDER_RETURN_IF_ERROR(Exists(folder.record_path()) ? folder.LockAndRead()
                                                      : folder.CheckUnused());
  return folder;
}

absl::Status RunFolder::LockAndRead() {
  LARDER_ASSIGN_OR_RETURN(lock_, LockFolder(checkpoint_path()));
  if (!Exists(record_path())) return CheckUnused();
  LARDER_ASSIGN_OR_RETURN(const std::string text, ReadFile(record_path(), kMaxRecordBytes));
  absl::StatusOr<RunRecord> record = ParseRecord(text);
  LARDER_RETURN_IF_ERROR(Annotate(record.status(), record_path()));
  earlier_ = *std::move(record);
  return absl::OkStatus();
}

absl::Status RunFolder::CheckUnused() const {
  if (Exists(path_) && !IsFolder(path_))
    return absl::FailedPreconditionError(path_ + ": is not a folder; choose another --output");
  for (const std::string& result :
       {model_path(), model_path() + ".data", DefaultConfigPath(model_path())}) {
    if (!Exists(result)) continue;
    return absl::FailedPreconditionError(
        absl::StrCat(result, ": exists, and has no checkpoint beside it; choose another --output"));
  }
  return Exists(checkpoint_path()) ? CheckVacant(checkpoint_path()) : absl::OkStatus();
}

absl::Status RunFolder::Refuse(const std::string& cause, bool could_allow) const {
  return absl::FailedPreconditionError(
      absl::StrCat(path_, ": the checkpoint ", cause, "; choose another --output",
                   could_allow ? ", or go on from it with --allow_changes" : ""));
}

std::vector<ps::GenerationId> RunFolder::ResumedGenerations() const {
  std::vector<ps::GenerationId> ids;
  if (!earlier_.has_value() || !earlier_->has_progress()) return ids;
  for (const RunRecord::Generation& each : earlier_->generations())
    ids.push_back({each.number(), each.stamp()});
  return ids;
}

std::vector<WeightReport> RunFolder::ResumedWeights() const {
  std::vector<WeightReport> weights;
  if (!earlier_.has_value() || !earlier_->has_progress()) return weights;
  const auto items = [&](const char* flag) -> std::vector<std::string> {
    if (!earlier_->flags().contains(flag)) return {};
    return absl::StrSplit(earlier_->flags().at(flag), ',');
  };
  for (const std::string& name : items("trainable")) weights.push_back({.name = name});
  std::string table;  // A table's name may contain commas too.
  for (const std::string& item : items("padding_rows")) {
    const size_t equals = item.rfind('=');
    int64_t row = 0;
    if (equals != std::string::npos && absl::SimpleAtoi(item.substr(equals + 1), &row)) {
      weights.push_back(
          {.name = std::exchange(table, "") + item.substr(0, equals), .padding_row = row});
    } else {
      absl::StrAppend(&table, item, ",");
    }
  }
  for (const std::string& name : earlier_->frozen_weights())
    weights.push_back({.name = name, .frozen_because = "it was frozen"});
  return weights;
}

absl::StatusOr<std::unique_ptr<Trainer>> RunFolder::CreateTrainer(const TrainingJob& job,
                                                                  LoadReport& report) const {
  TrainerOptions options = job.trainer;
  options.resumed_generations = ResumedGenerations();
  options.resumed_weights = ResumedWeights();
  return Trainer::Create(job.model, job.runtime, options, &report);
}

absl::Status RunFolder::Expect(const Trainer& trainer, const RunSettings& settings) {
  record_.set_version(kRecordVersion);
  record_.set_model(trainer.identity());
  record_.mutable_flags()->insert(settings.begin(), settings.end());
  for (const WeightReport& weight : trainer.weights()) {
    if (!weight.trains()) record_.add_frozen_weights(weight.name);
  }
  std::vector<ps::GenerationId> generations;
  for (const TrainedGeneration& each : trainer.trained_generations()) {
    generations.push_back(each.parent);
    RunRecord::Generation& recorded = *record_.add_generations();
    recorded.set_number(each.parent.number);
    recorded.set_stamp(each.parent.stamp);
  }
  if (!earlier_.has_value() || !earlier_->has_progress()) return absl::OkStatus();
  record_.set_has_progress(true);
  for (const ps::GenerationId& needed : ResumedGenerations()) {
    if (std::ranges::count(generations, needed) > 0) continue;
    return Refuse(absl::StrCat("was trained over generation ", needed.number,
                               " of a store, which this run does not read"),
                  false);
  }
  if (earlier_->model() != record_.model())
    return Refuse("belongs to another model, or to other rows or rules for its tables", false);
  for (const auto& [flag, value] : settings) {
    const auto before = earlier_->flags().find(flag);
    const bool could_allow = flag.ends_with("learning_rate");
    if (before == earlier_->flags().end() || before->second == value) continue;
    if (could_allow && allow_changes_) continue;
    return Refuse(absl::StrCat("was made with --", flag, "=", Quoted(before->second), ", not ",
                               Quoted(value)),
                  could_allow);
  }
  return absl::OkStatus();
}

std::optional<InputSummary> RunFolder::SummaryWithStamp(const std::string& stamp) const {
  if (!record_.has_progress() || earlier_->input_stamp() != stamp) return std::nullopt;
  return InputSummary{stamp, earlier_->input_digest(), earlier_->input_rows()};
}

absl::Status RunFolder::ExpectInput(const std::string& name, const InputSummary& summary) {
  record_.set_input_stamp(summary.stamp);
  record_.set_input_digest(summary.digest);
  record_.set_input_rows(summary.rows);
  if (!record_.has_progress() || allow_changes_ || earlier_->input_digest() == summary.digest)
    return absl::OkStatus();
  return Refuse(absl::StrCat("was trained on other rows than those in ", name), true);
}

absl::Status RunFolder::Claim() {
  if (lock_.get() >= 0) return absl::OkStatus();
  LARDER_RETURN_IF_ERROR(MakeFolder(checkpoint_path()));
  LARDER_RETURN_IF_ERROR(LockAndRead());
  if (!earlier_.has_value()) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat(path_, ": another run has begun here meanwhile"));
}

absl::StatusOr<Position> RunFolder::Start(Trainer& trainer) {
  const std::string state = checkpoint_path() + "/state";
  if (!record_.has_progress()) {
    LARDER_RETURN_IF_ERROR(WriteRecord());
    LARDER_RETURN_IF_ERROR(RemovePath(state));
  }
  LARDER_ASSIGN_OR_RETURN(const std::string bytes, trainer.Start(state));
  Position position;
  if (!position.ParseFromString(bytes))
    return absl::DataLossError(absl::StrCat(state, ": the position in the input is damaged"));
  return position;
}

std::vector<std::string> RunFolder::CheckpointFiles() const {
  std::vector<std::string> files = {checkpoint_path(), record_path()};
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(checkpoint_path(), error), end;
       entry != end; entry.increment(error)) {
    files.push_back(entry->path());
  }
  return files;
}

absl::Status RunFolder::Checkpoint(Trainer& trainer, const Position& position) {
  if (!recorded_) {
    record_.set_has_progress(true);
    LARDER_RETURN_IF_ERROR(WriteRecord());
    recorded_ = true;
  }
  return trainer.Checkpoint(position.SerializeAsString());
}

absl::Status RunFolder::WriteRecord() const {
  std::string text;
  if (!google::protobuf::TextFormat::PrintToString(record_, &text))
    return absl::InternalError(absl::StrCat(record_path(), ": cannot be formatted"));
  return WriteFileAtomically(record_path(), text);
}

}  // namespace larder
