// Fuzzes the .npy reader. It must either refuse the bytes, or give the same elements when it reads
// the whole array as when it reads row by row.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_replace.h"
#include "base/testing/fuzz.h"
#include "flow/io/batches/testing/samples.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/io/formats/npy/npy_header.h"

namespace larder {
namespace {

void Read(const NpyReader& reader, DType type) {
  const absl::StatusOr<Tensor> all = reader.ReadAll(type);
  if (!all.ok() || all->shape().empty() || all->element_count() == 0) return;
  for (int64_t row = 0; row < all->shape()[0]; ++row) {
    const absl::StatusOr<Tensor> one = reader.ReadRows(row, row + 1, type);
    CHECK_OK(one.status());
    const void* const expected = all->Rows(row, row + 1).data();
    if (type == DType::kString) {
      const auto* strings = static_cast<const std::string*>(one->data());
      CHECK(std::equal(strings, strings + one->element_count(),
                       static_cast<const std::string*>(expected)));
    } else {
      CHECK_EQ(std::memcmp(one->data(), expected, one->byte_size()), 0);
    }
  }
}

}  // namespace

std::vector<std::string> FuzzSeeds() {
  std::vector<std::string> seeds;
  for (const DType type : {DType::kFloat16, DType::kFloat64, DType::kInt64, DType::kBool}) {
    for (const Shape& shape : {Shape{}, Shape{0, 2}, Shape{2, 3, 2}}) {
      const std::string file =
          *FormatNpyHeader(type, shape) + std::string(*ByteSizeOf(type, shape), '\1');
      seeds.push_back(file);
      seeds.push_back(absl::StrReplaceAll(file, {{"False", "True "}, {"<", ">"}}));
    }
  }
  return seeds;
}

}  // namespace larder

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const larder::MemoryFile file({reinterpret_cast<const char*>(data), size});
  const absl::StatusOr<larder::NpyReader> reader = larder::NpyReader::Open(file.path());
  if (!reader.ok()) return 0;
  for (const auto type : {reader->type(), larder::DType::kInt64, larder::DType::kFloat32}) {
    larder::Read(*reader, type);
  }
  return 0;
}
