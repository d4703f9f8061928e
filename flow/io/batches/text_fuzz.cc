// Fuzzes the CSV and JSON readers. They must either refuse the text, or give the same rows at every
// batch size.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "base/testing/fuzz.h"
#include "flow/io/batches/testing/samples.h"

namespace larder {
namespace {

// Returns the bytes of every input but the offsets, and then the lines of the rows. Returns
// nullopt if the file is refused.
std::optional<std::vector<std::string>> ReadAll(const std::string& path, int64_t batch_size) {
  Signature signature = {
      .inputs = {Spec("id", DType::kInt64, {"batch"}), Spec("x", DType::kFloat32, {"batch", "2"}),
                 Spec("seq", DType::kFloat16, {"batch", "steps", "1"}),
                 Spec("bag", DType::kInt32, {"ids"}), Spec("offsets", DType::kInt32, {"batch"})},
      .bags = {{.offsets = 4, .values = 3}}};
  signature.inputs[0].holds_keys = true;
  const auto source = OpenFileSource(path, signature, {.batch_size = batch_size, .keep = {"id"}});
  if (!source.ok()) return std::nullopt;
  std::vector<std::string> contents(5);
  while (true) {
    const absl::StatusOr<std::optional<Batch>> next = (*source)->Next();
    if (!next.ok()) return std::nullopt;
    const std::optional<Batch>& batch = *next;
    if (!batch.has_value()) return contents;
    CHECK_EQ(batch->inputs[4].element_count(), batch->rows);
    for (size_t i = 0; i < 4; ++i) {
      contents[i].append(static_cast<const char*>(batch->inputs[i].data()),
                         batch->inputs[i].byte_size());
    }
    for (const RowPlace place : batch->places) contents[4] += std::to_string(place.number) + " ";
  }
}

}  // namespace

std::vector<std::string> FuzzSeeds() {
  std::vector<std::string> seeds = {
      "id,x_0,x_1,seq,bag\n1,0.5,-1e3,[[1] [2]],\"[3, 4]\"\n2.0,nan,+7,3|4,\n1.2e1,0,0,[],5\n",
      "\xEF\xBB\xBFTitle\r\n\r\n ID ;\"x\";seq;bag;note\r\n1;0,5 "
      "1,25;(1);2,3;\"a\"\"\nb\"\r\n;;;;\r\n",
  };
  std::string utf16 = "\xFF\xFE";
  for (const char c : seeds[0]) utf16 += {c == ',' ? '\t' : c, '\0'};
  seeds.push_back(utf16);
  seeds.push_back(
      R"({"id":1,"x":[0.5,NaN],"seq":[[1],[2]],"bag":[],"o":{"a":[null,"\u00e9\n"]}}
{"bag":[3,4.0],"seq":"1 2","x":[true,"-1e3"],"id":"18446744073709551615"})");
  seeds.push_back(R"([ {"ID": 1, "x_0": 0, "x_1": 1, "seq": [], "bag": 2},
 {"ID": 2, "x_0": 0, "x_1": 1,
  "seq": [7], "bag": [2]} ])");
  for (const std::string& seed : seeds) {
    CHECK(ReadAll(MemoryFile(seed).path(), 1).has_value());
  }
  return seeds;
}

}  // namespace larder

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const larder::MemoryFile file({reinterpret_cast<const char*>(data), size});
  CHECK(larder::ReadAll(file.path(), 1) == larder::ReadAll(file.path(), 100));
  return 0;
}
