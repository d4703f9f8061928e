load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "cache_size",
    srcs = ["cache_size.cc"],
    hdrs = ["cache_size.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//base:sizes",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)
