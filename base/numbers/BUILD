load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "numbers",
    srcs = ["sizes.cc"],
    hdrs = [
        "floats.h",
        "hash.h",
        "indices.h",
        "most_used.h",
        "rounding.h",
        "sizes.h",
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

larder_test(
    name = "sizes_test",
    size = "small",
    srcs = ["sizes_test.cc"],
    deps = [
        ":numbers",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)

larder_library(
    name = "distinct_ids",
    hdrs = ["distinct_ids.h"],
    visibility = [
        "//ps/internal:__subpackages__",
        "//ps/sharded:__pkg__",
    ],
    deps = [
        ":numbers",
        "@abseil-cpp//absl/types:span",
    ],
)
