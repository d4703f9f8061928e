#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/serve/protocol/grpc_codec.h"
#include "flow/serve/protocol/http_codec.h"
#include "flow/serve/protocol/json_tensor.h"
#include "flow/serve/protocol/version_choice.h"
#include "flow/serve/protocol/wire_tensor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::serve {
namespace {

using ::testing::HasSubstr;
using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

constexpr int64_t kLimit = 1 << 20;

void ExpectRefused(const absl::Status& status, std::string_view cause) {
  EXPECT_THAT(status, StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(std::string(cause))));
}

absl::StatusOr<InferRequest> Decode(std::string_view json, std::string_view binary = "") {
  return DecodeHttpInfer(absl::StrCat(json, binary), json.size(), kLimit);
}

std::string Request(std::string_view datatype, std::string_view shape, std::string_view rest) {
  return absl::StrCat(R"({"inputs":[{)", rest, R"(,"name":"x","datatype":")", datatype,
                      R"(","shape":)", shape, "}]}");
}

std::string WithData(std::string_view datatype, std::string_view shape, std::string_view data) {
  return Request(datatype, shape, absl::StrCat(R"("data":)", data));
}

std::string WithSize(std::string_view datatype, std::string_view shape, int64_t size) {
  return Request(datatype, shape, absl::StrCat(R"("parameters":{"binary_data_size":)", size, "}"));
}

std::string Printed(const Tensor& tensor) {
  std::string text;
  LARDER_EXPECT_OK(AppendJsonTensor(tensor, text));
  return text;
}

std::string FirstInput(const absl::StatusOr<InferRequest>& request) {
  return request.ok() ? Printed(request->inputs.at(0).tensor) : request.status().ToString();
}

// A length-delimited protobuf field of under 128 bytes.
std::string Field(int number, std::string_view bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())}.append(
      bytes);
}

std::string GrpcInput(std::string_view datatype, std::string_view shape,
                      std::string_view contents = "") {
  return Field(5, Field(1, "x") + Field(2, datatype) + Field(3, shape) + Field(5, contents));
}

absl::StatusOr<InferRequest> DecodeGrpc(std::string_view bytes) {
  ModelRef model;
  return DecodeGrpcInfer(bytes, kLimit, model);
}

TEST(Codec, KeepsTheExtremesOfEveryTypeInEveryEncoding) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"BOOL", "[true,false]"},
      {"INT8", "[-128,127]"},
      {"INT16", "[-32768,32767]"},
      {"INT32", "[-2147483648,2147483647]"},
      {"INT64", "[-9223372036854775808,9007199254740993]"},
      {"UINT8", "[0,255]"},
      {"UINT16", "[0,65535]"},
      {"UINT32", "[0,4294967295]"},
      {"UINT64", "[9007199254740993,18446744073709551615]"},
      {"FP16", "[65504,-0.0]"},
      {"BF16", R"([1.5,"-Infinity"])"},
      {"FP32", "[3.4028235e+38,1e-45]"},
      {"FP64", R"([0.1,"NaN"])"},
      {"BYTES", R"(["é\"\\\u0000",""])"},
  };
  for (const auto& [datatype, data] : cases) {
    SCOPED_TRACE(datatype);
    LARDER_ASSERT_OK_AND_ASSIGN(InferRequest request, Decode(WithData(datatype, "[2]", data)));
    EXPECT_EQ(DatatypeName(request.inputs.at(0).tensor.type()), datatype);
    EXPECT_EQ(FirstInput(request), data);
    EXPECT_EQ(FirstInput(DecodeGrpc(EncodeGrpcInfer({}, request.inputs))), data);
    request.inputs[0].binary = true;
    LARDER_ASSERT_OK_AND_ASSIGN(const HttpBody body, EncodeHttpInfer(request.inputs, {}));
    EXPECT_EQ(FirstInput(DecodeHttpInfer(body.bytes, body.json_length, kLimit)), data);
  }
}

TEST(Codec, FloatsReadBackExactlyEvenByWayOfADouble) {
  std::mt19937 random(1);
  std::vector<float> values = {7.038531e-26F};  // Its shortest form rounds twice to a neighbour.
  while (values.size() < 2000) {
    const auto value = std::bit_cast<float>(static_cast<uint32_t>(random()));
    if (std::isfinite(value)) values.push_back(value);
  }
  const std::string text = Printed(Tensor::Of<float>({2000}, values));
  LARDER_ASSERT_OK_AND_ASSIGN(const InferRequest request, Decode(WithData("FP32", "[2000]", text)));
  char* next = const_cast<char*>(text.data());
  for (size_t i = 0; i < values.size(); ++i) {
    ASSERT_EQ(request.inputs[0].tensor.values<float>()[i], values[i]);
    ASSERT_EQ(static_cast<float>(std::strtod(next + 1, &next)), values[i]);
  }
}

TEST(HttpCodec, ReadsNestedEmptyAndLooselyTypedData) {
  EXPECT_EQ(FirstInput(Decode(WithData("INT32", "[2,2]", "[ [1, 2] , [3, 4.0] ] "))), "[1,2,3,4]");
  EXPECT_EQ(FirstInput(Decode(WithData("INT32", "[2,2]", "[1,2,3,4]"))), "[1,2,3,4]");
  EXPECT_EQ(FirstInput(Decode(WithData("INT32", "[2,0]", "[[],[]]"))), "[]");
  EXPECT_EQ(FirstInput(Decode(WithData("INT32", "[0]", "[]"))), "[]");
  EXPECT_EQ(FirstInput(Decode(WithData("INT32", "[]", "[7]"))), "[7]");
  EXPECT_EQ(FirstInput(Decode(WithData("BOOL", "[2]", "[1,0]"))), "[true,false]");
  EXPECT_EQ(FirstInput(Decode(WithData("FP32", "[3]", "[NaN,-Infinity,2]"))),
            R"(["NaN","-Infinity",2])");
}

TEST(HttpCodec, KeysKeepTheirBits) {
  const auto decode = [](std::string_view data, bool holds_keys) {
    const std::string body = absl::StrCat(
        R"({"inputs":[{"name":"k","datatype":"INT64","shape":[2],"data":)", data, "}]}");
    return DecodeHttpInfer(body, std::nullopt, kLimit,
                           {.inputs = {{.name = "k", .holds_keys = holds_keys}}});
  };
  EXPECT_EQ(FirstInput(decode("[18446744073709551615,-2]", /*holds_keys=*/true)), "[-1,-2]");
  ExpectRefused(decode("[18446744073709551615,-2]", /*holds_keys=*/false).status(), "element 0");
  ExpectRefused(decode("[0,18446744073709551616]", /*holds_keys=*/true).status(), "element 1");
}

TEST(HttpCodec, RefusesAnIdThatItsFloatWouldRound) {
  const auto decode = [](std::string_view data) {
    const std::string body = absl::StrCat(
        R"({"inputs":[{"name":"x","datatype":"FP32","shape":[2,2],"data":)", data, "}]}");
    return DecodeHttpInfer(body, std::nullopt, kLimit,
                           {.inputs = {{.name = "x", .holds_ids = {true, false}}}});
  };
  LARDER_EXPECT_OK(decode("[1073741824,1651969401,7,0.1]"));
  ExpectRefused(decode("[7,0,1651969401,0]").status(), "element 2: '1651969401' is an id");
}

TEST(HttpCodec, RefusesBadJson) {
  const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  std::string many = "[0";
  for (int i = 0; i < 70'000; ++i) many += ",0";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {" ", "malformed JSON"},
      {"7", "malformed JSON"},
      {R"({"inputs":[)", "malformed JSON"},
      {R"({"inputs":[]}{})", "malformed JSON"},
      {R"({"inputs":[],"x":tru})", "'tru' is not a value"},
      {"{\"id\":\"\xff\"}", "malformed JSON"},
      {"[]", "expected an object"},
      {"{}", "'inputs' is missing"},
      {R"({"inputs":{}})", "'inputs' must be an array"},
      {R"({"inputs":[],"id":1})", "'id' must be a string"},
      {R"({"inputs":[],"parameters":{"a":[]}})", "parameter 'a'"},
      {R"({"x":)" + deep + "}", "nested over 16 deep"},
      {many + "]", "over 65536 values"},
      {WithData("INT8", "[1]", deep), "neither flat nor nested"},
      {WithData("INT8", "[2,2]", "[[1],[2,3,4]]"), "neither flat nor nested"},
      {WithData("INT8", "[2,2]", "[1,2,[3,4]]"), "neither flat nor nested"},
      {WithData("INT8", "[]", "[[1]]"), "neither flat nor nested"},
      {WithData("INT8", "[1]", "[1,]"), "malformed JSON"},
      {WithData("INT8", "[2]", "[1 2]"), "malformed JSON"},
      {WithData("INT8", "[1]", "[01]"), "'01' is not a value"},
      {WithData("INT8", "[1]", "7"), "'data' must be an array"},
      {WithData("INT8", "[1]", "[1,2]"), "input 'x': the shape [1] holds 1 elements, but"},
      {WithData("INT8", "[3]", "[10,20]"), "the data has 2"},
      {WithData("INT8", "[1000000]", "[1]"), "the data has fewer"},
      {WithData("INT8", "[2]", "[1,128]"), "INT8 element 1: '128' is out of range"},
      {WithData("INT64", "[1]", "[9223372036854775808]"), "out of range"},
      {WithData("INT64", "[1]", "[1.5]"), "not a whole number"},
      {WithData("INT64", "[1]", "[9007199254740993.0]"), "may have been rounded"},
      {WithData("INT64", "[1]", R"(["1"])"), "is a string"},
      {WithData("INT64", "[1]", "[NaN]"), "not a number"},
      {WithData("FP32", "[1]", "[null]"), "not a number"},
      {WithData("FP32", "[1]", "[1e39]"), "out of range"},
      {WithData("BYTES", "[1]", "[1]"), "not a string"},
      {WithData("FLOAT", "[1]", "[1]"), "no datatype 'FLOAT'"},
      {WithData("INT8", "[-1]", "[1]"), "negative"},
      {WithData("INT8", "[1.0]", "[1]"), "must hold integers"},
      {WithData("INT8", "[1,1,1,1,1,1,1,1,1]", "[1]"), "over 8 axes"},
      {WithData("INT8", "[4294967296,4294967296]", "[]"), "over the limit of 1"},
      {WithData("INT8", "[0,4294967296]", "[]"), "over the limit"},
  };
  for (const auto& [json, cause] : cases) {
    SCOPED_TRACE(json.substr(0, 100));
    ExpectRefused(Decode(json).status(), cause);
  }
}

TEST(HttpCodec, RefusesLyingLengths) {
  ExpectRefused(DecodeHttpInfer("{}", 3, kLimit).status(), "the body has 2 bytes");
  ExpectRefused(Decode(WithSize("INT8", "[2]", 2), "a").status(), "1 bytes are left");
  ExpectRefused(Decode(WithSize("INT8", "[2]", -1), "ab").status(), "is -1");
  ExpectRefused(Decode(WithSize("INT8", "[2]", 2), "abc").status(), "belong to no input");
  ExpectRefused(Decode(WithSize("INT16", "[2]", 2), "ab").status(), "takes 4 bytes");
  ExpectRefused(Decode(WithSize("BOOL", "[1]", 1), "\2").status(), "neither 0 nor 1");
  ExpectRefused(Decode(WithSize("BYTES", "[1]", 5), "\xff\xff\xff\xffz").status(), "claims");
  ExpectRefused(Decode(WithSize("BYTES", "[1]", 5), "\0\0\0\0z"s).status(), "has more");
  ExpectRefused(Decode(WithSize("BYTES", "[9]", 4), "\0\0\0\0"s).status(), "has fewer");
}

TEST(HttpCodec, WritesBinaryOutputsAfterTheJson) {
  const InferResponse response = {.model_name = "m",
                                  .model_version = "2",
                                  .id = "a\"b",
                                  .parameters = {{"n", int64_t{3}}},
                                  .outputs = {{"p", Tensor::Of<uint8_t>({2}, {'h', 'i'}), true},
                                              {"q", Tensor::Of<float>({1, 1}, {0.1F})}}};
  LARDER_ASSERT_OK_AND_ASSIGN(const HttpBody body, EncodeHttpInfer(response));
  EXPECT_EQ(body.bytes,
            R"({"model_name":"m","model_version":"2","id":"a\"b","parameters":{"n":3},"outputs":[)"
            R"({"name":"p","datatype":"UINT8","shape":[2],"parameters":{"binary_data_size":2}},)"
            R"({"name":"q","datatype":"FP32","shape":[1,1],"data":[0.1]}]}hi)");
  EXPECT_EQ(body.json_length, body.bytes.size() - 2);
}

TEST(HttpCodec, KeepsBytesThatAreNotTextOutOfJson) {
  LARDER_ASSERT_OK_AND_ASSIGN(const InferRequest request,
                              Decode(WithSize("BYTES", "[1]", 5), "\1\0\0\0\xff"s));
  ExpectRefused(EncodeHttpInfer({.outputs = request.inputs}).status(), "ask for binary data");
  EXPECT_EQ(ErrorJson("\xff\""), R"({"error":"\\xff\""})");
}

TEST(GrpcCodec, ReadsTypedContents) {
  EXPECT_EQ(FirstInput(DecodeGrpc(GrpcInput("BOOL", "\2", Field(1, "\1\0"s)))), "[true,false]");
  EXPECT_EQ(FirstInput(DecodeGrpc(GrpcInput("INT8", "\2", Field(2, "\1\2")))), "[1,2]");
  EXPECT_EQ(FirstInput(DecodeGrpc(GrpcInput("INT64", "\1", Field(3, "\7")))), "[7]");
  EXPECT_EQ(FirstInput(DecodeGrpc(GrpcInput("UINT16", "\1", Field(4, "\x80\2")))), "[256]");
  EXPECT_EQ(FirstInput(DecodeGrpc(GrpcInput("FP32", "\1", Field(6, "\0\0\xc0\x3f"s)))), "[1.5]");
  EXPECT_EQ(FirstInput(DecodeGrpc(GrpcInput("BYTES", "\1", Field(8, "ab")))), R"(["ab"])");
  EXPECT_EQ(FirstInput(DecodeGrpc(GrpcInput("INT64", "\0"s))), "[]");
}

TEST(GrpcCodec, RefusesBadRequests) {
  std::string many;
  for (int i = 0; i < 100'000; ++i) many += Field(5, "");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\x2a\x7f", "not a well-formed protobuf"},
      {many, "over 4096 entries"},
      {GrpcInput("INT8", "\1", Field(2, "\x80\1")), "input 'x': INT8 element 0 is out of range"},
      {GrpcInput("INT64", "\1", Field(2, "\1")), "the data has 0"},
      {GrpcInput("FP16", "\1"), "raw_input_contents"},
      {GrpcInput("INT8", "\xff\xff\xff\xff\x7f"), "over the limit"},
      {GrpcInput("INT8", "\2") + Field(7, "a"), "takes 2 bytes"},
      {GrpcInput("INT8", "\1") + Field(7, "a") + Field(7, "b"), "but 2 raw_input_contents"},
      {GrpcInput("INT8", "\1", Field(2, "\1")) + Field(7, "a"), "has contents"},
  };
  for (const auto& [bytes, cause] : cases) ExpectRefused(DecodeGrpc(bytes).status(), cause);
}

TEST(GrpcCodec, CountsNestedEntriesBeforeParsingThem) {
  const auto large = [](int number, const std::string& bytes) {
    std::string field(1, static_cast<char>(number << 3 | 2));
    size_t size = bytes.size();
    for (; size >= 128; size >>= 7) field += static_cast<char>(size | 128);
    return field + static_cast<char>(size) + bytes;
  };
  std::string parameters;
  std::string strings;
  for (int i = 0; i < 100'000; ++i) {
    parameters += Field(2, "");
    strings += Field(8, "");
  }
  // The parser would complain of the last byte instead.
  const auto refusal = [](const std::string& bytes) { return DecodeGrpc(bytes + "\xff").status(); };
  ExpectRefused(refusal(large(6, parameters)), "over 4096 entries");
  ExpectRefused(refusal(large(5, large(3, std::string(100'000, '\1')))), "over 4096 entries");
  ExpectRefused(refusal(large(5, large(5, strings))), "strings are over the limit");
}

TEST(Codec, LimitsAllInputsTogether) {
  const NamedTensor half = {"x", Tensor::Of<int64_t>({1}, {7})};
  const std::vector<NamedTensor> inputs = {half, half};
  const std::string json = EncodeHttpInfer(inputs, {}).value().bytes;
  ModelRef model;
  LARDER_EXPECT_OK(DecodeHttpInfer(json, std::nullopt, 16));
  ExpectRefused(DecodeHttpInfer(json, std::nullopt, 15).status(), "over the limit");
  ExpectRefused(DecodeGrpcInfer(EncodeGrpcInfer({}, inputs), 15, model).status(), "over the limit");
}

TEST(ChosenVersion, TakesAVersionOrAPolicyAndNothingElse) {
  const auto policy = [](std::string_view text) {
    return ChosenVersion({{"config", absl::StrCat(R"({"version_policy":)", text, "}")}});
  };
  EXPECT_EQ(ChosenVersion({}).value(), "");
  EXPECT_EQ(ChosenVersion({{"version", int64_t{3}}}).value(), "3");
  EXPECT_EQ(ChosenVersion({{"version", "3"s}}).value(), "3");
  EXPECT_EQ(policy(R"({"specific":{"versions":[3]}})").value(), "3");
  EXPECT_EQ(policy(R"({"latest":{"num_versions":1}})").value(), "");
  ExpectRefused(policy(R"({"specific":{"versions":[2,3]}})").status(), "one version");
  ExpectRefused(policy(R"({"all":{}})").status(), "one version");
  ExpectRefused(ChosenVersion({{"version", true}}).status(), "wrong type");
  ExpectRefused(ChosenVersion({{"file:1/model.onnx", ""s}}).status(), "not 'file:1/model.onnx'");
}

}  // namespace
}  // namespace larder::serve
