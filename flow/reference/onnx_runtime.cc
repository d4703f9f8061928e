#include "flow/reference/onnx_runtime.h"

#include <cstddef>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "onnxruntime/core/session/onnxruntime_c_api.h"

namespace larder {
namespace {

const OrtApi& Api() {
  static const OrtApi* const api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  return *api;
}

absl::Status Check(OrtStatus* status) {
  if (status == nullptr) return absl::OkStatus();
  const absl::Cleanup release = [&] { Api().ReleaseStatus(status); };
  return absl::UnknownError(absl::StrCat("ONNX Runtime: ", Api().GetErrorMessage(status)));
}

template <typename T>
using OrtPointer = std::unique_ptr<T, void (*)(T*)>;

// Calls a function whose last argument receives an object that the caller must release.
template <typename T, typename Function, typename... Arguments>
absl::StatusOr<OrtPointer<T>> Make(void (*release)(T*), Function function, Arguments... arguments) {
  T* object = nullptr;
  LARDER_RETURN_IF_ERROR(Check(function(arguments..., &object)));
  return OrtPointer<T>(object, release);
}

absl::StatusOr<Tensor> Adopt(OrtPointer<OrtValue> value) {
  LARDER_ASSIGN_OR_RETURN(const auto info, Make(Api().ReleaseTensorTypeAndShapeInfo,
                                                Api().GetTensorTypeAndShape, value.get()));
  ONNXTensorElementDataType number{};
  size_t rank = 0;
  LARDER_RETURN_IF_ERROR(Check(Api().GetTensorElementType(info.get(), &number)));
  LARDER_RETURN_IF_ERROR(Check(Api().GetDimensionsCount(info.get(), &rank)));
  const std::optional<DType> type = DTypeFromNumber(number);
  if (!type.has_value() || type == DType::kString) {
    return absl::UnimplementedError("ONNX Runtime gave an output that is not numeric");
  }
  Shape shape(rank);
  void* data = nullptr;
  LARDER_RETURN_IF_ERROR(Check(Api().GetDimensions(info.get(), shape.data(), rank)));
  LARDER_RETURN_IF_ERROR(Check(Api().GetTensorMutableData(value.get(), &data)));
  return Tensor::Borrow(*type, std::move(shape), data, std::move(value));
}

class ReferenceSession final : public OnnxRuntimeSession {
 public:
  ReferenceSession(OrtPointer<OrtEnv> environment, OrtPointer<OrtSession> session,
                   OrtPointer<OrtMemoryInfo> memory)
      : environment_(std::move(environment)),
        session_(std::move(session)),
        memory_(std::move(memory)) {}

  absl::Status ReadNames(std::vector<std::string> overridden) {
    LARDER_RETURN_IF_ERROR(
        ReadNames(Api().SessionGetInputCount, Api().SessionGetInputName, inputs_));
    overridden_ = std::move(overridden);
    for (const std::string& name : overridden_) inputs_.push_back(name.c_str());
    return ReadNames(Api().SessionGetOutputCount, Api().SessionGetOutputName, outputs_);
  }

  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs) const override {
    if (inputs.size() != inputs_.size()) {
      return absl::InvalidArgumentError(
          absl::StrCat("the model takes ", inputs_.size(), " inputs"));
    }
    std::vector<OrtValue*> values(inputs.size() + outputs_.size());
    const absl::Cleanup release = [&] {
      for (OrtValue* value : values) Api().ReleaseValue(value);
    };
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Tensor& input = inputs[i];
      LARDER_RETURN_IF_ERROR(Check(Api().CreateTensorWithDataAsOrtValue(
          memory_.get(), input.data(), input.byte_size(), input.shape().data(),
          input.shape().size(), static_cast<ONNXTensorElementDataType>(input.type()), &values[i])));
    }
    LARDER_RETURN_IF_ERROR(
        Check(Api().Run(session_.get(), nullptr, inputs_.data(), values.data(), inputs.size(),
                        outputs_.data(), outputs_.size(), values.data() + inputs.size())));
    std::vector<Tensor> outputs(outputs_.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      OrtValue* const value = std::exchange(values[inputs.size() + i], nullptr);
      LARDER_ASSIGN_OR_RETURN(outputs[i], Adopt({value, Api().ReleaseValue}));
    }
    return outputs;
  }

 private:
  absl::Status ReadNames(decltype(OrtApi::SessionGetInputCount) get_count,
                         decltype(OrtApi::SessionGetInputName) get_name,
                         std::vector<const char*>& names) {
    OrtAllocator* allocator = nullptr;
    size_t count = 0;
    LARDER_RETURN_IF_ERROR(Check(Api().GetAllocatorWithDefaultOptions(&allocator)));
    LARDER_RETURN_IF_ERROR(Check(get_count(session_.get(), &count)));
    for (size_t i = 0; i < count; ++i) {
      char* name = nullptr;
      LARDER_RETURN_IF_ERROR(Check(get_name(session_.get(), i, allocator, &name)));
      name_owners_.emplace_back(name,
                                [allocator](char* text) { allocator->Free(allocator, text); });
      names.push_back(name);
    }
    return absl::OkStatus();
  }

  OrtPointer<OrtEnv> environment_;
  OrtPointer<OrtSession> session_;
  OrtPointer<OrtMemoryInfo> memory_;
  std::vector<std::shared_ptr<char>> name_owners_;
  std::vector<std::string> overridden_;
  std::vector<const char*> inputs_;
  std::vector<const char*> outputs_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<OnnxRuntimeSession>> OnnxRuntimeSession::Create(
    const std::string& path, int threads, std::vector<std::string> overridden) {
  const OrtApi& api = Api();
  LARDER_ASSIGN_OR_RETURN(auto environment,
                          Make(api.ReleaseEnv, api.CreateEnv, ORT_LOGGING_LEVEL_FATAL, "larder"));
  LARDER_ASSIGN_OR_RETURN(const auto options,
                          Make(api.ReleaseSessionOptions, api.CreateSessionOptions));
  LARDER_RETURN_IF_ERROR(Check(api.SetIntraOpNumThreads(options.get(), threads)));
  LARDER_RETURN_IF_ERROR(
      Check(api.SetSessionGraphOptimizationLevel(options.get(), ORT_ENABLE_ALL)));
  LARDER_ASSIGN_OR_RETURN(auto session, Make(api.ReleaseSession, api.CreateSession,
                                             environment.get(), path.c_str(), options.get()));
  LARDER_ASSIGN_OR_RETURN(auto memory, Make(api.ReleaseMemoryInfo, api.CreateCpuMemoryInfo,
                                            OrtArenaAllocator, OrtMemTypeDefault));
  auto result = std::make_unique<ReferenceSession>(std::move(environment), std::move(session),
                                                   std::move(memory));
  LARDER_RETURN_IF_ERROR(result->ReadNames(std::move(overridden)));
  return result;
}

std::string OnnxRuntimeVersion() { return OrtGetApiBase()->GetVersionString(); }

}  // namespace larder
