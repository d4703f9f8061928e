load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "store",
    srcs = ["store_suite.cc"],
    hdrs = ["store_suite.h"],
    data = ["//tools:larder-ctl"],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//base:file",
        "//base:sizes",
        "//base:status",
        "//flow/model/service",
        "//ps/store/rocksdb",
        "//tools/bench:measure",
        "//tools/bench:suites",
        "//tools/cli:output",
        "//tools/cli:process",
        "//tools/formats:npy",
        "//tools/serve:server",
        "//tools/serve/client:http_client",
        "//tools/serve/protocol:http_codec",
        "//tools/synthetic:dlrm",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)
