load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "function_cache",
    srcs = [
        "function_key.cc",
        "striped_lock.h",
        "untyped_cache.cc",
    ],
    hdrs = [
        "function_cache.h",
        "function_key.h",
        "untyped_cache.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base:status",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/hash",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)
