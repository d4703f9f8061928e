load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "tensor",
    srcs = [
        "dtype.cc",
        "tensor.cc",
    ],
    hdrs = [
        "dtype.h",
        "tensor.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base:status",
        "@abseil-cpp//absl/container:inlined_vector",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "context",
    hdrs = ["context.h"],
    visibility = ["//visibility:public"],
    deps = [
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "row_kernels",
    hdrs = ["row_kernels.h"],
    deps = [
        ":context",
        ":tensor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "kernel_spec",
    srcs = [
        "kernel_check.cc",
        "kernel_spec.cc",
    ],
    hdrs = [
        "kernel_check.h",
        "kernel_spec.h",
    ],
    deps = [
        ":tensor",
        "//base:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "compute_kernels",
    hdrs = ["compute_kernels.h"],
    deps = [
        ":context",
        ":kernel_spec",
        ":tensor",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "device",
    srcs = ["device.cc"],
    hdrs = ["device.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":compute_kernels",
        ":context",
        ":row_kernels",
        "//base:status",
        "//base:thread_pool",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "tensor_test",
    size = "small",
    srcs = ["tensor_test.cc"],
    tags = ["asan"],
    deps = [
        ":tensor",
        "//base/testing:status_matchers",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "kernel_check_test",
    size = "small",
    srcs = ["kernel_check_test.cc"],
    deps = [
        ":kernel_spec",
        "//base/testing:status_matchers",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "device_test",
    size = "small",
    srcs = ["device_test.cc"],
    deps = [
        ":device",
        "//base/testing:status_matchers",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "update_row",
    srcs = ["update_row.cc"],
    hdrs = ["update_row.h"],
    # Vectorised, and with no fused multiply-add that would make the result depend on the target.
    copts = [
        "-ffp-contract=off",
        "-fno-math-errno",
        "-ftree-vectorize",
    ],
    visibility = ["//:__subpackages__"],
    deps = [":row_kernels"],
)
