load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//device/ascend/testing:fake_acl.bzl", "FAKE_ACL_DATA", "FAKE_ACL_ENV")

cc_library(
    name = "onnx_loader",
    srcs = ["onnx_loader.cc"],
    hdrs = ["onnx_loader.h"],
    deps = [
        "//base:status",
        "//base:system",
        "//base:thread_pool",
        "//flow/model",
        "//flow/model:runtime",
        "//flow/sched/plugin:function_loader",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "load_rules",
    hdrs = ["load_rules.h"],
    visibility = ["//tools/serve:__pkg__"],
    deps = ["//flow/model:runtime"],
)

cc_library(
    name = "service",
    srcs = ["service.cc"],
    hdrs = ["service.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":load_rules",
        ":onnx_loader",
        "//base:status",
        "//flow/model",
        "//flow/model:runtime",
        "//flow/sched:pipeline",
        "//flow/sched:pipeline_file",
        "//flow/sched:pipeline_spec",
        "//flow/sched:stage_errors",
        "//flow/sched:tensors",
        "//flow/sched/plugin:loader",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "service_test",
    size = "small",
    srcs = ["service_test.cc"],
    data = FAKE_ACL_DATA + ["//flow/sched/plugin:libexample.so"],
    env = FAKE_ACL_ENV,
    tags = ["tsan"],
    deps = [
        ":service",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//device/ascend:backend",
        "//device/ascend/testing:control",
        "//device/sim:backend",
        "//flow/graph/testing:model_file",
        "//flow/sched/testing:toys",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
