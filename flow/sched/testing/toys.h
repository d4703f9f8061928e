// Small models and pipelines for the scheduler's tests, and a gate with which a test chooses the
// order of events.

#ifndef LARDER_FLOW_SCHED_TESTING_TOYS_H_
#define LARDER_FLOW_SCHED_TESTING_TOYS_H_

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/sched/pipeline.h"
#include "flow/sched/plugin/function_loader.h"

namespace larder::sched {

using Numbers = std::vector<int64_t>;

Tensor TensorOf(const Numbers& numbers);
Numbers NumbersOf(const Tensor& tensor);

// int64[N].
TensorSpec VectorSpec(std::string name);

// Returns a model that computes y = `factor` * (the sum of its inputs), all int64[N], with
// independent rows. The inputs are named "a", "b" and so on. `check` is called with the first input
// of each run, and may fail the run.
ModelFunctions Scaler(int inputs, int64_t factor,
                      std::function<absl::Status(const Numbers&)> check = nullptr);

// Returns a loader that looks in `models` for "name@device", and then for "name".
std::shared_ptr<Loader> ToyLoader(std::map<std::string, ModelFunctions> models);

// Returns a pipeline in which the stages "left" and "right" both read the input x, and the stage
// "join" reads their outputs. Each stage's model has the stage's name.
PipelineSpec Fork();

// Submits the request. If Submit refuses it, the future holds that error.
std::future<Response> Start(Pipeline& pipeline, Request request,
                            TransactionId* transaction = nullptr);

// Blocks a model's runs until the gate is opened, and records their inputs. Thread-safe.
class Gate {
 public:
  // Returns a function to pass as Scaler's `check`.
  std::function<absl::Status(const Numbers&)> AsCheck();

  void AwaitArrivals(size_t count);
  void Open();
  std::vector<Numbers> arrivals() const;

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Numbers> arrivals_;
  bool open_ = false;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_TESTING_TOYS_H_
