#include "flow/model/table_stores.h"

#include <sys/stat.h>

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "cache/compile/compile_cache.h"
#include "flow/model/fingerprint.h"
#include "flow/model/weights.h"
#include "ps/store/file_store.h"
#include "ps/store/memory_store.h"
#include "ps/store/store.h"

namespace larder {
namespace {

ps::TableSchema SchemaOf(const program::Table& table) {
  return {.name = table.name(),
          .rows = table.rows(),
          .width = table.width(),
          .type = static_cast<DType>(table.type())};
}

// A fingerprint only samples the tables, so a match needs one more proof.
absl::StatusOr<ps::Generation> FindOwnGeneration(const graph::OnnxModel& model,
                                                 const RuntimeOptions& runtime,
                                                 const LoadOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const std::string fingerprint, FingerprintOf(model));
  LARDER_ASSIGN_OR_RETURN(
      std::vector<ps::Generation> candidates,
      runtime.store->Find(
          options.store_namespace.empty() ? ps::kDefaultNamespace : options.store_namespace,
          fingerprint));
  const auto newest_with = [&](const char* note, const std::string& value) {
    return std::ranges::find_if(candidates, [&](ps::Generation& candidate) {
      const auto found = candidate.spec.notes.find(note);
      return !value.empty() && found != candidate.spec.notes.end() && found->second == value;
    });
  };
  std::string digest;
  if (const auto same_files = newest_with(kFileStampNote, FileStampOf(model));
      same_files != candidates.end() && same_files->spec.notes.contains(kDigestNote)) {
    digest = same_files->spec.notes.at(kDigestNote);
  } else {
    LARDER_ASSIGN_OR_RETURN(digest, RememberedDigestOf(model, runtime, options));
  }
  if (const auto own = newest_with(kDigestNote, digest); own != candidates.end()) return *own;
  return absl::NotFoundError(absl::StrCat(runtime.store->uri(), ": generation ",
                                          candidates.front().name(),
                                          " belongs to weights that differ in places"));
}

absl::StatusOr<ps::Generation> ChooseGeneration(const graph::OnnxModel& model,
                                                const RuntimeOptions& runtime,
                                                const LoadOptions& options) {
  if (options.generation != 0)
    return runtime.store->Get(
        options.store_namespace.empty() ? ps::kDefaultNamespace : options.store_namespace,
        options.generation);
  absl::StatusOr<ps::Generation> own = FindOwnGeneration(model, runtime, options);
  if (!absl::IsNotFound(own.status())) return own;
  return absl::NotFoundError(
      absl::StrCat(own.status().message(), "; import the model's tables, or name a generation"));
}

absl::StatusOr<std::shared_ptr<ps::RowStore>> PickTable(
    const ps::TableSchema& wanted, absl::Span<const std::shared_ptr<ps::RowStore>> stored) {
  for (const std::shared_ptr<ps::RowStore>& table : stored) {
    if (table->schema() == wanted) return table;
    if (table->schema().name != wanted.name) continue;
    return absl::FailedPreconditionError(absl::StrCat("it has table ", table->schema().ToString(),
                                                      ", and the model needs ", wanted.ToString()));
  }
  return absl::FailedPreconditionError(absl::StrCat("it has no table '", wanted.name, "'"));
}

}  // namespace

absl::StatusOr<std::string> RememberedDigestOf(const graph::OnnxModel& model,
                                               const RuntimeOptions& runtime,
                                               const LoadOptions& options) {
  if (!options.weights.empty()) return DigestOf(model);
  CompileKey key;
  for (const auto& file : model.files) {
    struct stat about{};
    if (fstat(file->fd(), &about) != 0) return FileErrorFromErrno(file->path(), "examine");
    // Unlike the time of modification, that of the last change cannot be set.
    key.AddBytes("weight files",
                 absl::StrCat(about.st_dev, " ", about.st_ino, " ", about.st_size, " ",
                              about.st_ctim.tv_sec, " ", about.st_ctim.tv_nsec));
  }
  const auto digest = [&]() -> absl::StatusOr<Sections> {
    LARDER_ASSIGN_OR_RETURN(std::string value, DigestOf(model));
    return Sections{{kDigestNote, std::move(value)}};
  };
  const CompileCache cache({.folder = runtime.cache_dir, .warn = runtime.warn});
  LARDER_ASSIGN_OR_RETURN(
      CompileResult result,
      cache.GetOrCompile(key, digest, {.label = "the digest of " + model.files.front()->path()}));
  return result.sections[kDigestNote];
}

absl::StatusOr<std::shared_ptr<ps::RowStore>> OpenOwnTable(const program::Table& table,
                                                           const graph::OnnxModel& model,
                                                           bool direct_io) {
  const ps::TableSchema schema = SchemaOf(table);
  LARDER_ASSIGN_OR_RETURN(const graph::Weight* weight,
                          FindWeight(model, schema.name, schema.type, {schema.rows, schema.width}));
  if (weight->file == nullptr) {
    return ps::OpenMemoryStore(schema, {weight->bytes, weight->bytes->data()});
  }
  return ps::OpenFileStore(schema, weight->file, weight->offset, {.direct_io = direct_io});
}

absl::StatusOr<TableStores> OpenTableStores(const Engine& engine, const program::Program& program,
                                            const graph::OnnxModel& model,
                                            const LoadOptions& options) {
  const RuntimeOptions& runtime = engine.options();
  if (runtime.store == nullptr && options.generation != 0)
    return absl::InvalidArgumentError("a generation is named, but no store");
  const bool from_store =
      runtime.store != nullptr && std::ranges::any_of(program.tables(), IsStorable);
  std::vector<std::shared_ptr<ps::RowStore>> stored;
  std::string place;
  TableStores result;
  if (from_store) {
    LARDER_ASSIGN_OR_RETURN(const ps::Generation generation,
                            ChooseGeneration(model, runtime, options));
    LARDER_ASSIGN_OR_RETURN(stored, runtime.store->OpenTables(generation));
    place = absl::StrCat(runtime.store->uri(), ": generation ", generation.name());
    result.generation = generation;
  }
  for (const program::Table& table : program.tables()) {
    if (from_store && IsStorable(table) && !options.weights.contains(table.name())) {
      const auto picked = PickTable(SchemaOf(table), stored);
      LARDER_RETURN_IF_ERROR(Annotate(picked.status(), place));
      result.stores.push_back(*picked);
    } else {
      LARDER_ASSIGN_OR_RETURN(result.stores.emplace_back(),
                              OpenOwnTable(table, model, runtime.direct_io));
    }
  }
  return result;
}

}  // namespace larder
