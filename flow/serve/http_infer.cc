#include "flow/serve/http_infer.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/serve/infer_call.h"
#include "flow/serve/protocol/http_codec.h"

namespace larder::serve {
namespace {

// How often a waiting request checks whether its client is still connected.
constexpr std::chrono::milliseconds kWatchInterval{20};

absl::StatusOr<InferRequest> DecodeInfer(const ServerState& server_state,
                                         const HttpRequest& request, std::string_view name,
                                         std::string_view version) {
  // The model is found first, so that a request for an unknown model is not decoded.
  LARDER_ASSIGN_OR_RETURN(const ModelHandle model, server_state.repository.Find(name, version));
  std::optional<size_t> json_length;
  const auto header = request.headers.find(kJsonLengthHeader);
  if (header != request.headers.end() &&
      !absl::SimpleAtoi(header->second, &json_length.emplace())) {
    return absl::InvalidArgumentError("Inference-Header-Content-Length is not a number of bytes");
  }
  return DecodeHttpInfer(request.body, json_length, server_state.max_decoded_bytes,
                         model->metadata);
}

}  // namespace

absl::StatusOr<HttpReply> AnswerHttpInfer(const ServerState& server_state,
                                          const HttpRequest& request, std::string_view name,
                                          std::string_view version) {
  std::mutex mutex;
  std::condition_variable changed;
  bool is_ready = false;
  InferCall infer(server_state, "http");
  infer.Start(name, version, DecodeInfer(server_state, request, name, version), sched::kNoDeadline,
              [&] {
                const std::scoped_lock lock(mutex);
                is_ready = true;
                changed.notify_one();
              });
  const auto await = [&] {
    std::unique_lock lock(mutex);
    return changed.wait_for(lock, kWatchInterval, [&] { return is_ready; });
  };
  while (!await()) {
    if (request.is_abandoned()) infer.Cancel();
  }

  HttpReply reply;
  LARDER_RETURN_IF_ERROR(infer.Finish([&](const InferResponse& response) -> absl::Status {
    LARDER_ASSIGN_OR_RETURN(HttpBody body, EncodeHttpInfer(response));
    reply.body = std::move(body.bytes);
    if (body.json_length) {
      reply.content_type = "application/octet-stream";
      reply.headers = {{"Inference-Header-Content-Length", absl::StrCat(*body.json_length)}};
    }
    return absl::OkStatus();
  }));
  return reply;
}

}  // namespace larder::serve
