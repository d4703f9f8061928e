load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "json",
    srcs = [
        "json_framer.cc",
        "json_reader.cc",
        "json_record.cc",
        "json_walker.cc",
    ],
    hdrs = [
        "json_framer.h",
        "json_reader.h",
        "json_record.h",
        "json_walker.h",
    ],
    visibility = ["//flow:__subpackages__"],
    deps = [
        "//base:status",
        "//device:tensor",
        "//flow/io/formats:text",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@simdjson",
    ],
)
