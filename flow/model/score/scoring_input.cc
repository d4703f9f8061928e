#include "flow/model/score/scoring_input.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/path.h"
#include "base/status.h"
#include "base/system.h"
#include "flow/io/batches/columns/table_source.h"
#include "flow/io/batches/rows.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/model/score/pad_batch.h"

namespace larder {
namespace {

using Ranks = std::map<std::string, int>;

// Rows that are very wide go in batches of fewer than kDefaultBatchSize.
constexpr int64_t kDefaultBatchBytes = int64_t{32} << 20;

constexpr std::string_view kTooLarge = "is too large for one batch in the available memory";

// The most bytes of arrays to read as one batch. It is a fraction of the available memory, since
// converting arrays takes a multiple of their size. The model checks its own needs. Text gets half
// as much, because its buffers grow.
int64_t RoomForOneBatch() { return AvailableMemory() / 4; }

bool IsProved(const Signature& signature) {
  return signature.independent_rows || signature.splittable_rows;
}

absl::Status RefuseToSplit(const Model& model, std::string_view name, std::string_view need) {
  const std::string cause = model.RowDependence();
  return absl::FailedPreconditionError(
      absl::StrCat(name, ": ", need, ", and splitting the rows could change their scores",
                   cause.empty() ? "" : " (", cause, cause.empty() ? "" : ")",
                   "; give --batch_size to split them all the same"));
}

// Brings a source's batches into the shape that the model needs.
class FittedSource final : public BatchSource {
 public:
  struct Options {
    // Whether a second batch is an error.
    bool needs_one_batch = false;
    // Whether the user has asked for batches, and so for their padding.
    bool has_batch_size = false;
    // Whether more rows are scored elsewhere.
    bool is_part = false;
  };

  FittedSource(std::unique_ptr<BatchSource> source, std::shared_ptr<const Model> model,
               Options options)
      : BatchSource(source->info()),
        source_(std::move(source)),
        model_(std::move(model)),
        options_(options),
        form_(model_->signature()),
        fixed_rows_(FixedRowsOf(form_.model())) {}

  absl::StatusOr<std::optional<Batch>> Next() override {
    LARDER_ASSIGN_OR_RETURN(std::optional<Batch> batch, peeked_.has_value()
                                                            ? std::exchange(peeked_, std::nullopt)
                                                            : source_->Next());
    if (!batch.has_value()) return batch;
    const bool may_be_only_row = form_.model().squeezes_one_row && !options_.is_part &&
                                 batch->first_row == 0 && batch->rows == 1;
    if (options_.needs_one_batch || may_be_only_row) {
      LARDER_ASSIGN_OR_RETURN(peeked_, source_->Next());
    }
    if (options_.needs_one_batch && peeked_.has_value()) return RefuseSecondBatch(*batch, *peeked_);
    LARDER_RETURN_IF_ERROR(
        Annotate(PadIfNeeded(may_be_only_row && !peeked_.has_value(), *batch), name()));
    return batch;
  }

 private:
  absl::Status RefuseSecondBatch(const Batch& batch, const Batch& next) const {
    if (form_.SizesWithinRows(batch.inputs) == form_.SizesWithinRows(next.inputs))
      return RefuseToSplit(*model_, name(), kTooLarge);
    return RefuseToSplit(*model_, info().PlaceOf(next, 0),
                         "a sequence of another length needs another batch");
  }

  // Pads a batch to the model's fixed size. Also pads a batch of one row from a longer file if the
  // graph would squeeze its row axis away, so that the row is scored like the others.
  absl::Status PadIfNeeded(bool is_only_row, Batch& batch) const {
    const int64_t needed =
        fixed_rows_.value_or(form_.model().squeezes_one_row && !is_only_row ? 2 : 0);
    if (batch.rows == 0 || batch.rows >= needed) return absl::OkStatus();
    // Arrays that do not all have the batch's rows are left for the model to refuse.
    if (batch.whole && CommonRows(form_.model(), batch.inputs) != batch.rows)
      return absl::OkStatus();
    if (!IsProved(form_.model()) && !options_.has_batch_size) {
      return absl::FailedPreconditionError(
          absl::StrCat("a batch has ", batch.rows, " rows where the model takes ", needed,
                       ", and padding it could change the scores (", model_->RowDependence(),
                       "); give --batch_size=", needed, " to pad it all the same"));
    }
    batch.whole = false;
    return PadBatch(form_, needed, batch);
  }

  const std::unique_ptr<BatchSource> source_;
  const std::shared_ptr<const Model> model_;
  const Options options_;
  const RowForm form_;
  const std::optional<int64_t> fixed_rows_;
  std::optional<Batch> peeked_;
};

absl::Status Specialize(const Ranks& ranks, std::string_view name,
                        std::shared_ptr<const Model>& model) {
  if (ranks.empty()) return absl::OkStatus();
  absl::StatusOr<std::shared_ptr<const Model>> special = model->WithInputs(ranks);
  if (!special.ok()) return Annotate(special.status(), name);
  // A pipeline returns a non-owning pointer to itself, which must not replace the owning pointer.
  if (special->get() != model.get()) model = *std::move(special);
  return absl::OkStatus();
}

absl::StatusOr<Ranks> RanksIn(TableInput& table, const Signature& signature) {
  Ranks ranks;
  for (const TensorSpec& spec : signature.inputs) {
    if (!spec.any_rank) continue;
    LARDER_ASSIGN_OR_RETURN(ranks[spec.name], table.RankOf(spec));
  }
  for (const TensorSpec& spec : signature.optional_inputs) {
    if (!table.Feeds(spec)) continue;
    LARDER_ASSIGN_OR_RETURN(
        ranks[spec.name], spec.any_rank ? table.RankOf(spec) : static_cast<int>(spec.axes.size()));
  }
  return ranks;
}

// Chooses the batches for a table, whose number of rows is not known.
absl::StatusOr<ScoringInput> OpenColumns(TableInput table, std::shared_ptr<const Model> model,
                                         SourceOptions options, RowOrder order) {
  LARDER_ASSIGN_OR_RETURN(const Ranks ranks, RanksIn(table, model->signature()));
  LARDER_RETURN_IF_ERROR(Specialize(ranks, table.name(), model));
  const Signature& signature = model->signature();
  const bool has_batch_size = options.batch_size.has_value();
  const bool is_open = !has_batch_size && !FixedRowsOf(signature).has_value();
  const bool needs_one_batch = is_open && !IsProved(signature);
  if (is_open)
    options.max_batch_bytes = needs_one_batch ? RoomForOneBatch() / 2 : kDefaultBatchBytes;
  if (needs_one_batch) options.batch_size = std::numeric_limits<int64_t>::max();
  LARDER_ASSIGN_OR_RETURN(auto source, OpenTableSource(std::move(table), signature, options));
  if (options.is_part && !has_batch_size && !IsProved(signature))
    return RefuseToSplit(*model, source->name(), "is scored in parts");
  GroupedSource grouped = order == RowOrder::kGroupedByLength && IsProved(signature)
                              ? GroupByLength(std::move(source), signature, options)
                              : GroupedSource{std::move(source)};
  return ScoringInput{
      model,
      std::make_unique<FittedSource>(std::move(grouped.source), model,
                                     FittedSource::Options{.needs_one_batch = needs_one_batch,
                                                           .has_batch_size = has_batch_size,
                                                           .is_part = options.is_part}),
      std::move(grouped.windows)};
}

// A file that cannot be read is left for the source to report.
std::optional<Shape> ShapeIn(const Location& input, const TensorSpec& spec) {
  const absl::StatusOr<NpyReader> file = NpyReader::Open(input.Files({spec}).front());
  return file.ok() ? std::optional(file->shape()) : std::nullopt;
}

absl::StatusOr<Ranks> RanksIn(const Location& input, const Signature& signature) {
  Ranks ranks;
  for (const TensorSpec& spec : signature.inputs) {
    const std::optional<Shape> shape = spec.any_rank ? ShapeIn(input, spec) : std::nullopt;
    if (shape.has_value()) ranks[spec.name] = static_cast<int>(shape->size());
  }
  if (input.kind != FileKind::kNpyFolder) return ranks;
  for (const TensorSpec& spec : signature.optional_inputs) {
    const std::string path = input.Files({spec}).front();
    if (!Exists(path)) continue;
    LARDER_ASSIGN_OR_RETURN(const NpyReader file, NpyReader::Open(path));
    ranks[spec.name] = static_cast<int>(spec.any_rank ? file.shape().size() : spec.axes.size());
  }
  return ranks;
}

struct ArraySizes {
  int64_t rows = 0;
  // Sizes in memory: of all arrays, and of the arrays that are divided between batches.
  int64_t bytes = 0;
  int64_t bytes_in_rows = 0;
};

ArraySizes SizesIn(const Location& input, const Signature& signature, const RowLayout& layout) {
  ArraySizes sizes;
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    const std::optional<Shape> found = ShapeIn(input, signature.inputs[i]);
    if (!found.has_value()) continue;
    const Shape& shape = *found;
    const auto bytes =
        static_cast<int64_t>(ByteSizeOf(signature.inputs[i].type, shape).value_or(0));
    const InputRole& role = layout.inputs[i];
    sizes.bytes += bytes;
    const size_t axis = signature.inputs[i].row_axis.value_or(0);
    const bool holds_lengths = std::ranges::any_of(signature.bags, [&](const BagSpec& bag) {
      return std::cmp_equal(bag.offsets, i) && bag.holds_lengths;
    });
    if (role.kind == InputRole::kShared || axis >= shape.size()) continue;
    sizes.bytes_in_rows += bytes;
    if (role.kind != InputRole::kBagValues)
      sizes.rows = std::max(sizes.rows, shape[axis] - (role.has_end && !holds_lengths ? 1 : 0));
  }
  return sizes;
}

absl::StatusOr<std::unique_ptr<BatchSource>> OpenArraySource(const Location& input,
                                                             const Model& model,
                                                             const SourceOptions& options) {
  const Signature& signature = model.signature();
  if (options.batch_size.has_value()) return OpenSource(input, signature, options);
  const RowLayout layout = RowLayout::Of(RowForm(signature).signature());
  const ArraySizes sizes = SizesIn(input, signature, layout);
  const int64_t row_bytes = 1 + sizes.bytes_in_rows / std::max<int64_t>(sizes.rows, 1);
  SourceOptions splitting = options;
  splitting.batch_size = layout.fixed_rows.value_or(
      std::clamp<int64_t>(kDefaultBatchBytes / row_bytes, 1, kDefaultBatchSize));
  const bool may_split = layout.fixed_rows > 0 || IsProved(signature);
  std::string obstacle;
  if (may_split && splitting.batch_size < sizes.rows) {
    auto source = OpenSource(input, signature, splitting);
    if (source.ok()) return source;
    // Arrays that cannot be split at the same rows, such as one user beside many items, may still
    // fit in one batch.
    obstacle = absl::StrCat(": ", source.status().message());
  }
  if (sizes.bytes <= RoomForOneBatch()) return OpenSource(input, signature, options);
  if (!may_split) return RefuseToSplit(model, input.path, kTooLarge);
  return absl::FailedPreconditionError(
      absl::StrCat(input.path, ": ", kTooLarge, ", and no --batch_size can split it", obstacle));
}

absl::StatusOr<ScoringInput> OpenArrays(const Location& input, std::shared_ptr<const Model> model,
                                        const SourceOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const Ranks ranks, RanksIn(input, model->signature()));
  LARDER_RETURN_IF_ERROR(Specialize(ranks, input.path, model));
  LARDER_ASSIGN_OR_RETURN(auto source, OpenArraySource(input, *model, options));
  return ScoringInput{model,
                      std::make_unique<FittedSource>(
                          std::move(source), model,
                          FittedSource::Options{.has_batch_size = options.batch_size.has_value()})};
}

}  // namespace

absl::StatusOr<ScoringInput> OpenScoringInput(const Location& input,
                                              std::shared_ptr<const Model> model,
                                              SourceOptions options, RowOrder order) {
  if (input.kind != FileKind::kTable) return OpenArrays(input, std::move(model), options);
  LARDER_ASSIGN_OR_RETURN(TableInput table, OpenTable(input, model->signature(), options));
  return OpenColumns(std::move(table), std::move(model), std::move(options), order);
}

absl::StatusOr<ScoringInput> OpenScoringInput(ArrowTable table, std::shared_ptr<const Model> model,
                                              SourceOptions options, RowOrder order) {
  LARDER_ASSIGN_OR_RETURN(TableInput input,
                          TableInput::Of(std::move(table), model->signature(), options));
  return OpenColumns(std::move(input), std::move(model), std::move(options), order);
}

std::string PlaceOf(const absl::Status& failure, const BatchSource& source, const Batch& batch) {
  if (batch.places.empty()) return source.name();
  const int64_t row = BlamedRow(failure).value_or(batch.rows == 1 ? 0 : -1);
  if (row >= 0 && row < batch.rows) return source.info().PlaceOf(batch, row);
  const RowPlace first = batch.places.front();
  const RowPlace last = batch.places.back();
  if (first.part != last.part || first.is_line != last.is_line) return source.name();
  return absl::StrCat(source.info().parts[first.part], first.is_line ? ": lines " : ": rows ",
                      uint64_t{first.number}, " to ", uint64_t{last.number});
}

}  // namespace larder
