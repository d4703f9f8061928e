#include "flow/io/formats/npy/npy.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string_view>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/number.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

// Swaps bytes if asked to, and makes every true bool a 1, as kernels expect.
void Normalize(const Tensor& tensor, bool swap_bytes) {
  auto* const begin = static_cast<uint8_t*>(tensor.data());
  uint8_t* const end = begin + tensor.byte_size();
  const size_t size = SizeOf(tensor.type());
  if (tensor.type() == DType::kBool) {
    std::replace_if(begin, end, [](uint8_t byte) { return byte > 1; }, 1);
  } else if (swap_bytes) {
    for (uint8_t* element = begin; element != end; element += size) {
      std::reverse(element, element + size);
    }
  }
}

absl::Status DecodeStrings(std::string_view padded, const NpyHeader& header, const Tensor& tensor) {
  auto* const strings = static_cast<std::string*>(tensor.data());
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    const std::string_view element = padded.substr(i * header.element_size, header.element_size);
    if (!header.utf32) strings[i] = element;
    for (size_t at = 0; header.utf32 && at < element.size(); at += sizeof(uint32_t)) {
      uint32_t code = 0;
      std::memcpy(&code, &element[at], sizeof code);
      if (header.byte_swapped) code = __builtin_bswap32(code);
      if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) {
        return absl::InvalidArgumentError("holds a string that is not valid Unicode");
      }
      AppendUtf8(code, strings[i]);
    }
    strings[i].erase(strings[i].find_last_not_of('\0') + 1);
  }
  return absl::OkStatus();
}

// Where the `column`th element of a row, counted in Fortran order, lies in row-major order.
int64_t RowMajorColumn(int64_t column, const Shape& shape) {
  int64_t position = 0;
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    position = position * shape[axis] + column % shape[axis];
    column /= shape[axis];
  }
  return position;
}

}  // namespace

absl::StatusOr<NpyReader> NpyReader::Open(std::string path) {
  LARDER_ASSIGN_OR_RETURN(File file, File::Open(std::move(path)));
  LARDER_ASSIGN_OR_RETURN(NpyHeader header, ReadNpyHeader(file));
  return NpyReader(std::move(file), std::move(header));
}

absl::StatusOr<Tensor> NpyReader::ReadAll(DType type) const { return Read(0, shape(), type); }

absl::StatusOr<Tensor> NpyReader::ReadRows(int64_t begin, int64_t end, DType type) const {
  CHECK(!shape().empty() && 0 <= begin && begin <= end && end <= shape()[0]);
  Shape part = shape();
  part[0] = end - begin;
  return Read(begin, std::move(part), type);
}

absl::StatusOr<Tensor> NpyReader::Read(int64_t first_row, Shape shape, DType type) const {
  LARDER_ASSIGN_OR_RETURN(const Tensor rows, Tensor::Allocate(header_.type, std::move(shape)));
  if (rows.element_count() > 0 && rows.type() == DType::kString) {
    std::string padded(rows.element_count() * header_.element_size, '\0');
    LARDER_RETURN_IF_ERROR(ReadElements(first_row, rows, padded.data()));
    LARDER_RETURN_IF_ERROR(Annotate(DecodeStrings(padded, header_, rows), path()));
  } else if (rows.element_count() > 0) {
    LARDER_RETURN_IF_ERROR(ReadElements(first_row, rows, static_cast<char*>(rows.data())));
    Normalize(rows, header_.byte_swapped);
  }
  absl::StatusOr<Tensor> converted = ConvertWithoutLoss(rows, type, first_row);
  if (!converted.ok()) return Annotate(converted.status(), path());
  return converted;
}

absl::Status NpyReader::ReadElements(int64_t first_row, const Tensor& rows, char* out) const {
  const auto size = static_cast<int64_t>(header_.element_size);
  const int64_t row_count = rows.shape().empty() ? 1 : rows.shape()[0];
  const int64_t columns = rows.element_count() / row_count;
  if (!header_.fortran_order || rows.shape().size() <= 1) {
    LARDER_RETURN_IF_ERROR(file_.ReadAt(header_.data_offset + first_row * columns * size,
                                        row_count * columns * size, out));
    return file_.CheckUnmodified();
  }
  // In Fortran order each column is contiguous.
  std::string from(row_count * size, '\0');
  for (int64_t column = 0; column < columns; ++column) {
    const int64_t offset = header_.data_offset + (column * shape()[0] + first_row) * size;
    LARDER_RETURN_IF_ERROR(file_.ReadAt(offset, from.size(), from.data()));
    char* to = out + RowMajorColumn(column, shape()) * size;
    for (int64_t row = 0; row < row_count; ++row) {
      std::memcpy(to + row * columns * size, &from[row * size], size);
    }
  }
  return file_.CheckUnmodified();
}

absl::StatusOr<NpyWriter> NpyWriter::Create(std::string path) {
  LARDER_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(std::move(path)));
  return NpyWriter(std::move(file));
}

absl::Status NpyWriter::Append(const Tensor& rows) {
  const DType type = rows.type() == DType::kBfloat16 ? DType::kFloat32 : rows.type();
  LARDER_ASSIGN_OR_RETURN(const Tensor data, ConvertWithoutLoss(rows, type));
  const Shape& shape = data.shape();
  if (!type_.has_value()) {
    type_ = type;
    shape_ = shape;
  } else if (type == type_ && !shape.empty() && shape.size() == shape_.size() &&
             std::equal(shape.begin() + 1, shape.end(), shape_.begin() + 1)) {
    shape_[0] += shape[0];
  } else {
    return absl::InvalidArgumentError(absl::StrCat(file_.path(), ": cannot append ", NameOf(type),
                                                   ShapeToString(shape), " to ", NameOf(*type_),
                                                   ShapeToString(shape_)));
  }
  const absl::StatusOr<std::string> header = FormatNpyHeader(type, shape_);
  if (!header.ok()) return Annotate(header.status(), file_.path());
  LARDER_RETURN_IF_ERROR(file_.WriteAt(0, *header));
  return file_.Append(data.bytes());
}

}  // namespace larder
