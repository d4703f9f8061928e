load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "signature",
    srcs = [
        "row_form.cc",
        "signature.cc",
        "tensors.cc",
    ],
    hdrs = [
        "row_form.h",
        "signature.h",
        "tensors.h",
    ],
    visibility = [
        "//flow:__subpackages__",
        "//python:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//base:status",
        "//device:tensor",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:cord",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "links",
    srcs = ["links.cc"],
    hdrs = ["links.h"],
    visibility = ["//flow:__subpackages__"],
    deps = [
        "//base:file",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_library(
    name = "text_format",
    srcs = ["text_format.cc"],
    hdrs = ["text_format.h"],
    visibility = ["//flow:__subpackages__"],
    deps = [
        "//base:file",
        "//base:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@protobuf",
    ],
)

larder_test(
    name = "links_test",
    size = "small",
    srcs = ["links_test.cc"],
    deps = [
        ":links",
        "//base:file",
        "//base/testing",
        "//flow/testing:link",
        "@googletest//:gtest_main",
    ],
)
