load("//base/build_defs:cc.bzl", "larder_library")

package(
    default_testonly = True,
)

larder_library(
    name = "contract",
    srcs = [
        "array.cc",
        "contract.cc",
        "reference.cc",
        "reference.h",
    ],
    hdrs = [
        "array.h",
        "contract.h",
    ],
    visibility = [
        "//device:__subpackages__",
        "//tools/device_check:__pkg__",
    ],
    deps = [
        "//base:status",
        "//base:thread_pool",
        "//device",
        "//device:kernels",
        "//device:tensor",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest",
    ],
)

larder_library(
    name = "context_contract",
    srcs = ["context_contract.cc"],
    visibility = [
        "//device:__subpackages__",
        "//tools/device_check:__pkg__",
    ],
    deps = [
        ":contract",
        "//base/testing",
    ],
    alwayslink = True,
)

larder_library(
    name = "row_kernels_contract",
    srcs = ["row_kernels_contract.cc"],
    visibility = [
        "//device:__subpackages__",
        "//tools/device_check:__pkg__",
    ],
    deps = [
        ":contract",
        "//base/testing",
        "//device:update_row",
    ],
    alwayslink = True,
)

larder_library(
    name = "compute_kernels_contract",
    srcs = [
        "attention_contract.cc",
        "compute_kernels_contract.cc",
        "map_contract.cc",
        "recurrent_contract.cc",
    ],
    visibility = [
        "//device:__subpackages__",
        "//tools/device_check:__pkg__",
    ],
    deps = [
        ":contract",
        "//base/testing",
        "//device:kernels",
        "@abseil-cpp//absl/strings",
    ],
    alwayslink = True,
)
