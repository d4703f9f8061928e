#include "ps/store/store.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "ps/store/generations/catalog.h"
#include "ps/store/generations/edit.h"
#include "ps/store/generations/lineage.h"

namespace larder::ps {

Draft::Draft(std::unique_ptr<Edit> edit) : edit_(std::move(edit)) {}
Draft::Draft(Draft&&) noexcept = default;
Draft::~Draft() = default;

const Generation& Draft::generation() const { return edit_->generation(); }

std::shared_ptr<WritableTables> Draft::tables() const { return edit_->tables(); }

absl::Status Draft::Publish() {
  LARDER_ASSIGN_OR_RETURN(const std::vector<int64_t> counts, edit_->CountRows());
  LARDER_ASSIGN_OR_RETURN(Generation whole, edit_->WithRowCounts(counts));
  return edit_->Publish(std::move(whole));
}

absl::Status Draft::Discard() { return edit_->Discard(); }

absl::StatusOr<Store> Store::Open(std::string_view uri, absl::Span<const StoreBackend> backends,
                                  const StoreOptions& options) {
  // Messages name the URI, so this must come before any of them.
  if (const size_t host = uri.find("://");
      host != uri.npos && uri.find_first_of("@?", host) != uri.npos) {
    return absl::InvalidArgumentError(
        "a store's URI takes no password and no options; set LARDER_STORE_PASSWORD");
  }
  std::vector<std::string_view> prefixes;
  for (const StoreBackend& backend : backends) {
    for (const std::string& prefix : backend.prefixes) {
      prefixes.push_back(prefix);
      if (!uri.starts_with(prefix)) continue;
      auto driver = backend.open(backend.keeps_prefix ? uri : uri.substr(prefix.size()), options);
      LARDER_RETURN_IF_ERROR(Annotate(driver.status(), uri));
      return Store(std::make_shared<Catalog>(std::string(uri), *std::move(driver)));
    }
  }
  return absl::InvalidArgumentError(
      absl::StrCat("'", uri, "' is no store; the kinds are: ", absl::StrJoin(prefixes, " ")));
}

const std::string& Store::uri() const { return catalog_->uri(); }

absl::StatusOr<std::vector<Generation>> Store::List() const {
  const auto spaces = catalog_->driver().ReadNamespaces();
  LARDER_RETURN_IF_ERROR(Annotate(spaces.status(), uri()));
  std::vector<Generation> all;
  for (const std::string& store_namespace : *spaces) {
    if (!ValidateNamespace(store_namespace).ok()) continue;
    LARDER_ASSIGN_OR_RETURN(std::vector<Generation> generations, List(store_namespace));
    std::ranges::move(generations, std::back_inserter(all));
  }
  return all;
}

absl::StatusOr<std::vector<Generation>> Store::List(std::string_view store_namespace) const {
  LARDER_ASSIGN_OR_RETURN(const NamespaceListing listing, catalog_->Read(store_namespace));
  std::vector<Generation> generations;
  for (const auto& entry : listing.generations) {
    if (listing.Listed(entry.first) == nullptr) continue;
    LARDER_ASSIGN_OR_RETURN(generations.emplace_back(), catalog_->Get(listing, entry.first));
  }
  return generations;
}

absl::StatusOr<Generation> Store::Get(std::string_view store_namespace, int64_t number) const {
  LARDER_ASSIGN_OR_RETURN(const NamespaceListing listing, catalog_->Read(store_namespace));
  return catalog_->Get(listing, number);
}

absl::StatusOr<std::vector<Generation>> Store::Find(std::string_view store_namespace,
                                                    std::string_view fingerprint) const {
  LARDER_ASSIGN_OR_RETURN(std::vector<Generation> generations, List(store_namespace));
  std::ranges::reverse(generations);
  std::vector<Generation> found;
  for (Generation& generation : generations) {
    if (found.empty())
      LARDER_RETURN_IF_ERROR(catalog_->WithGenerationName(generation.damage, generation));
    if (generation.published && generation.spec.fingerprint == fingerprint)
      found.push_back(std::move(generation));
  }
  std::ranges::stable_partition(found, &Generation::pinned);
  if (!found.empty()) return found;
  std::string hint;
  for (const Generation& other : List().value_or(std::vector<Generation>())) {
    if (!other.damage.ok() || other.spec.fingerprint != fingerprint) continue;
    hint =
        absl::StrCat(" (", other.name(),
                     other.spec.store_namespace == store_namespace ? " is unfinished)"
                                                                   : " is in another namespace)");
  }
  return absl::NotFoundError(absl::StrCat(uri(), ": no generation in namespace '", store_namespace,
                                          "' belongs to these weights", hint));
}

absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> Store::OpenTables(
    const Generation& generation) const {
  return catalog_->OpenTables(generation);
}

absl::StatusOr<Draft> Store::Begin(GenerationSpec spec) const {
  LARDER_RETURN_IF_ERROR(Annotate(spec.Validate(), uri()));
  LARDER_ASSIGN_OR_RETURN(auto edit, Edit::Lock(catalog_, spec.store_namespace));
  LARDER_RETURN_IF_ERROR(edit->Begin({.spec = std::move(spec), .resumable = true}));
  return Draft(std::move(edit));
}

absl::StatusOr<Draft> Store::Resume(std::string_view store_namespace, int64_t number) const {
  LARDER_ASSIGN_OR_RETURN(auto edit, Edit::LockExisting(catalog_, store_namespace, number));
  LARDER_RETURN_IF_ERROR(edit->Resume(number));
  return Draft(std::move(edit));
}

absl::Status Store::Drop(std::string_view store_namespace, int64_t number) const {
  LARDER_ASSIGN_OR_RETURN(const auto edit, Edit::LockExisting(catalog_, store_namespace, number));
  return edit->Drop(number);
}

absl::Status Store::Pin(std::string_view store_namespace, int64_t number) const {
  LARDER_ASSIGN_OR_RETURN(const NamespaceListing listing, catalog_->Read(store_namespace));
  LARDER_ASSIGN_OR_RETURN(const Generation generation, catalog_->Get(listing, number));
  LARDER_RETURN_IF_ERROR(catalog_->CheckReadable(generation));
  LARDER_RETURN_IF_ERROR(
      catalog_->WithGenerationName(Lineage(listing).CheckCanPin(generation), generation));
  const int64_t last = listing.generations.rbegin()->first;
  return catalog_->WithGenerationName(catalog_->driver().Pin(store_namespace, number, last),
                                      generation);
}

absl::Status Store::Unpin(std::string_view store_namespace) const {
  // A damaged pin makes the listing fail, and unpinning is how it is repaired.
  if (const auto listing = catalog_->Read(store_namespace); !absl::IsDataLoss(listing.status())) {
    LARDER_RETURN_IF_ERROR(listing.status());
    LARDER_RETURN_IF_ERROR(Annotate(Lineage(*listing).CheckCanUnpin(), uri()));
  }
  return Annotate(catalog_->driver().Unpin(store_namespace), uri());
}

}  // namespace larder::ps
