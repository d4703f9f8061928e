load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//device/ascend/testing:fake_acl.bzl", "FAKE_ACL_DATA", "FAKE_ACL_ENV")

larder_library(
    name = "service",
    srcs = [
        "cache_shares.cc",
        "cache_shares.h",
        "device_watch.cc",
        "device_watch.h",
        "onnx_loader.cc",
        "onnx_loader.h",
        "service.cc",
    ],
    hdrs = ["service.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":model_paths",
        "//base:status",
        "//base:system",
        "//base:thread_pool",
        "//device",
        "//device:context",
        "//flow:signature",
        "//flow/model",
        "//flow/model:runtime",
        "//flow/program/executor",
        "//flow/sched:pipeline",
        "//flow/sched:pipeline_file",
        "//flow/sched:pipeline_spec",
        "//flow/sched/plugin:function_loader",
        "//flow/sched/plugin:loader",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "model_paths",
    srcs = ["model_paths.cc"],
    hdrs = ["model_paths.h"],
    visibility = [
        "//flow:__subpackages__",
        "//python:__subpackages__",
    ],
    deps = ["@abseil-cpp//absl/strings"],
)

larder_test(
    name = "service_test",
    size = "small",
    srcs = ["service_test.cc"],
    data = FAKE_ACL_DATA + ["//flow/sched/plugin:libexample.so"],
    env = FAKE_ACL_ENV,
    tags = ["tsan"],
    deps = [
        ":service",
        "//base/testing",
        "//device/ascend:backend",
        "//device/ascend/testing:control",
        "//device/sim:backend",
        "//flow/graph/testing:model_file",
        "//flow/sched/testing:toys",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
