load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//flow/graph:__subpackages__"])

cc_library(
    name = "layout",
    srcs = ["layout.cc"],
    hdrs = ["layout.h"],
    deps = [
        "//flow/graph:dim",
        "//flow/graph:ir",
    ],
)

cc_library(
    name = "placement",
    srcs = [
        "placement.cc",
        "row_wise.cc",
        "row_wise.h",
    ],
    hdrs = ["placement.h"],
    deps = [
        "//flow/graph:ir",
        "//flow/graph:symbols",
        "//flow/graph:target",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "program_writer",
    srcs = ["program_writer.cc"],
    hdrs = ["program_writer.h"],
    deps = [
        ":layout",
        ":placement",
        "//flow/graph:dim",
        "//flow/program:program_proto",
    ],
)

cc_library(
    name = "storage",
    srcs = ["storage.cc"],
    hdrs = ["storage.h"],
    deps = [
        ":layout",
        ":placement",
        ":program_writer",
        "//flow/graph:ir",
        "//flow/program",
    ],
)

cc_library(
    name = "lookup_origin",
    srcs = ["lookup_origin.cc"],
    hdrs = ["lookup_origin.h"],
    deps = [
        "//flow:signature",
        "//flow/graph:ir",
        "//flow/graph:symbols",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "input_facts",
    srcs = [
        "batch_axes.cc",
        "batch_axes.h",
        "float_ids.cc",
        "float_ids.h",
        "independent_rows.cc",
        "independent_rows.h",
        "input_facts.cc",
        "row_axes.cc",
        "row_axes.h",
    ],
    hdrs = ["input_facts.h"],
    deps = [
        ":lookup_origin",
        "//base:status",
        "//flow:signature",
        "//flow/graph:ir",
        "//flow/graph:symbols",
        "//flow/program:program_proto",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)
