load("//base/build_defs:cc.bzl", "larder_library")

package(default_visibility = [
    "//flow:__subpackages__",
    "//python:__subpackages__",
    "//tools:__subpackages__",
])

larder_library(
    name = "data",
    hdrs = ["data.h"],
)

larder_library(
    name = "arrow",
    srcs = [
        "builders.cc",
        "column.cc",
        "exchange.cc",
        "types.cc",
    ],
    hdrs = [
        "abi.h",
        "builders.h",
        "column.h",
        "exchange.h",
        "types.h",
    ],
    deps = [
        ":data",
        "//base:status",
        "//device:tensor",
        "//flow/io/formats:text",
        "@abseil-cpp//absl/functional:any_invocable",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)
