// Fuzzes the request decoders. An input's first byte picks a decoder. Tensors that are accepted
// must be within the size limit, and must be unchanged by encoding and decoding them again.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/testing/fuzz.h"
#include "flow/serve/protocol/grpc_codec.h"
#include "flow/serve/protocol/http_codec.h"
#include "flow/serve/protocol/version_choice.h"

namespace larder::serve {
namespace {

constexpr int64_t kMaxTensorBytes = 1 << 16;

constexpr std::string_view kJson = R"({"id":"a\u00e9","parameters":{"timeout":5,"x":1.5},"inputs":[
  {"name":"f","shape":[2,2],"datatype":"FP32","data":[[1.5,-2e3],[NaN,"Infinity"]]},
  {"data":[9007199254740993,-1],"name":"i","shape":[2],"datatype":"INT64"},
  {"name":"s","shape":[1,2],"datatype":"BYTES","data":["a\n",""]},
  {"name":"h","shape":[],"datatype":"FP16","data":[0.1]},
  {"name":"b","shape":[2,0],"datatype":"BOOL","data":[[],[]]}],
  "outputs":[{"name":"y","parameters":{"binary_data":true}}]})";

void CheckRequest(absl::StatusOr<InferRequest> request) {
  if (!request.ok()) {
    CHECK(absl::IsInvalidArgument(request.status())) << request.status();
    return;
  }
  for (NamedTensor& input : request->inputs) {
    CHECK(input.tensor.byte_size() <= kMaxTensorBytes);
    input.binary = true;
    input.name = "x";
  }
  const HttpBody body = EncodeHttpInfer(request->inputs, {}).value();
  const InferRequest again = DecodeHttpInfer(body.bytes, body.json_length, kMaxTensorBytes).value();
  CHECK(EncodeGrpcInfer({}, again.inputs) == EncodeGrpcInfer({}, request->inputs));
}

void Decode(char decoder, std::string_view bytes) {
  ModelRef model;
  switch (decoder) {
    case 'j':
      return CheckRequest(DecodeHttpInfer(bytes, std::nullopt, kMaxTensorBytes));
    case 'b': {
      // A bar ends the JSON, so that mutations may change its length.
      const size_t bar = bytes.find('|');
      std::string body(bytes);
      if (bar != std::string::npos) body.erase(bar, 1);
      // The model matters only to a raw binary request, which has no JSON before the bar.
      const ModelMetadata model = {.inputs = {{.name = "x", .axes = {{}, {.size = 2}}}}};
      return CheckRequest(DecodeHttpInfer(body, bar, kMaxTensorBytes, model));
    }
    case 'g':
      return CheckRequest(DecodeGrpcInfer(bytes, kMaxTensorBytes, model));
    default:
      if (const auto parameters = DecodeHttpParameters(bytes); parameters.ok()) {
        ChosenVersion(*parameters).IgnoreError();
      }
      DecodeHttpIndexRequest(bytes).IgnoreError();
      DecodeGrpcRepositoryRequest(bytes).IgnoreError();
  }
}

std::vector<std::string> Seeds() {
  std::vector<NamedTensor> inputs =
      DecodeHttpInfer(kJson, std::nullopt, kMaxTensorBytes).value().inputs;
  for (NamedTensor& input : inputs) input.binary = input.name != "i";
  HttpBody mixed = EncodeHttpInfer(inputs, {}).value();
  return {absl::StrCat("j", kJson), "b" + mixed.bytes.insert(*mixed.json_length, "|"),
          "g" + EncodeGrpcInfer({"model", "1"}, inputs),
          // inputs { name: "x" datatype: "INT8" shape: 2 contents { int_contents: [1, 2] } }
          "g\x2a\x12\x0a\x01x\x12\x04INT8\x1a\x01\x02\x2a\x04\x12\x02\x01\x02",
          R"(l{"parameters":{"config":"{\"version_policy\":{\"specific\":{\"versions\":[1]}}}"}})"};
}

}  // namespace
}  // namespace larder::serve

std::vector<std::string> larder::FuzzSeeds() { return serve::Seeds(); }

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (!input.empty()) larder::serve::Decode(input[0], input.substr(1));
  return 0;
}
