#include "tools/ctl/store_commands.h"

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "base/file.h"
#include "base/sizes.h"
#include "base/status.h"
#include "flow/model/import_tables.h"
#include "tools/batches/npy_sink.h"
#include "tools/cli/command.h"
#include "tools/cli/progress.h"
#include "tools/cli/text_table.h"
#include "tools/cli/work_folder.h"
#include "tools/flags/store_flags.h"
#include "tools/formats/npy.h"
#include "tools/formats/text.h"

namespace larder {
namespace {

namespace fs = std::filesystem;

constexpr int kFingerprintDigitsShown = 12;

absl::StatusOr<std::shared_ptr<const ps::Store>> NamedStore(bool create = false) {
  LARDER_ASSIGN_OR_RETURN(auto store, OpenStoreFromFlags({.create = create}));
  if (store == nullptr) return absl::InvalidArgumentError("name a store with --store");
  return store;
}

std::pair<int64_t, int64_t> RowsAndBytesOf(const ps::Generation& generation) {
  std::pair<int64_t, int64_t> sums;
  for (const ps::TableSchema& table : generation.spec.tables) {
    sums.first += table.rows;
    sums.second += table.byte_size();
  }
  return sums;
}

std::string Summary(const ps::Generation& generation) {
  const auto [rows, bytes] = RowsAndBytesOf(generation);
  const size_t tables = generation.spec.tables.size();
  return absl::StrCat("generation ", generation.name(), " (", tables,
                      tables == 1 ? " table, " : " tables, ", rows, " rows, ",
                      FormatByteSize(bytes), ")");
}

void ShowStage(Progress& progress, std::string_view stage, double fraction) {
  progress.Update([&] { return absl::StrFormat("%s: %.0f%%", stage, 100 * fraction); });
}

absl::StatusOr<ps::Generation> NamedOrNewest(const ps::Store& store) {
  const std::string space = NamespaceFromFlags();
  if (GenerationFromFlags() != 0) return store.Get(space, GenerationFromFlags());
  LARDER_ASSIGN_OR_RETURN(std::vector<ps::Generation> generations, store.List());
  std::erase_if(generations, [&](const ps::Generation& each) {
    return each.spec.space != space || (!each.published && each.damage.ok());
  });
  if (!generations.empty()) return generations.back();
  return absl::NotFoundError(
      absl::StrCat(store.uri(), ": nothing is published in namespace '", space, "'"));
}

// One file of an export, which takes a part of each record, or the ids.
struct Column {
  absl::Status Append(absl::Span<const ps::RowRef> block) {
    Shape shape = {std::ssize(block)};
    if (width) shape.push_back(*width);
    LARDER_ASSIGN_OR_RETURN(const Tensor tensor, Tensor::Allocate(type, std::move(shape)));
    const size_t size = width.value_or(1) * SizeOf(type);
    auto* next = static_cast<std::byte*>(tensor.data());
    for (const ps::RowRef& row : block)
      next = std::copy_n(width ? row.data + offset : reinterpret_cast<const std::byte*>(&row.id),
                         size, next);
    return file.Append(tensor);
  }

  NpyWriter file;
  DType type;
  std::optional<int64_t> width;  // Empty for the ids.
  size_t offset = 0;
};

absl::Status ExportTable(ps::RowStore& table, const fs::path& folder,
                         absl::FunctionRef<void(size_t rows)> advance) {
  const ps::TableSchema& schema = table.schema();
  std::vector<Column> columns;
  const auto add = [&](const fs::path& where, DType type, std::optional<int64_t> width,
                       size_t offset) {
    std::error_code reported_below;
    fs::create_directories(where, reported_below);
    LARDER_ASSIGN_OR_RETURN(NpyWriter file, NpyWriter::Create(where / NpyFileName(schema.name)));
    return columns.emplace_back(std::move(file), type, width, offset).Append({});
  };
  LARDER_RETURN_IF_ERROR(add(folder, schema.type, schema.width, 0));
  if (schema.keyed) LARDER_RETURN_IF_ERROR(add(folder / "keys", DType::kInt64, std::nullopt, 0));
  if (schema.state_width > 0)
    LARDER_RETURN_IF_ERROR(
        add(folder / "state", DType::kFloat32, schema.state_width, schema.row_size()));
  LARDER_RETURN_IF_ERROR(table.Scan([&](absl::Span<const ps::RowRef> block) {
    for (Column& column : columns) LARDER_RETURN_IF_ERROR(column.Append(block));
    advance(block.size());
    return absl::OkStatus();
  }));
  for (Column& column : columns) LARDER_RETURN_IF_ERROR(column.file.Commit());
  return absl::OkStatus();
}

}  // namespace

absl::Status ImportToStore(const std::string& model_path) {
  if (GenerationFromFlags() != 0)
    return absl::InvalidArgumentError(
        "an import makes a new generation, and takes no --generation");
  LARDER_RETURN_IF_ERROR(File::Open(model_path).status());  // Before a store is made for it.
  LARDER_ASSIGN_OR_RETURN(const auto store, NamedStore(/*create=*/true));
  Progress progress;
  const auto show = [&](std::string_view stage, double fraction) {
    ShowStage(progress, stage, fraction);
    return absl::OkStatus();
  };
  LARDER_ASSIGN_OR_RETURN(const ps::Generation generation,
                          ImportTables(model_path, *store, {NamespaceFromFlags(), show}));
  progress.Clear();
  return Print(absl::StrCat("Published ", Summary(generation), "\n"));
}

absl::Status ExportFromStore(const std::string& folder) {
  const fs::path target = (fs::path(folder) / "").parent_path();
  if (std::error_code error;
      folder.empty() || (fs::exists(target, error) &&
                         !(fs::is_directory(target, error) && fs::is_empty(target, error))))
    return absl::FailedPreconditionError(absl::StrCat(folder, ": name a new or an empty folder"));
  LARDER_ASSIGN_OR_RETURN(const auto store, NamedStore());
  LARDER_ASSIGN_OR_RETURN(const ps::Generation generation, NamedOrNewest(*store));
  LARDER_ASSIGN_OR_RETURN(const auto tables, store->OpenTables(generation));

  LARDER_ASSIGN_OR_RETURN(
      const WorkFolder work,
      WorkFolder::Create(target.has_parent_path() ? target.parent_path() : "."));
  const fs::path partial = work.PathOf("export");
  Progress progress;
  const auto total = static_cast<double>(RowsAndBytesOf(generation).first);
  double done = 0;
  if (std::error_code error; !fs::create_directory(partial, error))
    return FileErrorFromErrno(partial.string(), "make the folder");
  for (const auto& table : tables) {
    LARDER_RETURN_IF_ERROR(ExportTable(*table, partial, [&](size_t rows) {
      ShowStage(progress, "Writing the rows", (done += static_cast<double>(rows)) / total);
    }));
  }
  if (std::rename(partial.c_str(), target.c_str()) != 0)
    return FileErrorFromErrno(folder, "create");
  progress.Clear();
  return Print(absl::StrCat("Exported ", Summary(generation), "\n"));
}

absl::Status ListStore() {
  LARDER_ASSIGN_OR_RETURN(const auto store, NamedStore());
  LARDER_ASSIGN_OR_RETURN(std::vector<ps::Generation> generations, store->List());
  TextTable table = {{"NAMESPACE", "GENERATION", "STATE", "TABLES", "ROWS", "SIZE", "BEGUN (UTC)",
                      "FINGERPRINT", "IMPORTED FROM"}};
  for (ps::Generation& each : generations) {
    table.push_back({each.spec.space, absl::StrCat(each.number)});
    std::vector<std::string>& row = table.back();
    if (each.damage.ok()) {
      const auto [rows, bytes] = RowsAndBytesOf(each);
      row.insert(row.end(),
                 {each.published ? "published" : "unfinished",
                  absl::StrCat(each.spec.tables.size()), absl::StrCat(rows), FormatByteSize(bytes),
                  absl::FormatTime("%F %T", absl::FromUnixSeconds(each.created_unix_seconds),
                                   absl::UTCTimeZone()),
                  each.spec.fingerprint.substr(0, kFingerprintDigitsShown),
                  each.spec.notes[kModelPathNote]});
    } else {
      row.emplace_back(absl::IsDataLoss(each.damage) ? "damaged" : "newer format");
      row.resize(table.front().size());
    }
  }
  return Print(generations.empty()
                   ? absl::StrCat("No generations in ", Printable(store->uri()), "\n")
                   : FormatPlainTable(std::move(table)));
}

absl::Status DropFromStore() {
  LARDER_ASSIGN_OR_RETURN(const auto store, NamedStore());
  if (GenerationFromFlags() == 0)
    return absl::InvalidArgumentError("name what to drop with --generation");
  const std::string name =
      absl::StrCat("generation ", NamespaceFromFlags(), "/", GenerationFromFlags());
  Progress progress;
  progress.Show("Dropping " + name);
  LARDER_RETURN_IF_ERROR(store->Drop(NamespaceFromFlags(), GenerationFromFlags()));
  progress.Clear();
  return Print(absl::StrCat("Dropped ", name, "\n"));
}

}  // namespace larder
