#include "ps/store/converted_store.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::ps {
namespace {

TableSchema InFormat(TableSchema schema, const RowFormat& format) {
  schema.type = format;
  return schema;
}

// Returns references to the same ids whose records lie end to end in `bytes`.
std::vector<RowRef> PlaceIn(std::vector<std::byte>& bytes, absl::Span<const RowRef> rows,
                            const TableSchema& schema) {
  const size_t size = schema.record_size();
  bytes.resize(rows.size() * size);
  std::vector<RowRef> placed(rows.begin(), rows.end());
  for (size_t i = 0; i < placed.size(); ++i) placed[i].data = bytes.data() + i * size;
  return placed;
}

absl::Status ConvertRecord(const TableSchema& from, const RowRef& source, const TableSchema& to,
                           std::byte* target, std::vector<float>& values) {
  values.resize(from.width);
  DecodeRow(from.type, source.data, absl::MakeSpan(values));
  if (!FitsFormat(to.type, values)) {
    return absl::InvalidArgumentError(
        absl::StrCat("table '", from.name, "': the row with the id ", source.id,
                     " has a value that is too large for ", to.type.ToString(),
                     to.type.quantization() != nullptr ? ", or is not a number" : ""));
  }
  EncodeRow(to.type, values, target);
  std::copy_n(source.data + from.row_size(), from.state_width * sizeof(float),
              target + to.row_size());
  return absl::OkStatus();
}

class ConvertedStore final : public RowStore {
 public:
  ConvertedStore(std::shared_ptr<RowStore> source, const RowFormat& format)
      : RowStore(InFormat(source->schema(), format)), source_(std::move(source)) {}

  absl::Status Read(absl::Span<RowRef> rows) override {
    std::vector<std::byte> bytes;
    std::vector<RowRef> stored = PlaceIn(bytes, rows, source_->schema());
    LARDER_RETURN_IF_ERROR(source_->Read(absl::MakeSpan(stored)));
    std::vector<float> values;
    for (size_t i = 0; i < rows.size(); ++i) {
      rows[i].found = stored[i].found;
      if (!rows[i].found) continue;
      LARDER_RETURN_IF_ERROR(
          ConvertRecord(source_->schema(), stored[i], schema(), rows[i].data, values));
    }
    return absl::OkStatus();
  }

  absl::Status Scan(Visit visit) override {
    return source_->Scan([&](absl::Span<const RowRef> block) {
      return ConvertRecords(source_->schema(), block, schema().type, visit);
    });
  }

  bool reads_wait() const override { return source_->reads_wait(); }
  absl::Status CheckUnchanged() const override { return source_->CheckUnchanged(); }
  const void* origin() const override { return source_->origin(); }

 private:
  const std::shared_ptr<RowStore> source_;
};

}  // namespace

std::shared_ptr<RowStore> ConvertRows(std::shared_ptr<RowStore> source, const RowFormat& format) {
  if (source->schema().type == format) return source;
  return std::make_shared<ConvertedStore>(std::move(source), format);
}

absl::Status ConvertRecords(const TableSchema& from, absl::Span<const RowRef> records,
                            const RowFormat& to, RowStore::Visit visit) {
  if (from.type == to) return visit(records);
  const TableSchema schema = InFormat(from, to);
  std::vector<std::byte> bytes;
  const std::vector<RowRef> converted = PlaceIn(bytes, records, schema);
  std::vector<float> values;
  for (size_t i = 0; i < records.size(); ++i)
    LARDER_RETURN_IF_ERROR(ConvertRecord(from, records[i], schema, converted[i].data, values));
  return visit(converted);
}

}  // namespace larder::ps
