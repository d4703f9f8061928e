#include "flow/io/row_files/array_file.h"

#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/io/formats/number.h"
#include "flow/io/row_files/foreign_dumps.h"
#include "flow/io/row_files/parquet_rows.h"

namespace larder {
namespace {

// Any bytes are valid numbers, so only the name keeps a CSV file from being misread.
bool MayBeRaw(std::string_view extension) {
  return std::ranges::all_of(extension, absl::ascii_isdigit) || extension == "bin" ||
         extension == "raw" || extension == "key" || extension == "emb_vector";
}

absl::StatusOr<bool> StartsAsNpy(const File& file) {
  constexpr std::string_view kMagic = "\x93NUMPY";
  std::string start(std::min<size_t>(file.size(), kMagic.size()), '\0');
  LARDER_RETURN_IF_ERROR(file.ReadAt(0, start.size(), start.data()));
  return start == kMagic;
}

absl::StatusOr<Tensor> ConvertRows(const ArrayFile& array, const Tensor& rows, int64_t first_row,
                                   DType type) {
  absl::StatusOr<Tensor> converted = ConvertWithoutLoss(rows, type, first_row);
  if (!converted.ok()) return Annotate(converted.status(), array.path);
  return converted;
}

absl::StatusOr<Tensor> ReadRaw(const File& file, const ArrayFile& array, int64_t begin, int64_t end,
                               DType type) {
  Shape shape = array.shape;
  shape[0] = end - begin;
  LARDER_ASSIGN_OR_RETURN(const Tensor rows, Tensor::Allocate(array.type, std::move(shape)));
  if (begin < end)
    LARDER_RETURN_IF_ERROR(
        file.ReadAt(begin * (file.size() / array.rows()), rows.byte_size(), rows.data()));
  LARDER_RETURN_IF_ERROR(file.CheckUnmodified());
  return ConvertRows(array, rows, begin, type);
}

}  // namespace

ArraySource ArraySource::Column(std::string parquet_file, std::string column) {
  ArraySource source(std::move(parquet_file));
  source.column = std::move(column);
  return source;
}

bool ArraySource::is_folder() const { return !values && IsFolder(path); }

absl::StatusOr<ArrayFile> ArrayFile::Inspect(const ArraySource& source, DType raw_type) {
  std::string path = source.path;
  const auto scalar = [&] {
    return absl::InvalidArgumentError(absl::StrCat(path, ": holds a scalar, not an array"));
  };
  if (const std::optional<Tensor>& values = source.values) {
    if (values->shape().empty()) return scalar();
    return ArrayFile{std::move(path), {}, /*raw=*/false, values->type(), values->shape(), values};
  }
  LARDER_ASSIGN_OR_RETURN(const File file, File::Open(path));
  if (!source.column.empty()) {
    ArrayFile array = {.path = std::move(path), .version = file.version(), .column = source.column};
    LARDER_RETURN_IF_ERROR(InspectParquetColumn(array));
    return array;
  }
  LARDER_ASSIGN_OR_RETURN(const bool npy, StartsAsNpy(file));
  const std::string extension = ExtensionOf(path);
  if (npy || extension == "npy") {
    LARDER_ASSIGN_OR_RETURN(const NpyReader reader, NpyReader::Open(path));
    if (reader.shape().empty()) return scalar();
    return ArrayFile{std::move(path), file.version(), /*raw=*/false, reader.type(), reader.shape()};
  }
  LARDER_RETURN_IF_ERROR(CheckIsNoForeignDump(file));
  if (!MayBeRaw(extension) && extension != NameOf(raw_type)) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": is not a .npy or Parquet file; a file of raw ", NameOf(raw_type),
                     " has no extension, a number, .bin or .raw"));
  }
  const auto size = static_cast<int64_t>(SizeOf(raw_type));
  if (file.size() % size != 0) {
    return absl::DataLossError(absl::StrCat(path, ": is truncated, or is not raw ",
                                            NameOf(raw_type), ": its ", file.size(),
                                            " bytes are no multiple of ", size));
  }
  return ArrayFile{std::move(path), file.version(), /*raw=*/true, raw_type, {file.size() / size}};
}

absl::StatusOr<ArrayFile::Reader> ArrayFile::Open() const {
  if (values) {
    return [array = *this](int64_t begin, int64_t end, DType as) {
      return ConvertRows(array, array.values->Rows(begin, end), begin, as);
    };
  }
  const auto changed = [&] {
    return absl::DataLossError(absl::StrCat(path, ": was changed while it was being read"));
  };
  LARDER_ASSIGN_OR_RETURN(File file, File::Open(path));
  if (file.version() != version) return changed();
  if (!column.empty()) {
    LARDER_ASSIGN_OR_RETURN(Reader read, ReadParquetColumn(*this));
    return [file = std::make_shared<File>(std::move(file)), read = std::move(read)](
               int64_t begin, int64_t end, DType as) -> absl::StatusOr<Tensor> {
      absl::StatusOr<Tensor> rows = read(begin, end, as);
      LARDER_RETURN_IF_ERROR(file->CheckUnmodified());
      return rows;
    };
  }
  if (raw) {
    return
        [file = std::make_shared<File>(std::move(file)), array = *this](
            int64_t begin, int64_t end, DType as) { return ReadRaw(*file, array, begin, end, as); };
  }
  LARDER_ASSIGN_OR_RETURN(NpyReader reader, NpyReader::Open(path));
  if (!file.IsCurrent() || reader.type() != type || reader.shape() != shape) return changed();
  return [reader = std::make_shared<NpyReader>(std::move(reader))](
             int64_t begin, int64_t end, DType as) { return reader->ReadRows(begin, end, as); };
}

std::string ArrayFile::TypeString() const {
  return absl::StrCat(NameOf(type), ShapeToString(shape));
}

}  // namespace larder
