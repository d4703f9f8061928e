load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "internal",
    srcs = [
        "record_copier.cc",
        "store_adapter.cc",
    ],
    hdrs = [
        "record_copier.h",
        "store_adapter.h",
        "tier_memory.h",
    ],
    visibility = ["//ps/internal:__subpackages__"],
    deps = [
        "//base:status",
        "//base:thread_pool",
        "//base/concurrency",
        "//base/numbers",
        "//device:context",
        "//device:kernels",
        "//ps:table",
        "//ps/store:row_store",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)
