#include "flow/io/batches/testing/arrow_samples.h"

#include <cstddef>
#include <optional>

#include "absl/status/statusor.h"
#include "flow/io/formats/arrow/exchange.h"

namespace larder {

TypedArray Columns(std::vector<std::pair<std::string, TypedArray>> columns) {
  std::vector<TypedArray> named;
  named.reserve(columns.size());
  for (auto& [name, column] : columns) named.push_back(Named(name, std::move(column)));
  const int64_t length = named.front().data.length;
  return ArrayOfStructs(std::move(named), length);
}

ArrowTable TableOf(TypedArray rows, std::vector<int64_t> chunks) {
  auto next = [data = std::move(rows.data), chunks = std::move(chunks), chunk = size_t{0},
               begin = int64_t{0}]() mutable -> absl::StatusOr<std::optional<ArrowData>> {
    if (chunk > chunks.size()) return std::nullopt;
    const int64_t count = chunk < chunks.size() ? chunks[chunk] : data.length - begin;
    ++chunk;
    return data.Slice(std::exchange(begin, begin + count), count);
  };
  ArrowArrayStream stream;
  ExportArrow({std::move(rows.field), std::move(next)}, stream);
  return {.stream = ImportArrow(stream).value()};
}

}  // namespace larder
