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

// Where an element, counted in Fortran order, lies in row-major order.
int64_t RowMajorPosition(int64_t element, const Shape& shape) {
  int64_t position = 0;
  for (const int64_t length : shape) {
    position = position * length + element % length;
    element /= length;
  }
  return position;
}

}  // namespace

absl::StatusOr<NpyReader> NpyReader::Open(std::string path) {
  LARDER_ASSIGN_OR_RETURN(File file, File::Open(std::move(path)));
  LARDER_ASSIGN_OR_RETURN(NpyHeader header, ReadNpyHeader(file));
  return NpyReader(std::move(file), std::move(header));
}

absl::StatusOr<Tensor> NpyReader::ReadAll(DType type) const {
  LARDER_ASSIGN_OR_RETURN(const Tensor all, Read(0, 0, shape()));
  return Converted(all, type, 0);
}

absl::StatusOr<Tensor> NpyReader::ReadRows(int64_t begin, int64_t end, DType type) const {
  LARDER_ASSIGN_OR_RETURN(const Tensor rows, ReadAlong(0, begin, end));
  return Converted(rows, type, begin);
}

absl::StatusOr<Tensor> NpyReader::ReadAlong(size_t axis, int64_t begin, int64_t end) const {
  CHECK(axis < shape().size() && 0 <= begin && begin <= end && end <= shape()[axis]);
  Shape part = shape();
  part[axis] = end - begin;
  return Read(axis, begin, std::move(part));
}

absl::StatusOr<Tensor> NpyReader::Converted(const Tensor& rows, DType type,
                                            int64_t first_row) const {
  absl::StatusOr<Tensor> converted = ConvertWithoutLoss(rows, type, first_row);
  if (!converted.ok()) return Annotate(converted.status(), path());
  return converted;
}

absl::StatusOr<Tensor> NpyReader::Read(size_t axis, int64_t begin, Shape shape) const {
  LARDER_ASSIGN_OR_RETURN(Tensor part, Tensor::Allocate(header_.type, std::move(shape)));
  if (part.element_count() > 0 && part.type() == DType::kString) {
    std::string padded(part.element_count() * header_.element_size, '\0');
    LARDER_RETURN_IF_ERROR(ReadElements(axis, begin, part, padded.data()));
    LARDER_RETURN_IF_ERROR(Annotate(DecodeStrings(padded, header_, part), path()));
  } else if (part.element_count() > 0) {
    LARDER_RETURN_IF_ERROR(ReadElements(axis, begin, part, static_cast<char*>(part.data())));
    Normalize(part, header_.byte_swapped);
  }
  return part;
}

absl::Status NpyReader::ReadElements(size_t axis, int64_t begin, const Tensor& part,
                                     char* out) const {
  const auto size = static_cast<int64_t>(header_.element_size);
  const Shape& sizes = part.shape();
  // The part is a run of the file for each position of the axes that vary more slowly.
  int64_t inner = size;
  for (size_t other = 0; other < sizes.size(); ++other) {
    if (header_.fortran_order ? other < axis : other > axis) inner *= sizes[other];
  }
  const int64_t run = inner * (sizes.empty() ? 1 : sizes[axis]);
  const int64_t stride = inner * (sizes.empty() ? 1 : shape()[axis]);
  const bool is_reordered = header_.fortran_order && sizes.size() > 1;
  std::string scratch(is_reordered ? run : 0, '\0');
  for (int64_t done = 0; done < part.element_count() * size; done += run) {
    LARDER_RETURN_IF_ERROR(file_.ReadAt(header_.data_offset + done / run * stride + begin * inner,
                                        run, is_reordered ? scratch.data() : out + done));
    // Each line along the first axis is contiguous in Fortran order.
    const int64_t line = is_reordered ? sizes[0] * size : run;
    const int64_t step = part.element_count() * size / line * size;
    for (int64_t at = 0; at < std::ssize(scratch); at += line) {
      char* to = out + RowMajorPosition((done + at) / size, sizes) * size;
      for (int64_t i = 0; i < line; i += size, to += step) std::memcpy(to, &scratch[at + i], size);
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
