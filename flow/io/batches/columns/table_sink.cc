#include "flow/io/batches/columns/table_sink.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/status.h"
#include "flow/io/batches/columns/arrow_sink.h"
#include "flow/io/formats/arrow/abi.h"

namespace larder {
namespace {

class TableSink final : public BatchSink {
 public:
  TableSink(TableOutput output, const Signature& signature, std::vector<ArrowField> kept)
      : output_(std::move(output)),
        specs_(signature.outputs),
        squeezes_one_row_(signature.squeezes_one_row),
        kept_(std::move(kept)) {}

  // An output lists no axes if its rank is known only once the model has run. A Squeeze may
  // also give a file of one row other shapes.
  bool KnowsSchema() const {
    return !squeezes_one_row_ &&
           std::ranges::none_of(specs_, [](const TensorSpec& spec) { return spec.axes.empty(); });
  }

  absl::Status Open() {
    // A later part may have nulls where the first can have none.
    for (ArrowField& column : kept_) column.flags |= ARROW_FLAG_NULLABLE;
    absl::StatusOr<ArrowSink> columns = ArrowSink::Create(specs_, kept_);
    if (!columns.ok()) return Annotate(columns.status(), output_.path);
    columns_ = std::make_unique<ArrowSink>(*std::move(columns));
    output_.schema = columns_->schema();
    output_.first_tensor = kept_.size();
    LARDER_ASSIGN_OR_RETURN(const TableFiles* const files, GetTableFiles());
    LARDER_ASSIGN_OR_RETURN(file_, files->Create(output_));
    return absl::OkStatus();
  }

  absl::Status Write(const Batch& batch, absl::Span<const Tensor> outputs) override {
    if (file_ == nullptr) {
      for (size_t i = 0; i < specs_.size(); ++i) {
        const Shape& shape = outputs[i].shape();
        if (!specs_[i].Admits(shape)) specs_[i].axes.assign(shape.size(), {});
      }
      LARDER_RETURN_IF_ERROR(Open());
    }
    // The schema says all there is to say about no rows.
    if (batch.rows == 0) return absl::OkStatus();
    LARDER_RETURN_IF_ERROR(Annotate(columns_->Write(batch, outputs), output_.path));
    while (std::optional<ArrowData> rows = columns_->Take())
      LARDER_RETURN_IF_ERROR(file_->Write(*std::move(rows)));
    return absl::OkStatus();
  }

  absl::Status Commit() override { return file_->Commit(); }

 private:
  TableOutput output_;
  std::vector<TensorSpec> specs_;
  const bool squeezes_one_row_;
  std::vector<ArrowField> kept_;
  std::unique_ptr<ArrowSink> columns_;
  std::unique_ptr<TableWriter> file_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<BatchSink>> CreateTableSink(TableOutput file,
                                                           const Signature& signature,
                                                           std::vector<ArrowField> kept) {
  auto sink = std::make_unique<TableSink>(std::move(file), signature, std::move(kept));
  if (sink->KnowsSchema()) LARDER_RETURN_IF_ERROR(sink->Open());
  return sink;
}

}  // namespace larder
