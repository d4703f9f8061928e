#include "ps/store/generations/edit.h"

#include <algorithm>
#include <ctime>
#include <random>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/store/generations/layer.h"
#include "ps/store/generations/lineage.h"
#include "ps/store/generations/manifest.h"

namespace larder::ps {

absl::StatusOr<std::unique_ptr<Edit>> Edit::Lock(std::shared_ptr<Catalog> catalog,
                                                 std::string_view store_namespace) {
  LARDER_RETURN_IF_ERROR(Annotate(ValidateNamespace(store_namespace), catalog->uri()));
  auto writer = catalog->driver().Lock(store_namespace);
  LARDER_RETURN_IF_ERROR(Annotate(
      writer.status(), absl::StrCat(catalog->uri(), ": namespace '", store_namespace, "'")));
  LARDER_ASSIGN_OR_RETURN(NamespaceListing listing, catalog->Read(store_namespace));
  return std::unique_ptr<Edit>(
      new Edit(std::move(catalog), *std::move(writer), std::move(listing)));
}

absl::StatusOr<std::unique_ptr<Edit>> Edit::LockExisting(std::shared_ptr<Catalog> catalog,
                                                         std::string_view store_namespace,
                                                         int64_t number) {
  LARDER_ASSIGN_OR_RETURN(const NamespaceListing listing, catalog->Read(store_namespace));
  if (number != 0) LARDER_RETURN_IF_ERROR(catalog->Get(listing, number).status());
  if (listing.generations.empty()) {
    return absl::NotFoundError(
        absl::StrCat(catalog->uri(), ": namespace '", store_namespace, "' has no generation"));
  }
  return Lock(std::move(catalog), store_namespace);
}

Edit::~Edit() {
  if (tables_ != nullptr) tables_->Close();
}

bool Edit::IsNeeded(int64_t number) const {
  const NamespaceListing::Generations& all = listing_.generations;
  return std::any_of(all.upper_bound(number), all.end(), [&](const auto& entry) {
    const Generation* const later = listing_.Listed(entry.first);
    if (later == nullptr) return false;
    if (!later->damage.ok()) return true;
    return later->published &&
           std::ranges::count(later->beneath, number, &GenerationId::number) > 0;
  });
}

absl::Status Edit::EraseDropped() {
  const std::vector<int64_t> newest_first(listing_.index.dropped.rbegin(),
                                          listing_.index.dropped.rend());
  for (const int64_t number : newest_first) {
    const auto found = listing_.generations.find(number);
    if (found == listing_.generations.end() || IsNeeded(number)) continue;
    LARDER_RETURN_IF_ERROR(
        catalog_->WithGenerationName(writer_->Erase(*found->second), *found->second));
  }
  return absl::OkStatus();
}

absl::Status Edit::Drop(int64_t number) {
  LARDER_ASSIGN_OR_RETURN(generation_, catalog_->Get(listing_, number));
  // The manifest has a newer format, so only a newer Larder knows all that must be erased with it.
  if (absl::IsFailedPrecondition(generation_.damage)) return WithGenerationName(generation_.damage);
  LARDER_RETURN_IF_ERROR(WithGenerationName(Lineage(listing_).CheckCanDrop(generation_)));
  const bool needed = IsNeeded(number) && (generation_.published || !generation_.damage.ok());
  LARDER_RETURN_IF_ERROR(
      WithGenerationName(needed ? writer_->MarkDropped(number) : writer_->Erase(generation_)));
  listing_.generations.erase(number);
  return EraseDropped();
}

absl::Status Edit::Begin(Generation generation) {
  for (const TableSchema& table : StoredTables(generation))
    LARDER_RETURN_IF_ERROR(Annotate(table.Validate(), catalog_->uri()));
  // Leftovers only take up space, so a failure to erase them does not stop this writer.
  for (const auto& [number, other] : listing_.generations) {
    if (other->damage.ok() && !other->published && !other->resumable)
      listing_.index.dropped.insert(number);
  }
  EraseDropped().IgnoreError();

  std::random_device entropy;
  generation_ = std::move(generation);
  Lineage(listing_).AddNotes(generation_);
  generation_.format = FormatFor(generation_.spec, writer_->format());
  generation_.stamp = uint64_t{entropy()} << 32 | entropy();
  generation_.created_unix_seconds = std::time(nullptr);
  LARDER_RETURN_IF_ERROR(Annotate(writer_->Plan(generation_), catalog_->uri()));
  LARDER_RETURN_IF_ERROR(WithGenerationName(writer_->PutManifest(generation_)));
  absl::Status status = OpenDraft(/*fresh=*/true);
  if (!status.ok()) Discard().IgnoreError();
  return status;
}

absl::Status Edit::Resume(int64_t number) {
  LARDER_ASSIGN_OR_RETURN(generation_, catalog_->Get(listing_, number));
  LARDER_RETURN_IF_ERROR(WithGenerationName(generation_.damage));
  if (!generation_.resumable) {
    return WithGenerationName(absl::FailedPreconditionError(
        generation_.published ? "it is published, and never changes"
                              : "it was cut short, and can only be dropped"));
  }
  // Older releases must refuse the draft before its tables are converted.
  const int format = FormatFor(generation_.spec, writer_->format());
  if (std::exchange(generation_.format, format) != format)
    LARDER_RETURN_IF_ERROR(WithGenerationName(writer_->PutManifest(generation_)));
  return OpenDraft(/*fresh=*/false);
}

absl::Status Edit::OpenDraft(bool fresh) {
  auto tables = writer_->OpenDraft(generation_, fresh);
  if (tables.ok()) tables_ = *tables;
  return WithGenerationName(tables.status());
}

absl::StatusOr<Generation> Edit::Write(Generation generation,
                                       absl::FunctionRef<absl::Status()> fill) {
  LARDER_RETURN_IF_ERROR(Begin(std::move(generation)));
  if (absl::Status status = fill(); !status.ok()) {
    Discard().IgnoreError();
    return status;
  }
  return generation_;
}

absl::Status Edit::CheckOpen() const {
  return writer_ != nullptr
             ? absl::OkStatus()
             : WithGenerationName(absl::FailedPreconditionError("the draft has ended"));
}

absl::StatusOr<std::vector<int64_t>> Edit::CountRows() const {
  LARDER_RETURN_IF_ERROR(CheckOpen());
  std::vector<int64_t> counts;
  for (size_t i = 0; i < tables_->tables().size(); ++i) {
    const absl::StatusOr<int64_t> count = tables_->CountRows(i);
    LARDER_RETURN_IF_ERROR(WithGenerationName(count.status()));
    counts.push_back(*count);
  }
  return counts;
}

absl::StatusOr<Generation> Edit::WithRowCounts(const std::vector<int64_t>& counts) const {
  Generation whole = generation_;
  for (size_t i = 0; i < counts.size(); ++i) {
    TableSchema& table = whole.spec.tables[i];
    if (!table.keyed && counts[i] != table.rows) {
      return WithGenerationName(absl::FailedPreconditionError(
          absl::StrCat("table ", table.ToString(), " has only ", counts[i], " rows")));
    }
    table.rows = counts[i];
  }
  return whole;
}

absl::Status Edit::Publish(Generation whole) {
  LARDER_RETURN_IF_ERROR(CheckOpen());
  whole.published = true;
  whole.resumable = false;
  LARDER_RETURN_IF_ERROR(WithGenerationName(tables_->Seal()));
  tables_->Close();
  LARDER_RETURN_IF_ERROR(WithGenerationName(writer_->PutManifest(whole)));
  generation_ = std::move(whole);
  writer_.reset();
  return absl::OkStatus();
}

absl::Status Edit::Discard() {
  LARDER_RETURN_IF_ERROR(CheckOpen());
  if (tables_ != nullptr) tables_->Close();
  return WithGenerationName(std::exchange(writer_, nullptr)->Erase(generation_));
}

}  // namespace larder::ps
