load("//base/build_defs:cc.bzl", "larder_library")
load("//third_party:proto.bzl", "cc_proto")

larder_library(
    name = "report",
    srcs = [
        "stats.cc",
        "timeline.cc",
    ],
    hdrs = [
        "job_observer.h",
        "stats.h",
        "timeline.h",
    ],
    visibility = [
        "//flow/model:__subpackages__",
        "//python:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        ":stats_proto",
        "//base:file",
        "//base:status",
        "//base:trace",
        "//flow/io/formats:text",
        "//flow/model",
        "//flow/model:options",
        "//flow/model/service:model_paths",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
        "@protobuf",
    ],
)

cc_proto(
    name = "stats_proto",
    src = "stats.proto",
    visibility = ["//tools/run:__pkg__"],
)

larder_library(
    name = "fills",
    hdrs = ["fills.h"],
    visibility = ["//flow/model:__subpackages__"],
    deps = [
        ":report",
        "//flow/io/batches",
        "//flow/io/formats:text",
    ],
)
