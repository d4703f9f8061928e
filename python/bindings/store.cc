// The submodule `larder._core.store`, which runs the jobs of `larder-ctl store`.

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/row_files/export_rows.h"
#include "flow/model/config/store_uri.h"
#include "flow/model/import_tables.h"
#include "flow/model/settings/settings.h"
#include "flow/model/store_jobs/drop.h"
#include "flow/model/store_jobs/export_generation.h"
#include "flow/model/store_jobs/generation_text.h"
#include "flow/model/store_jobs/publish.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/vector.h"
#include "python/bindings/arrays.h"
#include "python/bindings/process_local.h"
#include "python/bindings/store_calls.h"
#include "python/bindings/submodules.h"

namespace larder::python {
namespace {

using StoreHandle = ProcessLocal<const LazyStore>;

std::optional<RowFormat> FormatNamed(const std::string& name) {
  return Call([&] { return ParseCompactFormat(name); });
}

// A relative path is resolved at once, since the program may change its folder later.
StoreHandle OpenStore(const nb::bytes& uri, const nb::bytes& folder,
                      const std::string& store_namespace, std::optional<int> timeout_ms,
                      bool create) {
  ps::StoreOptions options;
  if (timeout_ms) options.timeout = std::chrono::milliseconds(*timeout_ms);
  StoreHandle handle(std::make_shared<const LazyStore>(
      ResolveStoreUri(BytesIn(uri), BytesIn(folder)), store_namespace, LinkedStores(), options));
  Call([&store = *handle.get(), create] {
    return create ? store.OpenOrCreate().status() : store.CheckReachableOrAbsent();
  });
  return handle;
}

// The tables of an import or an update, which borrow the caller's arrays while this object lives.
class GivenTables {
 public:
  GivenTables(const nb::list& tables, bool allow_non_finite, const std::string& quantize) {
    for (const nb::handle table : tables) {
      RowFilesSpec upserts = {.table = nb::cast<std::string>(table["name"]),
                              .rows = SourcesOf(table, "rows"),
                              .keys = SourcesOf(table, "keys"),
                              .width = nb::cast<int64_t>(table["width"]),
                              .allow_non_finite = allow_non_finite,
                              .fused_bits = nb::cast<int>(table["fused"]),
                              .format = FormatNamed(quantize)};
      for (ArraySource& state : SourcesOf(table, "state")) upserts.state = std::move(state);
      changes_.push_back({std::move(upserts), SourcesOf(table, "delete")});
    }
  }

  const std::vector<RowChangesSpec>& changes() const { return changes_; }

 private:
  // Each shard is an array, or a path as bytes.
  std::vector<ArraySource> SourcesOf(nb::handle table, const char* field) {
    const nb::list shards = nb::cast<nb::list>(table[field]);
    std::vector<ArraySource> sources;
    for (const nb::handle shard : shards) {
      if (nb::bytes path; nb::try_cast(shard, path)) {
        sources.emplace_back(BytesIn(path));
        continue;
      }
      const std::string name =
          shards.size() == 1 ? field : absl::StrCat(field, "[", sources.size(), "]");
      sources.emplace_back(name, arrays_.emplace_back(shard).tensor());
    }
    return sources;
  }

  std::deque<Array> arrays_;
  std::vector<RowChangesSpec> changes_;
};

// Runs a job that takes the store and returns a Published. The package issues the warnings.
template <typename Job>
nb::tuple Publish(const StoreHandle& handle, Job job) {
  const Published published = Call([&, &store = *handle.get()] { return job(store); });
  return nb::make_tuple(DescribeStoredGeneration(published.generation), published.warnings);
}

nb::tuple ImportGiven(const StoreHandle& handle, const nb::list& tables, const nb::bytes& model,
                      bool allow_non_finite, bool allow_missing_tables,
                      const std::string& quantize) {
  const GivenTables given(tables, allow_non_finite, quantize);
  std::vector<RowFilesSpec> specs;
  for (const RowChangesSpec& table : given.changes()) specs.push_back(table.upserts);
  const ImportRowsOptions options = {BytesIn(model), allow_missing_tables, StopIfInterrupted};
  return Publish(handle, [&](const LazyStore& store) { return ImportRows(store, specs, options); });
}

nb::tuple ImportExported(const StoreHandle& handle, const nb::bytes& folder, const nb::bytes& model,
                         bool allow_non_finite, bool allow_missing_tables,
                         const std::string& quantize) {
  const std::string path = BytesIn(folder);
  const std::optional<RowFormat> format = FormatNamed(quantize);
  const ImportRowsOptions options = {BytesIn(model), allow_missing_tables, StopIfInterrupted};
  return Publish(handle, [&](const LazyStore& store) -> absl::StatusOr<Published> {
    LARDER_ASSIGN_OR_RETURN(std::vector<RowFilesSpec> specs, ExportedTables(path));
    for (RowFilesSpec& spec : specs) {
      spec.allow_non_finite = allow_non_finite;
      spec.format = format;
    }
    return ImportRows(store, specs, options);
  });
}

nb::tuple ImportOwnTables(const StoreHandle& handle, const nb::bytes& model,
                          const nb::bytes& config, const std::string& quantize) {
  return Publish(handle, [path = BytesIn(model), config_path = BytesIn(config),
                          format = FormatNamed(quantize)](const LazyStore& store) {
    return ImportModel(store, path, config_path, StopIfInterrupted, format);
  });
}

nb::tuple UpdateGiven(const StoreHandle& handle, const nb::list& tables, int64_t parent,
                      const nb::bytes& model, bool allow_non_finite, const std::string& quantize) {
  const GivenTables given(tables, allow_non_finite, quantize);
  const UpdateRowsOptions options = {parent, BytesIn(model), StopIfInterrupted};
  return Publish(
      handle, [&](const LazyStore& store) { return UpdateRows(store, given.changes(), options); });
}

nb::tuple CompactGeneration(const StoreHandle& handle, int64_t number) {
  return Publish(handle, [&](const LazyStore& store) {
    return CompactRows(store, number, StopIfInterrupted);
  });
}

// Runs a call that takes the open ps::Store and the namespace.
template <typename Work>
auto OnOpenStore(const StoreHandle& handle, Work work) {
  return Call([&, &store = *handle.get()]() -> std::invoke_result_t<Work, ps::Store, std::string> {
    LARDER_ASSIGN_OR_RETURN(const ps::Store open, store.Open());
    return work(open, store.store_namespace());
  });
}

nb::list ListGenerations(const StoreHandle& handle, bool all_namespaces) {
  const auto list = [&](const ps::Store& store, const std::string& store_namespace) {
    return all_namespaces ? store.List() : store.List(store_namespace);
  };
  nb::list generations;
  for (const ps::Generation& each : OnOpenStore(handle, list))
    generations.append(DescribeStoredGeneration(each));
  return generations;
}

nb::dict GetGeneration(const StoreHandle& handle, int64_t number) {
  return DescribeStoredGeneration(
      Call([&, &store = *handle.get()] { return store.NamedOrCurrent(number); }));
}

void PinGeneration(const StoreHandle& handle, int64_t number) {
  OnOpenStore(handle, [&](const ps::Store& store, const std::string& store_namespace) {
    return store.Pin(store_namespace, number);
  });
}

void UnpinNamespace(const StoreHandle& handle) {
  OnOpenStore(handle, [](const ps::Store& store, const std::string& store_namespace) {
    return store.Unpin(store_namespace);
  });
}

std::string DropNumbered(const StoreHandle& handle, int64_t number) {
  return Call([&, &store = *handle.get()] { return DropGeneration(store, number); });
}

std::vector<int64_t> DropOld(const StoreHandle& handle, int64_t keep) {
  std::vector<int64_t> dropped;
  const auto note = [&](int64_t number) {
    dropped.push_back(number);
    return absl::OkStatus();
  };
  Call([&, &store = *handle.get()] {
    return DropAllButNewest(store, keep, note, StopIfInterrupted);
  });
  return dropped;
}

nb::dict ExportFiles(const StoreHandle& handle, const nb::bytes& folder, int64_t number,
                     std::string_view format_name) {
  const ExportFormat format = ValueOrRaise(ExportFormatNamed(format_name));
  return DescribeStoredGeneration(Call([&, &store = *handle.get(), path = BytesIn(folder)] {
    return ExportGeneration(store, number, path, StopIfInterrupted, format);
  }));
}

nb::dict ExportArrays(const StoreHandle& handle,
                      const std::optional<std::vector<std::string>>& names, int64_t number) {
  const std::vector<TableTensors> tables = Call([&, &store = *handle.get()] {
    return ReadGeneration(store, number, names, StopIfInterrupted);
  });
  nb::dict result;
  for (const TableTensors& table : tables) {
    nb::dict arrays;
    arrays["rows"] = ToNumpy(table.rows);
    if (table.keys) arrays["keys"] = ToNumpy(*table.keys);
    if (table.state) arrays["state"] = ToNumpy(*table.state);
    result[TextOf(table.table)] = arrays;
  }
  return result;
}

nb::object TextOrNone(std::string_view text) { return text.empty() ? nb::none() : TextOf(text); }

}  // namespace

nb::dict DescribeStoredGeneration(const ps::Generation& generation) {
  nb::list tables;
  for (const ps::TableSchema& schema : generation.spec.tables) {
    const ps::TableLayer* const layer = LayerOf(generation, tables.size());
    nb::dict table;
    table["name"] = TextOf(schema.name);
    table["rows"] = schema.rows;
    table["width"] = schema.width;
    table["dtype"] = schema.type.ToString();
    table["keyed"] = schema.keyed;
    table["size"] = schema.byte_size();
    table["upserts"] = layer != nullptr ? layer->upserts : 0;
    table["deletes"] = layer != nullptr ? layer->deletes : 0;
    tables.append(table);
  }
  const bool is_known = generation.damage.ok();
  nb::dict fields;
  fields["store_namespace"] = generation.spec.store_namespace;
  fields["number"] = generation.number;
  fields["state"] = StateOf(generation);
  fields["kind"] = TextOrNone(is_known ? KindOf(generation) : "");
  fields["parent"] = generation.parent != 0 ? nb::cast(generation.parent) : nb::none();
  fields["layers"] = generation.layer_count();
  fields["begun"] = is_known ? nb::cast(generation.created_unix_seconds) : nb::none();
  fields["fingerprint"] = TextOrNone(generation.spec.fingerprint);
  fields["model"] = TextOrNone(generation.spec.Note(kModelPathNote));
  fields["tables"] = tables;
  return fields;
}

void DefineStore(nb::module_ store) {
  using nb::literals::operator""_a;
  nb::class_<StoreHandle>(store, "Store")
      .def("uri",
           [](const StoreHandle& handle) {
             return nb::bytes(handle.get()->uri().data(), handle.get()->uri().size());
           })
      .def("import_arrays", ImportGiven)
      .def("import_folder", ImportExported)
      .def("import_model", ImportOwnTables)
      .def("update", UpdateGiven)
      .def("compact", CompactGeneration)
      .def("generations", ListGenerations)
      .def("generation", GetGeneration)
      .def("pin", PinGeneration)
      .def("unpin", UnpinNamespace)
      .def("drop", DropNumbered)
      .def("drop_all_but", DropOld)
      .def("export", ExportFiles)
      .def("export_arrays", ExportArrays, "names"_a.none(), "number"_a);
  store.def("open", OpenStore, "uri"_a, "folder"_a, "store_namespace"_a, "timeout_ms"_a.none(),
            "create"_a);
}

}  // namespace larder::python
