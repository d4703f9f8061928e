load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//third_party:proto.bzl", "cc_proto")

package(default_visibility = ["//tools:__subpackages__"])

cc_proto(
    name = "stats_proto",
    src = "stats.proto",
)

cc_library(
    name = "stats",
    srcs = ["stats.cc"],
    hdrs = ["stats.h"],
    deps = [
        ":stats_proto",
        "//base:file",
        "//base:status",
        "//flow/model",
        "//tools/formats:text",
        "//tools/serve:model_files",
        "@abseil-cpp//absl/status:statusor",
        "@protobuf",
    ],
)

cc_library(
    name = "overwrite_check",
    srcs = ["overwrite_check.cc"],
    hdrs = ["overwrite_check.h"],
    deps = [
        "//tools/formats:text",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "score",
    srcs = ["score.cc"],
    hdrs = ["score.h"],
    deps = [
        "//base:status",
        "//flow:signature",
        "//flow/model",
        "//tools/batches:batch",
        "//tools/batches:read_ahead",
        "//tools/cli:output",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

cc_library(
    name = "run",
    srcs = [
        "run.cc",
        "timeline.cc",
        "timeline.h",
    ],
    hdrs = ["run.h"],
    deps = [
        ":overwrite_check",
        ":score",
        ":stats",
        "//base:status",
        "//base:system",
        "//base:trace",
        "//flow/model",
        "//flow/model:runtime",
        "//flow/model/config:find_config",
        "//flow/model/service",
        "//flow/sched:pipeline_file",
        "//tools/batches:batch",
        "//tools/batches:open",
        "//tools/batches:scoring_input",
        "//tools/batches:text_source",
        "//tools/flags",
        "//tools/formats:text",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

cc_library(
    name = "run_fixture",
    testonly = True,
    srcs = ["run_fixture.cc"],
    hdrs = ["run_fixture.h"],
    data = ["//tools:larder-run"],
    deps = [
        ":stats",
        ":stats_proto",
        "//base:file",
        "//base/testing:temp_folder",
        "//device:tensor",
        "//tools/cli:process",
        "//tools/formats:npy",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest",
    ],
)

cc_test(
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
        "//base/testing:status_matchers",
        "//flow/graph/testing:model_file",
        "//tools/batches/testing:samples",
        "//tools/reference:onnx_runtime",
        "//tools/reference:tolerance",
        "//tools/synthetic:dlrm",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
        "@protobuf",
    ],
)

cc_test(
    name = "shared_models_test",
    srcs = ["shared_models_test.cc"],
    tags = [
        "manual",
        "shared",
    ],
    deps = [
        ":run_fixture",
        "//base/testing:shared_models",
        "//base/testing:status_matchers",
        "//tools/reference:tolerance",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
