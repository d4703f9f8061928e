#include "flow/io/batches/text/text_source.h"

#include <algorithm>
#include <cstddef>
#include <set>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/batches/columns/input_columns.h"
#include "flow/io/batches/rows.h"
#include "flow/io/batches/text/cell_feed.h"
#include "flow/io/batches/text/header_check.h"
#include "flow/io/formats/csv/csv_reader.h"
#include "flow/io/formats/number_text.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

constexpr std::string_view kUseNpyFiles = "give the inputs as a folder of .npy files";

// `csv` is null for JSON.
UsualMark UsualMarkOf(const CsvReader* csv) {
  const char separator = csv == nullptr ? ',' : csv->separator();
  if (separator == ';') return UsualMark::kComma;
  return separator == ',' || separator == ' ' ? UsualMark::kPoint : UsualMark::kEither;
}

class TextSource final : public BatchSource {
 public:
  TextSource(TextFile file, const Signature& signature, RowLayout layout,
             const SourceOptions& options)
      : reader_(std::move(file.reader)),
        csv_(file.csv),
        parser_(UsualMarkOf(csv_)),
        specs_(signature.inputs),
        layout_(std::move(layout)),
        batch_size_(BatchSizeFor(options, layout_)),
        max_batch_bytes_(options.max_batch_bytes),
        record_waiting_(file.has_record) {
    for (const TensorSpec& input : signature.optional_inputs)
      names_in_use_.insert(NormalizedName(input.name));
  }

  absl::Status Bind(const SourceOptions& options);

  const std::string& name() const override { return reader_->name(); }
  std::vector<std::string> kept_columns() const override;
  absl::StatusOr<std::optional<Batch>> Next() override;

 private:
  // An input of the model that is filled from cells. A bag's offsets have no feed of their own.
  struct Feed {
    size_t input;
    CellFeed cells;
    // The index of the first feed that shares this feed's bag offsets, which may be this feed
    // itself.
    size_t leader;
    std::string first_unsure_list;  // The file, line and column of the first ambiguous list.
  };

  void AddFeed(BoundInput bound, const ColumnBindings& bindings, const HeaderIndex& header);
  absl::Status CheckLateFields(const TextRecord& record) const;
  absl::Status CheckTitlesAreNoRows() const;
  absl::Status CheckFirstRecordIsNoHeader(const HeaderIndex& columns);
  absl::Status TryAsRow(absl::Span<const std::string_view> cells) const;
  bool IsFull(const Batch& batch) const;
  absl::StatusOr<bool> FindRecord();
  absl::StatusOr<bool> AddRecord(Batch& batch);
  void NoteAmbiguities(Feed& feed);
  absl::Status CheckNoAmbiguityIsLeft() const;
  absl::Status TakeInputs(Batch& batch);
  absl::Status Here(const absl::Status& status) const { return Annotate(status, reader_->Place()); }
  bool is_csv() const { return csv_ != nullptr; }
  std::string_view column_noun() const { return is_csv() ? "column" : "field"; }

  std::unique_ptr<RecordReader> reader_;
  const CsvReader* csv_;  // Points to `reader_` for CSV, and is null for JSON.
  NumberParser parser_;
  std::vector<TensorSpec> specs_;
  RowLayout layout_;
  int64_t batch_size_;
  int64_t max_batch_bytes_;
  std::vector<Feed> feeds_;
  std::vector<size_t> kept_;
  std::set<size_t> unread_;
  // The normalized names that a JSON field must not have if the first records lack that field: the
  // names of the columns in use, and the stems "h_" and "h." of numbered fields that could hold
  // more items of a list `h`.
  absl::flat_hash_set<std::string> names_in_use_;
  bool blank_is_a_row_ = true;

  int64_t rows_read_ = 0;
  bool record_waiting_;  // The reader's current record is in no batch yet.
  bool at_end_ = false;
  std::string first_unsure_number_;  // The file, line and column of the first ambiguous number.
};

absl::Status TextSource::Bind(const SourceOptions& options) {
  const std::vector<std::string_view> cells(reader_->header().begin(), reader_->header().end());
  const HeaderIndex header(cells, column_noun());
  if (is_csv() && options.columns.empty()) {
    LARDER_RETURN_IF_ERROR(
        CheckHasHeader(*csv_, header, WantedColumns(specs_, options.bindings, header)));
  }
  const ColumnAdvice advice = {
      .use_arrays = kUseNpyFiles,
      .column_is_missing = is_csv() && options.columns.empty()
                               ? ", and --columns names them if the header is missing"
                               : ""};
  absl::StatusOr<BoundColumns> bound = BindColumns(specs_, layout_, header, options, advice);
  if (!bound.ok()) return Here(bound.status());
  for (BoundInput& input : bound->inputs) AddFeed(std::move(input), options.bindings, header);
  kept_ = std::move(bound->kept);
  unread_ = std::move(bound->unread);
  for (const size_t column : kept_) names_in_use_.insert(NormalizedName(cells[column]));
  if (!is_csv()) return absl::OkStatus();
  return options.columns.empty() ? CheckTitlesAreNoRows() : CheckFirstRecordIsNoHeader(header);
}

void TextSource::AddFeed(BoundInput bound, const ColumnBindings& bindings,
                         const HeaderIndex& header) {
  std::vector<FeedColumn> columns;
  for (const size_t column : bound.columns) {
    names_in_use_.insert(NormalizedName(reader_->header()[column]));
    columns.push_back({column, header.LabelOf(column), bound.is_numbered});
  }
  const TensorSpec& spec = specs_[bound.input];
  if (bound.shape.has_any_length() && !bindings.contains(spec.name))
    names_in_use_.insert({NormalizedName(spec.name) + "_", NormalizedName(spec.name) + "."});
  blank_is_a_row_ &= bound.shape.is_bag() || spec.type == DType::kString;
  feeds_.push_back({bound.input,
                    CellFeed(std::move(bound.shape), std::move(columns), UsualMarkOf(csv_)),
                    bound.leader});
}

absl::Status TextSource::CheckLateFields(const TextRecord& record) const {
  for (const std::string_view field : record.late_fields) {
    const std::string normalized = NormalizedName(field);
    const std::string stem = normalized.substr(0, normalized.find_last_not_of("0123456789") + 1);
    const bool is_numbered = stem.ends_with('_') || stem.ends_with('.');
    if (!names_in_use_.contains(normalized) && !(is_numbered && names_in_use_.contains(stem)))
      continue;
    return absl::InvalidArgumentError(
        absl::StrCat("field ", Quoted(field),
                     " would be left out, as the first records name the columns and lack it; give "
                     "every record the same fields, and write a sequence as one list"));
  }
  return absl::OkStatus();
}

absl::Status TextSource::CheckTitlesAreNoRows() const {
  for (const CsvReader::Title& title : csv_->titles()) {
    const std::vector<std::string_view> cells = title.views();
    const bool is_complete = cells.size() >= csv_->header().size();
    if (!LooksLikeRow(cells) && !(is_complete && TryAsRow(cells).ok())) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        name(), ": line ", title.line, ": may be a row, but stands above the header on line ",
        csv_->line(), "; put the header first, or if the header is missing, use --columns"));
  }
  return absl::OkStatus();
}

absl::Status TextSource::CheckFirstRecordIsNoHeader(const HeaderIndex& columns) {
  LARDER_ASSIGN_OR_RETURN(record_waiting_, FindRecord());
  if (!record_waiting_) return absl::OkStatus();
  LARDER_RETURN_IF_ERROR(Here(CheckIsNoHeader(csv_->cells(), columns)));
  const absl::Status status = TryAsRow(csv_->cells());
  if (status.ok() || std::ranges::any_of(csv_->cells(), HoldsNumbers)) return absl::OkStatus();
  return Here(absl::InvalidArgumentError(
      absl::StrCat(status.message(), "; if this line is a header, use --bind, not --columns")));
}

// Reads the cells into copies of the feeds, so nothing is added to the batch.
absl::Status TextSource::TryAsRow(absl::Span<const std::string_view> cells) const {
  NumberParser parser = parser_;
  for (Feed feed : feeds_) LARDER_RETURN_IF_ERROR(feed.cells.AddRow({.cells = cells}, parser));
  return absl::OkStatus();
}

std::vector<std::string> TextSource::kept_columns() const {
  std::vector<std::string> names;
  names.reserve(kept_.size());
  for (const size_t column : kept_) names.push_back(reader_->header()[column]);
  return names;
}

absl::StatusOr<std::optional<Batch>> TextSource::Next() {
  if (at_end_) return std::nullopt;
  Batch batch{.first_row = rows_read_};
  while (!IsFull(batch)) {
    LARDER_ASSIGN_OR_RETURN(const bool found, FindRecord());
    at_end_ = !found;
    if (at_end_) break;
    LARDER_ASSIGN_OR_RETURN(const bool added, AddRecord(batch));
    record_waiting_ = !added;
    if (record_waiting_) break;
  }
  if (at_end_) LARDER_RETURN_IF_ERROR(CheckNoAmbiguityIsLeft());
  if (batch.rows == 0 && rows_read_ > 0) return std::nullopt;
  rows_read_ += batch.rows;
  batch.fraction_read = reader_->fraction_read();
  LARDER_RETURN_IF_ERROR(TakeInputs(batch));
  return batch;
}

bool TextSource::IsFull(const Batch& batch) const {
  constexpr int64_t kRowsBetweenMeasurements = 16;
  if (batch.rows >= batch_size_) return true;
  if (batch.rows == 0 || batch.rows % kRowsBetweenMeasurements != 0) return false;
  int64_t bytes =
      std::ssize(batch.kept.text) +
      batch.rows * static_cast<int64_t>((1 + feeds_.size() + kept_.size()) * sizeof(int64_t));
  for (const Feed& feed : feeds_) bytes += feed.cells.bytes();
  return bytes > max_batch_bytes_;
}

absl::StatusOr<bool> TextSource::FindRecord() {
  if (record_waiting_) return true;
  while (true) {
    LARDER_ASSIGN_OR_RETURN(const bool found, reader_->Next());
    // A spreadsheet saves a blank row as bare separators. Such a row is skipped, unless all inputs
    // are bags or strings, for which it is a valid row of empty values.
    if (!found || !is_csv() || blank_is_a_row_) return found;
    const absl::Span<const std::string_view> cells = reader_->record().cells;
    if (cells.size() == 1 || !AllBlank(cells)) return true;
  }
}

// Returns false if the record does not fit this batch, and must start the next batch.
absl::StatusOr<bool> TextSource::AddRecord(Batch& batch) {
  const TextRecord record = reader_->record();
  if (const absl::Status status = CheckLateFields(record); !status.ok()) return Here(status);
  bool ragged = false;
  for (Feed& feed : feeds_) {
    if (const absl::Status status = feed.cells.AddRow(record, parser_); !status.ok()) {
      return Here(status);
    }
    NoteAmbiguities(feed);
    ragged |= feed.cells.LastRowIsRagged();
    const CellFeed& leader = feeds_[feed.leader].cells;
    if (&leader != &feed.cells && feed.cells.bounds().back() != leader.bounds().back()) {
      return Here(RefuseUnequalBags(leader.spec(), feed.cells.spec()));
    }
  }
  if (parser_.is_assuming() && is_csv()) {
    for (const size_t column : unread_) parser_.NoteUnreadCell(record.cells[column]);
  }
  if (ragged) {
    for (Feed& feed : feeds_) feed.cells.DropLastRow();
    return false;
  }
  for (const size_t column : kept_) batch.kept.Add(record.cells[column], record.kind(column));
  batch.lines.push_back(record.line);
  ++batch.rows;
  return true;
}

void TextSource::NoteAmbiguities(Feed& feed) {
  const auto place = [&] {
    return absl::StrCat(reader_->Place(), ": ", feed.cells.unsure_column());
  };
  if (parser_.is_assuming() && first_unsure_number_.empty()) first_unsure_number_ = place();
  if (feed.cells.lists_are_unsure() && feed.first_unsure_list.empty())
    feed.first_unsure_list = place();
}

absl::Status TextSource::CheckNoAmbiguityIsLeft() const {
  for (const Feed& feed : feeds_) {
    if (!feed.cells.lists_are_unsure()) continue;
    return absl::InvalidArgumentError(feed.first_unsure_list +
                                      ": the comma may separate two items or lie within one "
                                      "number; write decimal points, and a space after each comma");
  }
  const bool looks_grouped =
      std::ranges::any_of(feeds_, [](const Feed& feed) { return feed.cells.looks_grouped(); });
  if (!parser_.is_unsure() && !(parser_.is_assuming() && looks_grouped)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      first_unsure_number_ +
      ": a point or comma before three digits may mark decimals or thousands; save the file "
      "without thousands separators, or if they are decimals, add a fourth to one of them");
}

absl::Status TextSource::TakeInputs(Batch& batch) {
  batch.inputs.resize(specs_.size());
  for (Feed& feed : feeds_) {
    if (const int offsets = layout_.inputs[feed.input].offsets; offsets >= 0) {
      LARDER_ASSIGN_OR_RETURN(batch.inputs[offsets],
                              BagOffsets(feed.cells.bounds(), specs_[offsets].type,
                                         layout_.inputs[offsets].has_end, batch.first_row));
    }
    LARDER_ASSIGN_OR_RETURN(batch.inputs[feed.input], feed.cells.TakeBatch());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<BatchSource>> OpenTextSource(TextFile file,
                                                            const Signature& signature,
                                                            const SourceOptions& options) {
  for (const TensorSpec& input : signature.optional_inputs) {
    if (file.Feeds(input, options.bindings))
      return Annotate(RefuseOptionalInput(input), file.reader->name());
  }
  RowLayout layout = RowLayout::Of(signature);
  LARDER_RETURN_IF_ERROR(
      Annotate(CheckTakesColumns(signature, layout, options.bindings, {.use_arrays = kUseNpyFiles}),
               file.reader->name()));
  auto source =
      std::make_unique<TextSource>(std::move(file), signature, std::move(layout), options);
  LARDER_RETURN_IF_ERROR(source->Bind(options));
  return source;
}

absl::StatusOr<std::unique_ptr<BatchSource>> OpenTextSource(const std::string& path,
                                                            const Signature& signature,
                                                            const SourceOptions& options) {
  LARDER_ASSIGN_OR_RETURN(TextFile file, OpenTextFile(path, signature, options));
  return OpenTextSource(std::move(file), signature, options);
}

}  // namespace larder
