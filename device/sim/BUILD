load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "backend",
    hdrs = ["backend.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":simulator",
        "//device",
        "//device/cpu:backend",
    ],
)

larder_library(
    name = "row_backend",
    hdrs = ["row_backend.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":simulator",
        "//device",
        "//device/cpu:row_backend",
    ],
)

larder_library(
    name = "memory",
    srcs = ["memory.cc"],
    hdrs = ["memory.h"],
    visibility = ["//device/ascend/testing:__pkg__"],
    deps = [
        "//base:status",
        "//device:context",
        "//device/cpu:host",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_library(
    name = "simulator",
    srcs = [
        "compute_kernels.cc",
        "compute_kernels.h",
        "control.cc",
        "row_kernels.cc",
        "row_kernels.h",
        "simulator.cc",
        "stream.cc",
        "stream.h",
    ],
    hdrs = [
        "control.h",
        "options.h",
        "simulator.h",
    ],
    visibility = ["//ps/testing:__pkg__"],
    deps = [
        ":memory",
        "//base:status",
        "//device",
        "//device:context",
        "//device:kernels",
        "//device:update_row",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_test(
    name = "backend_test",
    srcs = ["backend_test.cc"],
    tags = ["tsan"],
    deps = [
        ":backend",
        ":row_backend",
        "//base/testing",
        "//device/testing:compute_kernels_contract",  # keep
        "//device/testing:context_contract",  # keep
        "//device/testing:contract",
        "//device/testing:row_kernels_contract",  # keep
        "@googletest//:gtest_main",
    ],
)
