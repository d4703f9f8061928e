#include <set>

#include "absl/log/check.h"
#include "absl/strings/str_split.h"
#include "base/testing/fuzz.h"
#include "base/testing/temp_folder.h"
#include "flow/io/row_files/row_files.h"
#include "flow/io/row_files/sample_files.h"

namespace larder {
namespace {

// A fuzz input is a file of keys, this separator, and a file of rows. An input without the
// separator is just a file of rows.
constexpr char kSeparator[] = "|rows|";

void Try(std::string_view input) {
  const TempFolder folder;
  const std::vector<std::string_view> parts = absl::StrSplit(input, kSeparator);
  RowFilesSpec spec = {.rows = {folder.Write("emb_vector", parts.back())}, .block_bytes = 64};
  if (parts.size() > 1) spec.keys = {folder.Write("key", parts.front())};
  const absl::StatusOr<RowFiles> files = RowFiles::Open(spec);
  if (!files.ok()) return;
  const bool distinct = CheckDistinct(files->keys(), {.keys_in_memory = 2}).ok();
  std::set<int64_t> ids;
  std::string record;
  const absl::Status scanned = files->AsSource()->Scan([&](absl::Span<const ps::RowRef> block) {
    for (const ps::RowRef& row : block) {
      ids.insert(row.id);
      record.assign(reinterpret_cast<const char*>(row.data), files->schema().record_size());
    }
    return absl::OkStatus();
  });
  if (scanned.ok()) CHECK_EQ(std::ssize(ids) == files->schema().rows, distinct);
}

}  // namespace

std::vector<std::string> FuzzSeeds() {
  const std::vector<Number> keys = {3, 1, 2};
  const std::vector<Number> rows = {1, 2, 3, 4, 5, 6};
  return {
      RawBytes(DType::kInt64, keys) + kSeparator + RawBytes(DType::kFloat32, rows),
      NpyBytes(DType::kUint16, {3}, keys) + kSeparator + NpyBytes(DType::kFloat16, {3, 2}, rows),
      NpyBytes(DType::kFloat32, {3, 1}, keys) + kSeparator + RawBytes(DType::kFloat32, rows),
      NpyBytes(DType::kFloat64, {2, 3}, rows)};
}

}  // namespace larder

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  larder::Try({reinterpret_cast<const char*>(data), size});
  return 0;
}
