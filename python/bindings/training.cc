// The submodule `larder._core.training`, which trains an ONNX model on tables.

#include <memory>
#include <set>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "flow/model/train/job/training_flags.h"
#include "flow/model/train/job/training_session.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/set.h"
#include "nanobind/stl/variant.h"
#include "python/bindings/process_local.h"
#include "python/bindings/settings.h"
#include "python/bindings/submodules.h"
#include "python/bindings/tables.h"

namespace larder::python {
namespace {

TrainingFlags TrainingFlagsIn(const nb::dict& given) {
  TrainingFlags flags;
  Take(given, "label", flags.label);
  Take(given, "loss", flags.loss);
  Take(given, "task_weights", flags.task_weights);
  Take(given, "task_outputs", flags.task_outputs);
  Take(given, "sample_weight", flags.sample_weight);
  Take(given, "optimizer", flags.optimizer);
  Take(given, "table_optimizer", flags.table_optimizer);
  Take(given, "learning_rate", flags.learning_rate);
  Take(given, "table_learning_rate", flags.table_learning_rate);
  Take(given, "weight_decay", flags.weight_decay);
  Take(given, "clip_norm", flags.clip_norm);
  Take(given, "batch_size", flags.batch_size);
  Take(given, "shuffle", flags.shuffle);
  Take(given, "seed", flags.seed);
  Take(given, "shuffle_buffer", flags.shuffle_buffer);
  Take(given, "trainable", flags.trainable);
  Take(given, "padding_rows", flags.padding_rows);
  Take(given, "scoring_model", flags.scoring_model);
  Take(given, "publish", flags.publish);
  return flags;
}

std::shared_ptr<TrainingSession> OpenSession(const nb::bytes& model, const nb::bytes& output,
                                             const nb::dict& given) {
  TrainingJob job = {.model = {model.c_str(), model.size()},
                     .output = {output.c_str(), output.size()},
                     .trainer = {.load = LoadOptionsIn(given)}};
  Take(given, "checkpoint_steps", job.checkpoint_steps);
  Take(given, "allow_changes", job.allow_changes);
  ValueOrRaise(WithKeywords(TrainingFlagsIn(given).Parse(job.trainer, job.reading)));
  const Settings settings = SettingsIn(given);
  return Call([&]() -> absl::StatusOr<std::unique_ptr<TrainingSession>> {
    LARDER_ASSIGN_OR_RETURN(job.runtime, RuntimeOptionsFor(settings));
    job.runtime.warn = Warn;
    InterruptObserver observer;
    return WithKeywords(TrainingSession::Open(job, observer));
  });
}

// A stream that has not been read, and how its columns are bound.
struct Rows {
  Rows(nb::capsule stream, std::string name, const Bind& bind, std::vector<std::string> fill,
       std::vector<std::string> hex, const FillCounter* filled)
      : stream(std::move(stream)),
        name(std::move(name)),
        options{.columns = ColumnOptionsOf(bind, std::move(fill), std::move(hex)),
                .filled = filled == nullptr ? nullptr : filled->counts} {}

  nb::capsule stream;
  std::string name;
  SourceOptions options;
};

nb::dict DescribeMetrics(const TaskMetrics& metrics) {
  nb::dict figures;
  figures["rows"] = metrics.rows;
  figures["loss"] = metrics.loss;
  if (metrics.auc.has_value()) figures["auc"] = *metrics.auc;
  if (metrics.ranking.has_value()) {
    figures["recall@1"] = metrics.ranking->recall_at_1;
    figures["recall@10"] = metrics.ranking->recall_at_10;
    figures["mrr"] = metrics.ranking->mean_reciprocal_rank;
  }
  return figures;
}

class Session {
 public:
  Session(const nb::bytes& model, const nb::bytes& output, const nb::dict& given)
      : session_(
            std::make_unique<ProcessLocal<TrainingSession>>(OpenSession(model, output, given))) {}

  int64_t Steps() { return Idle().trainer().steps(); }

  nb::dict FrozenBecause() {
    nb::dict reasons;
    for (const WeightReport& weight : Idle().trainer().weights())
      reasons[TextOf(weight.name)] = TextOf(weight.frozen_because);
    return reasons;
  }

  std::set<size_t> ColumnsInUse(const std::vector<std::string>& names, const Bind& bind) {
    return FindColumnsInUse(Idle().columns(), names, bind);
  }

  void Check(const Rows& rows) { Read(rows, &TrainingSession::Check); }

  double TrainEpoch(const Rows& rows) { return Read(rows, &TrainingSession::TrainEpoch); }

  nb::dict Evaluate(const Rows& rows) {
    nb::dict tasks;
    for (const TaskMetrics& each : Read(rows, &TrainingSession::Evaluate))
      tasks[TextOf(each.task.name)] = DescribeMetrics(each);
    return tasks;
  }

  void Export() {
    Use([](TrainingSession& session) { return session.Export(); });
  }

  void Close() {
    if (session_ != nullptr) Idle();
    session_.reset();
  }

 private:
  // A lock would make a signal handler or a producer that calls back wait forever.
  TrainingSession& Idle() {
    if (is_in_use_)
      ValueOrRaise(absl::FailedPreconditionError("another call is using this trainer"));
    if (session_ == nullptr) ValueOrRaise(absl::FailedPreconditionError("the trainer is closed"));
    return *session_->get();
  }

  template <typename Work>
  typename std::invoke_result_t<Work, TrainingSession&>::value_type Use(Work work) {
    TrainingSession& session = Idle();
    is_in_use_ = true;
    const absl::Cleanup done = [this] { is_in_use_ = false; };
    return Call([&] { return WithKeywords(work(session)); });
  }

  template <typename Result>
  Result Read(const Rows& rows,
              absl::StatusOr<Result> (TrainingSession::*work)(const LabelledInput&, JobObserver&)) {
    ArrowTable table = TakeTable(rows.stream, rows.name);
    InterruptObserver observer;
    return Use([&](TrainingSession& session) -> absl::StatusOr<Result> {
      LARDER_ASSIGN_OR_RETURN(const LabelledInput input,
                              session.Bind(std::move(table), rows.options));
      return (session.*work)(input, observer);
    });
  }

  std::unique_ptr<ProcessLocal<TrainingSession>> session_;
  bool is_in_use_ = false;
};

}  // namespace

void DefineTraining(nb::module_ training) {
  using nb::literals::operator""_a;
  nb::class_<Rows>(training, "Rows")
      .def(nb::init<nb::capsule, std::string, const Bind&, std::vector<std::string>,
                    std::vector<std::string>, const FillCounter*>(),
           "stream"_a, "name"_a, "bind"_a, "fill"_a, "hex"_a, "filled"_a.none());
  nb::class_<Session>(training, "Session")
      .def(nb::init<const nb::bytes&, const nb::bytes&, const nb::dict&>(), "model"_a, "output"_a,
           "settings"_a)
      .def("steps", &Session::Steps)
      .def("frozen_because", &Session::FrozenBecause)
      .def("columns_in_use", &Session::ColumnsInUse, "names"_a, "bind"_a)
      .def("check", &Session::Check, "rows"_a)
      .def("train_epoch", &Session::TrainEpoch, "rows"_a)
      .def("evaluate", &Session::Evaluate, "rows"_a)
      .def("export", &Session::Export)
      .def("close", &Session::Close);
}

}  // namespace larder::python
