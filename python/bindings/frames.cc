// The submodule `larder._core.frames`, which scores tables. They come and go as the capsules of
// Arrow's PyCapsule interface.

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/arrow/builders.h"
#include "flow/io/formats/arrow/column.h"
#include "flow/io/formats/arrow/exchange.h"
#include "flow/model/score/arrow_scorer.h"
#include "flow/tensors.h"
#include "nanobind/stl/map.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/set.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/variant.h"
#include "nanobind/stl/vector.h"
#include "python/bindings/arrays.h"
#include "python/bindings/model_handle.h"
#include "python/bindings/submodules.h"
#include "python/bindings/tables.h"

namespace larder::python {
namespace {

constexpr char kSchemaCapsule[] = "arrow_schema";
constexpr char kArrayCapsule[] = "arrow_array";

// The capsule releases its struct unless a consumer has taken it.
template <typename Struct, typename Value>
nb::capsule CapsuleOf(Value value, const char* name) {
  auto* const exported = new Struct;
  ExportArrow(std::move(value), *exported);
  return nb::capsule(exported, name, [](void* pointer) noexcept {
    const std::unique_ptr<Struct> held(static_cast<Struct*>(pointer));
    if (held->release != nullptr) held->release(held.get());
  });
}

// Shares an object whose destructor needs the GIL with threads that may not hold it.
template <typename T>
std::shared_ptr<T> ShareAcrossThreads(T object) {
  return std::shared_ptr<T>(new T(std::move(object)), [](T* held) {
    if (Py_IsInitialized() == 0) return;
    const nb::gil_scoped_acquire gil;
    delete held;
  });
}

TypedArray MarkNulls(TypedArray array, nb::handle is_null) {
  const Array marks(is_null, DType::kBool);
  if (marks.tensor().type() != DType::kBool || marks.tensor().element_count() != array.data.length)
    throw nb::value_error("is_null needs one bool for each element");
  return WithNulls(std::move(array), marks.tensor().values<bool>());
}

TypedArray ColumnOfValues(nb::handle values, nb::handle is_null) {
  const std::shared_ptr<Array> array = ShareAcrossThreads(Array(values));
  TypedArray column = ValueOrRaise(ArrayOfValues(array->tensor()));
  column.data.owners.push_back(array);
  return MarkNulls(std::move(column), is_null);
}

TypedArray ColumnOfLists(TypedArray items, nb::handle offsets, nb::handle is_null) {
  const Array array(offsets, DType::kInt64);
  if (array.tensor().type() != DType::kInt64 || array.tensor().element_count() == 0)
    throw nb::value_error("offsets must be int64, and not empty");
  const absl::Span<const int64_t> bounds = array.tensor().values<int64_t>();
  return MarkNulls(ArrayOfLists(std::move(items), {bounds.begin(), bounds.end()}), is_null);
}

nb::capsule StreamOfColumns(std::vector<std::pair<std::string, TypedArray>> named, int64_t rows) {
  std::vector<TypedArray> columns;
  columns.reserve(named.size());
  for (auto& [name, column] : named) columns.push_back(Named(std::move(name), std::move(column)));
  TypedArray table = ArrayOfStructs(std::move(columns), rows);
  auto next = [unread = std::optional(std::move(table.data))]() mutable {
    return std::exchange(unread, std::nullopt);
  };
  return CapsuleOf<ArrowArrayStream>(ArrowStream{std::move(table.field), std::move(next)},
                                     kStreamCapsule);
}

struct RecordBatch {
  std::shared_ptr<const ArrowField> schema;
  ArrowData data;
};

// Returns a column of scores with an axis for each depth of its lists.
nb::object ColumnToNumpy(const RecordBatch& scores, size_t position) {
  ArrowColumn column = ValueOrRaise(ArrowColumn::Create(scores.schema->children.at(position)));
  ValueOrRaise(column.Reset(scores.data.children.at(position)));
  // All rows of an output have one shape.
  Shape shape = column.ShapeOf(0).value();
  shape.insert(shape.begin(), column.rows());
  const Tensor values = ValueOrRaise(column.Read(0, column.rows()));
  return ToNumpy(Reshaped(values, std::move(shape)));
}

class Scorer {
 public:
  Scorer(const ModelHandle& model, const nb::capsule& stream, std::string name, const Bind& bind,
         std::vector<std::string> keep, std::optional<int64_t> batch_size, bool is_part,
         std::vector<std::string> fill, std::vector<std::string> hex, const FillCounter* filled)
      : scorer_(Open(model.get(), stream, std::move(name),
                     {.batch_size = batch_size,
                      .is_part = is_part,
                      .columns = ColumnOptionsOf(bind, std::move(fill), std::move(hex)),
                      .keep = std::move(keep),
                      .filled = filled == nullptr ? nullptr : filled->counts})),
        schema_(std::make_shared<ArrowField>(scorer_.get()->schema())) {}

  const std::vector<size_t>& kept() const { return scorer_.get()->kept(); }

  std::vector<std::string> Names() const {
    std::vector<std::string> names;
    for (const ArrowField& column : schema_->children) names.push_back(column.name);
    return names;
  }

  nb::capsule Schema() const { return CapsuleOf<ArrowSchema>(*schema_, kSchemaCapsule); }

  // An array of no rows for a column. Its type is `object`, as for strings, if the rows are lists.
  nb::object EmptyColumn(size_t position) const {
    const ArrowColumn column = ValueOrRaise(ArrowColumn::Create(schema_->children.at(position)));
    return ToNumpy(ValueOrRaise(
        Tensor::Allocate(column.depth() > 0 ? DType::kString : column.type().value(), {0})));
  }

  std::vector<RecordBatch> ScoreAll() {
    InterruptObserver observer;
    std::vector<RecordBatch> scores;
    for (ArrowData& data : Use([&](ArrowScorer& scorer) { return scorer.ScoreAll(observer); }))
      scores.push_back({schema_, std::move(data)});
    return scores;
  }

  std::optional<RecordBatch> Next() {
    InterruptObserver observer;
    std::optional<ArrowData> data = Use([&](ArrowScorer& scorer) { return scorer.Next(observer); });
    if (!data.has_value()) return std::nullopt;
    return RecordBatch{schema_, *std::move(data)};
  }

  // Returns a stream of this scorer's schema, whose record batches come from calling `next` until
  // it returns None. A consumer may read the stream on any thread, with or without the GIL.
  nb::capsule StreamOf(nb::callable next) const {
    auto pull =
        [next = ShareAcrossThreads(std::move(next))]() -> absl::StatusOr<std::optional<ArrowData>> {
      const nb::gil_scoped_acquire gil;
      try {
        const nb::object scores = (*next)();
        if (scores.is_none()) return std::nullopt;
        return nb::cast<const RecordBatch&>(scores).data;
      } catch (const nb::python_error& error) {
        return absl::UnknownError(absl::StrCat(nb::type_name(error.type()).c_str(), ": ",
                                               nb::str(error.value()).c_str()));
      } catch (const std::exception& error) {
        return absl::InternalError(error.what());
      }
    };
    return CapsuleOf<ArrowArrayStream>(ArrowStream{*schema_, std::move(pull)}, kStreamCapsule);
  }

 private:
  static std::shared_ptr<ArrowScorer> Open(const std::shared_ptr<const Model>& model,
                                           const nb::capsule& capsule, std::string name,
                                           const SourceOptions& options) {
    ArrowTable table = TakeTable(capsule, std::move(name));
    return Call([&] { return WithKeywords(ArrowScorer::Open(std::move(table), model, options)); });
  }

  // A lock would make a signal handler or a producer that calls back wait forever.
  template <typename Work>
  typename std::invoke_result_t<Work, ArrowScorer&>::value_type Use(Work work) {
    ArrowScorer& scorer = *scorer_.get();
    if (std::exchange(is_in_use_, true))
      ValueOrRaise(absl::FailedPreconditionError("another call is reading these scores"));
    const absl::Cleanup done = [this] { is_in_use_ = false; };
    return Call([&] { return WithKeywords(work(scorer)); });
  }

  ProcessLocal<ArrowScorer> scorer_;
  std::shared_ptr<const ArrowField> schema_;
  bool is_in_use_ = false;
};

}  // namespace

void DefineFrames(nb::module_ frames) {
  using nb::literals::operator""_a;
  frames.def(
      "columns_in_use",
      [](const ModelHandle& model, const std::vector<std::string>& names, const Bind& bind) {
        return FindColumnsInUse(model.get()->signature(), names, bind);
      },
      "model"_a, "names"_a, "bind"_a);
  nb::class_<TypedArray>(frames, "Column")
      .def_static("of_nulls", ArrayOfNulls, "length"_a)
      .def_static("of_values", ColumnOfValues, "values"_a, "is_null"_a)
      .def_static("of_lists", ColumnOfLists, "items"_a, "offsets"_a, "is_null"_a);
  frames.def("stream_of_columns", StreamOfColumns, "columns"_a, "rows"_a);
  nb::class_<RecordBatch>(frames, "RecordBatch")
      .def("to_numpy", ColumnToNumpy, "column"_a)
      .def(
          "__arrow_c_array__",
          [](const RecordBatch& scores, nb::handle /*requested_schema*/) {
            return nb::make_tuple(CapsuleOf<ArrowSchema>(*scores.schema, kSchemaCapsule),
                                  CapsuleOf<ArrowArray>(scores.data, kArrayCapsule));
          },
          "requested_schema"_a = nb::none());
  nb::class_<FillCounter>(frames, "FillCounter")
      .def(nb::init<>())
      .def("by_column", [](const FillCounter& counter) { return counter.counts->ByColumn(); });
  nb::class_<Scorer>(frames, "Scorer")
      .def(nb::init<const ModelHandle&, const nb::capsule&, std::string, const Bind&,
                    std::vector<std::string>, std::optional<int64_t>, bool,
                    std::vector<std::string>, std::vector<std::string>, const FillCounter*>(),
           "model"_a, "stream"_a, "name"_a, "bind"_a, "keep"_a, "batch_size"_a.none(), "is_part"_a,
           "fill"_a, "hex"_a, "filled"_a.none())
      .def_prop_ro("kept", &Scorer::kept)
      .def_prop_ro("names", &Scorer::Names)
      .def("__arrow_c_schema__", &Scorer::Schema)
      .def("empty_column", &Scorer::EmptyColumn, "column"_a)
      .def("score_all", &Scorer::ScoreAll)
      .def("next", &Scorer::Next)
      .def("stream_of", &Scorer::StreamOf, "next"_a);
}

}  // namespace larder::python
