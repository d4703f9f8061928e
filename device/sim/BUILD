load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "options",
    srcs = ["control.cc"],
    hdrs = [
        "control.h",
        "options.h",
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        "@abseil-cpp//absl/status",
    ],
)

cc_library(
    name = "memory",
    srcs = ["memory.cc"],
    hdrs = ["memory.h"],
    visibility = ["//device:__subpackages__"],
    deps = [
        "//base:status",
        "//device:context",
        "//device/cpu:host_memory",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "stream",
    srcs = ["stream.cc"],
    hdrs = ["stream.h"],
    deps = [
        ":memory",
        ":options",
        "//base:status",
        "//device:context",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "kernels",
    srcs = [
        "compute_kernels.cc",
        "row_kernels.cc",
    ],
    hdrs = [
        "compute_kernels.h",
        "row_kernels.h",
    ],
    deps = [
        ":memory",
        ":options",
        ":stream",
        "//base:status",
        "//device:compute_kernels",
        "//device:kernel_spec",
        "//device:row_kernels",
        "//device:update_row",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "simulator",
    srcs = ["simulator.cc"],
    hdrs = ["simulator.h"],
    deps = [
        ":kernels",
        ":memory",
        ":options",
        ":stream",
        "//base:status",
        "//device",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "row_backend",
    hdrs = ["row_backend.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":options",
        ":simulator",
        "//device",
        "//device/cpu:row_backend",
    ],
)

cc_library(
    name = "backend",
    hdrs = ["backend.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":options",
        ":simulator",
        "//device",
        "//device/cpu:backend",
    ],
)

cc_test(
    name = "backend_test",
    srcs = ["backend_test.cc"],
    tags = ["tsan"],
    deps = [
        ":backend",
        ":row_backend",
        "//base/testing:status_matchers",
        "//device/testing:compute_kernels_contract",  # keep
        "//device/testing:context_contract",  # keep
        "//device/testing:contract",
        "//device/testing:row_kernels_contract",  # keep
        "@googletest//:gtest_main",
    ],
)
