load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "options",
    hdrs = ["options.h"],
    visibility = ["//tools:__subpackages__"],
)

larder_library(
    name = "suites",
    srcs = [
        "function_cache_suite.cc",
        "hit_rate_suite.cc",
        "load_suite.cc",
        "scheduler_suite.cc",
    ],
    hdrs = ["suites.h"],
    visibility = ["//tools:__pkg__"],
    deps = [
        ":options",
        "//base:file",
        "//base:status",
        "//cache/function:function_cache",
        "//device/cpu:row_backend",
        "//flow:signature",
        "//flow/io/batches",
        "//flow/io/formats:text",
        "//flow/model:runtime",
        "//flow/model/service",
        "//flow/reference:onnx_runtime",
        "//flow/sched:pipeline",
        "//flow/sched/plugin:function_loader",
        "//flow/synthetic:dlrm",
        "//ps:embeddings",
        "//ps:table",
        "//ps/internal/cache",
        "//ps/store:memory_store",
        "//tools/bench/harness",
        "//tools/bench/workloads",
        "//tools/cli",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

larder_test(
    name = "bench_test",
    srcs = ["bench_test.cc"],
    data = ["//tools:larder-bench"],
    deps = [
        "//base:file",
        "//base:status",
        "//base/testing",
        "//tools/bench/harness",
        "//tools/cli",
        "@googletest//:gtest_main",
    ],
)
