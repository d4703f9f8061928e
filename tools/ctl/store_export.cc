#include "tools/ctl/store_export.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/io/formats/npy/npy_names.h"
#include "tools/cli/command.h"
#include "tools/ctl/generation_text.h"
#include "tools/ctl/interruptible_work.h"
#include "tools/ctl/named_store.h"

namespace larder {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kKeysFolder = "keys";
constexpr std::string_view kStateFolder = "state";

// One file of an export, which holds either the ids or one part of each record: the row or its
// optimizer state.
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
                         absl::FunctionRef<absl::Status(size_t rows)> advance) {
  const ps::TableSchema& schema = table.schema();
  std::vector<Column> columns;
  const auto add = [&](const fs::path& where, DType type, std::optional<int64_t> width,
                       size_t offset) {
    LARDER_RETURN_IF_ERROR(MakeFolder(where, {.durable = false}));
    LARDER_ASSIGN_OR_RETURN(NpyWriter file, NpyWriter::Create(where / NpyFileName(schema.name)));
    return columns.emplace_back(std::move(file), type, width, offset).Append({});
  };
  LARDER_RETURN_IF_ERROR(add(folder, schema.type, schema.width, 0));
  if (schema.keyed)
    LARDER_RETURN_IF_ERROR(add(folder / kKeysFolder, DType::kInt64, std::nullopt, 0));
  if (schema.state_width > 0)
    LARDER_RETURN_IF_ERROR(
        add(folder / kStateFolder, DType::kFloat32, schema.state_width, schema.row_size()));
  LARDER_RETURN_IF_ERROR(table.Scan([&](absl::Span<const ps::RowRef> block) {
    for (Column& column : columns) LARDER_RETURN_IF_ERROR(column.Append(block));
    return advance(block.size());
  }));
  for (Column& column : columns) LARDER_RETURN_IF_ERROR(column.file.Commit());
  return absl::OkStatus();
}

// An exported table's rows, joined with their optimizer state, which another file holds in the same
// order.
class RowsWithState final : public ps::RowStore {
 public:
  RowsWithState(ps::TableSchema schema, RowFiles rows, NpyReader state)
      : RowStore(std::move(schema)), rows_(std::move(rows)), state_(std::move(state)) {}

  absl::Status Read(absl::Span<ps::RowRef> /*rows*/) override {
    return absl::UnimplementedError("an export can only be scanned");
  }

  absl::Status Scan(Visit visit) override {
    const size_t size = schema().record_size() - schema().row_size();
    int64_t done = 0;
    return rows_.Scan(schema(), [&](absl::Span<const ps::RowRef> block) {
      LARDER_ASSIGN_OR_RETURN(const Tensor state,
                              state_.ReadRows(done, done + std::ssize(block), DType::kFloat32));
      done += std::ssize(block);
      const auto* const bytes = static_cast<const std::byte*>(state.data());
      for (size_t i = 0; i < block.size(); ++i)
        std::copy_n(bytes + i * size, size, block[i].data + schema().row_size());
      return visit(block);
    });
  }

 private:
  const RowFiles rows_;
  const NpyReader state_;
};

}  // namespace

absl::Status ExportFromStore(const std::string& folder) {
  const fs::path target = (fs::path(folder) / "").parent_path();
  if (std::error_code error;
      folder.empty() || (fs::exists(target, error) &&
                         !(fs::is_directory(target, error) && fs::is_empty(target, error))))
    return absl::FailedPreconditionError(absl::StrCat(folder, ": name a new or an empty folder"));
  LARDER_ASSIGN_OR_RETURN(const auto store, NamedStore());
  LARDER_ASSIGN_OR_RETURN(const ps::Generation generation, NamedOrCurrent(*store));
  LARDER_ASSIGN_OR_RETURN(const auto tables, store->OpenTables(generation));

  InterruptibleWork progress;
  LARDER_ASSIGN_OR_RETURN(
      const WorkFolder work,
      WorkFolder::Create(target.has_parent_path() ? target.parent_path() : "."));
  const fs::path partial = work.PathOf("export");
  const auto total = static_cast<double>(RowsOf(generation));
  double done = 0;
  if (std::error_code error; !fs::create_directory(partial, error))
    return FileErrorFromErrno(partial.string(), "make the folder");
  for (const auto& table : tables) {
    LARDER_RETURN_IF_ERROR(ExportTable(*table, partial, [&](size_t rows) {
      return progress.Report("Writing the rows", (done += static_cast<double>(rows)) / total);
    }));
  }
  LARDER_RETURN_IF_ERROR(CopyPermissions(target, partial));
  if (std::rename(partial.c_str(), target.c_str()) != 0)
    return FileErrorFromErrno(folder, "create");
  progress.Finish();
  return Print(absl::StrCat("Exported ", Summary(generation), "\n"));
}

absl::StatusOr<std::vector<RowFilesSpec>> ExportedTables(const std::string& folder) {
  std::vector<RowFilesSpec> tables;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::path& file = entry.path();
    if (file.extension() != ".npy") continue;
    tables.push_back({.table = NameOfNpyFile(file), .rows = {file}});
    const fs::path keys = fs::path(folder) / kKeysFolder / file.filename();
    if (!absl::IsNotFound(File::Open(keys).status())) tables.back().keys = {keys};
  }
  if (error) return absl::UnavailableError(absl::StrCat(folder, ": ", error.message()));
  if (tables.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        folder,
        ": holds no TABLE.npy, as an export would; name other files with --table and --rows"));
  }
  std::ranges::sort(tables, {}, &RowFilesSpec::table);
  return tables;
}

absl::StatusOr<std::shared_ptr<ps::RowStore>> ExportedSource(const std::string& folder,
                                                             const RowFiles& rows) {
  ps::TableSchema schema = rows.schema();
  const std::string path = fs::path(folder) / kStateFolder / NpyFileName(schema.name);
  if (!Exists(path)) return rows.AsSource();
  LARDER_ASSIGN_OR_RETURN(NpyReader state, NpyReader::Open(path));
  if (state.shape().size() != 2 || state.shape()[0] != schema.rows) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": needs a row of optimizer state for each of ", schema.rows, " rows"));
  }
  schema.state_width = state.shape()[1];
  return std::make_shared<RowsWithState>(std::move(schema), rows, std::move(state));
}

}  // namespace larder
