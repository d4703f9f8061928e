load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")
load("//third_party:proto.bzl", "cc_proto")

package(default_visibility = [
    "//tools/bench:__subpackages__",
    "//tools/serve:__subpackages__",
])

cc_library(
    name = "messages",
    srcs = ["wire_tensor.cc"],
    hdrs = [
        "messages.h",
        "wire_tensor.h",
    ],
    deps = [
        "//base:sizes",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//tools/formats:text",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "json",
    srcs = ["json.cc"],
    hdrs = ["json.h"],
    deps = [
        "//base:status",
        "//tools/formats:json",
        "//tools/formats:text",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@simdjson",
    ],
)

cc_library(
    name = "http_codec",
    srcs = [
        "http_codec.cc",
        "json_tensor.cc",
    ],
    hdrs = [
        "http_codec.h",
        "json_tensor.h",
    ],
    deps = [
        ":json",
        ":messages",
        "//base:status",
        "//device:tensor",
        "//tools/formats:json",
        "//tools/formats:number",
        "//tools/formats:text",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_proto(
    name = "inference_proto",
    src = "inference.proto",
    visibility = ["//visibility:private"],
)

cc_library(
    name = "grpc_codec",
    srcs = ["grpc_codec.cc"],
    hdrs = ["grpc_codec.h"],
    deps = [
        ":inference_proto",
        ":messages",
        "//base:status",
        "//tools/formats:number",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@protobuf",
    ],
)

cc_library(
    name = "version_choice",
    srcs = ["version_choice.cc"],
    hdrs = ["version_choice.h"],
    deps = [
        ":json",
        ":messages",
        "//base:status",
        "//tools/formats:text",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "codec_test",
    size = "small",
    srcs = ["codec_test.cc"],
    tags = ["asan"],
    deps = [
        ":grpc_codec",
        ":http_codec",
        ":messages",
        ":version_choice",
        "//base/testing:status_matchers",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_fuzz_test(
    name = "request_fuzz",
    srcs = ["request_fuzz.cc"],
    deps = [
        ":grpc_codec",
        ":http_codec",
        ":version_choice",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
    ],
)
