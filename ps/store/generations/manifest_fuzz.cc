#include "absl/log/check.h"
#include "base/sha256.h"
#include "base/testing/fuzz.h"
#include "ps/store/generations/layer.h"
#include "ps/store/generations/manifest.h"

namespace larder {

std::vector<std::string> FuzzSeeds() {
  const ps::GenerationSpec spec{
      .fingerprint = "f",
      .tables = {{.name = "a\tb", .rows = 7, .width = 3}, {.name = "c", .keyed = true}},
      .notes = {{"key", "value"}}};
  const auto seed = [](const ps::Generation& generation) {
    const std::string text = ps::EncodeManifest(generation);
    return text.substr(0, text.rfind("sha256"));
  };
  return {seed({.spec = spec, .number = 1, .resumable = true}),
          seed({.spec = spec,
                .number = 9,
                .published = true,
                .parent = 7,
                .parent_stamp = 70,
                .beneath = {{1, 10}, {4, 40}},
                .table_layers = {{0, 2, 0, 5}, {1, 3, 1, 4}}})};
}

}  // namespace larder

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string text(reinterpret_cast<const char*>(data), size);
  // Appends a valid checksum, since every mutated input would otherwise be rejected.
  text += "sha256\t" + larder::Sha256Of(text).Hex() + "\n";
  if (const auto generation = larder::ps::DecodeManifest(text); generation.ok()) {
    for (const larder::ps::TableSchema& table : larder::ps::StoredTables(*generation)) {
      CHECK_GE(table.byte_size(), 0);
    }
    CHECK_GE(generation->changed_rows(), 0);
    // Ancestors must be earlier, or a walk through the history might never end.
    CHECK(generation->parent == 0 || generation->parent < generation->number);
    for (const larder::ps::GenerationId id : generation->beneath)
      CHECK_LT(id.number, generation->number);
  }
  return 0;
}
