// The submodule `larder._core.trainable`, which holds the tables of larder.torch's modules. Every
// call releases the GIL, because it may have to wait for another thread's call.

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "nanobind/ndarray.h"
#include "nanobind/stl/map.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/tuple.h"
#include "nanobind/stl/vector.h"
#include "ps/trainable/trainable_tables.h"
#include "python/bindings/arrays.h"
#include "python/bindings/openmp_threads.h"
#include "python/bindings/submodules.h"
#include "python/bindings/trainable_handle.h"

namespace larder::python {
namespace {

using ps::TrainableTables;

template <typename T>
using Packed = nb::ndarray<T, nb::c_contig, nb::device::cpu>;

// trainable.pyi names the fields of these tuples.
using DescriptionTuple = std::tuple<std::string, std::optional<int64_t>, int64_t, uint64_t, float,
                                    std::optional<int64_t>>;
using LookupTuple =
    std::tuple<size_t, Packed<const int64_t>, std::optional<int64_t>, std::optional<std::string>,
               std::optional<Packed<const int64_t>>, std::optional<Packed<const float>>>;
using GradientTuple =
    std::tuple<LookupTuple, nb::ndarray<const float, nb::ndim<2>, nb::device::cpu>,
               std::optional<Packed<const float>>>;

template <typename T>
absl::Span<T> SpanOfPacked(const Packed<T>& array) {
  return {array.data(), array.size()};
}

template <typename T>
absl::Span<T> SpanOfPacked(const std::optional<Packed<T>>& array) {
  return array ? SpanOfPacked(*array) : absl::Span<T>();
}

std::string_view SavedBytesOf(const Packed<const uint8_t>& array) {
  return {reinterpret_cast<const char*>(array.data()), array.size()};
}

std::string FilePathOf(const nb::bytes& path) { return {path.c_str(), path.size()}; }

// Returns a NumPy vector that owns `values`.
template <typename Container>
nb::object MoveToNumpy(DType type, Container values) {
  const auto owner = std::make_shared<Container>(std::move(values));
  return ToNumpy(Tensor::Borrow(type, {std::ssize(*owner)}, owner->data(), owner));
}

TrainableTables& TrainableOf(const TrainableHandle& handle, size_t table = 0) {
  // The call that runs the handler may hold the tables' lock.
  if (IsInSignalHandler()) {
    ValueOrRaise(absl::FailedPreconditionError(
        "a signal handler cannot use Larder's tables while it interrupts a call of Larder's"));
  }
  TrainableTables& tables = *handle.get();
  if (table >= tables.size()) throw nb::index_error("there is no such table");
  return tables;
}

ps::TableLookup ToTableLookup(const LookupTuple& tuple) {
  static const std::map<std::string, Pooling> kModes = {
      {"sum", Pooling::kSum}, {"mean", Pooling::kMean}, {"max", Pooling::kMax}};
  const auto& [table, ids, padding_id, mode, starts, weights] = tuple;
  if (mode && !kModes.contains(*mode)) throw nb::value_error("mode must be sum, mean or max");
  return {table,
          mode.has_value(),
          {SpanOfPacked(ids), SpanOfPacked(starts), kModes.at(mode.value_or("sum")),
           SpanOfPacked(weights), padding_id}};
}

ps::ResultGradient ToResultGradient(const GradientTuple& tuple) {
  const auto& [lookup, values, rows] = tuple;
  const auto count = static_cast<int64_t>(values.shape(0));
  const auto width = static_cast<int64_t>(values.shape(1));
  // The stride of an axis with one element may be anything.
  const int64_t stride = count > 1 ? values.stride(0) : width;
  if (count > 0 && (stride < width || (width > 1 && values.stride(1) != 1)))
    throw nb::value_error("each row of a gradient must be contiguous");
  return {ToTableLookup(lookup),
          {values.data(), static_cast<size_t>(count == 0 ? 0 : (count - 1) * stride + width)},
          stride,
          SpanOfPacked(rows)};
}

ps::Optimizer::Kind OptimizerKindOf(const std::string& name) {
  using Kind = ps::Optimizer::Kind;
  static const std::map<std::string, Kind> kKinds = {
      {"sgd", Kind::kSgd}, {"adagrad", Kind::kAdagrad}, {"adam", Kind::kAdam}};
  return kKinds.at(name);
}

// A model may have hundreds of tables, which take turns and so can share their threads.
std::shared_ptr<ThreadPool> PoolOfTrainables(int threads) {
  static auto& pools = *new std::map<std::pair<int, int>, std::weak_ptr<ThreadPool>>;
  std::weak_ptr<ThreadPool>& known = pools[{ForkDepth(), threads}];
  std::shared_ptr<ThreadPool> pool = known.lock();
  if (pool == nullptr) known = pool = std::make_shared<ThreadPool>(threads);
  return pool;
}

void CreateTrainable(TrainableHandle* self, const std::vector<DescriptionTuple>& tuples,
                     const std::string& cache, const nb::bytes& folder, int threads) {
  std::vector<ps::TableDescription> tables;
  for (const auto& [name, rows, width, seed, scale, zero_id] : tuples)
    tables.push_back({name, rows, width, {seed, scale, zero_id}});
  const absl::StatusOr<CacheSize> size = CacheSize::Parse(cache);
  if (!size.ok()) ValueOrRaise(Annotate(size.status(), "cache"));
  const ps::TrainableOptions options = {*size, FilePathOf(folder), PoolOfTrainables(threads),
                                        WasInterrupted};
  new (self) TrainableHandle(Call([&] { return TrainableTables::Create(tables, options); }));
}

std::map<std::string, int64_t> TrainableStats(const TrainableHandle& self, size_t table) {
  const TrainableTables& tables = TrainableOf(self, table);
  return Call([&]() -> absl::StatusOr<std::map<std::string, int64_t>> {
    const ps::TableStats stats = tables.stats(table);
    return {{{"steps", tables.Describe(table).steps},
             {"resident", tables.resident(table)},
             {"lookups", stats.lookups},
             {"hits", stats.device_hits},
             {"store_reads", stats.store_reads},
             {"evictions", stats.evictions},
             {"writebacks", stats.writebacks},
             {"cache_bytes", stats.cache_bytes}}};
  });
}

void LookUpTrainable(const TrainableHandle& self, const std::vector<LookupTuple>& tuples,
                     const std::vector<Packed<float>>& arrays) {
  TrainableTables& tables = TrainableOf(self);
  std::vector<ps::TableLookup> lookups;
  for (const LookupTuple& tuple : tuples)
    TrainableOf(self, lookups.emplace_back(ToTableLookup(tuple)).table);
  std::vector<absl::Span<float>> results;
  for (const Packed<float>& array : arrays) results.push_back(SpanOfPacked(array));
  CallOnOpenMpThreads([&] { return tables.LookUp(lookups, results); });
}

nb::object WrittenIds(const TrainableHandle& self, size_t table) {
  TrainableTables& tables = TrainableOf(self, table);
  std::vector<int64_t> ids;
  Call([&]() -> absl::Status {
    LARDER_ASSIGN_OR_RETURN(const auto rows, tables.Rows(table));
    LARDER_RETURN_IF_ERROR(rows->Scan([&](absl::Span<const ps::RowRef> block) {
      for (const ps::RowRef& row : block) ids.push_back(row.id);
      return WasInterrupted() ? absl::CancelledError() : absl::OkStatus();
    }));
    std::ranges::sort(ids);
    return absl::OkStatus();
  });
  return MoveToNumpy(DType::kInt64, std::move(ids));
}

std::vector<double> AddTrainableGradients(const TrainableHandle& self,
                                          const std::vector<GradientTuple>& tuples) {
  TrainableTables& tables = TrainableOf(self);
  std::vector<ps::ResultGradient> gradients;
  for (const GradientTuple& tuple : tuples)
    TrainableOf(self, gradients.emplace_back(ToResultGradient(tuple)).lookup.table);
  std::vector<double> norms;
  CallOnOpenMpThreads([&]() -> absl::Status {
    LARDER_RETURN_IF_ERROR(tables.AddGradients(gradients));
    for (const ps::ResultGradient& each : gradients)
      norms.push_back(tables.GradientNorm(each.lookup.table));
    return absl::OkStatus();
  });
  return norms;
}

void StepTrainables(
    const std::vector<std::pair<const TrainableHandle*, std::vector<size_t>>>& given,
    const std::string& kind, double rate, double rate_decay, double epsilon,
    std::pair<double, double> betas) {
  std::vector<TrainableTables::Selection> selections;
  for (const auto& [handle, tables] : given) {
    if (handle == nullptr || tables.empty()) throw nb::value_error("a step needs tables");
    selections.push_back({&TrainableOf(*handle, std::ranges::max(tables)), tables});
  }
  const ps::Optimizer optimizer = {OptimizerKindOf(kind), rate, epsilon, betas.first, betas.second};
  CallOnOpenMpThreads([&] { return TrainableTables::StepEach(selections, optimizer, rate_decay); });
}

// The list keeps the arrays alive.
void LoadTrainable(const TrainableHandle& self, const nb::list& given) {
  std::vector<TrainableTables::Source> sources;
  for (const nb::handle each : given) {
    TrainableTables::Source& source = sources.emplace_back();
    if (each.is_none()) continue;
    if (nb::isinstance<nb::tuple>(each)) {
      const auto table = nb::cast<size_t>(each[1]);
      source = TrainableTables::Other{
          &TrainableOf(nb::cast<const TrainableHandle&>(each[0]), table), table};
    } else if (Packed<const uint8_t> saved; nb::try_cast(each, saved, /*convert=*/false)) {
      source = TrainableTables::Saved{SavedBytesOf(saved)};
    } else {
      source = TrainableTables::Weights{
          SpanOfPacked(nb::cast<Packed<const float>>(each, /*convert=*/false))};
    }
  }
  TrainableTables& tables = TrainableOf(self);
  Call([&] { return tables.Load(sources); });
}

int64_t RemoveSavedCheckpoints(const nb::bytes& folder,
                               const std::vector<std::vector<Packed<const uint8_t>>>& arrays) {
  std::vector<std::vector<std::string_view>> keep(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    for (const Packed<const uint8_t>& array : arrays[i]) keep[i].push_back(SavedBytesOf(array));
  }
  const std::string path = FilePathOf(folder);
  return Call([&] { return ps::RemoveCheckpoints(path, keep); });
}

}  // namespace

void DefineTrainable(nb::module_ trainable) {
  using Self = const TrainableHandle&;
  nb::class_<TrainableHandle>(trainable, "Tables")
      .def("__init__", CreateTrainable)
      .def("stats", TrainableStats)
      .def("look_up", LookUpTrainable)
      .def("assign",
           [](Self self, size_t table, const Packed<const int64_t>& ids,
              const Packed<const float>& rows) {
             TrainableTables& tables = TrainableOf(self, table);
             Call([&] { return tables.Assign(table, SpanOfPacked(ids), SpanOfPacked(rows)); });
           })
      .def("written_ids", WrittenIds)
      .def("add_gradients", AddTrainableGradients)
      .def("scale_gradient",
           [](Self self, size_t table, float factor) {
             TrainableTables& tables = TrainableOf(self, table);
             RunWithoutGil([&] { tables.ScaleGradient(table, factor); });
           })
      .def("clear_gradient",
           [](Self self, size_t table) {
             TrainableTables& tables = TrainableOf(self, table);
             RunWithoutGil([&] { tables.ClearGradient(table); });
           })
      .def("gradient",
           [](Self self, size_t table) {
             const TrainableTables& tables = TrainableOf(self, table);
             TrainableTables::Gradient gradient;
             RunWithoutGil([&] { gradient = tables.CopyGradient(table); });
             return nb::make_tuple(MoveToNumpy(DType::kInt64, std::move(gradient.ids)),
                                   MoveToNumpy(DType::kFloat32, std::move(gradient.rows)));
           })
      .def("use_optimizer",
           [](Self self, size_t table, const std::string& kind, float initial_value, bool restart) {
             TrainableTables& tables = TrainableOf(self, table);
             const ps::OptimizerState state = {OptimizerKindOf(kind), initial_value};
             RunWithoutGil([&] { tables.UseOptimizer(table, state, restart); });
           })
      .def("save",
           [](Self self, size_t table) {
             TrainableTables& tables = TrainableOf(self, table);
             return MoveToNumpy(DType::kUint8, Call([&] { return tables.Save(table); }));
           })
      .def("load", LoadTrainable)
      .def("close", [](Self self) {
        TrainableTables& tables = *self.get();
        RunWithoutGil([&] { tables.Close(); });
      });
  trainable.def("weight_gradients", [](const GradientTuple& tuple, const Packed<float>& out) {
    const ps::ResultGradient gradient = ToResultGradient(tuple);
    const auto width = static_cast<int64_t>(std::get<1>(tuple).shape(1));
    Call([&] { return ps::WeightGradients(gradient, width, SpanOfPacked(out)); });
  });
  trainable.def("use_openmp_of", [](const nb::bytes& path) { UseOpenMpOf(FilePathOf(path)); });
  trainable.def("step", StepTrainables);
  trainable.def("remove_checkpoints", RemoveSavedCheckpoints);
}

}  // namespace larder::python
