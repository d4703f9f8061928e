load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "row_store",
    srcs = ["row_store.cc"],
    hdrs = ["row_store.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//device:tensor",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)
