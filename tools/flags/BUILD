load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "flags",
    srcs = [
        "backends.cc",
        "flags.cc",
        "store_flags.cc",
    ],
    hdrs = [
        "backends.h",
        "flags.h",
        "store_flags.h",
        "terminal_observer.h",
    ],
    visibility = ["//tools:__subpackages__"],
    deps = [
        "//base:status",
        "//cache/compile:compile_cache",
        "//device",
        "//device/ascend:backend",
        "//device/cuda:backend",
        "//device/sim:backend",
        "//flow/model:options",
        "//flow/model/report",
        "//ps:table",
        "//ps/store",
        "//ps/store/rocksdb",
        "//ps/store/valkey",
        "//tools/cli",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)
