load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "npy",
    srcs = [
        "npy.cc",
        "npy_header.cc",
        "npy_names.cc",
    ],
    hdrs = [
        "npy.h",
        "npy_header.h",
        "npy_names.h",
    ],
    visibility = [
        "//flow:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//device:tensor",
        "//flow/io/formats:text",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

larder_test(
    name = "npy_test",
    size = "small",
    srcs = ["npy_test.cc"],
    tags = ["asan"],
    deps = [
        ":npy",
        "//base:file",
        "//base/testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
