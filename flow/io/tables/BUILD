load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "tables",
    srcs = [
        "header_index.cc",
        "parts.cc",
        "table.cc",
    ],
    hdrs = [
        "header_index.h",
        "parts.h",
        "table.h",
    ],
    visibility = [
        "//flow:__subpackages__",
        "//python:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//flow/io/formats:text",
        "//flow/io/formats/arrow:data",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)
