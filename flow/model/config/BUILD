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
    name = "find_config",
    srcs = ["find_config.cc"],
    hdrs = ["find_config.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        ":config",
        ":store_uri",
        "//base:file",
        "//base:status",
        "//flow:links",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "stand_ins",
    srcs = ["stand_ins.cc"],
    hdrs = ["stand_ins.h"],
    visibility = ["//flow/model:__subpackages__"],
    deps = [
        "//base:status",
        "//flow/graph/onnx:is_one_of",
        "//flow/graph/onnx:onnx_model",
        "@abseil-cpp//absl/status:statusor",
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

cc_test(
    name = "placeholders_test",
    size = "small",
    srcs = ["placeholders_test.cc"],
    deps = [
        ":find_config",
        "//base:file",
        "//base:status",
        "//base/testing:status_matchers",
        "//flow/model:runtime",
        "//flow/model/testing:model_fixture",
        "//flow/testing:link",
        "//ps/store",
        "//ps/store/rocksdb",
        "@abseil-cpp//absl/strings",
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
