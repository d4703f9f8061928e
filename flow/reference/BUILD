load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "tolerance",
    srcs = ["tolerance.cc"],
    hdrs = ["tolerance.h"],
    visibility = [
        "//flow/conformance:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//base:status",
        "//device:tensor",
        "//flow/io/formats:text",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "onnx_runtime",
    srcs = ["onnx_runtime.cc"],
    hdrs = ["onnx_runtime.h"],
    visibility = [
        "//flow:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//base:status",
        "//device:tensor",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@onnxruntime",
    ],
)

larder_test(
    name = "reference_test",
    size = "small",
    srcs = ["reference_test.cc"],
    deps = [
        ":onnx_runtime",
        ":tolerance",
        "//base/testing",
        "//flow/graph/testing:model_file",
        "@googletest//:gtest_main",
    ],
)
