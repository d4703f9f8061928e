load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

package(default_visibility = ["//flow/model:__pkg__"])

cc_library(
    name = "session",
    srcs = [
        "convert.cc",
        "convert.h",
        "library.cc",
        "library.h",
        "session.cc",
    ],
    hdrs = ["session.h"],
    # manual-deps
    deps = [
        "//base:shared_library",
        "//base:status",
        "//device:tensor",
        "//flow/program:value_type",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@onnxruntime//:headers",
    ],
)

cc_library(
    name = "plan_runner",
    srcs = [
        "plan_runner.cc",
        "verify_plan.cc",
    ],
    hdrs = [
        "plan_runner.h",
        "verify_plan.h",
    ],
    deps = [
        ":session",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//flow/program",
        "//flow/program:executable",
        "//flow/program:plan_proto",
        "//flow/program:program_proto",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "fallback_test",
    size = "small",
    srcs = [
        "fallback_test.cc",
        "native_operators_test.cc",
        "verify_plan_test.cc",
    ],
    data = ["//docs:fallback.md"],
    tags = ["asan"],
    deps = [
        ":plan_runner",
        "//base:file",
        "//base/testing:status_matchers",
        "//device:tensor",
        "//flow/graph/import",
        "//flow/model/testing:model_fixture",
        "//tools/reference:onnx_runtime",
        "//tools/reference:tolerance",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "onnx_node_test",
    srcs = [
        "node_case.cc",
        "node_case.h",
        "onnx_node_test.cc",
    ],
    data = [
        "node_exclusions.txt",
        "//docs:fallback.md",
        "@larder_peers//:bin/python3",
    ],
    env = {"LARDER_PEERS_PYTHON": "$(rootpath @larder_peers//:bin/python3)"},
    tags = [
        "manual",
        "shared",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//base/testing:temp_folder",
        "//device:tensor",
        "//flow/graph/import",
        "//flow/model:runtime",
        "//tools/reference:onnx_runtime",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@googletest//:gtest_main",
        "@onnx//:onnx_proto",
    ],
)
