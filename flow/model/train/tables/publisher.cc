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
#include "ps/store/history.h"

namespace larder::train {
namespace {

// Tells one result of training from all others. Later generations inherit it.
constexpr char kResultNote[] = "training.result";
// Tells one run over one parent from all others. It is inherited too.
constexpr char kRunNote[] = "training.run";

std::string RunNoteOf(const RowOrigin& origin, const std::string& checkpoint_folder) {
  return Sha256Of(absl::StrCat(origin.generation.stamp, ":", checkpoint_folder)).Hex();
}

// Adds what the store cannot know: that nothing of the run is lost, and how to start another.
absl::Status WithAdvice(const absl::Status& status) {
  if (!absl::IsFailedPrecondition(status)) return status;
  return absl::FailedPreconditionError(absl::StrCat(
      status.message(), "; the checkpoint is kept, and a new run needs another --output"));
}

// The child that published the result, and its descendants, as far as they are listed.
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

// A config's relative paths start from its own folder, and the result lies in another.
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
      LARDER_RETURN_IF_ERROR(publisher.AddBranch(i, binding, tables, only_rows_train));
  } else {
    LARDER_RETURN_IF_ERROR(CheckNothingIsLost(tables));
  }
  for (const Branch& branch : publisher.branches_) {
    // A new run from a generation that is named, and already out of date, is a mistake. It would
    // show only after the training, unless the updates since happen to have changed other rows.
    if (!options.resumed_generations.empty() || branch.origin.named == 0) continue;
    if (branch.owners == Branch::Owners::kResult) continue;
    LARDER_ASSIGN_OR_RETURN(ps::UpdateSpec spec, publisher.EmptyUpdateOf(branch));
    spec.rebase = false;
    LARDER_RETURN_IF_ERROR(ps::CheckCanUpdate(*branch.origin.store, spec));
  }
  if (binding.config() != ModelConfig())
    publisher.config_ = publisher.ConfigOfResult(binding, tables, options.load);
  return publisher;
}

void Publisher::SetCheckpointFolder(const std::string& folder) {
  checkpoint_folder_ = RealPath(folder).value_or(folder);
}

absl::Status Publisher::CheckCanTrainOn() const {
  for (const Branch& branch : branches_) {
    LARDER_RETURN_IF_ERROR(CheckLastChildIsKept(branch));
    LARDER_ASSIGN_OR_RETURN(const ps::UpdateSpec spec, EmptyUpdateOf(branch));
    if (spec.rebase)
      LARDER_RETURN_IF_ERROR(WithAdvice(ps::CheckCanUpdate(*branch.origin.store, spec)));
  }
  return absl::OkStatus();
}

absl::Status Publisher::AddBranch(size_t index, TableBinding& binding,
                                  absl::Span<const BaseTable> tables, bool only_rows_train) {
  Branch branch{.index = index, .origin = binding.origins()[index]};
  for (const BaseTable& table : tables) {
    if (!table.trains || std::cmp_not_equal(table.bound.origin, index)) continue;
    LARDER_RETURN_IF_ERROR(CheckHasOwnStoredTable(table, tables));
    branch.tables.push_back(table);
  }
  if (branch.tables.empty()) return absl::OkStatus();
  for (const Branch& other : branches_) {
    if (!SharePlace(other.origin, branch.origin)) continue;
    return absl::InvalidArgumentError(absl::StrCat("tables of two generations in namespace '",
                                                   other.origin.store_namespace,
                                                   "' train, and an update has one parent"));
  }
  if (only_rows_train) {
    LARDER_ASSIGN_OR_RETURN(const Ownership::Verdict verdict,
                            binding.ownership().Of(branch.origin.generation));
    if (verdict == Ownership::Verdict::kOwn) {
      branch.owners = Branch::Owners::kParentsAndResult;
    } else if (verdict == Ownership::Verdict::kNobodys && !branch.origin.has_own_tables) {
      branch.owners = Branch::Owners::kNone;
    } else {
      branch.owners = Branch::Owners::kSourceAndResult;
      LARDER_ASSIGN_OR_RETURN(source_,
                              IdentifyModel(binding.ownership().weights().files.front()->path()));
    }
  }
  branches_.push_back(std::move(branch));
  return absl::OkStatus();
}

ModelConfig Publisher::ConfigOfResult(TableBinding& binding, absl::Span<const BaseTable> tables,
                                      const LoadOptions& load) const {
  ModelConfig config = binding.config();
  // Trained dense weights must not fall back on the rows from before, if their child is dropped.
  config.own_rows_only |=
      std::ranges::count(branches_, Branch::Owners::kResult, &Branch::owners) > 0;
  bool uses_store = false;
  for (const BaseTable& table : tables) {
    if (!table.is_in_store()) continue;
    const TableConfig& given = table.bound.config;
    const RowOrigin& origin = binding.origins()[table.bound.origin];
    StorePlace place;  // Unless it is published, the result has its own copy of the model's table.
    if (publishes() || given.IsPlaceholder()) {
      uses_store = true;
      // The result finds a child, which is its own, and what belongs to no weights. Any other
      // generation has to be named.
      const auto branch = std::ranges::find_if(
          branches_, [&](const Branch& each) { return SharePlace(each.origin, origin); });
      const bool is_found = branch != branches_.end()
                                ? std::cmp_equal(branch->index, table.bound.origin)
                                : origin.named == 0 && !config.own_rows_only &&
                                      origin.generation.spec.fingerprint.empty();
      place = {given.place.store, given.place.store_namespace,
               is_found ? 0 : origin.generation.number};
    }
    const auto entry = std::ranges::find(config.tables, given.name, &TableConfig::name);
    if (entry != config.tables.end()) {
      // With placeholders, only a place of its own keeps one of the model's tables in the store.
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

absl::StatusOr<ps::UpdateSpec> Publisher::EmptyUpdateOf(const Branch& branch) const {
  const RowOrigin& origin = branch.origin;
  const ps::Generation& parent = origin.generation;
  ps::UpdateSpec spec{.store_namespace = origin.store_namespace, .parent = parent.number};
  spec.check_parent = [stamp = parent.stamp](const ps::Generation& found) {
    return found.stamp == stamp
               ? absl::OkStatus()
               : absl::NotFoundError("the generation that training started from is gone");
  };
  if (branch.owners == Branch::Owners::kSourceAndResult) {
    spec.fingerprint = source_.fingerprint;
    spec.notes = source_.notes;
  }
  // Whoever names the generation that new weights start from wants exactly its rows, and their
  // child replaces nothing.
  spec.rebase = branch.owners != Branch::Owners::kResult || origin.named == 0;
  LARDER_ASSIGN_OR_RETURN(const auto all, origin.store->List(origin.store_namespace));
  const std::string run = RunNoteOf(origin, checkpoint_folder_);
  for (const ps::Generation& each : all) {
    if (each.spec.Note(kRunNote) == run && ps::BaseOf(each) == parent.number)
      spec.earlier_versions.push_back(each.number);
  }
  return spec;
}

absl::StatusOr<ps::UpdateSpec> Publisher::UpdateOf(const Branch& branch,
                                                   const ChangedRecords& changes,
                                                   const WeightsIdentity& result) const {
  const ps::Generation& parent = branch.origin.generation;
  LARDER_ASSIGN_OR_RETURN(ps::UpdateSpec spec, EmptyUpdateOf(branch));
  if (branch.owners == Branch::Owners::kResult) {
    spec.fingerprint = result.fingerprint;
    spec.notes = result.notes;
    spec.notes[ps::kOwnRowsOnlyNote] = "true";
  } else if (branch.owners != Branch::Owners::kNone) {
    AddOwner(result.fingerprint, result.notes.at(ps::kWeightsDigestNote), spec.notes);
  }
  Sha256 hash;
  hash.Update(absl::StrCat(parent.stamp, ":", result.notes.at(ps::kWeightsDigestNote)));
  for (const BaseTable& table : branch.tables) {
    ps::TableChanges& update = spec.tables.emplace_back();
    update.table = table.bound.config.StoredName();
    update.upserts = [records = changes.at(table.name), type = table.stored_type()](
                         ps::RowStore::Visit visit) { return ScanRows(*records, type, visit); };
    const size_t row_size = table.bound.rows->schema().row_size();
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
  spec.notes[kResultNote] = hash.Digest().Hex();
  spec.notes[kRunNote] = RunNoteOf(branch.origin, checkpoint_folder_);
  return spec;
}

std::string Publisher::ReceiptPath(const Branch& branch) const {
  return absl::StrCat(checkpoint_folder_, "/published-", branch.index);
}

absl::Status Publisher::CheckLastChildIsKept(const Branch& branch) const {
  const absl::StatusOr<std::string> result = ReadFile(ReceiptPath(branch));
  if (absl::IsNotFound(result.status())) return absl::OkStatus();
  LARDER_RETURN_IF_ERROR(result.status());
  LARDER_ASSIGN_OR_RETURN(const auto carriers, GenerationsWith(branch.origin, *result));
  if (!carriers.empty()) return absl::OkStatus();
  return WithAdvice(absl::FailedPreconditionError(absl::StrCat(
      branch.origin.store->uri(), ": the generation that this run published was dropped; remove ",
      ReceiptPath(branch), " to publish its rows again")));
}

absl::StatusOr<ps::Generation> Publisher::PublishOnce(const Branch& branch,
                                                      const ps::UpdateSpec& spec) const {
  const RowOrigin& origin = branch.origin;
  LARDER_ASSIGN_OR_RETURN(const auto carriers, GenerationsWith(origin, spec.notes.at(kResultNote)));
  for (const ps::Generation& each : carriers) {
    LARDER_ASSIGN_OR_RETURN(const bool is_rolled_back, ps::IsRolledBack(*origin.store, each));
    if (!is_rolled_back) return each;
  }
  if (!carriers.empty()) {
    return WithAdvice(absl::FailedPreconditionError(
        absl::StrCat(origin.Describe(carriers.front()),
                     " has this run's rows, and was rolled back; pin it to take them")));
  }
  LARDER_RETURN_IF_ERROR(CheckLastChildIsKept(branch));
  absl::StatusOr<ps::Generation> child = ps::Update(*origin.store, spec);
  LARDER_RETURN_IF_ERROR(WithAdvice(child.status()));
  return child;
}

absl::Status Publisher::Publish(const ChangedRecords& changes, const WeightsIdentity& result) {
  for (const Branch& branch : branches_) {
    LARDER_ASSIGN_OR_RETURN(const ps::UpdateSpec spec, UpdateOf(branch, changes, result));
    int64_t rows = 0;
    for (const ps::TableChanges& table : spec.tables) rows += table.expected_ids;
    LARDER_ASSIGN_OR_RETURN(const ps::Generation child, PublishOnce(branch, spec));
    LARDER_RETURN_IF_ERROR(WriteFileAtomically(ReceiptPath(branch), spec.notes.at(kResultNote)));
    generations_[branch.index].child = child.number;
    generations_[branch.index].changed_rows = rows;
  }
  return absl::OkStatus();
}

}  // namespace larder::train
