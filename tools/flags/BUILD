load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//tools:__subpackages__"])

cc_library(
    name = "flags",
    srcs = ["flags.cc"],
    hdrs = ["flags.h"],
    deps = [
        "//base:status",
        "//cache/compile:compile_cache",
        "//device/sim:backend",
        "//flow/model",
        "//flow/model:runtime",
        "//ps:cache_size",
        "//tools/cli:command",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)
