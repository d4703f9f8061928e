#include "ps/store/generations/layered_rows.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/status.h"
#include "ps/store/generations/layer.h"

namespace larder::ps {
namespace {

class LayeredRows final : public RowStore {
 public:
  LayeredRows(TableSchema schema, std::vector<std::shared_ptr<RowStore>> layers,
              std::shared_ptr<RowStore> base)
      : RowStore(std::move(schema)), layers_(std::move(layers)), base_(std::move(base)) {}

  absl::Status Read(absl::Span<RowRef> rows) override {
    RecordBuffer buffer;
    const size_t step = rows_per_block();
    for (size_t first = 0; first < rows.size(); first += step)
      LARDER_RETURN_IF_ERROR(ReadBlock(rows.subspan(first, step), buffer));
    return absl::OkStatus();
  }

  bool reads_wait() const override {
    return base_->reads_wait() || std::ranges::any_of(layers_, &RowStore::reads_wait);
  }

  absl::Status Scan(Visit visit) override {
    if (!schema().keyed) return RowStore::Scan(visit);
    for (size_t depth = 0; depth <= layers_.size(); ++depth)
      LARDER_RETURN_IF_ERROR(ScanUncovered(depth, visit));
    return absl::OkStatus();
  }

 private:
  absl::Status ReadBlock(absl::Span<RowRef> rows, RecordBuffer& buffer) const {
    const size_t size = schema().record_size();
    // The rows that no layer has had so far, and the index of each in `rows`.
    std::vector<RowRef> open(rows.begin(), rows.end());
    std::vector<size_t> places(rows.size());
    std::iota(places.begin(), places.end(), 0);
    for (const auto& layer : layers_) {
      LARDER_ASSIGN_OR_RETURN(const absl::Span<const RowRef> stored, buffer.Read(*layer, open));
      size_t left = 0;
      for (size_t i = 0; i < stored.size(); ++i) {
        RowRef& row = rows[places[i]];
        row.found = stored[i].found && !IsDeleted(stored[i], size);
        if (row.found) std::copy_n(stored[i].data, size, row.data);
        if (stored[i].found) continue;
        open[left] = row;
        places[left++] = places[i];
      }
      open.resize(left);
      if (open.empty()) return absl::OkStatus();
    }
    LARDER_RETURN_IF_ERROR(base_->Read(absl::MakeSpan(open)));
    for (size_t i = 0; i < open.size(); ++i) rows[places[i]].found = open[i].found;
    return absl::OkStatus();
  }

  // Visits the rows of the layer at `depth` that no newer layer changes. The depth after the last
  // layer is the base table.
  absl::Status ScanUncovered(size_t depth, Visit visit) const {
    const bool is_layer = depth < layers_.size();
    const size_t size = schema().record_size();
    RecordBuffer buffer;
    std::vector<RowRef> rows;
    return (is_layer ? layers_[depth] : base_)->Scan([&](absl::Span<const RowRef> block) {
      rows.assign(block.begin(), block.end());
      if (is_layer) std::erase_if(rows, [&](const RowRef& row) { return IsDeleted(row, size); });
      for (size_t i = 0; i < depth; ++i)
        LARDER_RETURN_IF_ERROR(buffer.RemoveFound(*layers_[i], rows));
      return rows.empty() ? absl::OkStatus() : visit(rows);
    });
  }

  const std::vector<std::shared_ptr<RowStore>> layers_;
  const std::shared_ptr<RowStore> base_;
};

}  // namespace

absl::Span<RowRef> RecordBuffer::Blank(absl::Span<const RowRef> rows, size_t record_size) {
  bytes_.assign(rows.size() * record_size, std::byte{0});
  rows_.resize(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) rows_[i] = {rows[i].id, bytes_.data() + i * record_size};
  return absl::MakeSpan(rows_);
}

absl::StatusOr<absl::Span<const RowRef>> RecordBuffer::Read(RowStore& store,
                                                            absl::Span<const RowRef> rows) {
  LARDER_RETURN_IF_ERROR(store.Read(Blank(rows, store.schema().record_size())));
  return absl::MakeConstSpan(rows_);
}

absl::Status RecordBuffer::RemoveFound(RowStore& store, std::vector<RowRef>& rows) {
  LARDER_ASSIGN_OR_RETURN(const absl::Span<const RowRef> stored, Read(store, rows));
  size_t left = 0;
  for (size_t i = 0; i < stored.size(); ++i) {
    if (!stored[i].found) rows[left++] = rows[i];
  }
  rows.resize(left);
  return absl::OkStatus();
}

std::shared_ptr<RowStore> OpenLayeredRows(TableSchema schema,
                                          std::vector<std::shared_ptr<RowStore>> layers,
                                          std::shared_ptr<RowStore> base) {
  return std::make_shared<LayeredRows>(std::move(schema), std::move(layers), std::move(base));
}

}  // namespace larder::ps
