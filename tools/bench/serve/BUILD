load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "serve",
    srcs = [
        "freshness_suite.cc",
        "load.cc",
        "serve_suite.cc",
    ],
    hdrs = [
        "load.h",
        "serve_suite.h",
    ],
    visibility = ["//tools:__subpackages__"],
    deps = [
        "//base:status",
        "//flow/model:runtime",
        "//flow/model/service",
        "//ps/store",
        "//ps/store/rocksdb",
        "//tools/bench:measure",
        "//tools/bench:suites",
        "//tools/cli:output",
        "//tools/cli:process",
        "//tools/serve:server",
        "//tools/serve/client:grpc_client",
        "//tools/serve/client:http_client",
        "//tools/serve/protocol:grpc_codec",
        "//tools/serve/protocol:http_codec",
        "//tools/synthetic:dlrm",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "serve_suite_test",
    size = "small",
    srcs = ["serve_suite_test.cc"],
    deps = [
        ":serve",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "@googletest//:gtest_main",
    ],
)
