load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "run_fixture",
    testonly = True,
    srcs = ["run_fixture.cc"],
    hdrs = ["run_fixture.h"],
    data = ["//tools:larder-run"],
    visibility = ["//tools:__subpackages__"],
    deps = [
        "//base:file",
        "//base/testing",
        "//device:tensor",
        "//flow/io/formats/npy",
        "//flow/model/report",
        "//flow/model/report:stats_proto",
        "//tools/cli",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest",
    ],
)

larder_test(
    name = "run_test",
    srcs = [
        "batching_test.cc",
        "fallback_test.cc",
        "ordinary_models_test.cc",
        "pipeline_test.cc",
        "run_test.cc",
        "timeline_test.cc",
    ],
    data = [
        "//flow/sched/plugin:libexample.so",
        "//tools/examples/two_towers",
    ],
    deps = [
        ":run_fixture",
        "//base/testing",
        "//flow/graph/testing:model_file",
        "//flow/io/batches/testing:samples",
        "//flow/reference:onnx_runtime",
        "//flow/reference:tolerance",
        "//flow/synthetic:dlrm",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
        "@protobuf",
    ],
)

larder_test(
    name = "shared_models_test",
    srcs = ["shared_models_test.cc"],
    tags = [
        "manual",
        "shared",
    ],
    deps = [
        ":run_fixture",
        "//base/testing",
        "//flow/reference:tolerance",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
