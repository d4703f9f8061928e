load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "csv",
    srcs = [
        "csv_reader.cc",
        "csv_record.cc",
    ],
    hdrs = [
        "csv_reader.h",
        "csv_record.h",
    ],
    visibility = [
        "//flow/io/batches:__pkg__",
        "//tools/bench:__pkg__",
    ],
    deps = [
        "//base:status",
        "//flow/io/formats:text",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "csv_test",
    size = "small",
    srcs = ["csv_test.cc"],
    tags = ["asan"],
    deps = [
        ":csv",
        "//base/testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
