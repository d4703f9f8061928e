load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "text",
    srcs = [
        "number.cc",
        "number_text.cc",
        "plot.cc",
        "text.cc",
        "text_output.cc",
        "text_table.cc",
    ],
    hdrs = [
        "number.h",
        "number_text.h",
        "plot.h",
        "text.h",
        "text_output.h",
        "text_table.h",
    ],
    visibility = [
        "//flow:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//device:kernels",
        "//device:tensor",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "text_test",
    size = "small",
    srcs = [
        "plot_test.cc",
        "text_test.cc",
    ],
    tags = ["asan"],
    deps = [
        ":text",
        "//base:file",
        "//base/testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "number_test",
    size = "small",
    srcs = ["number_test.cc"],
    tags = ["asan"],
    deps = [
        ":text",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)
