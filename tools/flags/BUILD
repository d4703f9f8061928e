load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "flags",
    srcs = [
        "flags.cc",
        "store_flags.cc",
    ],
    hdrs = [
        "flags.h",
        "store_flags.h",
        "terminal_observer.h",
    ],
    visibility = ["//tools:__subpackages__"],
    deps = [
        "//base:status",
        "//flow/model:options",
        "//flow/model/report",
        "//flow/model/settings",
        "//ps:table",
        "//ps/store",
        "//tools/cli",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_library(
    name = "input_flags",
    srcs = ["input_flags.cc"],
    hdrs = ["input_flags.h"],
    visibility = ["//tools:__subpackages__"],
    deps = [
        "//flow/io/batches",
        "//tools/cli",
        "@abseil-cpp//absl/flags:flag",
    ],
)
