#include "flow/io/row_files/row_files.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/numbers/floats.h"
#include "base/status.h"
#include "flow/io/row_files/fused_rows.h"
#include "flow/io/row_files/parquet_rows.h"
#include "ps/store/converted_store.h"

namespace larder {
namespace {

constexpr std::string_view kRawRowsName = "/emb_vector";

absl::Status Refuse(std::string_view path, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(path, ": ", cause));
}

absl::Status RefuseType(const ArrayFile& shard) {
  return Refuse(
      shard.path,
      absl::StrCat("holds ", shard.TypeString(), ", but rows are a matrix of floats, [rows, width]",
                   shard.type == DType::kUint8 ? "; for FBGEMM's rows, see --fused" : ""));
}

// Replaces Parquet files and folders by the columns of their parts.
absl::StatusOr<RowFilesSpec> WithParquetColumns(RowFilesSpec spec) {
  if (std::ranges::none_of(spec.rows, IsParquet)) {
    if (!spec.vector_column.has_value() && (!spec.key_column.has_value() || !spec.keys.empty()))
      return spec;
    return Refuse(spec.rows[0].path,
                  "is not Parquet, which --key_column and --vector_column are for");
  }
  if (!spec.keys.empty())
    return Refuse(spec.rows[0].path,
                  "a Parquet file holds its own keys; give --key_column in place of --keys");
  LARDER_ASSIGN_OR_RETURN(ParquetArrays arrays,
                          FindParquetArrays(spec.rows, spec.key_column, spec.vector_column));
  spec.rows = std::move(arrays.vectors);
  spec.keys = std::move(arrays.keys);
  // Only in an export is a column of that name known to be the optimizer's.
  if (spec.keeps_type) spec.state = std::move(arrays.state);
  return spec;
}

absl::StatusOr<std::vector<KeyFile>> OpenKeysOf(const RowFilesSpec& spec) {
  std::vector<ArraySource> keys = spec.keys;
  if (keys.empty())
    std::ranges::copy_if(spec.rows, std::back_inserter(keys), &ArraySource::is_folder);
  if (!keys.empty() && keys.size() != spec.rows.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("each file of rows needs one of keys, but there are ", spec.rows.size(),
                     " of rows and ", keys.size(), " of keys"));
  }
  for (const ArraySource& source : keys) {
    // Swapped --rows and --keys would otherwise go unnoticed for narrow rows, whose file lengths
    // agree either way round.
    if (("/" + source.path).ends_with(kRawRowsName))
      return Refuse(source.path, "holds rows, not keys");
  }
  return OpenKeyFiles(keys, spec.key_column);
}

// Gives a raw file the shape [rows, width]. The width is left at 0 if the file is empty and no
// width is given.
absl::Status ShapeRaw(ArrayFile& shard, const KeyFile* keys, int64_t width) {
  const int64_t numbers = shard.rows();
  if (width == 0 && keys == nullptr)
    return Refuse(shard.path, "raw rows need --keys, or for a dense table --width");
  if (width > 0 && numbers % width != 0) {
    return Refuse(shard.path, absl::StrCat("is truncated, or has another width: its ", numbers,
                                           " floats are no whole number of rows of ", width));
  }
  if (width > 0) {
    shard.shape = {numbers / width, width};
  } else if (keys->size() > 0 && numbers > 0 && numbers % keys->size() == 0) {
    shard.shape = {keys->size(), numbers / keys->size()};
  } else if (keys->size() == 0 && numbers == 0) {
    shard.shape = {0, 0};
  } else {
    return Refuse(shard.path, absl::StrCat("the lengths disagree: its ", numbers,
                                           " floats make no equal rows for the ", keys->size(),
                                           " keys of ", keys->path()));
  }
  return absl::OkStatus();
}

absl::StatusOr<ArrayFile> OpenShard(const RowFilesSpec& spec, const ArraySource& source,
                                    const KeyFile* keys) {
  const std::string& path = source.path;
  const int64_t width = spec.width;
  LARDER_ASSIGN_OR_RETURN(
      ArrayFile shard,
      ArrayFile::Inspect(
          source.is_folder() ? ArraySource(absl::StrCat(path, kRawRowsName)) : source,
          DType::kFloat32));
  if (spec.fused_bits != 0) {
    LARDER_RETURN_IF_ERROR(Annotate(CheckFusedRows(shard, spec.fused_bits, width), path));
  } else if (shard.raw) {
    LARDER_RETURN_IF_ERROR(ShapeRaw(shard, keys, width));
  } else if (shard.shape.size() != 2 || shard.shape[1] == 0 ||
             !(IsFloatingPoint(shard.type) || spec.keeps_type)) {
    return RefuseType(shard);
  } else if (width > 0 && shard.shape[1] != width) {
    return Refuse(path, absl::StrCat("has rows of width ", shard.shape[1], ", not ", width));
  }
  if (keys != nullptr && keys->size() != shard.rows()) {
    return Refuse(shard.path,
                  absl::StrCat("the lengths disagree: it has ", shard.rows(), " rows, but ",
                               keys->path(), " has ", keys->size(), " keys"));
  }
  return shard;
}

absl::StatusOr<ArrayFile> OpenState(const ArraySource& source, int64_t rows) {
  LARDER_ASSIGN_OR_RETURN(ArrayFile state, ArrayFile::Inspect(source, DType::kFloat32));
  if (state.shape.size() == 2 && state.rows() == rows) return state;
  return Refuse(state.path,
                absl::StrCat("needs a row of optimizer state for each of ", rows, " rows"));
}

absl::StatusOr<int64_t> CommonWidthOf(absl::Span<const ArrayFile> shards) {
  const ArrayFile* first = nullptr;
  for (const ArrayFile& shard : shards) {
    if (shard.shape[1] == 0) continue;
    if (first == nullptr) first = &shard;
    if (shard.shape[1] == first->shape[1]) continue;
    return Refuse(shard.path, absl::StrCat("has rows of width ", shard.shape[1], ", but those of ",
                                           first->path, " have width ", first->shape[1]));
  }
  if (first == nullptr) return Refuse(shards[0].path, "is empty, so --width must give the width");
  return first->shape[1];
}

// Some consecutive rows of a shard.
struct ShardBlock {
  absl::Status RefuseRow(int64_t row, std::string_view cause) const {
    return Refuse(shard.path,
                  absl::StrCat("row ", first_row + row,
                               keys != nullptr ? " (key " + keys->FormatKey(ids[row]) + ")" : "",
                               ": ", cause));
  }

  absl::Status CheckFinite(const ps::TableSchema& table) const {
    if (!table.type.can_pool() ||
        (table.type == DType::kFloat32 && AllFinite(values.data(), values.bytes().size()))) {
      return absl::OkStatus();
    }
    std::vector<float> row(table.width);
    for (size_t i = 0; i < ids.size(); ++i) {
      DecodeRow(table.type, static_cast<const std::byte*>(values.data()) + i * table.row_size(),
                absl::MakeSpan(row));
      const auto bad = std::ranges::find_if_not(row, [](float x) { return std::isfinite(x); });
      if (bad == row.end()) continue;
      return RefuseRow(i, absl::StrFormat("column %d is %g; --allow_non_finite lets that through",
                                          bad - row.begin(), *bad));
    }
    return absl::OkStatus();
  }

  absl::Status VisitRecords(const ps::TableSchema& table, ps::RowStore::Visit visit) const {
    std::vector<std::byte> with_state(table.state_width > 0 ? ids.size() * table.record_size() : 0);
    std::vector<ps::RowRef> records(ids.size());
    const size_t row_size = table.row_size();
    for (size_t i = 0; i < ids.size(); ++i) {
      if (!table.Admits(ids[i]))
        return RefuseRow(i, "that id is outside the dense table " + table.ToString());
      std::byte* const row = static_cast<std::byte*>(values.data()) + i * row_size;
      records[i] = {ids[i], row, /*found=*/true};
      if (with_state.empty()) continue;
      records[i].data = &with_state[i * table.record_size()];
      std::byte* const after_row = std::copy_n(row, row_size, records[i].data);
      const size_t state_size = table.record_size() - row_size;
      if (state)
        std::copy_n(static_cast<std::byte*>(state->data()) + i * state_size, state_size, after_row);
    }
    return visit(records);
  }

  const ArrayFile& shard;
  const KeyFile* keys;  // Null for a dense table, whose ids count up from 0.
  int64_t first_row;
  absl::Span<const int64_t> ids;
  Tensor values;
  std::optional<Tensor> state;
};

class RowFilesSource final : public ps::RowStore {
 public:
  explicit RowFilesSource(RowFiles files) : RowStore(files.schema()), files_(std::move(files)) {}

  absl::Status Read(absl::Span<ps::RowRef> /*rows*/) override {
    return absl::UnimplementedError("files of rows can only be scanned");
  }
  absl::Status Scan(Visit visit) override { return files_.Scan(schema(), visit); }

 private:
  const RowFiles files_;
};

}  // namespace

absl::StatusOr<RowFiles> RowFiles::Open(const RowFilesSpec& given) {
  if (given.rows.empty()) return absl::InvalidArgumentError("there is no file of rows");
  LARDER_ASSIGN_OR_RETURN(const RowFilesSpec spec, WithParquetColumns(given));
  RowFiles files;
  files.width_is_given_ = spec.width > 0;
  files.allow_non_finite_ = spec.allow_non_finite;
  files.block_bytes_ = spec.block_bytes;
  LARDER_ASSIGN_OR_RETURN(files.keys_, OpenKeysOf(spec));
  ps::TableSchema& schema = files.schema_;
  schema = {.name = spec.table, .keyed = !files.keys_.empty()};
  for (size_t i = 0; i < spec.rows.size(); ++i) {
    const KeyFile* const keys = schema.keyed ? &files.keys_[i] : nullptr;
    LARDER_ASSIGN_OR_RETURN(ArrayFile shard, OpenShard(spec, spec.rows[i], keys));
    for (const ArrayFile& earlier : files.shards_) {
      if (!shard.values && earlier.version == shard.version)
        return Refuse(shard.path, "is named twice");
    }
    schema.rows += shard.rows();
    const DType type =
        shard.type == DType::kFloat64 && !spec.keeps_type ? DType::kFloat32 : shard.type;
    schema.type = i == 0 || schema.type == type ? type : DType::kFloat32;
    files.shards_.push_back(std::move(shard));
  }
  LARDER_ASSIGN_OR_RETURN(schema.width, CommonWidthOf(files.shards_));
  if (spec.fused_bits != 0) {
    schema.type = files.fused_.emplace(FusedFormat(spec.fused_bits));
    schema.width = WidthOfFusedRows(spec.fused_bits, schema.width);
  }
  files.named_ = spec.format;
  if (spec.format && schema.type.can_pool() &&
      spec.format->RowSize(schema.width) < schema.row_size())
    schema.type = *spec.format;
  if (spec.state) {
    LARDER_ASSIGN_OR_RETURN(files.state_, OpenState(*spec.state, schema.rows));
    schema.state_width = files.state_->shape[1];
  }
  LARDER_RETURN_IF_ERROR(schema.Validate());
  return files;
}

absl::Status RowFiles::CheckWidthIsCertain() const {
  if (width_is_given_ || schema_.width % 2 != 0) return absl::OkStatus();
  absl::Status doubt;
  for (size_t i = 0; i < keys_.size(); ++i) {
    if (shards_[i].rows() == 0) continue;
    const absl::Status type = keys_[i].CheckTypeIsCertain();
    // All shards have the same width, so one that is certain settles it.
    if (!shards_[i].raw || type.ok()) return absl::OkStatus();
    doubt.Update(type);
  }
  return doubt.ok() ? doubt
                    : absl::InvalidArgumentError(absl::StrCat(
                          doubt.message(), ", or confirm 64 bits with --width=", schema_.width));
}

absl::Status RowFiles::Scan(const ps::TableSchema& table, ps::RowStore::Visit visit) const {
  if (table.width != schema_.width) {
    return Refuse(shards_[0].path, absl::StrCat("has rows of width ", schema_.width,
                                                ", unlike table ", table.ToString()));
  }
  if (state_ && table.state_width != schema_.state_width)
    return Refuse(state_->path, "is not the optimizer state of table " + table.ToString());
  for (const ArrayFile& shard : shards_) {
    if (!fused_ && table.type.can_pool() && !IsFloatingPoint(shard.type)) return RefuseType(shard);
  }
  // The table's format stays, so the spec may only confirm it.
  const auto bits_of = [](const RowFormat& format) {
    return format.quantization() != nullptr ? format.quantization()->bits : 0;
  };
  if (named_ && schema_.type == *named_ &&
      (bits_of(*named_) != bits_of(table.type) ||
       named_->element_type() != table.type.element_type())) {
    return Refuse(shards_[0].path, absl::StrCat("cannot be rounded to ", named_->ToString(),
                                                " for table ", table.ToString()));
  }
  if (fused_ && table.type.quantization() == nullptr && table.type != DType::kFloat32 &&
      table.type != named_)
    return Refuse(shards_[0].path, "has quantised rows, unlike table " + table.ToString());
  int64_t rows_before = 0;
  for (size_t i = 0; i < shards_.size(); rows_before += shards_[i++].rows())
    LARDER_RETURN_IF_ERROR(ScanShard(i, rows_before, table, visit));
  return absl::OkStatus();
}

absl::Status RowFiles::ScanShard(size_t shard, int64_t rows_before, const ps::TableSchema& table,
                                 ps::RowStore::Visit visit) const {
  const ArrayFile& file = shards_[shard];
  const KeyFile* const keys = keys_.empty() ? nullptr : &keys_[shard];
  LARDER_ASSIGN_OR_RETURN(const ArrayFile::Reader read, file.Open());
  ArrayFile::Reader read_state;
  if (state_) {
    LARDER_ASSIGN_OR_RETURN(read_state, state_->Open());
  }
  // The blocks are first made into records of this table, and then rounded if they may be.
  ps::TableSchema exact = table;
  if (table.type.quantization() != nullptr || table.type == named_) exact.type = DType::kFloat32;
  if (fused_) exact.type = *fused_;
  const auto round_and_visit = [&](absl::Span<const ps::RowRef> records) {
    return ps::ConvertRecords(exact, records, table.type, visit);
  };
  int64_t done = 0;
  const auto show = [&](absl::Span<const int64_t> ids) -> absl::Status {
    ShardBlock block = {file, keys, done, ids};
    done += std::ssize(ids);
    LARDER_ASSIGN_OR_RETURN(block.values, read(block.first_row, done,
                                               fused_ ? DType::kUint8 : exact.type.element_type()));
    if (fused_) {
      LARDER_ASSIGN_OR_RETURN(block.values, PadFusedRows(block.values, *fused_, table.width));
    }
    if (!allow_non_finite_) LARDER_RETURN_IF_ERROR(block.CheckFinite(exact));
    if (state_) {
      LARDER_ASSIGN_OR_RETURN(block.state, read_state(rows_before + block.first_row,
                                                      rows_before + done, DType::kFloat32));
    }
    return block.VisitRecords(exact, round_and_visit);
  };
  const int64_t step = block_bytes_ / (exact.record_size() + sizeof(ps::RowRef)) + 1;
  if (keys != nullptr) return keys->Scan(show, step);
  for (std::vector<int64_t> ids; done < file.rows();) {
    ids.resize(std::min(step, file.rows() - done));
    std::iota(ids.begin(), ids.end(), rows_before + done);
    LARDER_RETURN_IF_ERROR(show(ids));
  }
  return absl::OkStatus();
}

std::shared_ptr<ps::RowStore> RowFiles::AsSource() const {
  return std::make_shared<RowFilesSource>(*this);
}

}  // namespace larder
