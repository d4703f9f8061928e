load("@rules_cc//cc:defs.bzl", "cc_binary")

package(default_visibility = ["//:__subpackages__"])

alias(
    name = "device_check",
    testonly = True,
    actual = "//tools/device_check:archive",
)

cc_binary(
    name = "larder-run",
    srcs = ["larder_run.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "//base:status",
        "//tools/batches:open",
        "//tools/batches:text_source",
        "//tools/cli:command",
        "//tools/formats:text",
        "//tools/run",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_binary(
    name = "larder-serve",
    visibility = ["//visibility:public"],
    deps = ["//tools/serve:main"],
)

cc_binary(
    name = "larder-ctl",
    srcs = ["larder_ctl.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "//tools/cli:command",
        "//tools/ctl:cache_commands",
        "//tools/ctl:model_command",
        "//tools/ctl:store_commands",
        "//tools/formats:text",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_binary(
    name = "larder-train",
    visibility = ["//visibility:public"],
    deps = ["//tools/train:main"],  # keep
)

cc_binary(
    name = "larder-bench",
    srcs = ["larder_bench.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "//base:status",
        "//base:system",
        "//device/cpu:instruction_set",
        "//tools/bench:measure",
        "//tools/bench:suites",
        "//tools/bench/files",
        "//tools/bench/serve",
        "//tools/bench/store",
        "//tools/bench/train:training_suite",
        "//tools/cli:command",
        "//tools/cli:output",
        "//tools/formats:text",
        "//tools/reference:onnx_runtime",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)
