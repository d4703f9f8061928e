load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//third_party:proto.bzl", "cc_proto")

larder_library(
    name = "triton",
    srcs = [
        "config.cc",
        "data_types.h",
        "ensemble.cc",
        "reports.cc",
        "shapes.cc",
        "tensor_mapping.cc",
        "warm_up_samples.cc",
    ],
    hdrs = [
        "config.h",
        "ensemble.h",
        "reports.h",
        "shapes.h",
        "tensor_mapping.h",
        "warm_up_samples.h",
    ],
    visibility = ["//flow/serve:__subpackages__"],
    deps = [
        ":model_config_proto",
        ":statistics_proto",
        "//base:file",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//flow:text_format",
        "//flow/io/formats:text",
        "//flow/sched:pipeline_file",
        "//flow/sched:pipeline_spec",
        "//flow/sched/plugin:function_loader",
        "//flow/serve/protocol",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@protobuf",
    ],
)

cc_proto(
    name = "model_config_proto",
    src = "model_config.proto",
)

cc_proto(
    name = "statistics_proto",
    src = "statistics.proto",
)

larder_test(
    name = "triton_test",
    size = "small",
    srcs = ["triton_test.cc"],
    tags = ["asan"],
    deps = [
        "//base/testing",
        "//flow/graph/testing:model_file",
        "//flow/serve/testing:server_fixture",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
