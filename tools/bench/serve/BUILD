load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "serve",
    srcs = [
        "callers.cc",
        "callers.h",
        "cost_suite.cc",
        "freshness_suite.cc",
        "load.cc",
        "serve_suite.cc",
    ],
    hdrs = [
        "load.h",
        "serve_suite.h",
    ],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//base:file",
        "//base:status",
        "//flow/io/formats:text",
        "//flow/model:runtime",
        "//flow/model/service",
        "//flow/serve:server",
        "//flow/serve/client:grpc_client",
        "//flow/serve/client:http_client",
        "//flow/serve/protocol",
        "//flow/serve/protocol:grpc_codec",
        "//flow/synthetic:dlrm",
        "//ps/store",
        "//ps/store/rocksdb",
        "//tools/bench:options",
        "//tools/bench/harness",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "served_model",
    srcs = ["served_model.cc"],
    hdrs = ["served_model.h"],
    visibility = ["//tools/bench/inference:__pkg__"],
    deps = [
        "//base:status",
        "//flow/model/service",
        "//flow/serve:server",
        "//flow/serve/client:grpc_client",
        "//flow/serve/protocol:grpc_codec",
        "//tools/bench/harness",
        "@abseil-cpp//absl/status:statusor",
    ],
)

larder_test(
    name = "serve_suite_test",
    size = "small",
    srcs = ["serve_suite_test.cc"],
    deps = [
        ":serve",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)
