load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "internal",
    srcs = [
        "background_thread.cc",
        "record_copier.cc",
        "store_adapter.cc",
    ],
    hdrs = [
        "background_thread.h",
        "record_copier.h",
        "row_values.h",
        "store_adapter.h",
        "tier_memory.h",
        "try_each.h",
    ],
    visibility = ["//ps:__subpackages__"],
    deps = [
        "//base:status",
        "//base:thread_pool",
        "//base/numbers",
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
