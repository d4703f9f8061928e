load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

package(default_visibility = ["//tools:__pkg__"])

cc_library(
    name = "measure",
    srcs = [
        "duel.cc",
        "measure.cc",
    ],
    hdrs = [
        "duel.h",
        "measure.h",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//device:tensor",
        "//tools/reference:tolerance",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "allocation_count",
    srcs = ["allocation_count.cc"],
    hdrs = ["allocation_count.h"],
)

cc_library(
    name = "suites",
    srcs = [
        "function_cache_suite.cc",
        "inference_suite.cc",
        "load_suite.cc",
    ],
    hdrs = ["suites.h"],
    deps = [
        ":allocation_count",
        ":measure",
        "//base:status",
        "//cache/function:function_cache",
        "//flow/model",
        "//flow/model:runtime",
        "//ps:cache_size",
        "//tools/cli:output",
        "//tools/cli:process",
        "//tools/reference:onnx_runtime",
        "//tools/synthetic:dlrm",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

cc_test(
    name = "bench_test",
    srcs = ["bench_test.cc"],
    data = ["//tools:larder-bench"],
    deps = [
        ":measure",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//tools/cli:process",
    ],
)
