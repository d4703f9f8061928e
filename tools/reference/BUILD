load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

# Tests in any package may check their answers against the reference.
package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "onnx_runtime",
    srcs = ["onnx_runtime.cc"],
    hdrs = ["onnx_runtime.h"],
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

cc_library(
    name = "tolerance",
    srcs = ["tolerance.cc"],
    hdrs = ["tolerance.h"],
    deps = [
        "//base:status",
        "//device:tensor",
        "//tools/formats:number",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "reference_test",
    size = "small",
    srcs = ["reference_test.cc"],
    deps = [
        ":onnx_runtime",
        ":tolerance",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//tools/synthetic:dlrm",
        "@googletest//:gtest_main",
    ],
)
