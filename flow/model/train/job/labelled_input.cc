#include "flow/model/train/job/labelled_input.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/file.h"
#include "base/sha256.h"
#include "base/status.h"
#include "flow/io/batches/columns/table_source.h"
#include "flow/io/batches/rows.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/io/formats/number.h"
#include "flow/io/formats/text.h"
#include "flow/io/formats/text_output.h"
#include "flow/row_form.h"

namespace larder {
namespace {

constexpr int64_t kMaxBatchSize = int64_t{1} << 24;

absl::Status CheckCanBatch(const Signature& model, const RowLayout& layout,
                           const ReadingOptions& options) {
  if (options.batch_size.value_or(1) < 1 || options.batch_size > kMaxBatchSize) {
    return absl::InvalidArgumentError(
        absl::StrCat("--batch_size must be from 1 to ", kMaxBatchSize));
  }
  for (const TensorSpec& input : model.inputs) {
    if (input.type != DType::kString) continue;
    return absl::UnimplementedError(
        absl::StrCat("input ", Quoted(input.name), " holds strings, which training cannot take"));
  }
  if (layout.fixed_rows.has_value() &&
      (*layout.fixed_rows < 1 ||
       options.batch_size.value_or(*layout.fixed_rows) != layout.fixed_rows)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the model was exported for a batch size of ", *layout.fixed_rows,
                     "; export it with a dynamic one to train with another"));
  }
  return CheckSplittable(model, layout);
}

Number NumberAt(const Tensor& tensor, int64_t index) {
  return LoadNumber(tensor.type(),
                    static_cast<const std::byte*>(tensor.data()) + index * SizeOf(tensor.type()));
}

// Returns the index of the first element that is not finite, or the number of elements if all are
// finite.
int64_t FirstNotFinite(const Tensor& tensor) {
  if (!IsFloatingPoint(tensor.type())) return tensor.element_count();
  if (tensor.type() == DType::kFloat32) {
    const absl::Span<const float> values = tensor.values<float>();
    return std::ranges::find_if(values, [](float value) { return !std::isfinite(value); }) -
           values.begin();
  }
  int64_t index = 0;
  while (index < tensor.element_count() && std::isfinite(NumberAt(tensor, index))) ++index;
  return index;
}

// InvalidArgument, with BlamedRow, for a feature that is not finite. The batch is in row form.
absl::Status CheckFeatures(const RowForm& form, size_t features, const Batch& batch) {
  const Signature& signature = form.signature();
  const RowLayout layout = RowLayout::Of(signature);
  for (size_t i = 0; i < features; ++i) {
    const Tensor& input = batch.inputs[i];
    const int64_t index = FirstNotFinite(input);
    if (index == input.element_count()) continue;
    const absl::Status fault = absl::InvalidArgumentError(
        absl::StrCat("input ", Quoted(signature.inputs[i].name), " holds ",
                     static_cast<double>(NumberAt(input, index))));
    const InputRole& role = layout.inputs[i];
    if (role.kind == InputRole::kShared || batch.rows == 0) return fault;
    int64_t row = index * batch.rows / input.element_count();
    if (role.kind == InputRole::kBagValues) {
      const Tensor& offsets = batch.inputs[role.offsets];
      row = std::min(batch.rows, offsets.element_count()) - 1;
      while (row > 0 && NumberAt(offsets, row) > static_cast<Number>(index)) --row;
    }
    return BlameRow(fault, row);
  }
  return absl::OkStatus();
}

absl::StatusOr<FileDescriptor> CopyToUnnamedFile(const std::string& from, const std::string& name) {
  const FileDescriptor stream(from == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                          : open(from.c_str(), O_RDONLY | O_CLOEXEC));
  if (stream.get() < 0) return FileErrorFromErrno(name, "open");
  const char* const folder = std::getenv("TMPDIR");
  std::string path =
      absl::StrCat(folder == nullptr || *folder == '\0' ? "/tmp" : folder, "/larder-input-XXXXXX");
  FileDescriptor copy(mkostemp(path.data(), O_CLOEXEC));
  if (copy.get() < 0 || unlink(path.c_str()) != 0) return FileErrorFromErrno(path, "create");
  std::string block(size_t{1} << 18, '\0');
  while (const ssize_t count = TEMP_FAILURE_RETRY(read(stream.get(), block.data(), block.size()))) {
    if (count < 0) return FileErrorFromErrno(name, "read");
    LARDER_RETURN_IF_ERROR(
        Annotate(WriteAll(copy, std::string_view(block.data(), count), path), "copying " + name));
  }
  return copy;
}

}  // namespace

int64_t BatchSizeOf(const Signature& model, const ReadingOptions& options) {
  return options.batch_size.value_or(FixedRowsOf(model).value_or(kDefaultTrainingBatchSize));
}

absl::StatusOr<LabelColumns> ColumnsFor(const Trainer& trainer, const ReadingOptions& options) {
  const RowForm form(trainer.signature());
  LARDER_RETURN_IF_ERROR(CheckCanBatch(form.signature(), RowLayout::Of(form.signature()), options));
  return LabelColumns::Create(trainer.signature(), trainer.tasks(), options.labels,
                              options.sample_weights);
}

LabelledInput::LabelledInput(const Trainer& trainer, LabelColumns columns,
                             const ReadingOptions& options, SourceOptions binding)
    : columns_(std::move(columns)),
      signature_(columns_.signature()),
      tasks_(trainer.tasks()),
      needs_equal_lengths_(trainer.needs_whole_batches() && !FixedRowsOf(trainer.signature())),
      reading_(std::move(binding)),
      shuffle_(options.shuffle),
      needs_full_batches_(FixedRowsOf(trainer.signature()).has_value()) {
  reading_.batch_size = BatchSizeOf(trainer.signature(), options);
  reading_.flags = columns_.flags();
}

absl::StatusOr<LabelledInput> LabelledInput::OfTable(ArrowTable table, const Trainer& trainer,
                                                     const ReadingOptions& options,
                                                     SourceOptions binding) {
  LARDER_ASSIGN_OR_RETURN(LabelColumns columns, ColumnsFor(trainer, options));
  LabelledInput input(trainer, std::move(columns), options, std::move(binding));
  LARDER_ASSIGN_OR_RETURN(TableInput opened,
                          TableInput::Of(std::move(table), input.signature_, input.reading_));
  LARDER_ASSIGN_OR_RETURN(input.unread_,
                          OpenTableSource(std::move(opened), input.signature_, input.reading_));
  input.info_ = input.unread_->info();
  LARDER_ASSIGN_OR_RETURN(input.stamp_, input.TakeStamp());
  return input;
}

absl::StatusOr<LabelledInput> LabelledInput::Open(const Paths& paths, const Trainer& trainer,
                                                  const ReadingOptions& options) {
  LARDER_ASSIGN_OR_RETURN(LabelColumns columns, ColumnsFor(trainer, options));
  LARDER_ASSIGN_OR_RETURN(ColumnOptions bound, options.columns.Parse());
  LabelledInput input(trainer, std::move(columns), options, {.columns = std::move(bound)});
  LARDER_RETURN_IF_ERROR(input.OpenLocation(paths));
  LARDER_RETURN_IF_ERROR(input.FindFiles());
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<BatchSource> source, input.ReadInOrder());
  input.info_ = source->info();
  LARDER_ASSIGN_OR_RETURN(input.stamp_, input.TakeStamp());
  return input;
}

absl::Status LabelledInput::OpenLocation(const Paths& paths) {
  LARDER_ASSIGN_OR_RETURN(location_, Location::ForInput(paths));
  if (location_.kind == FileKind::kNpyFile) {
    return absl::InvalidArgumentError(
        absl::StrCat(location_.path,
                     ": holds one array, but training needs inputs and labels; name their folder"));
  }
  for (size_t i = 0; i < location_.parts.size(); ++i) {
    std::string& path = location_.parts[i];
    if (!IsStream(path) && path != "/dev/stdin") continue;
    LARDER_ASSIGN_OR_RETURN(copies_.emplace_back(), CopyToUnnamedFile(path, location_.names[i]));
    path = absl::StrCat("/proc/self/fd/", copies_.back().get());
  }
  return absl::OkStatus();
}

absl::Status LabelledInput::FindFiles() {
  files_ = location_.Files(signature_.inputs);
  if (location_.kind == FileKind::kTable) return absl::OkStatus();
  for (size_t i = columns_.model_inputs(); i < files_.size(); ++i) {
    TensorSpec& column = signature_.inputs[i];
    const std::string& flag = columns_.flags().at(column.name);
    const absl::StatusOr<NpyReader> file = NpyReader::Open(files_[i]);
    LARDER_RETURN_IF_ERROR(Annotate(file.status(), flag));
    const Shape& shape = file->shape();
    if (file->type() == DType::kString || shape.empty() ||
        std::any_of(shape.begin() + 1, shape.end(), [](int64_t size) { return size != 1; })) {
      return absl::InvalidArgumentError(
          absl::StrCat(flag, ": ", file->path(), ": does not hold one number for each row"));
    }
    column.type = file->type();
    column.axes.resize(shape.size(), {.size = 1});
  }
  return absl::OkStatus();
}

absl::Status LabelledInput::NoRowsError() const {
  return absl::InvalidArgumentError(
      absl::StrCat(name(), needs_full_batches_ ? ": has no full batch" : ": has no rows"));
}

absl::StatusOr<std::string> LabelledInput::TakeStamp() const {
  Sha256 hash;
  for (const std::string& path : files_) {
    LARDER_ASSIGN_OR_RETURN(const File file, File::Open(path));
    const FileVersion& version = file.version();
    hash.Update(absl::StrCat(version.device, " ", version.inode, " ", version.size, " ",
                             version.modified_ns, ";"));
  }
  return hash.Digest().Hex();
}

absl::Status LabelledInput::CheckUnchanged() const {
  LARDER_ASSIGN_OR_RETURN(const std::string stamp, TakeStamp());
  if (stamp == stamp_) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(name(), ": has changed during training"));
}

absl::Status LabelledInput::CheckFinite(const Batch& batch) const {
  const RowForm form(columns_.signature());
  Batch rows = {.rows = batch.rows};
  LARDER_ASSIGN_OR_RETURN(rows.inputs, form.ToRows(batch.inputs));
  return Locate(CheckFeatures(form, columns_.model_inputs(), rows), batch);
}

absl::StatusOr<InputSummary> LabelledInput::Summarize(JobObserver& observer,
                                                      std::shared_ptr<FillCounts> filled) const {
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<BatchSource> source,
                          ReadInOrder(std::move(filled)));
  InputSummary summary{.stamp = stamp_};
  Sha256 hash;
  const RowForm form(columns_.signature());
  Shape lengths;
  while (true) {
    LARDER_ASSIGN_OR_RETURN(const std::optional<Batch> batch, source->Next());
    if (!batch.has_value()) break;
    if (observer.ShouldStop()) return absl::CancelledError("interrupted");
    LARDER_RETURN_IF_ERROR(
        Locate(CheckExamples(tasks_, columns_.ExamplesOf(*batch), batch->rows), *batch));
    if (summary.rows == 0) lengths = form.SizesWithinRows(batch->inputs);
    if (needs_equal_lengths_ && form.SizesWithinRows(batch->inputs) != lengths) {
      return absl::InvalidArgumentError(
          absl::StrCat(info_.PlaceOf(*batch, 0),
                       ": a sequence changes its length, but this model's rows may affect each "
                       "other, as with batch statistics or in-batch negatives; pad the sequences"));
    }
    for (const Tensor& input : batch->inputs) {
      hash.Update(ShapeToString(input.shape())).Update(input.bytes());
    }
    summary.rows += batch->rows;
    observer.OnProgress(
        [&] { return absl::StrFormat("Checking the rows: %.0f%%", 100 * batch->fraction_read); });
  }
  if (summary.rows < (needs_full_batches_ ? batch_size() : 1)) return NoRowsError();
  summary.digest = hash.Digest().Hex();
  return summary;
}

absl::StatusOr<std::unique_ptr<BatchSource>> LabelledInput::ReadInOrder(
    std::shared_ptr<FillCounts> filled) const {
  if (location_.path.empty() && location_.parts.empty()) {
    if (unread_ == nullptr)
      return absl::FailedPreconditionError(name() + ": has been read already");
    return columns_.AsFloats(std::move(unread_));
  }
  SourceOptions options = reading_;
  options.filled = std::move(filled);
  LARDER_ASSIGN_OR_RETURN(auto source, OpenSource(location_, signature_, options));
  return columns_.AsFloats(std::move(source));
}

absl::StatusOr<std::unique_ptr<BatchSource>> LabelledInput::ReadEpoch(int64_t epoch) const {
  LARDER_ASSIGN_OR_RETURN(auto source, ReadInOrder());
  if (!shuffle_.has_value()) return source;
  return Shuffle(std::move(source), columns_.signature(), batch_size(), *shuffle_, epoch);
}

absl::Status LabelledInput::Locate(const absl::Status& failure, const Batch& batch) const {
  const int64_t row = BlamedRow(failure).value_or(-1);
  if (row < 0 || row >= batch.rows) return Annotate(failure, name());
  return Annotate(failure, info_.PlaceOf(batch, row));
}

absl::Status LabelledInput::Explain(const absl::Status& failure, Trainer& trainer,
                                    const Batch& batch) const {
  const int64_t row = BlamedRow(failure).value_or(-1);
  if (row < 0 || row >= batch.rows) return Locate(failure, batch);
  // The error message numbers rows as if the batch were not shuffled. Evaluating again with
  // another `first_row` gives a message with the blamed row's true number.
  Examples examples = columns_.ExamplesOf(batch);
  examples.first_row = batch.RowInInput(row) - row;
  const absl::Status again = trainer.Evaluate(examples).status();
  return Locate(BlamedRow(again) == row ? again : failure, batch);
}

absl::Status LabelledInput::ForEachStep(
    Steps& steps, Trainer& trainer, JobObserver& observer,
    absl::FunctionRef<absl::Status(const std::vector<Batch>&)> visit) const {
  LARDER_ASSIGN_OR_RETURN(std::vector<Batch> parts, steps.Next());
  while (!parts.empty()) {
    LARDER_ASSIGN_OR_RETURN(std::vector<Batch> next, steps.Next());
    for (const Batch& part : next) trainer.Prefetch(columns_.ExamplesOf(part));
    LARDER_RETURN_IF_ERROR(visit(parts));
    parts = std::move(next);
    LARDER_RETURN_IF_ERROR(CheckNotInterrupted(observer));
  }
  return absl::OkStatus();
}

absl::Status CheckNotInterrupted(JobObserver& observer) {
  return observer.ShouldStop() ? absl::CancelledError("interrupted; the same command resumes")
                               : absl::OkStatus();
}

}  // namespace larder
