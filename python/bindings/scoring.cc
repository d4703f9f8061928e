// The submodule `larder._core.scoring`, which loads models and scores batches of arrays.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/trace.h"
#include "flow/io/batches/input_values.h"
#include "flow/model/report/timeline.h"
#include "flow/model/score/tensor_matcher.h"
#include "flow/model/service/service.h"
#include "flow/model/settings/settings.h"
#include "flow/tensors.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/shared_ptr.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/vector.h"
#include "python/bindings/arrays.h"
#include "python/bindings/descriptions.h"
#include "python/bindings/model_handle.h"
#include "python/bindings/settings.h"
#include "python/bindings/submodules.h"

namespace larder::python {
namespace {

// One Python thread may set it while another is in a run.
struct StopFlag {
  std::atomic<bool> is_set = false;
};

nb::tuple LoadWithSettings(const nb::bytes& path, const nb::dict& given,
                           std::shared_ptr<Trace> trace) {
  const Settings settings = SettingsIn(given);
  const LoadOptions options = LoadOptionsIn(given);
  const std::string file(path.c_str(), path.size());
  LoadReport report;
  ModelHandle model(Call([&]() -> absl::StatusOr<std::shared_ptr<const Model>> {
    LARDER_ASSIGN_OR_RETURN(RuntimeOptions runtime, RuntimeOptionsFor(settings));
    runtime.warn = Warn;
    runtime.trace = trace;
    return LoadModelOrPipeline(file, runtime, options, &report);
  }));
  const nb::dict description = DescribeModel(*model.get(), file);
  return nb::make_tuple(std::move(model), description, NameOf(report.compile_cache),
                        report.miss_explanation);
}

std::string_view NameIn(nb::handle key) {
  std::string_view name;
  if (!nb::try_cast(key, name)) throw nb::type_error("the name of a tensor must be a str");
  return name;
}

// Returns the model's version that takes the optional inputs in `feed`.
std::shared_ptr<const Model> WithOptionalInputs(const std::shared_ptr<const Model>& model,
                                                const nb::dict& feed) {
  std::map<std::string, int> ranks;
  for (const TensorSpec& spec : model->signature().optional_inputs) {
    if (!feed.contains(spec.name.c_str())) continue;
    const Array array(feed[spec.name.c_str()], spec.type);
    ranks[spec.name] = static_cast<int>(array.tensor().shape().size());
  }
  return ranks.empty() ? model : Call([&] { return model->WithInputs(ranks); });
}

// A feed's arrays as a model's inputs, in the signature's order.
struct Inputs {
  Inputs(const Signature& signature, const nb::dict& feed) : tensors(signature.inputs.size()) {
    TensorMatcher matcher(signature.inputs, "input");
    arrays.reserve(tensors.size());
    for (const auto [name, value] : feed) {
      const size_t position = ValueOrRaise(matcher.Take(NameIn(name)));
      const TensorSpec& spec = signature.inputs[position];
      try {
        tensors[position] = TensorFor(spec, value);
      } catch (const nb::python_error& error) {
        if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw;
        ValueOrRaise(absl::InvalidArgumentError(
            absl::StrCat("input '", spec.name, "': ", nb::str(error.value()).c_str())));
      }
    }
    ValueOrRaise(matcher.CheckComplete());
  }

  // A list reaches a float32 input by way of float64, where an id that would be rounded shows.
  Tensor TensorFor(const TensorSpec& spec, nb::handle value) {
    const bool is_list = nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value);
    if (!is_list || spec.type != DType::kFloat32 || spec.holds_ids.empty())
      return WithSignedKeys(spec, arrays.emplace_back(value, spec.type).tensor());
    const Tensor& wide = arrays.emplace_back(value, DType::kFloat64).tensor();
    const auto row_of = [&](int64_t element) {
      return element / (wide.element_count() / wide.shape()[0]);
    };
    return ValueOrRaise(ConvertForInput(wide, spec, row_of));
  }

  std::vector<Array> arrays;
  std::vector<Tensor> tensors;
};

nb::list RunFeed(const ModelHandle& handle, const nb::list& output_names, const nb::dict& feed,
                 const StopFlag* stop) {
  const std::shared_ptr<const Model> model = WithOptionalInputs(handle.get(), feed);
  const Signature& signature = model->signature();
  std::vector<size_t> chosen;
  for (const nb::handle name : output_names)
    chosen.push_back(ValueOrRaise(TensorMatcher(signature.outputs, "output").Take(NameIn(name))));
  const Inputs inputs(signature, feed);
  const RunOptions options = {
      .should_stop = [stop] { return (stop != nullptr && stop->is_set) || WasInterrupted(); }};
  std::vector<Tensor> outputs = Call([&] { return model->Run(inputs.tensors, options); });

  nb::list arrays;
  for (const size_t position : chosen) arrays.append(ToNumpy(outputs[position]));
  for (size_t i = 0; chosen.empty() && i < outputs.size(); ++i)
    arrays.append(ToNumpy(std::move(outputs[i])));
  return arrays;
}

void PrefetchFeed(const ModelHandle& handle, const nb::dict& feed) {
  const std::shared_ptr<const Model> model = WithOptionalInputs(handle.get(), feed);
  const Inputs inputs(model->signature(), feed);
  RunWithoutGil([&] { model->Prefetch(inputs.tensors); });
}

bool RefreshModel(const ModelHandle& handle) {
  // A refresh waits for the running batches, and one of those would be waiting for the handler.
  if (IsInSignalHandler()) {
    ValueOrRaise(absl::FailedPreconditionError(
        "a signal handler that interrupts Larder cannot refresh a session"));
  }
  return Call([&model = *handle.get()] { return model.Refresh(); });
}

// The model's own wait cannot be ended early, so another thread does it.
void WaitUntilWarm(const ModelHandle& handle) {
  std::packaged_task<void()> wait([model = handle.get()] { model->WaitUntilWarm(); });
  const std::future<void> done = wait.get_future();
  std::thread waiter(std::move(wait));
  RunWithoutGil([&] {
    while (done.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      if (WasInterrupted()) return waiter.detach();
    }
    waiter.join();
  });
}

bool HasDevice(const std::string& kind) {
  bool found = false;
  RunWithoutGil([&] {
    const std::vector<Backend> backends = LinkedBackends();
    const auto backend = std::ranges::find(backends, kind, &Backend::kind);
    found = backend != backends.end() && backend->list().ok();
  });
  return found;
}

}  // namespace

void DefineScoring(nb::module_ scoring) {
  using nb::literals::operator""_a;
  nb::class_<StopFlag>(scoring, "StopFlag")
      .def(nb::init())
      .def_prop_rw(
          "is_set", [](const StopFlag& flag) { return flag.is_set.load(); },
          [](StopFlag& flag, bool value) { flag.is_set = value; });
  nb::class_<Trace>(scoring, "Trace").def(nb::init()).def("format", FormatTimeline);
  nb::class_<ModelHandle>(scoring, "Model")
      .def("run", RunFeed, "output_names"_a, "feed"_a, "stop"_a.none())
      .def("prefetch", PrefetchFeed, "feed"_a)
      .def("refresh", RefreshModel)
      .def("wait_until_warm", WaitUntilWarm)
      .def("tables", [](const ModelHandle& handle) { return DescribeTables(*handle.get()); })
      .def("generations",
           [](const ModelHandle& handle) { return DescribeGenerations(*handle.get()); });
  scoring.def("load", LoadWithSettings, "path"_a, "settings"_a, "trace"_a.none());
  scoring.def("has_device", HasDevice, "kind"_a);
}

}  // namespace larder::python
