#include "ps/store/store.h"

#include <algorithm>
#include <ctime>
#include <random>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "ps/store/manifest.h"

namespace larder::ps {
namespace {

absl::Status Blame(const absl::Status& status, std::string_view uri, const Generation& generation) {
  if (status.ok()) return status;
  return Annotate(status, absl::StrCat(uri, ": generation ", generation.name()));
}

template <typename T>
absl::StatusOr<T> Blame(absl::StatusOr<T> result, std::string_view uri,
                        const Generation& generation) {
  if (result.ok()) return result;
  return Blame(result.status(), uri, generation);
}

// A driver's table as readers get it: read-only, and known to be whole.
class PublishedRows final : public RowStore {
 public:
  PublishedRows(std::shared_ptr<RowStore> rows, std::string place)
      : RowStore(rows->schema()), rows_(std::move(rows)), place_(std::move(place)) {}

  absl::Status Read(absl::Span<RowRef> rows) override {
    LARDER_RETURN_IF_ERROR(Annotate(rows_->Read(rows), place_));
    if (schema().keyed) return absl::OkStatus();
    for (const RowRef& row : rows) {
      if (!row.found && schema().Admits(row.id))
        return absl::DataLossError(absl::StrCat(place_, ": row ", row.id, " was lost"));
    }
    return absl::OkStatus();
  }

  absl::Status Scan(Visit visit) override {
    int64_t count = 0;
    LARDER_RETURN_IF_ERROR(rows_->Scan([&](absl::Span<const RowRef> block) {
      count += std::ssize(block);
      return visit(block);
    }));
    if (count == schema().rows) return absl::OkStatus();
    return absl::DataLossError(
        absl::StrCat(place_, ": table ", schema().ToString(), " has ", count, " rows left"));
  }

 private:
  const std::shared_ptr<RowStore> rows_;
  const std::string place_;
};

Generation Decode(const StoreDriver::Manifest& manifest) {
  Generation unreadable{.spec = {.space = manifest.space}, .number = manifest.number};
  absl::StatusOr<Generation> generation = DecodeManifest(manifest.text);
  if (generation.ok() && generation->name() == unreadable.name()) return *std::move(generation);
  unreadable.damage = generation.ok()
                          ? absl::DataLossError("its manifest is that of " + generation->name())
                          : generation.status();
  return unreadable;
}

}  // namespace

Draft::~Draft() {
  if (tables_ != nullptr) tables_->Close();
}

absl::Status Draft::CheckOpen() const {
  return writer_ != nullptr ? absl::OkStatus()
                            : absl::FailedPreconditionError("the draft has ended");
}

absl::Status Draft::Publish() { return Blame(TryToPublish(), uri_, generation_); }

absl::Status Draft::TryToPublish() {
  LARDER_RETURN_IF_ERROR(CheckOpen());
  Generation whole = generation_;
  whole.published = true;
  for (size_t i = 0; i < whole.spec.tables.size(); ++i) {
    TableSchema& table = whole.spec.tables[i];
    LARDER_ASSIGN_OR_RETURN(const int64_t count, tables_->CountRows(i));
    if (!table.keyed && count != table.rows) {
      return absl::FailedPreconditionError(
          absl::StrCat("table ", table.ToString(), " has only ", count, " rows"));
    }
    table.rows = count;
  }
  LARDER_RETURN_IF_ERROR(tables_->Seal());
  tables_->Close();
  LARDER_RETURN_IF_ERROR(writer_->PutManifest(whole));
  generation_ = std::move(whole);
  writer_.reset();
  return absl::OkStatus();
}

absl::Status Draft::Discard() {
  LARDER_RETURN_IF_ERROR(Blame(CheckOpen(), uri_, generation_));
  if (tables_ != nullptr) tables_->Close();
  return Blame(std::exchange(writer_, nullptr)->Erase(generation_), uri_, generation_);
}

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
      auto driver = backend.open(uri.substr(prefix.size()), options);
      LARDER_RETURN_IF_ERROR(Annotate(driver.status(), uri));
      return Store(std::string(uri), *std::move(driver));
    }
  }
  return absl::InvalidArgumentError(
      absl::StrCat("'", uri, "' is no store; the kinds are: ", absl::StrJoin(prefixes, " ")));
}

absl::StatusOr<std::vector<Generation>> Store::List() const {
  const auto manifests = driver_->ReadManifests();
  LARDER_RETURN_IF_ERROR(Annotate(manifests.status(), uri_));
  std::vector<Generation> generations;
  for (const StoreDriver::Manifest& manifest : *manifests) generations.push_back(Decode(manifest));
  std::ranges::sort(generations, {},
                    [](const Generation& each) { return std::tie(each.spec.space, each.number); });
  return generations;
}

absl::StatusOr<Generation> Store::Get(std::string_view space, int64_t number) const {
  LARDER_ASSIGN_OR_RETURN(std::vector<Generation> generations, List());
  for (Generation& generation : generations) {
    if (generation.spec.space == space && generation.number == number) return std::move(generation);
  }
  return absl::NotFoundError(absl::StrCat(uri_, ": there is no generation ", space, "/", number));
}

absl::StatusOr<std::vector<Generation>> Store::Find(std::string_view space,
                                                    std::string_view fingerprint) const {
  LARDER_ASSIGN_OR_RETURN(std::vector<Generation> generations, List());
  std::ranges::reverse(generations);
  std::vector<Generation> found;
  std::string hint;
  for (Generation& generation : generations) {
    const bool here = generation.spec.space == space;
    if (here && found.empty()) LARDER_RETURN_IF_ERROR(Blame(generation.damage, uri_, generation));
    if (!generation.damage.ok() || generation.spec.fingerprint != fingerprint) continue;
    if (here && generation.published) {
      found.push_back(std::move(generation));
    } else if (hint.empty()) {
      hint = absl::StrCat(" (", generation.name(),
                          here ? " is unfinished)" : " is in another namespace)");
    }
  }
  if (!found.empty()) return found;
  return absl::NotFoundError(absl::StrCat(uri_, ": no generation in namespace '", space,
                                          "' belongs to these weights", hint));
}

absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> Store::OpenTables(
    const Generation& generation) const {
  LARDER_RETURN_IF_ERROR(Blame(generation.damage, uri_, generation));
  if (!generation.published) {
    return Blame(absl::FailedPreconditionError("it is unfinished"), uri_, generation);
  }
  LARDER_ASSIGN_OR_RETURN(auto tables, Blame(driver_->OpenTables(generation), uri_, generation));
  const std::string place = absl::StrCat(uri_, ": generation ", generation.name());
  for (auto& table : tables) table = std::make_shared<PublishedRows>(std::move(table), place);
  return tables;
}

absl::StatusOr<std::unique_ptr<NamespaceWriter>> Store::Lock(std::string_view space) const {
  LARDER_RETURN_IF_ERROR(Annotate(ValidateNamespace(space), uri_));
  auto writer = driver_->Lock(space);
  LARDER_RETURN_IF_ERROR(
      Annotate(writer.status(), absl::StrCat(uri_, ": namespace '", space, "'")));
  return writer;
}

absl::StatusOr<Draft> Store::Begin(GenerationSpec spec) const {
  LARDER_RETURN_IF_ERROR(Annotate(spec.Validate(), uri_));
  LARDER_ASSIGN_OR_RETURN(auto writer, Lock(spec.space));
  std::random_device entropy;
  Generation generation{.spec = std::move(spec),
                        .stamp = uint64_t{entropy()} << 32 | entropy(),
                        .created_unix_seconds = std::time(nullptr)};
  LARDER_RETURN_IF_ERROR(Annotate(writer->Plan(generation), uri_));
  LARDER_RETURN_IF_ERROR(Blame(writer->PutManifest(generation), uri_, generation));
  auto tables = writer->OpenDraft(generation, /*fresh=*/true);
  Draft draft(uri_, std::move(writer), generation);
  if (!tables.ok()) {
    draft.Discard().IgnoreError();
    return Blame(tables.status(), uri_, generation);
  }
  draft.tables_ = *std::move(tables);
  return draft;
}

absl::StatusOr<Draft> Store::Resume(std::string_view space, int64_t number) const {
  LARDER_ASSIGN_OR_RETURN(auto writer, Lock(space));
  LARDER_ASSIGN_OR_RETURN(const Generation generation, Get(space, number));
  LARDER_RETURN_IF_ERROR(Blame(generation.damage, uri_, generation));
  if (generation.published) {
    return Blame(absl::FailedPreconditionError("it is published, and never changes"), uri_,
                 generation);
  }
  LARDER_ASSIGN_OR_RETURN(auto tables,
                          Blame(writer->OpenDraft(generation, /*fresh=*/false), uri_, generation));
  Draft draft(uri_, std::move(writer), generation);
  draft.tables_ = std::move(tables);
  return draft;
}

absl::Status Store::Drop(std::string_view space, int64_t number) const {
  LARDER_RETURN_IF_ERROR(Get(space, number).status());  // A mistyped namespace is not to be made.
  LARDER_ASSIGN_OR_RETURN(const auto writer, Lock(space));
  LARDER_ASSIGN_OR_RETURN(const Generation generation, Get(space, number));
  // Only a later version knows all that belongs to one of its generations.
  if (absl::IsFailedPrecondition(generation.damage))
    return Blame(generation.damage, uri_, generation);
  return Blame(writer->Erase(generation), uri_, generation);
}

}  // namespace larder::ps
