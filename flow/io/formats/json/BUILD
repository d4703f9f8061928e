load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "json",
    srcs = [
        "json_text.cc",
        "json_walker.cc",
    ],
    hdrs = [
        "json_text.h",
        "json_walker.h",
    ],
    visibility = ["//flow:__subpackages__"],
    deps = [
        "//base:status",
        "//device:tensor",
        "//flow/io/formats:text",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@simdjson",
    ],
)
