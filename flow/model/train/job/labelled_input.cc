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
#include "flow/io/batches/rows.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/io/formats/number.h"
#include "flow/io/formats/text.h"
#include "flow/io/formats/text_output.h"
#include "flow/row_form.h"

namespace larder {
namespace {

// Turns the last input, of any type of number, into a float32 vector.
class FloatLabels final : public BatchSource {
 public:
  explicit FloatLabels(std::unique_ptr<BatchSource> source)
      : BatchSource(source->info()), source_(std::move(source)) {}

  absl::StatusOr<std::optional<Batch>> Next() override {
    LARDER_ASSIGN_OR_RETURN(std::optional<Batch> batch, source_->Next());
    if (!batch.has_value()) return batch;
    Tensor& given = batch->inputs.back();
    if (given.element_count() != batch->rows) {
      return absl::InvalidArgumentError(absl::StrCat(name(), ": there are ", given.element_count(),
                                                     " labels for ", batch->rows, " rows"));
    }
    if (given.type() == DType::kFloat32 && given.shape().size() == 1) return batch;
    LARDER_ASSIGN_OR_RETURN(const Tensor labels, Tensor::Allocate(DType::kFloat32, {batch->rows}));
    const auto* next = static_cast<const std::byte*>(given.data());
    for (float& label : labels.values<float>()) {
      label = static_cast<float>(LoadNumber(given.type(), next));
      next += SizeOf(given.type());
    }
    given = labels;
    return batch;
  }

 private:
  const std::unique_ptr<BatchSource> source_;
};

absl::Status CheckCanBatch(const Signature& model, const RowLayout& layout,
                           const ReadingOptions& options) {
  for (const TensorSpec& input : model.inputs) {
    if (input.name == options.label) {
      return absl::InvalidArgumentError(
          absl::StrCat("--label names ", Quoted(input.name), ", which is an input of the model"));
    }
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
absl::Status CheckFeatures(const RowForm& form, const Batch& batch) {
  const Signature& signature = form.signature();
  const RowLayout layout = RowLayout::Of(signature);
  for (size_t i = 0; i + 1 < form.model().inputs.size(); ++i) {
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

absl::StatusOr<LabelledInput> LabelledInput::Open(const Paths& paths, const Signature& model,
                                                  Loss loss, const ReadingOptions& options) {
  const RowForm form(model);
  const RowLayout layout = RowLayout::Of(form.signature());
  LARDER_RETURN_IF_ERROR(CheckCanBatch(form.signature(), layout, options));
  LabelledInput input;
  LARDER_RETURN_IF_ERROR(input.OpenLocation(paths));
  input.signature_ = model;
  input.loss_ = loss;
  LARDER_ASSIGN_OR_RETURN(ColumnOptions columns, options.columns.Parse());
  input.reading_ = {.batch_size = options.batch_size.value_or(
                        layout.fixed_rows.value_or(kDefaultTrainingBatchSize)),
                    .columns = std::move(columns),
                    .label = options.label};
  input.shuffle_ = options.shuffle;
  input.needs_full_batches_ = layout.fixed_rows.has_value();
  LARDER_RETURN_IF_ERROR(input.AddLabel(options.label));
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

absl::Status LabelledInput::AddLabel(const std::string& name) {
  TensorSpec& label =
      signature_.inputs.emplace_back(name, DType::kFloat32, signature_.outputs[0].axes);
  files_ = location_.Files(signature_.inputs);
  if (location_.kind == FileKind::kTable) return absl::OkStatus();
  const absl::StatusOr<NpyReader> file = NpyReader::Open(files_.back());
  LARDER_RETURN_IF_ERROR(Annotate(file.status(), "--label"));
  const Shape& shape = file->shape();
  if (file->type() == DType::kString || shape.empty() ||
      std::any_of(shape.begin() + 1, shape.end(), [](int64_t size) { return size != 1; })) {
    return absl::InvalidArgumentError(
        absl::StrCat("--label: ", file->path(), ": does not hold one number for each row"));
  }
  label.type = file->type();
  label.axes.resize(shape.size(), {.size = 1});
  return absl::OkStatus();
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
  const RowForm form(signature_);
  Batch rows = {.rows = batch.rows};
  LARDER_ASSIGN_OR_RETURN(rows.inputs, form.ToRows(batch.inputs));
  return Locate(CheckFeatures(form, rows), batch);
}

absl::StatusOr<InputSummary> LabelledInput::Summarize(JobObserver& observer,
                                                      std::shared_ptr<FillCounts> filled) const {
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<BatchSource> source,
                          ReadInOrder(std::move(filled)));
  InputSummary summary{.stamp = stamp_};
  Sha256 hash;
  while (true) {
    LARDER_ASSIGN_OR_RETURN(const std::optional<Batch> batch, source->Next());
    if (!batch.has_value()) break;
    if (observer.ShouldStop()) return absl::CancelledError("interrupted");
    LARDER_RETURN_IF_ERROR(
        Locate(CheckLabels(loss_, batch->inputs.back().values<float>()), *batch));
    for (const Tensor& input : batch->inputs) {
      hash.Update(ShapeToString(input.shape())).Update(input.bytes());
    }
    summary.rows += batch->rows;
    observer.OnProgress(
        [&] { return absl::StrFormat("Checking the rows: %.0f%%", 100 * batch->fraction_read); });
  }
  if (summary.rows < (needs_full_batches_ ? batch_size() : 1)) {
    return absl::InvalidArgumentError(
        absl::StrCat(name(), summary.rows == 0 ? ": has no rows" : ": has no full batch"));
  }
  summary.digest = hash.Digest().Hex();
  return summary;
}

absl::StatusOr<std::unique_ptr<BatchSource>> LabelledInput::ReadInOrder(
    std::shared_ptr<FillCounts> filled) const {
  SourceOptions options = reading_;
  options.filled = std::move(filled);
  LARDER_ASSIGN_OR_RETURN(auto source, OpenSource(location_, signature_, options));
  return std::make_unique<FloatLabels>(std::move(source));
}

absl::StatusOr<std::unique_ptr<BatchSource>> LabelledInput::ReadEpoch(int64_t epoch) const {
  LARDER_ASSIGN_OR_RETURN(auto source, ReadInOrder());
  if (!shuffle_.has_value()) return source;
  Signature signature = signature_;
  signature.inputs.back().type = DType::kFloat32;
  signature.inputs.back().axes.resize(1);
  return Shuffle(std::move(source), signature, batch_size(), *shuffle_, epoch);
}

absl::Status LabelledInput::Locate(const absl::Status& failure, const Batch& batch) const {
  const int64_t row = BlamedRow(failure).value_or(-1);
  if (row < 0 || row >= batch.rows) return Annotate(failure, name());
  return Annotate(failure, info_.PlaceOf(batch, row));
}

Examples ExamplesOf(const Batch& batch) {
  return {.inputs = absl::MakeConstSpan(batch.inputs).first(batch.inputs.size() - 1),
          .labels = batch.inputs.back(),
          .first_row = batch.first_row};
}

}  // namespace larder
