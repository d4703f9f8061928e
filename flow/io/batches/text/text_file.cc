#include "flow/io/batches/text/text_file.h"

#include <algorithm>
#include <iterator>
#include <string_view>
#include <utility>

#include "base/path.h"
#include "base/status.h"
#include "flow/io/batches/columns/input_columns.h"
#include "flow/io/formats/json/json_framer.h"
#include "flow/io/formats/json/json_reader.h"
#include "flow/io/formats/nested_list.h"
#include "flow/io/formats/number_text.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

HeaderIndex HeaderOf(const RecordReader& reader) {
  const std::vector<std::string_view> cells(reader.header().begin(), reader.header().end());
  return HeaderIndex(cells);
}

}  // namespace

std::vector<std::string> WantedColumns(absl::Span<const TensorSpec> inputs,
                                       const ColumnBindings& bindings, const HeaderIndex& header) {
  std::vector<std::string> wanted;
  for (const TensorSpec& spec : inputs) {
    std::ranges::move(ColumnNames(spec, bindings, header), std::back_inserter(wanted));
  }
  return wanted;
}

bool TextFile::Feeds(const TensorSpec& input, const ColumnBindings& bindings) const {
  return HasColumns(input, bindings, HeaderOf(*reader));
}

absl::StatusOr<int> TextFile::RankOf(const TensorSpec& input, const ColumnBindings& bindings) {
  const HeaderIndex header = HeaderOf(*reader);
  const std::vector<std::string> names = ColumnNamesAtAnyRank(input, bindings, header);
  if (names.size() > 1) return 2;
  const absl::StatusOr<size_t> column = header.Find(names.front());
  if (!has_record) {
    LARDER_ASSIGN_OR_RETURN(has_record, reader->Next());
  }
  if (!column.ok() || !has_record) return 1;
  const TextRecord record = reader->record();
  if (record.kind(*column) == CellKind::kList)
    return 1 + static_cast<int>(record.lists[*column].shape().size());
  const std::string_view cell = record.cells[*column];
  if (input.type == DType::kString || IsNumber(cell)) return 1;
  NestedList list;
  ParseList(cell, ItemKind::kFloat, list);
  return list.items().size() == 1 && list.items()[0] == Trimmed(cell)
             ? 1
             : 1 + static_cast<int>(list.shape().size());
}

absl::StatusOr<TextFile> OpenTextFile(const std::string& path, const Signature& signature,
                                      const SourceOptions& options) {
  LARDER_ASSIGN_OR_RETURN(TextInput input, TextInput::Open(path, options.name));
  LARDER_RETURN_IF_ERROR(input.ReadAtLeast(kHeaderSearchBytes));
  const std::string extension = ExtensionOf(input.name());
  if (LooksLikeJson(input.text()) || extension == "jsonl" || extension == "ndjson" ||
      extension == "json") {
    if (!options.columns.empty()) {
      return absl::InvalidArgumentError(input.name() +
                                        ": is JSON, but --columns is for CSV without a header");
    }
    LARDER_ASSIGN_OR_RETURN(std::unique_ptr<RecordReader> reader, OpenJsonReader(std::move(input)));
    return TextFile{std::move(reader)};
  }
  const auto count_wanted_columns = [&](absl::Span<const std::string_view> cells) {
    const HeaderIndex header(cells);
    return static_cast<int>(
        std::ranges::count_if(WantedColumns(signature.inputs, options.bindings, header),
                              [&](const std::string& name) { return header.Contains(name); }));
  };
  LARDER_ASSIGN_OR_RETURN(CsvReader opened,
                          options.columns.empty()
                              ? CsvReader::Open(std::move(input), count_wanted_columns)
                              : CsvReader::OpenWithoutHeader(std::move(input), options.columns));
  auto reader = std::make_unique<CsvReader>(std::move(opened));
  const CsvReader* const csv = reader.get();
  return TextFile{std::move(reader), csv};
}

}  // namespace larder
