load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")
load("//third_party:proto.bzl", "cc_proto")

larder_library(
    name = "grpc_codec",
    srcs = ["grpc_codec.cc"],
    hdrs = ["grpc_codec.h"],
    visibility = [
        "//flow/serve:__subpackages__",
        "//tools/bench/serve:__pkg__",
    ],
    deps = [
        ":inference_proto",
        ":protocol",
        "//base:status",
        "//flow/io/formats:text",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@protobuf",
    ],
)

larder_library(
    name = "protocol",
    srcs = [
        "http_codec.cc",
        "json.cc",
        "json_tensor.cc",
        "memory_estimates.cc",
        "raw_request.cc",
        "raw_request.h",
        "version_choice.cc",
        "wire_tensor.cc",
    ],
    hdrs = [
        "http_codec.h",
        "json.h",
        "json_tensor.h",
        "memory_estimates.h",
        "messages.h",
        "version_choice.h",
        "wire_tensor.h",
    ],
    visibility = [
        "//flow/serve:__subpackages__",
        "//tools/bench:__subpackages__",
    ],
    deps = [
        "//base:status",
        "//base/numbers",
        "//device:tensor",
        "//flow:signature",
        "//flow/io/formats:text",
        "//flow/io/formats/json",
        "@abseil-cpp//absl/container:inlined_vector",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_proto(
    name = "inference_proto",
    src = "inference.proto",
)

larder_test(
    name = "codec_test",
    size = "small",
    srcs = ["codec_test.cc"],
    tags = ["asan"],
    deps = [
        ":grpc_codec",
        ":protocol",
        "//base/testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_fuzz_test(
    name = "request_fuzz",
    srcs = ["request_fuzz.cc"],
    deps = [
        ":grpc_codec",
        ":protocol",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
    ],
)
