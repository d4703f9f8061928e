#include "flow/program/row_runs.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <map>
#include <utility>

namespace larder::program {
namespace {

// The repeated fields must make up this fraction of a row's bytes. A constant flag among many
// features is then not taken for a user.
constexpr int64_t kSmallestShare = 32;

using Starts = std::vector<int64_t>;

// Where a field's bytes lie in each row.
struct Column {
  bool Continues(int64_t row) const {
    const std::byte* own = data + row * stride;
    return std::memcmp(own, own - stride, bytes) == 0;
  }

  const std::byte* data = nullptr;
  int64_t stride = 0;
  int64_t bytes = 0;
};

// Has no bytes if the input does not suit the field.
Column ColumnOf(const Field& field, const Tensor& input, int64_t rows) {
  const Shape& shape = input.shape();
  if (input.type() == DType::kString || shape.empty() || shape[0] != rows) return {};
  const auto* data = static_cast<const std::byte*>(input.data());
  const int64_t stride = static_cast<int64_t>(input.byte_size()) / rows;
  if (field.end() == 0) return {data, stride, stride};
  if (shape.size() < 2 || field.end() > shape[1]) return {};
  const int64_t position = stride / shape[1];
  return {data + field.begin() * position, stride, (field.end() - field.begin()) * position};
}

// Looks for four equal rows at three places, which are spaced so that runs of one length are
// unlikely to end at all of them.
bool MayHaveRuns(const Column& column, int64_t rows) {
  return std::ranges::any_of(std::initializer_list<int64_t>{0, 3, 7}, [&](int64_t elevenths) {
    const int64_t row = (rows - 4) * elevenths / 11;
    return column.Continues(row + 1) && column.Continues(row + 2) && column.Continues(row + 3);
  });
}

std::optional<Starts> StartsOf(const Column& column, int64_t rows, int64_t most_runs) {
  if (column.bytes == 0 || !MayHaveRuns(column, rows)) return std::nullopt;
  Starts starts = {0};
  for (int64_t row = 1; row < rows; ++row) {
    if (column.Continues(row)) continue;
    if (std::ssize(starts) >= most_runs) return std::nullopt;
    starts.push_back(row);
  }
  return starts;
}

}  // namespace

std::optional<RowRuns> FindRowRuns(absl::Span<const Field> fields, absl::Span<const Tensor> inputs,
                                   int64_t rows, int64_t most_runs) {
  if (rows < kShortestRun) return std::nullopt;
  most_runs = std::min(most_runs, rows / kShortestRun);
  struct Alike {
    std::vector<size_t> fields;
    int64_t bytes = 0;
  };
  std::map<Starts, Alike> by_starts;
  int64_t row_bytes = 0;
  for (size_t i = 0; i < fields.size(); ++i) {
    const Column column = ColumnOf(fields[i], inputs[fields[i].input()], rows);
    row_bytes += column.bytes;
    if (std::optional<Starts> starts = StartsOf(column, rows, most_runs)) {
      Alike& alike = by_starts[*std::move(starts)];
      alike.fields.push_back(i);
      alike.bytes += column.bytes;
    }
  }

  // Neighbouring users often agree in some fields, which then change at only some of the starts.
  std::optional<RowRuns> best;
  int64_t most_saved = 0;
  for (const auto& [starts, unused] : by_starts) {
    RowRuns runs{std::vector<bool>(fields.size()), starts};
    int64_t bytes = 0;
    for (const auto& [own_starts, alike] : by_starts) {
      if (!std::ranges::includes(starts, own_starts)) continue;
      bytes += alike.bytes;
      for (const size_t field : alike.fields) runs.repeated[field] = true;
    }
    // Each further run costs about as much as a few rows.
    const int64_t saved = bytes * (rows - (std::ssize(starts) - 1) * kShortestRun);
    if (bytes * kSmallestShare < row_bytes || saved <= most_saved) continue;
    most_saved = saved;
    best = std::move(runs);
  }
  return best;
}

}  // namespace larder::program
