#include "flow/model/train/tables/publisher.h"

#include <algorithm>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/file.h"
#include "base/path.h"
#include "base/sha256.h"
#include "base/status.h"
#include "flow/model/config/store_uri.h"
#include "flow/model/tables/ownership.h"
#include "flow/model/train/tables/expired_ids.h"
#include "flow/model/train/tables/stuck_at_zero.h"
#include "ps/store/history.h"

namespace larder::train {
namespace {

// A note that identifies one result of training: its parent, weights and rows. Later generations
// inherit the note.
constexpr char kResultNote[] = "training.result";
// A note that identifies one run over one parent generation. Later generations inherit it too.
constexpr char kRunNote[] = "training.run";

std::string RunNoteOf(const RowOrigin& origin, const std::string& checkpoint_folder) {
  return Sha256Of(absl::StrCat(origin.generation.stamp, ":", checkpoint_folder)).Hex();
}

// Adds advice to the store's refusal: the run's checkpoint is kept, and a new run needs a new
// folder.
absl::Status WithAdvice(const absl::Status& status) {
  if (!absl::IsFailedPrecondition(status)) return status;
  return absl::FailedPreconditionError(absl::StrCat(
      status.message(), "; the checkpoint is kept, and a new run needs another --output"));
}

// Returns the generation that published `result` and its descendants, as far as the store still
// lists them.
absl::StatusOr<std::vector<ps::Generation>> GenerationsWith(const RowOrigin& origin,
                                                            std::string_view result) {
  LARDER_ASSIGN_OR_RETURN(auto all, origin.store->List(origin.store_namespace));
  std::erase_if(all, [&](const ps::Generation& each) {
    return !each.published || each.spec.Note(kResultNote) != result;
  });
  return all;
}

bool SharePlace(const RowOrigin& a, const RowOrigin& b) {
  return a.store->uri() == b.store->uri() && a.store_namespace == b.store_namespace;
}

// A config's relative paths start from the config's own folder, and the trained model is in another
// folder.
void MakeAbsolute(StorePlace& place) {
  std::error_code ignored;
  place.store = ResolveStoreUri(place.store, std::filesystem::current_path(ignored));
}

absl::Status CheckNothingIsLost(absl::Span<const BaseTable> tables) {
  for (const BaseTable& table : tables) {
    if (!table.trains || !table.bound.config.IsPlaceholder()) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("table '", table.name, "' is a placeholder, so the model's file cannot take ",
                     "its trained rows; publish them (--publish), or leave it out (--trainable=-",
                     table.name, ")"));
  }
  return absl::OkStatus();
}

absl::Status CheckHasOwnStoredTable(const BaseTable& table, absl::Span<const BaseTable> tables) {
  const std::string& stored = table.bound.config.StoredName();
  for (const BaseTable& other : tables) {
    if (&other == &table || other.bound.origin != table.bound.origin ||
        other.bound.config.StoredName() != stored) {
      continue;
    }
    return absl::InvalidArgumentError(
        absl::StrCat("tables '", table.name, "' and '", other.name,
                     "' train apart, and cannot both be published as '", stored, "'"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Publisher> Publisher::Create(const Engine& engine, TableBinding& binding,
                                            absl::Span<const BaseTable> tables,
                                            absl::Span<const WeightReport> weights,
                                            const TrainerOptions& options) {
  Publisher publisher(engine);
  for (const RowOrigin& origin : binding.origins())
    publisher.generations_.push_back(
        {origin.store->uri(), origin.store_namespace, origin.generation.id()});
  if (options.publish) {
    const int64_t stored = std::ranges::count_if(
        tables, [](const BaseTable& table) { return table.trains && table.is_in_store(); });
    if (stored == 0) {
      return absl::InvalidArgumentError(
          "there is nothing to publish, as no table that trains comes from a store");
    }
    const bool only_rows_train = std::ranges::count_if(weights, &WeightReport::trains) == stored;
    for (size_t i = 0; i < binding.origins().size(); ++i)
      LARDER_RETURN_IF_ERROR(
          publisher.AddPublication(i, binding, tables, weights, only_rows_train));
  } else {
    LARDER_RETURN_IF_ERROR(CheckNothingIsLost(tables));
  }
  for (const Publication& publication : publisher.publications_) {
    // Refuses a new run from a named generation that is already out of date. That mistake would
    // otherwise show only after training, unless the later updates happened to change other rows.
    if (!options.resumed_generations.empty() || publication.origin.named == 0) continue;
    if (publication.owners == Publication::Owners::kResult) continue;
    LARDER_ASSIGN_OR_RETURN(ps::UpdateSpec spec, publisher.EmptyUpdateOf(publication));
    spec.rebase = false;
    LARDER_RETURN_IF_ERROR(ps::CheckCanUpdate(*publication.origin.store, spec));
  }
  if (binding.config() != ModelConfig())
    publisher.config_ = publisher.ConfigOfResult(binding, tables, options.load);
  return publisher;
}

std::set<std::string> Publisher::TableNames() const {
  std::set<std::string> names;
  for (const Publication& publication : publications_) {
    for (const BaseTable& table : publication.tables) names.insert(table.name);
    for (const ps::TableSchema& table : publication.dense_tables) names.insert(table.name);
  }
  if (!config_.has_value()) return names;
  for (const TableConfig& table : config_->tables) names.insert(table.name);
  return names;
}

void Publisher::SetCheckpointFolder(const std::string& folder) {
  checkpoint_folder_ = RealPath(folder).value_or(folder);
}

absl::Status Publisher::CheckCanTrainOn() const {
  for (const Publication& publication : publications_) {
    LARDER_RETURN_IF_ERROR(CheckLastChildIsKept(publication));
    LARDER_ASSIGN_OR_RETURN(const ps::UpdateSpec spec, EmptyUpdateOf(publication));
    if (spec.rebase)
      LARDER_RETURN_IF_ERROR(WithAdvice(ps::CheckCanUpdate(*publication.origin.store, spec)));
  }
  return absl::OkStatus();
}

absl::Status Publisher::AddPublication(size_t index, TableBinding& binding,
                                       absl::Span<const BaseTable> tables,
                                       absl::Span<const WeightReport> weights,
                                       bool only_rows_train) {
  Publication publication{.index = index, .origin = binding.origins()[index]};
  for (const BaseTable& table : tables) {
    if (!table.trains || std::cmp_not_equal(table.bound.origin, index)) continue;
    LARDER_RETURN_IF_ERROR(CheckHasOwnStoredTable(table, tables));
    publication.tables.push_back(table);
  }
  if (publication.tables.empty()) return absl::OkStatus();
  for (const ps::TableSchema& stored : publication.origin.generation.spec.tables) {
    const auto* const weight = std::ranges::find(weights, stored.name, &WeightReport::name);
    if (binding.unstored_tables().contains(stored.name) && weight != weights.end() &&
        weight->trains())
      publication.dense_tables.push_back(stored);
  }
  for (const Publication& other : publications_) {
    if (!SharePlace(other.origin, publication.origin)) continue;
    return absl::InvalidArgumentError(absl::StrCat("tables of two generations in namespace '",
                                                   other.origin.store_namespace,
                                                   "' train, and an update has one parent"));
  }
  if (only_rows_train) {
    LARDER_ASSIGN_OR_RETURN(const Ownership::Verdict verdict,
                            binding.ownership().Of(publication.origin.generation));
    if (verdict == Ownership::Verdict::kOwn) {
      publication.owners = Publication::Owners::kParentsAndResult;
    } else if (verdict == Ownership::Verdict::kUnowned && !publication.origin.has_own_tables) {
      publication.owners = Publication::Owners::kNone;
    } else {
      publication.owners = Publication::Owners::kSourceAndResult;
      LARDER_ASSIGN_OR_RETURN(source_,
                              IdentifyModel(binding.ownership().weights().files.front()->path()));
    }
  }
  publications_.push_back(std::move(publication));
  return absl::OkStatus();
}

ModelConfig Publisher::ConfigOfResult(TableBinding& binding, absl::Span<const BaseTable> tables,
                                      const LoadOptions& load) const {
  ModelConfig config = binding.config();
  // If the child is dropped, the trained dense weights must not fall back on the untrained rows.
  config.own_rows_only |=
      std::ranges::count(publications_, Publication::Owners::kResult, &Publication::owners) > 0;
  bool uses_store = false;
  for (const BaseTable& table : tables) {
    if (!table.is_in_store()) continue;
    const TableConfig& given = table.bound.config;
    const RowOrigin& origin = binding.origins()[table.bound.origin];
    StorePlace place;  // Stays empty if the trained model's file holds the table.
    if (publishes() || given.IsPlaceholder()) {
      uses_store = true;
      // The trained model finds its own child, or an unowned generation, by itself. The config must
      // name any other generation.
      const auto publication = std::ranges::find_if(
          publications_, [&](const Publication& each) { return SharePlace(each.origin, origin); });
      const bool is_found = publication != publications_.end()
                                ? std::cmp_equal(publication->index, table.bound.origin)
                                : origin.named == 0 && !config.own_rows_only &&
                                      origin.generation.spec.fingerprint.empty();
      place = {given.place.store, given.place.store_namespace,
               is_found ? 0 : origin.generation.number};
    }
    const auto entry = std::ranges::find(config.tables, given.name, &TableConfig::name);
    if (entry != config.tables.end()) {
      // In a model with placeholders, any other table is read from the store only if its entry
      // names a place.
      if (publishes() && !given.IsPlaceholder() && given.place != StorePlace())
        place.store_namespace = origin.store_namespace;
      entry->place = place;
      MakeAbsolute(entry->place);
    } else if (place != StorePlace()) {
      config.tables.push_back({.name = given.name, .place = place});
    }
  }
  const std::shared_ptr<const ps::Store>& store = engine_->options().store;
  if (store != nullptr) config.place.store = store->uri();
  if (!load.store_namespace.empty()) config.place.store_namespace = load.store_namespace;
  config.place.generation = 0;
  MakeAbsolute(config.place);
  if (!uses_store) config.place = {};
  return config;
}

absl::StatusOr<ps::UpdateSpec> Publisher::EmptyUpdateOf(const Publication& publication) const {
  const RowOrigin& origin = publication.origin;
  const ps::Generation& parent = origin.generation;
  ps::UpdateSpec spec{.store_namespace = origin.store_namespace, .parent = parent.number};
  spec.check_parent = [stamp = parent.stamp](const ps::Generation& found) {
    return found.stamp == stamp
               ? absl::OkStatus()
               : absl::NotFoundError("the generation that training started from is gone");
  };
  if (publication.owners == Publication::Owners::kSourceAndResult) {
    spec.fingerprint = source_.fingerprint;
    spec.notes = source_.notes;
  }
  // A user who names the generation that new weights train from wants exactly that generation's
  // rows. The child belongs only to the new weights, so it replaces nothing and needs no rebase.
  spec.rebase = publication.owners != Publication::Owners::kResult || origin.named == 0;
  LARDER_ASSIGN_OR_RETURN(const auto all, origin.store->List(origin.store_namespace));
  const std::string run = RunNoteOf(origin, checkpoint_folder_);
  for (const ps::Generation& each : all) {
    if (each.published && each.spec.Note(kRunNote) == run && ps::BaseOf(each) == parent.number)
      spec.earlier_versions.push_back(each.number);
  }
  return spec;
}

absl::StatusOr<ps::UpdateSpec> Publisher::UpdateOf(const Publication& publication,
                                                   const ChangedRecords& changes,
                                                   const WeightsIdentity& result) const {
  const ps::Generation& parent = publication.origin.generation;
  LARDER_ASSIGN_OR_RETURN(ps::UpdateSpec spec, EmptyUpdateOf(publication));
  if (publication.owners == Publication::Owners::kResult) {
    spec.fingerprint = result.fingerprint;
    spec.notes = result.notes;
    spec.notes[ps::kOwnRowsOnlyNote] = "true";
  } else if (publication.owners != Publication::Owners::kNone) {
    AddOwner(result.fingerprint, result.notes.at(ps::kWeightsDigestNote), spec.notes);
  }
  Sha256 hash;
  hash.Update(absl::StrCat(parent.stamp, ":", result.notes.at(ps::kWeightsDigestNote)));
  // Each table's name in the model, and its name and layout in the store.
  std::vector<std::pair<std::string, ps::TableSchema>> tables;
  for (const BaseTable& table : publication.tables) {
    tables.emplace_back(table.name, table.bound.rows->schema()).second.name =
        table.bound.config.StoredName();
  }
  for (const ps::TableSchema& table : publication.dense_tables)
    tables.emplace_back(table.name, table);
  for (const auto& [name, stored] : tables) {
    ps::TableChanges& update = spec.tables.emplace_back();
    update.table = stored.name;
    update.upserts = [records = changes.at(name).changed, type = stored.type](
                         ps::RowStore::Visit visit) { return ScanRows(*records, type, visit); };
    const size_t row_size = stored.row_size();
    LARDER_RETURN_IF_ERROR(update.upserts([&](absl::Span<const ps::RowRef> block) {
      update.expected_ids += std::ssize(block);
      for (const ps::RowRef& row : block) {
        hash.Update({reinterpret_cast<const char*>(&row.id), sizeof(row.id)});
        hash.Update({reinterpret_cast<const char*>(row.data), row_size});
      }
      return absl::OkStatus();
    }));
    hash.Update(absl::StrCat(update.table, ":", update.expected_ids, ";"));
  }
  for (size_t i = 0; i < publication.tables.size(); ++i) {
    const BaseTable& table = publication.tables[i];
    const std::shared_ptr<ps::RowStore>& remaining = changes.at(table.name).remaining;
    if (remaining == nullptr) continue;
    // The upserts decide which ids are deleted, so the digest needs only the number of those ids.
    LARDER_ASSIGN_OR_RETURN(const int64_t expired,
                            AddDeletes(publication, spec, table, remaining, spec.tables[i]));
    hash.Update(absl::StrCat(spec.tables[i].table, ":expired:", expired, ";"));
  }
  spec.notes[kResultNote] = hash.Digest().Hex();
  spec.notes[kRunNote] = RunNoteOf(publication.origin, checkpoint_folder_);
  return spec;
}

absl::StatusOr<int64_t> Publisher::AddDeletes(const Publication& publication,
                                              const ps::UpdateSpec& spec, const BaseTable& table,
                                              std::shared_ptr<ps::RowStore> remaining,
                                              ps::TableChanges& update) {
  const RowOrigin& origin = publication.origin;
  // The child goes on top of the run's last result, whose new rows may have expired since.
  std::optional<ps::Generation> earlier;
  size_t position = 0;
  if (spec.rebase && !spec.earlier_versions.empty()) {
    LARDER_ASSIGN_OR_RETURN(earlier, origin.store->Get(origin.store_namespace,
                                                       std::ranges::max(spec.earlier_versions)));
    LARDER_ASSIGN_OR_RETURN(position, PositionOf(update.table, *earlier));
  }
  int64_t expired = 0;
  LARDER_RETURN_IF_ERROR(
      ScanExpiredBaseIds(*table.bound.rows, *remaining, [&](absl::Span<const int64_t> ids) {
        expired += std::ssize(ids);
        return absl::OkStatus();
      }));
  update.expected_ids += expired;
  update.deletes = [store = origin.store, base = table.bound.rows, remaining = std::move(remaining),
                    earlier, position](ps::TableChanges::VisitIds visit) {
    LARDER_RETURN_IF_ERROR(ScanExpiredBaseIds(*base, *remaining, visit));
    return earlier.has_value()
               ? ScanExpiredAddedIds(*store, *earlier, position, *base, *remaining, visit)
               : absl::OkStatus();
  };
  return expired;
}

std::string Publisher::ReceiptPath(const Publication& publication) const {
  return absl::StrCat(checkpoint_folder_, "/published-", publication.index);
}

absl::Status Publisher::CheckLastChildIsKept(const Publication& publication) const {
  const absl::StatusOr<std::string> result = ReadFile(ReceiptPath(publication));
  if (absl::IsNotFound(result.status())) return absl::OkStatus();
  LARDER_RETURN_IF_ERROR(result.status());
  LARDER_ASSIGN_OR_RETURN(const auto with_result, GenerationsWith(publication.origin, *result));
  if (!with_result.empty()) return absl::OkStatus();
  return WithAdvice(absl::FailedPreconditionError(
      absl::StrCat(publication.origin.store->uri(),
                   ": the generation that this run published was dropped; remove ",
                   ReceiptPath(publication), " to publish its rows again")));
}

absl::StatusOr<ps::Generation> Publisher::PublishOnce(const Publication& publication,
                                                      const ps::UpdateSpec& spec) const {
  const RowOrigin& origin = publication.origin;
  LARDER_ASSIGN_OR_RETURN(const auto with_result,
                          GenerationsWith(origin, spec.notes.at(kResultNote)));
  for (const ps::Generation& each : with_result) {
    LARDER_ASSIGN_OR_RETURN(const bool is_rolled_back, ps::IsRolledBack(*origin.store, each));
    if (!is_rolled_back) return each;
  }
  if (!with_result.empty()) {
    return WithAdvice(absl::FailedPreconditionError(
        absl::StrCat(origin.Describe(with_result.front()),
                     " has this run's rows, and was rolled back; pin it to take them")));
  }
  LARDER_RETURN_IF_ERROR(CheckLastChildIsKept(publication));
  absl::StatusOr<ps::Generation> child = ps::Update(*origin.store, spec);
  LARDER_RETURN_IF_ERROR(WithAdvice(child.status()));
  return child;
}

absl::Status Publisher::Publish(ChangedRecords changes, const graph::OnnxModel& trained,
                                const WeightsIdentity& result) {
  // A single zero row may just be that of an id which the model masks.
  constexpr int64_t kLeastStuckRows = 2;
  for (const Publication& publication : publications_) {
    for (const BaseTable& table : publication.tables)
      LARDER_RETURN_IF_ERROR(CheckNotStuckAtZero(*changes.at(table.name).changed, kLeastStuckRows));
  }
  for (const Publication& publication : publications_) {
    for (const ps::TableSchema& table : publication.dense_tables) {
      LARDER_ASSIGN_OR_RETURN(changes[table.name].changed,
                              OpenOwnTable(table.name, trained, /*direct_io=*/false));
      if (!CanConvert(changes[table.name].changed->schema(), table)) {
        return absl::FailedPreconditionError(absl::StrCat("the store's table ", table.ToString(),
                                                          " does not fit the trained weight"));
      }
    }
    LARDER_ASSIGN_OR_RETURN(const ps::UpdateSpec spec, UpdateOf(publication, changes, result));
    int64_t rows = 0;
    for (const ps::TableChanges& table : spec.tables) rows += table.expected_ids;
    LARDER_ASSIGN_OR_RETURN(const ps::Generation child, PublishOnce(publication, spec));
    LARDER_RETURN_IF_ERROR(
        WriteFileAtomically(ReceiptPath(publication), spec.notes.at(kResultNote)));
    generations_[publication.index].child = child.number;
    generations_[publication.index].changed_rows = rows;
  }
  return absl::OkStatus();
}

}  // namespace larder::train
