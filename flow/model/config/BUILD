load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")
load("//third_party:proto.bzl", "cc_proto")

cc_proto(
    name = "config_proto",
    src = "config.proto",
)

cc_library(
    name = "config",
    srcs = ["config.cc"],
    hdrs = ["config.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        ":config_proto",
        ":store_uri",
        "//base:status",
        "//flow:text_format",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@protobuf",
    ],
)

cc_library(
    name = "store_uri",
    srcs = ["store_uri.cc"],
    hdrs = ["store_uri.h"],
    visibility = ["//flow/model:__subpackages__"],
    deps = ["@abseil-cpp//absl/strings"],
)

cc_test(
    name = "config_test",
    size = "small",
    srcs = ["config_test.cc"],
    data = ["testdata/version_1.txtpb"],
    deps = [
        ":config",
        "//base/testing:status_matchers",
        "@googletest//:gtest_main",
    ],
)

cc_fuzz_test(
    name = "config_fuzz",
    srcs = ["config_fuzz.cc"],
    seeds = ["testdata/version_1.txtpb"],
    deps = [
        ":config",
        "@abseil-cpp//absl/log:check",
    ],
)
