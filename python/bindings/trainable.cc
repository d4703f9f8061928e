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
#include "python/bindings/trainable_channel.h"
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

const Trainable& TrainableOf(const TrainableHandle& handle, size_t table = 0) {
  RefuseSignalHandler();
  const Trainable& tables = *handle.get();
  if (table >= tables.own->size()) throw nb::index_error("there is no such table");
  return tables;
}

// Like Call, for work on the whole tables.
template <typename Work>
auto CallOnWhole(const Trainable& tables, Work work) {
  return Call([&] { return tables.OnWhole(work); });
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
  const auto* const found = std::ranges::find(ps::kOptimizerNames, name);
  if (found == ps::kOptimizerNames.end()) throw nb::value_error("no such kind of optimizer");
  return static_cast<ps::Optimizer::Kind>(found - ps::kOptimizerNames.begin());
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
                     const std::string& cache, const nb::bytes& folder, int threads,
                     const ChannelHandle* channel) {
  std::vector<ps::TableDescription> tables;
  for (const auto& [name, rows, width, seed, scale, zero_id] : tuples)
    tables.push_back({name, rows, width, {seed, scale, zero_id}});
  const absl::StatusOr<CacheSize> size = CacheSize::Parse(cache);
  if (!size.ok()) ValueOrRaise(Annotate(size.status(), "cache"));
  const ps::TrainableOptions options = {*size, FilePathOf(folder), PoolOfTrainables(threads),
                                        WasInterrupted};
  auto made = std::make_shared<Trainable>();
  if (channel != nullptr) {
    RefuseSignalHandler();
    made->sharded = Call([&, &shared = channel->get()] {
      return ps::ShardedTables::Create(tables, options, shared);
    });
    made->own = made->sharded->shards();
  } else {
    made->own = Call([&] { return TrainableTables::Create(tables, options); });
  }
  new (self) TrainableHandle(std::move(made));
}

std::map<std::string, int64_t> TrainableStats(const TrainableHandle& self, size_t table) {
  const Trainable& trainable = TrainableOf(self, table);
  const TrainableTables& tables = *trainable.own;
  auto counts = Call([&]() -> absl::StatusOr<std::map<std::string, int64_t>> {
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
  if (trainable.sharded != nullptr) {
    const ps::Channel::Traffic traffic = trainable.sharded->channel().traffic();
    counts.insert({{"collectives", traffic.collectives}, {"sent_bytes", traffic.sent_bytes}});
  }
  return counts;
}

void LookUpTrainable(const TrainableHandle& self, const std::vector<LookupTuple>& tuples,
                     const std::vector<Packed<float>>& arrays) {
  const Trainable& tables = TrainableOf(self);
  std::vector<ps::TableLookup> lookups;
  for (const LookupTuple& tuple : tuples)
    TrainableOf(self, lookups.emplace_back(ToTableLookup(tuple)).table);
  std::vector<absl::Span<float>> results;
  for (const Packed<float>& array : arrays) results.push_back(SpanOfPacked(array));
  CallOnOpenMpThreads(
      [&] { return tables.OnWhole([&](auto& whole) { return whole.LookUp(lookups, results); }); });
}

nb::object WrittenIds(const TrainableHandle& self, size_t table) {
  std::vector<int64_t> ids =
      CallOnWhole(TrainableOf(self, table), [&](auto& whole) { return whole.WrittenIds(table); });
  RunWithoutGil([&] { std::ranges::sort(ids); });
  return MoveToNumpy(DType::kInt64, std::move(ids));
}

std::vector<std::optional<double>> AddTrainableGradients(const TrainableHandle& self,
                                                         const std::vector<size_t>& indices,
                                                         const std::vector<GradientTuple>& tuples) {
  const Trainable& tables = TrainableOf(self, indices.empty() ? 0 : std::ranges::max(indices));
  std::vector<ps::ResultGradient> gradients;
  std::vector<bool> is_added(tables.own->size());
  for (const GradientTuple& tuple : tuples) {
    TrainableOf(self, gradients.emplace_back(ToResultGradient(tuple)).lookup.table);
    is_added[gradients.back().lookup.table] = true;
  }
  std::vector<std::optional<double>> norms(indices.size());
  CallOnOpenMpThreads([&]() -> absl::Status {
    if (tables.sharded != nullptr) {
      LARDER_ASSIGN_OR_RETURN(norms, tables.sharded->AddGradients(indices, gradients));
      return absl::OkStatus();
    }
    LARDER_RETURN_IF_ERROR(tables.own->AddGradients(gradients));
    for (size_t i = 0; i < indices.size(); ++i) {
      if (is_added[indices[i]]) norms[i] = tables.own->GradientNorm(indices[i]);
    }
    return absl::OkStatus();
  });
  return norms;
}

void StepTrainables(
    const std::vector<std::pair<const TrainableHandle*, std::vector<size_t>>>& given,
    const std::string& kind, double rate, double rate_decay, double epsilon,
    std::pair<double, double> betas, double weight_decay) {
  std::vector<TrainableTables::Selection> plain;
  std::vector<std::pair<ps::ShardedTables*, absl::Span<const size_t>>> sharded;
  for (const auto& [handle, indices] : given) {
    if (handle == nullptr || indices.empty()) throw nb::value_error("a step needs tables");
    const Trainable& tables = TrainableOf(*handle, std::ranges::max(indices));
    if (tables.sharded != nullptr) {
      sharded.emplace_back(tables.sharded.get(), indices);
    } else {
      plain.push_back({tables.own.get(), indices});
    }
  }
  const ps::Optimizer optimizer = {OptimizerKindOf(kind), rate,         epsilon,
                                   betas.first,           betas.second, weight_decay};
  CallOnOpenMpThreads([&] {
    for (const auto& [tables, indices] : sharded)
      LARDER_RETURN_IF_ERROR(tables->Step(indices, optimizer, rate_decay));
    return TrainableTables::StepEach(plain, optimizer, rate_decay);
  });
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
          TrainableOf(nb::cast<const TrainableHandle&>(each[0]), table).own.get(), table};
    } else if (Packed<const uint8_t> saved; nb::try_cast(each, saved, /*convert=*/false)) {
      source = TrainableTables::Saved{SavedBytesOf(saved)};
    } else {
      source = TrainableTables::Weights{
          SpanOfPacked(nb::cast<Packed<const float>>(each, /*convert=*/false))};
    }
  }
  CallOnWhole(TrainableOf(self), [&](auto& whole) { return whole.Load(sources); });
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
  DefineChannel(trainable);
  // The channel's Python object keeps the function that runs its collectives.
  nb::class_<TrainableHandle>(trainable, "Tables")
      .def("__init__", CreateTrainable, nb::arg("tables"), nb::arg("cache"), nb::arg("folder"),
           nb::arg("threads"), nb::arg("channel").none(), nb::keep_alive<1, 6>())
      .def("stats", TrainableStats)
      .def("look_up", LookUpTrainable)
      .def("assign",
           [](Self self, size_t table, const Packed<const int64_t>& ids,
              const Packed<const float>& rows) {
             CallOnWhole(TrainableOf(self, table), [&](auto& whole) {
               return whole.Assign(table, SpanOfPacked(ids), SpanOfPacked(rows));
             });
           })
      .def("written_ids", WrittenIds)
      .def("add_gradients", AddTrainableGradients)
      .def("scale_gradient",
           [](Self self, size_t table, float factor) {
             RunWithoutGil([&, &tables = TrainableOf(self, table)] {
               tables.OnWhole([&](auto& whole) { whole.ScaleGradient(table, factor); });
             });
           })
      .def("clear_gradient",
           [](Self self, size_t table) {
             RunWithoutGil([&, &tables = TrainableOf(self, table)] {
               tables.OnWhole([&](auto& whole) { whole.ClearGradient(table); });
             });
           })
      .def("gradient",
           [](Self self, size_t table) {
             TrainableTables::Gradient gradient =
                 CallOnWhole(TrainableOf(self, table),
                             [&](auto& whole) -> absl::StatusOr<TrainableTables::Gradient> {
                               return whole.CopyGradient(table);
                             });
             return nb::make_tuple(MoveToNumpy(DType::kInt64, std::move(gradient.ids)),
                                   MoveToNumpy(DType::kFloat32, std::move(gradient.rows)));
           })
      .def("use_optimizer",
           [](Self self, size_t table, const std::string& kind, float initial_value, bool restart) {
             TrainableTables& tables = *TrainableOf(self, table).own;
             const ps::OptimizerState state = {OptimizerKindOf(kind), initial_value};
             RunWithoutGil([&] { tables.UseOptimizer(table, state, restart); });
           })
      .def("save",
           [](Self self, size_t table) {
             const auto save = [&](auto& whole) { return whole.Save(table); };
             return MoveToNumpy(DType::kUint8, CallOnWhole(TrainableOf(self, table), save));
           })
      .def("load", LoadTrainable)
      .def("close", [](Self self) {
        TrainableTables& tables = *self.get()->own;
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
