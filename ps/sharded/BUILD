load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "sharded",
    srcs = [
        "channel.cc",
        "joined_scan.cc",
        "joined_scan.h",
        "leading.cc",
        "routes.cc",
        "sharded_lookup.cc",
        "sharded_lookup.h",
        "sharded_tables.cc",
    ],
    hdrs = [
        "channel.h",
        "communicator.h",
        "routes.h",
        "sharded_tables.h",
    ],
    copts = ["-ftree-vectorize"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//base:status",
        "//base:system",
        "//base:thread_pool",
        "//base/concurrency",
        "//base/numbers",
        "//base/numbers:distinct_ids",
        "//device",
        "//device/cpu:row_backend",
        "//ps/store:row_store",
        "//ps/trainable",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "sharded_test",
    size = "small",
    srcs = ["sharded_test.cc"],
    data = glob(["testdata/**"]),
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":sharded",
        "//base:file",
        "//base/testing",
        "@abseil-cpp//absl/log:check",
        "@googletest//:gtest_main",
    ],
)
