#include "flow/model/train/identity.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/sha256.h"
#include "base/status.h"
#include "flow/graph/onnx/structure_digest.h"
#include "flow/model/tables/ownership.h"

namespace larder::train {

absl::StatusOr<std::string> IdentityOf(const graph::OnnxModel& model, const Engine& engine,
                                       const LoadOptions& load, TableBinding& binding) {
  const graph::StructureDigest structure = graph::DigestStructure(model);
  LARDER_ASSIGN_OR_RETURN(const std::string weights,
                          RememberedDigestOf(model, engine.options(), load));
  Sha256 hash;
  hash.Update(structure.operators.view()).Update(structure.inputs.view()).Update(weights);
  for (const RowOrigin& origin : binding.origins())
    hash.Update(absl::StrCat(origin.generation.stamp, ";"));
  std::vector<TableConfig> tables = binding.config().tables;
  std::ranges::sort(tables, {}, &TableConfig::name);
  for (const TableConfig& table : tables) {
    hash.Update(absl::StrCat(table.name, ":", table.IsPlaceholder() ? table.StoredName() : "", ":",
                             table.wrap_negative_ids.value_or(true) ? "wraps:" : ":",
                             static_cast<int>(table.unknown_ids), ":", table.substitute_id, ";"));
    if (table.HasRandomRows())
      hash.Update(
          absl::StrCat(table.random_seed, ":", std::bit_cast<uint32_t>(table.random_scale), ";"));
    if (table.random_new_rows) hash.Update("random_new_rows;");
    if (table.admit_after != 0) hash.Update(absl::StrCat("admit_after:", table.admit_after, ";"));
    if (table.expire_after_steps != 0)
      hash.Update(absl::StrCat("expire_after_steps:", table.expire_after_steps, ";"));
  }
  return hash.Digest().Hex();
}

}  // namespace larder::train
