#include "flow/sched/testing/toys.h"

#include <utility>

#include "base/status.h"

namespace larder::sched {

Tensor TensorOf(const Numbers& numbers) {
  return Tensor::Of<int64_t>({std::ssize(numbers)}, numbers);
}

Numbers NumbersOf(const Tensor& tensor) {
  return {tensor.values<int64_t>().begin(), tensor.values<int64_t>().end()};
}

TensorSpec VectorSpec(std::string name) {
  return {std::move(name), DType::kInt64, {{.name = "N"}}};
}

ModelFunctions Scaler(int inputs, int64_t factor,
                      std::function<absl::Status(const Numbers&)> check) {
  ModelFunctions model = {.signature = {.outputs = {VectorSpec("y")}, .independent_rows = true}};
  for (int i = 0; i < inputs; ++i)
    model.signature.inputs.push_back(VectorSpec({static_cast<char>('a' + i)}));
  model.run = [=](absl::Span<const Tensor> terms) -> Response {
    if (check) LARDER_RETURN_IF_ERROR(check(NumbersOf(terms.front())));
    Numbers sums(terms.front().element_count());
    for (const Tensor& term : terms) {
      if (term.shape() != terms.front().shape())
        return absl::InvalidArgumentError("lengths differ");
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += factor * term.values<int64_t>()[i];
    }
    return Outputs{{TensorOf(sums)}};
  };
  return model;
}

std::shared_ptr<Loader> ToyLoader(std::map<std::string, ModelFunctions> models) {
  return MakeFunctionLoader([models = std::move(models)](const std::string& device) {
    const auto load = [&models,
                       device](const LarderLoadRequest& request) -> absl::StatusOr<ModelFunctions> {
      for (const std::string& name : {request.model + ("@" + device), std::string(request.model)}) {
        if (models.contains(name)) return models.at(name);
      }
      return absl::NotFoundError("no such toy");
    };
    return DeviceFunctions{.load = load};
  });
}

PipelineSpec Fork() {
  return {.request = {{"to_left", {"x"}}, {"to_right", {"x"}}},
          .stages = {{.name = "left",
                      .model = "left",
                      .inputs = {{"to_left"}},
                      .outputs = {{"from_left"}}},
                     {.name = "right",
                      .model = "right",
                      .inputs = {{"to_right"}},
                      .outputs = {{"from_right"}}},
                     {.name = "join",
                      .model = "join",
                      .inputs = {{"from_left", {"a"}}, {"from_right", {"b"}}},
                      .outputs = {{"sums"}}}},
          .response = {{"sums"}}};
}

std::future<Response> Start(Pipeline& pipeline, Request request, TransactionId* transaction) {
  const auto promise = std::make_shared<std::promise<Response>>();
  std::future<Response> future = promise->get_future();
  const absl::StatusOr<TransactionId> accepted =
      pipeline.Submit(std::move(request),
                      [promise](Response response) { promise->set_value(std::move(response)); });
  if (!accepted.ok()) promise->set_value(accepted.status());
  if (transaction != nullptr) *transaction = accepted.value_or(0);
  return future;
}

std::function<absl::Status(const Numbers&)> Gate::AsCheck() {
  return [this](const Numbers& numbers) {
    std::unique_lock lock(mutex_);
    arrivals_.push_back(numbers);
    changed_.notify_all();
    changed_.wait(lock, [&] { return open_; });
    return absl::OkStatus();
  };
}

void Gate::AwaitArrivals(size_t count) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return arrivals_.size() >= count; });
}

void Gate::Open() {
  const std::scoped_lock lock(mutex_);
  open_ = true;
  changed_.notify_all();
}

std::vector<Numbers> Gate::arrivals() const {
  const std::scoped_lock lock(mutex_);
  return arrivals_;
}

}  // namespace larder::sched
