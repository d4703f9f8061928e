load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "fallback",
    srcs = [
        "allocation_meter.cc",
        "allocation_meter.h",
        "convert.cc",
        "convert.h",
        "library.cc",
        "library.h",
        "plan_runner.cc",
        "session.cc",
        "verify_plan.cc",
    ],
    hdrs = [
        "plan_runner.h",
        "session.h",
        "verify_plan.h",
    ],
    visibility = ["//flow/model:__subpackages__"],
    deps = [
        "//base:shared_library",
        "//base:status",
        "//base/memory:memory_budget",
        "//device:tensor",
        "//flow:signature",
        "//flow/program",
        "//flow/program:plan_proto",
        "//flow/program:program_proto",
        "//flow/program/executor",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@onnxruntime//:headers",
    ],
)

larder_test(
    name = "verify_plan_test",
    size = "small",
    srcs = ["verify_plan_test.cc"],
    tags = ["asan"],
    deps = [
        ":fallback",
        "//base/testing",
        "//device:tensor",
        "@googletest//:gtest_main",
    ],
)
