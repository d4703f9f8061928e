#include "flow/sched/pipeline.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "flow/sched/check_spec.h"
#include "flow/sched/plugin/loader.h"
#include "flow/sched/queues/condition.h"
#include "flow/sched/queues/fan_in.h"
#include "flow/sched/queues/queue.h"
#include "flow/sched/stage/head.h"
#include "flow/sched/stage/stage.h"
#include "flow/sched/stage_errors.h"
#include "flow/sched/wiring.h"
#include "flow/tensors.h"

namespace larder::sched {
namespace {

using Replicas = std::vector<std::unique_ptr<ModelProxy>>;
using Queues = std::map<std::string, Queue>;

Queues MakeQueues(const PipelineSpec& spec) {
  Queues queues;
  const auto add = [&](const std::string& name, const std::string& device) {
    const auto own = spec.queue_capacities.find(name);
    const int64_t capacity = own == spec.queue_capacities.end() ? spec.queue_capacity : own->second;
    queues.try_emplace(name, QueueOptions{name, device, capacity});
  };
  for (const StageSpec& stage : spec.stages) {
    for (const Port& port : stage.inputs)
      add(port.queue, stage.devices.empty() ? "" : stage.devices.front());
  }
  for (const Port& port : spec.response) add(port.queue, "cpu");
  return queues;
}

bool ComesFromCaller(const PipelineSpec& spec, const Port& input) {
  return std::ranges::count(spec.request, input.queue, &Port::queue) > 0;
}

bool HaveSameTensors(const Signature& a, const Signature& b) {
  const auto same = [](const TensorSpec& x, const TensorSpec& y) {
    return x.name == y.name && x.TypeString() == y.TypeString() && x.holds_keys == y.holds_keys;
  };
  return std::ranges::equal(a.inputs, b.inputs, same) &&
         std::ranges::equal(a.outputs, b.outputs, same);
}

absl::StatusOr<Replicas> LoadReplicas(const PipelineSpec& spec, const StageSpec& stage,
                                      const Queues& queues, Loaders& loaders) {
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<Loader> loader, stage.own_loader != nullptr
                                                                    ? stage.own_loader
                                                                    : loaders.Get(stage.loader));
  const std::vector<std::string> devices =
      stage.devices.empty() ? std::vector<std::string>(1) : stage.devices;
  LoadRequest request = {.model = stage.model,
                         .options = stage.options,
                         .status_queue = StatusQueueOptions(
                             stage.name, stage.replicas * static_cast<int>(devices.size())),
                         .settings = stage.settings};
  for (const Port& port : stage.inputs) {
    request.input_queues.push_back(queues.at(port.queue).options());
    request.follows_head |= ComesFromCaller(spec, port);
  }
  for (const Port& port : stage.outputs) {
    request.output_queues.push_back(port.queue.empty() ? QueueOptions{.capacity = 0}
                                                       : queues.at(port.queue).options());
  }
  Replicas replicas;
  for (const std::string& device : devices) {
    request.device = device;
    for (QueueOptions& input : request.input_queues) input.device = device;
    for (int i = 0; i < stage.replicas; ++i) {
      LARDER_ASSIGN_OR_RETURN(replicas.emplace_back(), loader->Load(request));
      if (!HaveSameTensors(replicas.front()->signature(), replicas.back()->signature())) {
        return absl::FailedPreconditionError("its replicas differ in their inputs or outputs");
      }
    }
  }
  return replicas;
}

// Connects the head, the stages and a final FanIn, which joins the response's queues and hands each
// response back to the head.
class RunningPipeline final : public Pipeline {
 public:
  RunningPipeline(const PipelineSpec& spec, Queues queues, const Wiring& wiring,
                  std::vector<Replicas> replicas)
      : signature_(wiring.signature),
        queues_(std::move(queues)),
        head_(Bind(wiring.request), spec.max_in_flight),
        // With `max_in_flight` as the limit, any excess groups belong to requests that have ended,
        // and the aligner evicts those first.
        tail_("the response", Bind(wiring.response),
              {.max_groups = spec.max_in_flight, .timeout = kLongestWait},
              {.offer = [this](Message& message) { return Respond(message); },
               .drop = [this](Message error) { Respond(error); }}) {
    const auto is_checked = [&](const Port& input) { return ComesFromCaller(spec, input); };
    for (size_t i = 0; i < replicas.size(); ++i) {
      StageOptions options = {.name = spec.stages[i].name,
                              .settings = spec.stages[i].settings,
                              .inputs = Bind(wiring.stages[i].inputs),
                              .outputs = Bind(wiring.stages[i].outputs),
                              .on_drop = [this](Message error) { Respond(error); },
                              .inputs_fit = std::ranges::all_of(spec.stages[i].inputs, is_checked)};
      stages_.push_back(std::make_unique<Stage>(std::move(options), std::move(replicas[i])));
    }
  }

  ~RunningPipeline() override { Stop(); }

  const Signature& signature() const override { return signature_; }

  absl::StatusOr<TransactionId> Submit(Request request, Done done) override {
    LARDER_RETURN_IF_ERROR(CheckInputs(signature_, request.inputs));
    return head_.Admit(std::move(request), std::move(done), Head::WhenFull::kRefuse);
  }

  void Cancel(TransactionId transaction) override {
    head_.End(transaction, absl::CancelledError("the request was cancelled"));
  }

  Response Call(Request request) override {
    struct Answer {
      std::mutex mutex;
      Condition given;
      std::optional<Response> response;
    };
    LARDER_RETURN_IF_ERROR(CheckInputs(signature_, request.inputs));
    const auto answer = std::make_shared<Answer>();
    const auto give = [answer](Response response) {
      std::unique_lock lock(answer->mutex);
      answer->response = std::move(response);
      lock.unlock();
      answer->given.NotifyOne();
    };
    LARDER_RETURN_IF_ERROR(head_.Admit(std::move(request), give, Head::WhenFull::kWait).status());
    std::unique_lock lock(answer->mutex);
    answer->given.Await(lock, kNoDeadline, [&] { return answer->response.has_value(); });
    return *std::move(answer->response);
  }

  PipelineStats stats() const override {
    PipelineStats stats{.in_flight = head_.in_flight()};
    for (const auto& [name, queue] : queues_) stats.queues.push_back({name, queue.size()});
    for (const auto& stage : stages_) stats.stages.push_back(stage->stats());
    return stats;
  }

  void Stop() override {
    const std::scoped_lock lock(stop_mutex_);
    head_.Close();
    stream_ended_.wait(0);
    for (const auto& stage : stages_) stage->Stop();
    tail_.StopTimer();
    head_.EndRemaining();
  }

 private:
  std::vector<QueueBinding> Bind(const std::vector<ResolvedPort>& resolved_ports) {
    std::vector<QueueBinding> bindings;
    for (const ResolvedPort& resolved : resolved_ports) {
      bindings.push_back(
          {resolved.queue.empty() ? nullptr : &queues_.at(resolved.queue), resolved.positions});
    }
    return bindings;
  }

  bool Respond(Message& message) {
    if (message.end_of_stream) {
      stream_ended_ = 1;
      stream_ended_.notify_all();
    } else if (message.status.ok()) {
      head_.End(message.transaction, Outputs{std::move(message.tensors), std::move(message.notes)});
    } else {
      head_.End(message.transaction, message.status);
    }
    return true;
  }

  const Signature signature_;
  Queues queues_;
  Head head_;
  FanIn tail_;
  std::vector<std::unique_ptr<Stage>> stages_;
  std::mutex stop_mutex_;
  std::atomic<int> stream_ended_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Pipeline>> Pipeline::Create(PipelineSpec spec, Loaders& loaders) {
  AddImpliedPorts(spec);
  LARDER_RETURN_IF_ERROR(CheckSpec(spec));
  for (StageSpec& stage : spec.stages) {
    std::optional<int64_t>& max_groups = stage.settings.alignment.max_groups;
    max_groups = max_groups.value_or(spec.max_in_flight);
  }
  Queues queues = MakeQueues(spec);
  std::vector<Replicas> replicas;
  std::vector<Signature> signatures;
  for (const StageSpec& stage : spec.stages) {
    absl::StatusOr<Replicas> loaded = LoadReplicas(spec, stage, queues, loaders);
    if (!loaded.ok()) return BlameStage(loaded.status(), stage.name);
    signatures.push_back(replicas.emplace_back(*std::move(loaded)).front()->signature());
  }
  LARDER_ASSIGN_OR_RETURN(const Wiring wiring, Wire(spec, signatures));
  return std::make_unique<RunningPipeline>(spec, std::move(queues), wiring, std::move(replicas));
}

}  // namespace larder::sched
