load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "store",
    srcs = ["store_suite.cc"],
    hdrs = ["store_suite.h"],
    data = ["//tools:larder-ctl"],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//base:file",
        "//base:status",
        "//base/numbers",
        "//flow/io/formats:text",
        "//flow/io/formats/npy",
        "//flow/model/service",
        "//flow/serve:server",
        "//flow/serve/client:http_client",
        "//flow/serve/protocol",
        "//flow/synthetic:dlrm",
        "//ps/store/rocksdb",
        "//tools/bench:options",
        "//tools/bench/harness",
        "//tools/cli",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)
