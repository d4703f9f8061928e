load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load(":embed.bzl", "embed_files")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "backend",
    srcs = ["backend.cc"],
    hdrs = ["backend.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":blas",
        ":compiler",
        ":compute_kernels",
        ":driver",
        ":function",
        ":memory_pool",
        ":row_kernels",
        ":stream",
        "//base:status",
        "//device",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "import",
    hdrs = ["import.h"],
    visibility = ["//device/cuda/testing:__pkg__"],
    deps = [
        "//base:shared_library",
    ],
)

cc_library(
    name = "driver",
    srcs = ["driver.cc"],
    hdrs = ["driver.h"],
    visibility = ["//device/cuda/testing:__pkg__"],
    deps = [
        ":import",
        "//base:status",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@cuda",
    ],
)

cc_library(
    name = "memory_pool",
    srcs = ["memory_pool.cc"],
    hdrs = ["memory_pool.h"],
    deps = [
        ":driver",
        "//base:rounding",
        "//base:status",
        "//device:context",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "blas",
    srcs = ["blas.cc"],
    hdrs = ["blas.h"],
    deps = [
        ":driver",
        ":import",
        "//base:status",
        "//device:context",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@cuda",
    ],
)

embed_files(
    name = "kernel_headers",
    srcs = glob(["kernels/*"]),
)

cc_library(
    name = "arguments",
    hdrs = ["kernels/arguments.h"],
)

cc_library(
    name = "kernel_source",
    srcs = [
        "kernel_source.cc",
        ":kernel_headers",
    ],
    hdrs = ["kernel_source.h"],
    deps = [
        "//device:kernel_spec",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "compiler",
    srcs = ["compiler.cc"],
    hdrs = ["compiler.h"],
    visibility = ["//device/cuda/testing:__pkg__"],
    deps = [
        ":import",
        ":kernel_source",
        "//base:status",
        "//cache/compile:compile_cache",
        "//cache/compile:key",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@cuda",
    ],
)

cc_library(
    name = "function",
    srcs = ["function.cc"],
    hdrs = ["function.h"],
    deps = [
        ":compiler",
        ":driver",
        ":kernel_source",
        "//base:status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "stream",
    srcs = ["stream.cc"],
    hdrs = ["stream.h"],
    deps = [
        ":arguments",
        ":blas",
        ":driver",
        ":function",
        "//base:status",
        "//device:context",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "layout",
    srcs = ["layout.cc"],
    hdrs = ["layout.h"],
    deps = [
        ":arguments",
        ":blas",
        ":driver",
        "//device:tensor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "row_kernels",
    srcs = ["row_kernels.cc"],
    hdrs = ["row_kernels.h"],
    deps = [
        ":arguments",
        ":function",
        ":kernel_source",
        ":stream",
        "//base:status",
        "//device:row_kernels",
        "//device:update_row",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "compute_kernels",
    srcs = ["compute_kernels.cc"],
    hdrs = ["compute_kernels.h"],
    deps = [
        ":function",
        ":kernel_source",
        ":layout",
        ":stream",
        "//base:status",
        "//device:compute_kernels",
        "//device:context",
        "//device:kernel_spec",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "backend_test",
    srcs = ["backend_test.cc"],
    data = ["//device/cuda/testing:doubles"],
    env = {"LD_LIBRARY_PATH": "device/cuda/testing/lib"},
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":backend",
        "//base:status",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//device/cuda/testing:control",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "contract_test",
    size = "large",
    srcs = ["contract_test.cc"],
    data = ["//device/cuda/testing:doubles"],
    env = {"LD_LIBRARY_PATH": "device/cuda/testing/lib"},
    deps = [
        ":backend",
        "//device/testing:compute_kernels_contract",  # keep
        "//device/testing:context_contract",  # keep
        "//device/testing:contract",
        "//device/testing:row_kernels_contract",  # keep
        "@googletest//:gtest_main",  # keep
    ],
)

cc_test(
    name = "nvrtc_test",
    size = "large",
    srcs = ["nvrtc_test.cc"],
    data = [
        "@larder_nvrtc//:lib/libnvrtc.so.13",
        "@larder_nvrtc//:lib/libnvrtc-builtins.so.13.0",
    ],
    env = {"NVRTC": "$(rootpath @larder_nvrtc//:lib/libnvrtc.so.13)"},
    deps = [
        ":compiler",
        ":kernel_source",
        "//base/testing:status_matchers",
        "//device:kernel_spec",
        "@googletest//:gtest_main",
    ],
)
