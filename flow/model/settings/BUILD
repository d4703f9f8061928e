load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "settings",
    srcs = ["settings.cc"],
    hdrs = ["settings.h"],
    visibility = [
        "//python:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//base:status",
        "//base:system",
        "//cache/compile:compile_cache",
        "//device",
        "//device/ascend:backend",
        "//device/cuda:backend",
        "//device/sim:backend",
        "//flow/model:options",
        "//ps:table",
        "//ps/store",
        "//ps/store/rocksdb",
        "//ps/store/valkey",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)
