#include "tools/ctl/named_store.h"

#include "absl/strings/str_cat.h"
#include "base/sizes.h"
#include "base/status.h"
#include "tools/flags/store_flags.h"

namespace larder {

absl::StatusOr<std::shared_ptr<const ps::Store>> NamedStore(bool create) {
  LARDER_ASSIGN_OR_RETURN(auto store, OpenStoreFromFlags({.create = create}));
  if (store == nullptr) return absl::InvalidArgumentError("name a store with --store");
  return store;
}

absl::StatusOr<std::vector<ps::Generation>> PublishedGenerations(const ps::Store& store) {
  LARDER_ASSIGN_OR_RETURN(std::vector<ps::Generation> all, store.List(NamespaceFromFlags()));
  std::erase_if(all, [](const ps::Generation& each) { return !each.published; });
  return all;
}

absl::StatusOr<ps::Generation> NamedOrNewest(const ps::Store& store) {
  const std::string store_namespace = NamespaceFromFlags();
  if (GenerationFromFlags() != 0) return store.Get(store_namespace, GenerationFromFlags());
  LARDER_ASSIGN_OR_RETURN(std::vector<ps::Generation> all, store.List(store_namespace));
  std::erase_if(all,
                [](const ps::Generation& each) { return !each.published && each.damage.ok(); });
  if (!all.empty()) return all.back();
  return absl::NotFoundError(
      absl::StrCat(store.uri(), ": nothing is published in namespace '", store_namespace, "'"));
}

int64_t RowsOf(const ps::Generation& generation) {
  int64_t rows = 0;
  for (const ps::TableSchema& table : generation.spec.tables) rows += table.rows;
  return rows;
}

int64_t BytesOf(const ps::Generation& generation) {
  int64_t bytes = 0;
  for (const ps::TableSchema& table : generation.spec.tables) bytes += table.byte_size();
  return bytes;
}

std::string Counted(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string Summary(const ps::Generation& generation) {
  return absl::StrCat(
      "generation ", generation.name(), " (", Counted(std::ssize(generation.spec.tables), "table"),
      ", ", Counted(RowsOf(generation), "row"), ", ", FormatByteSize(BytesOf(generation)), ")");
}

}  // namespace larder
