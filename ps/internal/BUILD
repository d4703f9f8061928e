load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "internal",
    srcs = [
        "mover.cc",
        "source.cc",
        "worker.cc",
    ],
    hdrs = [
        "memory.h",
        "mover.h",
        "row_values.h",
        "source.h",
        "try_each.h",
        "worker.h",
    ],
    visibility = ["//ps:__subpackages__"],
    deps = [
        "//base:numbers",
        "//base:status",
        "//base:thread_pool",
        "//device:context",
        "//device:kernels",
        "//device:tensor",
        "//ps:table",
        "//ps/store:row_store",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)
