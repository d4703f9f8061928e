// The submodule `larder._core.model_folder`, which writes an exported model and its trained tables
// into a folder that can be served.

#include "flow/model/store_jobs/model_folder.h"

#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/status.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/tuple.h"
#include "nanobind/stl/vector.h"
#include "python/bindings/store_calls.h"
#include "python/bindings/submodules.h"
#include "python/bindings/trainable_handle.h"

namespace larder::python {
namespace {

using DraftHandle = ProcessLocal<ModelFolderDraft>;

// The stand-in's name in the model, the table's name in the store, and where the table is.
using TrainedTable = std::tuple<std::string, std::string, const TrainableHandle*, size_t>;

// The rules for ids are those of the trained table.
FolderTable FolderTableOf(std::string stand_in, std::string alias,
                          const ps::TableDescription& table) {
  FolderTable result = {.config = {.name = std::move(stand_in), .alias = std::move(alias)}};
  if (table.rows.has_value()) {
    result.config.ids = TableConfig::Ids::kDense;
    result.config.wrap_negative_ids = false;
    return result;
  }
  result.config.ids = TableConfig::Ids::kKeyed;
  result.config.unknown_ids = TableConfig::UnknownIds::kRandom;
  result.config.random_seed = table.initial.seed;
  result.config.random_scale = table.initial.scale;
  result.zero_id = table.initial.zero_id;
  return result;
}

DraftHandle BeginDraft(const nb::bytes& staged, const std::vector<TrainedTable>& trained,
                       const nb::bytes& folder) {
  std::vector<FolderTable> tables;
  for (const auto& [stand_in, alias, handle, index] : trained) {
    tables.push_back(Call([&, &source = *handle->get()]() -> absl::StatusOr<FolderTable> {
      if (index >= source.own->size()) return absl::OutOfRangeError("there is no such table");
      FolderTable table = FolderTableOf(stand_in, alias, source.own->Describe(index));
      LARDER_ASSIGN_OR_RETURN(table.rows,
                              source.OnWhole([&](auto& whole) { return whole.Rows(index); }));
      return table;
    }));
  }
  const std::string from(staged.c_str(), staged.size());
  const std::string to(folder.c_str(), folder.size());
  return DraftHandle(
      Call([&] { return ModelFolderDraft::Begin(from, tables, to, StopIfInterrupted); }));
}

nb::dict CommitDraft(const DraftHandle& handle, const std::string& unknown_ids) {
  using enum TableConfig::UnknownIds;
  ModelFolderDraft& draft = *handle.get();
  draft.SetUnknownKeys(unknown_ids == "random"  ? kRandom
                       : unknown_ids == "zeros" ? kZeros
                                                : kError);
  return DescribeStoredGeneration(Call([&] { return draft.Commit(); }));
}

void CloseDraft(const DraftHandle& handle) {
  DestroyWithoutGil([&draft = *handle.get()] { draft.Close(); });
}

}  // namespace

void DefineModelFolder(nb::module_ model_folder) {
  nb::class_<DraftHandle>(model_folder, "Draft")
      .def("commit", CommitDraft)
      .def("close", CloseDraft);
  model_folder.def("begin", BeginDraft);
}

}  // namespace larder::python
