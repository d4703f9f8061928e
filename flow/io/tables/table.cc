#include "flow/io/tables/table.h"

#include <algorithm>

namespace larder {

HeaderIndex TableInfo::Header() const {
  std::vector<std::string_view> names(schema.children.size());
  std::ranges::transform(schema.children, names.begin(), &ArrowField::name);
  const bool is_json = !names.empty() && schema.children[0].metadata == kJsonColumnMetadata;
  return HeaderIndex(names, is_json ? "field" : "column");
}

}  // namespace larder
