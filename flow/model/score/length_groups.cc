#include "flow/model/score/length_groups.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "flow/io/batches/columns/row_shape.h"
#include "flow/io/batches/rows.h"
#include "flow/row_form.h"
#include "flow/tensors.h"

namespace larder {
namespace {

// Enough for full-speed batches from some hundreds of lengths.
constexpr int64_t kWindowRows = 16384;
// For the inputs and the outputs of a window. Two windows are read or scored at a time.
constexpr int64_t kWindowBytes = int64_t{32} << 20;

struct RowWindow {
  // A run's rows are [first_row, first_row + rows) of a group.
  struct Run {
    Batch batch;  // Without its inputs, once it is in a group.
    size_t group = 0;
    int64_t first_row = 0;
  };

  std::deque<Run> runs;
  size_t groups = 0;
};

int64_t InputBytesOf(const Batch& run) {
  constexpr int64_t kTensorOverhead = 192;
  int64_t bytes = sizeof(Batch);
  for (const Tensor& input : run.inputs)
    bytes += static_cast<int64_t>(input.byte_size()) + kTensorOverhead;
  return bytes;
}

// Extends `part` by `next`, if those are the following rows of the same record batch.
bool ExtendPart(const ArrowData& next, ArrowData& part) {
  const auto continues = [](const ArrowData& a, const ArrowData& b) {
    return a.offset + a.length == b.offset && a.owners == b.owners && !a.owners.empty() &&
           a.buffers == b.buffers;
  };
  if (!std::ranges::equal(part.children, next.children, continues)) return false;
  part.length += next.length;
  for (size_t i = 0; i < part.children.size(); ++i) {
    ArrowData& column = part.children[i];
    const int64_t nulls = next.children[i].null_count;
    column.length += next.length;
    column.null_count = column.null_count < 0 || nulls < 0 ? -1 : column.null_count + nulls;
  }
  return true;
}

// Appends all but the inputs.
void AppendRun(const Batch& run, Batch& batch) {
  batch.rows += run.rows;
  for (const ArrowData& part : run.kept) {
    if (batch.kept.empty() || !ExtendPart(part, batch.kept.back())) batch.kept.push_back(part);
  }
}

}  // namespace

class RowWindows {
 public:
  RowWindows(std::vector<TensorSpec> outputs, int64_t batch_size)
      : outputs_(std::move(outputs)), batch_size_(batch_size) {}

  const std::vector<TensorSpec>& outputs() const { return outputs_; }
  int64_t batch_size() const { return batch_size_; }

  void Add(RowWindow window) {
    const std::scoped_lock lock(mutex_);
    windows_.push_back(std::move(window));
  }

  // Returns the oldest window, if it has this many groups.
  std::optional<RowWindow> TakeIfItHas(size_t groups) {
    const std::scoped_lock lock(mutex_);
    if (windows_.front().groups != groups) return std::nullopt;
    RowWindow oldest = std::move(windows_.front());
    windows_.pop_front();
    return oldest;
  }

 private:
  const std::vector<TensorSpec> outputs_;
  const int64_t batch_size_;
  std::mutex mutex_;
  std::deque<RowWindow> windows_;
};

namespace {

class GroupingSource final : public BatchSource {
 public:
  GroupingSource(std::unique_ptr<BatchSource> source, const Signature& signature,
                 int64_t max_batch_bytes, std::shared_ptr<RowWindows> windows)
      : BatchSource(source->info()),
        source_(std::move(source)),
        windows_(std::move(windows)),
        batch_size_(windows_->batch_size()),
        max_batch_bytes_(max_batch_bytes),
        form_(signature) {}

  absl::StatusOr<std::optional<Batch>> Next() override {
    // The next window is read a part with each batch of this one, so that a caller that reads ahead
    // is not held up between windows.
    while (!ending_.has_value() && !IsFull() && (ready_.empty() || rows_ < rows_given_)) ReadRun();
    if (ready_.empty()) LARDER_RETURN_IF_ERROR(CloseWindow());
    if (ready_.empty()) {
      LARDER_RETURN_IF_ERROR(*ending_);
      return std::nullopt;
    }
    Batch batch = std::move(ready_.front());
    ready_.pop_front();
    rows_given_ += batch.rows;
    return batch;
  }

 private:
  struct Group {
    std::vector<const std::vector<Tensor>*> inputs;
    Batch batch;
    int64_t bytes = 0;
  };

  // A full batch gains nothing from waiting, and a batch's outputs must fit in memory anyway.
  bool IsFull() const {
    return (window_.runs.size() == 1 && rows_ >= batch_size_) || rows_ >= kWindowRows ||
           input_bytes_ >= kWindowBytes ||
           (rows_ >= batch_size_ && input_bytes_ + output_bytes_ >= kWindowBytes);
  }

  void ReadRun() {
    absl::StatusOr<std::optional<Batch>> next = source_->Next();
    if (!next.ok() || !next->has_value()) {
      ending_ = next.status();
      return;
    }
    const Batch& run = window_.runs.emplace_back(**std::move(next)).batch;
    rows_ += run.rows;
    input_bytes_ += InputBytesOf(run);
    output_bytes_ += EstimateOutputBytes(run);
  }

  // An axis that varies is taken to be as long as the longest of the inputs' axes.
  int64_t EstimateOutputBytes(const Batch& run) const {
    const double longest = static_cast<double>(std::ranges::max(form_.SizesWithinRows(run.inputs)));
    double total = 0;
    for (const TensorSpec& output : windows_->outputs()) {
      auto bytes = static_cast<double>(SizeOf(output.type) * run.rows);
      for (const AxisSpec& axis : output.axes | std::views::drop(1))
        bytes *= axis.size.has_value() ? static_cast<double>(*axis.size) : longest;
      total += bytes;
    }
    return static_cast<int64_t>(std::min<double>(total, kWindowBytes));
  }

  // The groups are in the order of their first rows.
  std::vector<Group> FormGroups(RowWindow& window) const {
    std::vector<Group> groups;
    std::map<Shape, size_t> open;  // The newest group of each shape.
    for (RowWindow::Run& run : window.runs) {
      const int64_t bytes = InputBytesOf(run.batch);
      size_t& index =
          open.try_emplace(form_.SizesWithinRows(run.batch.inputs), groups.size()).first->second;
      if (index == groups.size() || groups[index].batch.rows + run.batch.rows > batch_size_ ||
          groups[index].bytes + bytes > max_batch_bytes_) {
        index = groups.size();
        groups.push_back({.batch = {.first_row = run.batch.first_row}});
      }
      Group& group = groups[index];
      run.group = index;
      run.first_row = group.batch.rows;
      group.inputs.push_back(&run.batch.inputs);
      group.bytes += bytes;
      group.batch.rows += run.batch.rows;
      group.batch.places.insert(group.batch.places.end(), run.batch.places.begin(),
                                run.batch.places.end());
      for (int64_t row = 0; row < run.batch.rows; ++row)
        group.batch.picked_rows.push_back(run.batch.first_row + row);
    }
    window.groups = groups.size();
    return groups;
  }

  absl::Status CloseWindow() {
    RowWindow window = std::exchange(window_, {});
    rows_ = rows_given_ = input_bytes_ = output_bytes_ = 0;
    std::vector<Group> groups = FormGroups(window);
    if (groups.size() == window.runs.size()) {
      for (RowWindow::Run& run : window.runs) ready_.push_back(std::move(run.batch));
      return absl::OkStatus();
    }
    for (Group& group : groups) {
      LARDER_ASSIGN_OR_RETURN(group.batch.inputs, form_.Join(group.inputs));
      group.batch.fraction_read = window.runs.back().batch.fraction_read;
      ready_.push_back(std::move(group.batch));
    }
    for (RowWindow::Run& run : window.runs) run.batch.inputs = std::vector<Tensor>();
    windows_->Add(std::move(window));
    return absl::OkStatus();
  }

  const std::unique_ptr<BatchSource> source_;
  const std::shared_ptr<RowWindows> windows_;
  const int64_t batch_size_;
  const int64_t max_batch_bytes_;
  const RowForm form_;

  // The batches of the last window that are yet to be given out, and the rows of those that were.
  std::deque<Batch> ready_;
  int64_t rows_given_ = 0;
  // The window that is being read.
  RowWindow window_;
  int64_t rows_ = 0;
  int64_t input_bytes_ = 0;
  int64_t output_bytes_ = 0;
  std::optional<absl::Status> ending_;  // Set once the source has ended or failed.
};

class OrderingSink final : public BatchSink {
 public:
  OrderingSink(std::shared_ptr<RowWindows> windows, BatchSink& sink)
      : windows_(std::move(windows)), sink_(sink) {}

  absl::Status Write(const Batch& batch, absl::Span<const Tensor> outputs) override {
    if (batch.picked_rows.empty()) return sink_.Write(batch, outputs);
    std::vector<Tensor>& kept = outputs_.emplace_back();
    for (size_t i = 0; i < outputs.size(); ++i) {
      LARDER_ASSIGN_OR_RETURN(kept.emplace_back(),
                              AsRows(windows_->outputs()[i], outputs[i], batch.rows));
    }
    const std::optional<RowWindow> window = windows_->TakeIfItHas(outputs_.size());
    if (!window.has_value()) return absl::OkStatus();
    for (size_t begin = 0, end = 0; begin < window->runs.size(); begin = end) {
      end = EndOfBatch(*window, begin);
      LARDER_RETURN_IF_ERROR(WriteRuns(*window, begin, end));
    }
    outputs_.clear();
    return absl::OkStatus();
  }

  absl::Status Commit() override { return sink_.Commit(); }

 private:
  // Consecutive runs are written together, as far as their outputs have rows of the same shapes.
  size_t EndOfBatch(const RowWindow& window, size_t begin) const {
    const auto alike = [](const Tensor& a, const Tensor& b) {
      return std::ranges::equal(a.shape() | std::views::drop(1), b.shape() | std::views::drop(1));
    };
    const std::vector<Tensor>& first = outputs_[window.runs[begin].group];
    size_t end = begin + 1;
    for (int64_t rows = window.runs[begin].batch.rows; end < window.runs.size(); ++end) {
      rows += window.runs[end].batch.rows;
      if (rows > windows_->batch_size() ||
          !std::ranges::equal(first, outputs_[window.runs[end].group], alike))
        break;
    }
    return end;
  }

  absl::Status WriteRuns(const RowWindow& window, size_t begin, size_t end) {
    const std::ranges::subrange runs(window.runs.begin() + begin, window.runs.begin() + end);
    Batch batch = {.first_row = runs.front().batch.first_row};
    for (const RowWindow::Run& run : runs) AppendRun(run.batch, batch);
    std::vector<Tensor> outputs;
    for (size_t i = 0; i < windows_->outputs().size(); ++i) {
      const Tensor& like = outputs_[runs.front().group][i];
      Shape shape = like.shape();
      shape[0] = batch.rows;
      LARDER_ASSIGN_OR_RETURN(outputs.emplace_back(),
                              Tensor::Allocate(like.type(), std::move(shape)));
      for (const RowWindow::Run& run : runs) {
        CopyElements(outputs_[run.group][i].Rows(run.first_row, run.first_row + run.batch.rows),
                     outputs[i].Rows(run.batch.first_row - batch.first_row, batch.rows).data());
      }
    }
    return sink_.Write(batch, outputs);
  }

  const std::shared_ptr<RowWindows> windows_;
  BatchSink& sink_;
  std::vector<std::vector<Tensor>> outputs_;  // Of the oldest window's groups so far.
};

}  // namespace

GroupedSource GroupByLength(std::unique_ptr<BatchSource> source, const Signature& signature,
                            const SourceOptions& options) {
  const auto is_sequence = [](const TensorSpec& input) {
    return input.row_axis.has_value() &&
           std::ranges::any_of(AxesWithinRow(input),
                               [](const AxisSpec& axis) { return !axis.size.has_value(); });
  };
  if (std::ranges::none_of(signature.inputs, is_sequence)) return {std::move(source)};
  auto windows = std::make_shared<RowWindows>(signature.outputs, BatchSizeFor(options, signature));
  return {std::make_unique<GroupingSource>(std::move(source), signature, options.max_batch_bytes,
                                           windows),
          windows};
}

std::unique_ptr<BatchSink> InInputOrder(std::shared_ptr<RowWindows> windows, BatchSink& sink) {
  return std::make_unique<OrderingSink>(std::move(windows), sink);
}

}  // namespace larder
