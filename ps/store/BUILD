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

cc_library(
    name = "memory_store",
    srcs = ["memory_store.cc"],
    hdrs = ["memory_store.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":row_store",
        "//base:status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "file_store",
    srcs = [
        "extent_reader.cc",
        "extent_reader.h",
        "file_store.cc",
    ],
    hdrs = ["file_store.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":row_store",
        "//base:file",
        "//base:status",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@liburing",
    ],
)
