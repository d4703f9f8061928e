load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")
load("//third_party:proto.bzl", "cc_proto")

larder_library(
    name = "config",
    srcs = [
        "config.cc",
        "find_config.cc",
        "stand_ins.cc",
        "store_uri.cc",
    ],
    hdrs = [
        "config.h",
        "find_config.h",
        "stand_ins.h",
        "store_uri.h",
        "weight_elements.h",
    ],
    visibility = [
        "//flow:__subpackages__",
        "//python:__subpackages__",
    ],
    deps = [
        ":config_proto",
        "//base:file",
        "//base:status",
        "//base/numbers",
        "//flow:links",
        "//flow:text_format",
        "//flow/graph/onnx:onnx_model",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@protobuf",
    ],
)

cc_proto(
    name = "config_proto",
    src = "config.proto",
)

larder_test(
    name = "config_test",
    size = "small",
    srcs = ["config_test.cc"],
    data = ["testdata/version_1.txtpb"],
    deps = [
        ":config",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "placeholders_test",
    size = "small",
    srcs = ["placeholders_test.cc"],
    deps = [
        ":config",
        "//base:file",
        "//base:status",
        "//base/testing",
        "//flow/model:runtime",
        "//flow/model/testing",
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
