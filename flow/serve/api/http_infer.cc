#include "flow/serve/api/http_infer.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/serve/api/infer_exchange.h"
#include "flow/serve/http/messages.h"
#include "flow/serve/protocol/http_codec.h"
#include "flow/serve/protocol/memory_estimates.h"

namespace larder::serve {
namespace {

// A smaller reply fits in one packet as it is, and zlib counts in 32 bits.
constexpr size_t kLeastToCompress = 1024;
constexpr size_t kMostToCompress = 1 << 30;

absl::StatusOr<std::optional<size_t>> JsonLengthOf(const HttpRequest& request) {
  if (!request.headers.contains(kJsonLengthHeader)) return std::optional<size_t>();
  size_t length = 0;
  if (absl::SimpleAtoi(request.Header(kJsonLengthHeader), &length)) return length;
  return absl::InvalidArgumentError("Inference-Header-Content-Length is not a number of bytes");
}

class HttpInfer final : public InferExchange {
 public:
  HttpInfer(const ServerState& server_state, CallResources& resources, const HttpRequest& request,
            ModelRef model, absl::AnyInvocable<void(absl::StatusOr<HttpReply>)> done)
      : InferExchange(server_state, resources, "http", request.client, Clock::time_point::max(),
                      std::move(model)),
        json_length_(JsonLengthOf(request)),
        accepts_gzip_(AcceptsGzip(request)),
        done_(std::move(done)) {}

 private:
  int64_t BytesToDecode(std::string_view body) const override {
    const std::string_view json =
        body.substr(0, json_length_.value_or(std::nullopt).value_or(body.size()));
    return BytesToDecodeHttp(json, std::ssize(body) - std::ssize(json),
                             server_state().max_decoded_bytes);
  }

  absl::StatusOr<InferRequest> Decode(std::string_view body, ModelRef& wanted) override {
    // The model is found first, so that a request for an unknown model is not decoded.
    LARDER_ASSIGN_OR_RETURN(const ModelHandle model,
                            server_state().repository.Find(wanted.name, wanted.version));
    LARDER_RETURN_IF_ERROR(json_length_.status());
    return DecodeHttpInfer(body, *json_length_, server_state().max_decoded_bytes, model->metadata);
  }

  int64_t BytesToEncode(absl::Span<const NamedTensor> outputs) const override {
    return EncodedSizeBound(outputs, /*all_binary=*/false) * (accepts_gzip_ ? 2 : 1);
  }

  absl::StatusOr<std::string> Encode(InferResponse response) override {
    LARDER_ASSIGN_OR_RETURN(HttpBody body, EncodeHttpInfer(response));
    if (body.json_length) {
      reply_.content_type = "application/octet-stream";
      reply_.headers = {{"Inference-Header-Content-Length", absl::StrCat(*body.json_length)}};
    }
    const size_t size = body.bytes.size();
    if (!accepts_gzip_ || size < kLeastToCompress || size > kMostToCompress)
      return std::move(body.bytes);
    reply_.headers.emplace_back("Content-Encoding", "gzip");
    return Gzip(body.bytes);
  }

  void Reply(absl::StatusOr<Payload> body) override {
    if (!body.ok()) return done_(body.status());
    reply_.body = std::move(body->bytes);
    reply_.memory = std::move(body->memory);
    done_(std::move(reply_));
  }

  const absl::StatusOr<std::optional<size_t>> json_length_;
  const bool accepts_gzip_;
  absl::AnyInvocable<void(absl::StatusOr<HttpReply>)> done_;
  HttpReply reply_;
};

}  // namespace

void BeginHttpInfer(const ServerState& server_state, CallResources& resources, HttpRequest request,
                    ModelRef model, absl::AnyInvocable<void(absl::StatusOr<HttpReply>)> done) {
  std::make_shared<HttpInfer>(server_state, resources, request, std::move(model), std::move(done))
      ->Begin(std::move(request.body));
}

}  // namespace larder::serve
