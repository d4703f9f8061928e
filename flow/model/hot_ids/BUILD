load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")

larder_library(
    name = "hot_ids",
    srcs = ["hot_ids.cc"],
    hdrs = ["hot_ids.h"],
    visibility = [
        "//flow:__subpackages__",
        "//tools/bench/beyond_memory:__pkg__",
    ],
    deps = [
        "//base:digest",
        "//base:file",
        "//base:status",
        "//base/numbers",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@protobuf",
    ],
)

larder_test(
    name = "hot_ids_test",
    size = "small",
    srcs = ["hot_ids_test.cc"],
    data = ["testdata/format_1.hot_ids"],
    tags = ["asan"],
    deps = [
        ":hot_ids",
        "//base:digest",
        "//base:file",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)

cc_fuzz_test(
    name = "hot_ids_fuzz",
    srcs = ["hot_ids_fuzz.cc"],
    seeds = ["testdata/format_1.hot_ids"],
    deps = [
        ":hot_ids",
        "//base:digest",
        "@abseil-cpp//absl/log:check",
    ],
)
