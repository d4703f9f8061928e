// Fuzzes the readers of Parquet, Arrow and compressed text. They must refuse a file in one line, or
// give rows that can be written again.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "base/file.h"
#include "base/testing/fuzz.h"
#include "base/testing/temp_folder.h"
#include "flow/io/batches/testing/samples.h"

namespace larder {
namespace {

absl::Status Copy(const std::string& from, const std::string& to) {
  const Signature signature = {.inputs = {Spec("id", DType::kInt64, {"batch"}),
                                          Spec("x", DType::kFloat32, {"batch", "steps"})}};
  return CopyTable(from, to, signature, {.batch_size = 2, .keep = {"note"}});
}

}  // namespace

std::vector<std::string> FuzzSeeds() {
  const TempFolder folder;
  const std::string text = folder.Write("in.csv", "id,x,note\n1,0.5 2,a\n2,3 4,\n3,5 6,b\n");
  std::vector<std::string> seeds;
  for (const char* name : {"t.parquet", "t.arrow", "t.arrows", "t.csv.gz", "t.jsonl.zst"}) {
    CHECK_OK(Copy(text, folder.PathOf(name)));
    seeds.push_back(ReadFile(folder.PathOf(name)).value());
  }
  return seeds;
}

}  // namespace larder

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const larder::MemoryFile file({reinterpret_cast<const char*>(data), size});
  CHECK(!absl::StrContains(larder::Copy(file.path(), "/dev/null").message(), '\n'));
  return 0;
}
