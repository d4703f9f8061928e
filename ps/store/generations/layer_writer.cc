#include "ps/store/generations/layer_writer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/store/generations/layer.h"

namespace larder::ps {
namespace {

absl::Status ComesTwice(const TableSchema& table, int64_t id) {
  return absl::InvalidArgumentError(absl::StrCat("table '", table.name, "' has duplicate keys: id ",
                                                 id, " comes twice in the update"));
}

}  // namespace

size_t ChangesPerBlock(const TableSchema& table) {
  constexpr size_t kBlockBytes = size_t{4} << 20;
  return kBlockBytes / (table.record_size() + sizeof(RowRef)) + 1;
}

LayerWriter::LayerWriter(const Edit& edit, size_t entry, RowStore& parent)
    : edit_(edit),
      parent_(parent),
      target_(*edit.tables()->tables()[entry]),
      own_ids_(IsFolded(edit.generation())
                   ? edit.tables()->tables()[edit.generation().table_layers.size() + entry].get()
                   : nullptr),
      layer_{.table = edit.generation().table_layers[entry].table},
      rows_(parent.schema().rows) {}

absl::Status LayerWriter::Upsert(absl::Span<const RowRef> rows) {
  const size_t step = ChangesPerBlock(parent_.schema());
  for (size_t first = 0; first < rows.size(); first += step) {
    const absl::Span<const RowRef> part = rows.subspan(first, step);
    block_.assign(part.begin(), part.end());
    LARDER_RETURN_IF_ERROR(WriteBlock(/*deleted=*/false));
  }
  return absl::OkStatus();
}

absl::Status LayerWriter::Delete(absl::Span<const int64_t> ids) {
  if (!parent_.schema().keyed && !ids.empty()) {
    return absl::InvalidArgumentError(absl::StrCat("table ", parent_.schema().ToString(),
                                                   " is dense, so its rows cannot be deleted"));
  }
  const size_t step = ChangesPerBlock(parent_.schema());
  for (size_t first = 0; first < ids.size(); first += step) {
    block_.clear();
    for (const int64_t id : ids.subspan(first, step)) block_.push_back({id});
    LARDER_RETURN_IF_ERROR(WriteBlock(/*deleted=*/true));
  }
  return absl::OkStatus();
}

absl::Status LayerWriter::CheckBlock() {
  const TableSchema& table = parent_.schema();
  for (size_t i = 0; i < block_.size(); ++i) {
    const int64_t id = block_[i].id;
    if (!table.Admits(id)) {
      return absl::OutOfRangeError(
          absl::StrCat("table '", table.name, "': id ", id, " is outside [0, ", table.rows, ")"));
    }
    if (i > 0 && id == block_[i - 1].id) return ComesTwice(table, id);
  }
  const auto written = buffer_.Read(target_, block_);
  LARDER_RETURN_IF_ERROR(edit_.WithGenerationName(written.status()));
  for (const RowRef& row : *written) {
    if (row.found) return ComesTwice(table, row.id);
  }
  return absl::OkStatus();
}

absl::Status LayerWriter::WriteBlock(bool deleted) {
  std::ranges::sort(block_, {}, &RowRef::id);
  LARDER_RETURN_IF_ERROR(CheckBlock());
  const int64_t count = std::ssize(block_);
  if (parent_.schema().keyed) {
    LARDER_ASSIGN_OR_RETURN(const absl::Span<const RowRef> old, buffer_.Read(parent_, block_));
    rows_ += (deleted ? 0 : count) - std::ranges::count_if(old, &RowRef::found);
  }
  const size_t size = parent_.schema().record_size();
  const absl::Span<RowRef> records = buffer_.Blank(block_, target_.schema().record_size());
  for (size_t i = 0; i < records.size(); ++i) {
    if (deleted) {
      MarkDeleted(records[i], size);
    } else {
      std::copy_n(block_[i].data, size, records[i].data);
    }
  }
  (deleted ? layer_.deletes : layer_.upserts) += count;
  layer_.stored_rows += count;
  LARDER_RETURN_IF_ERROR(edit_.WithGenerationName(target_.Write(records)));
  return own_ids_ == nullptr ? absl::OkStatus()
                             : edit_.WithGenerationName(own_ids_->Write(records));
}

absl::Status LayerWriter::FoldIn(absl::Span<const RowRef> rows) {
  block_.assign(rows.begin(), rows.end());
  LARDER_RETURN_IF_ERROR(edit_.WithGenerationName(buffer_.RemoveFound(target_, block_)));
  layer_.stored_rows += std::ssize(block_);
  return edit_.WithGenerationName(target_.Write(block_));
}

}  // namespace larder::ps
