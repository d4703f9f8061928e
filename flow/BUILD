load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "links",
    srcs = ["links.cc"],
    hdrs = ["links.h"],
    visibility = [
        "//flow:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//base:file",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "links_test",
    size = "small",
    srcs = ["links_test.cc"],
    deps = [
        ":links",
        "//base:file",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//flow/testing:link",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "signature",
    srcs = ["signature.cc"],
    hdrs = ["signature.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//device:tensor",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:cord",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "text_format",
    srcs = ["text_format.cc"],
    hdrs = ["text_format.h"],
    visibility = [
        "//flow:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@protobuf",
    ],
)
