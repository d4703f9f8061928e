load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

package(default_visibility = ["//tools:__subpackages__"])

cc_library(
    name = "dlrm",
    srcs = [
        "dlrm.cc",
        "dlrm_graph.cc",
        "dlrm_graph.h",
        "dlrm_requests.cc",
    ],
    hdrs = [
        "dlrm.h",
        "dlrm_requests.h",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//flow/graph/onnx:declare",
        "//tools/batches:csv_sink",
        "@abseil-cpp//absl/random:distributions",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@onnx//:onnx_proto",
    ],
)

cc_test(
    name = "dlrm_test",
    size = "small",
    srcs = ["dlrm_test.cc"],
    deps = [
        ":dlrm",
        "//base:file",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//tools/batches/testing:samples",
        "//tools/reference:onnx_runtime",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "dlrm_shared_test",
    size = "small",
    srcs = ["dlrm_shared_test.cc"],
    tags = [
        "manual",
        "shared",
    ],
    deps = [
        ":dlrm",
        "//base:file",
        "//base/testing:shared_models",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
        "@onnx//:onnx_proto",
    ],
)
