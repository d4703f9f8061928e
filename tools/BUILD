load("//base/build_defs:cc.bzl", "larder_binary")

package(
    default_visibility = ["//:__subpackages__"],
)

alias(
    name = "device_check",
    testonly = True,
    actual = "//tools/device_check:archive",
)

larder_binary(
    name = "larder-run",
    srcs = ["larder_run.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "//base:status",
        "//flow/io/batches",
        "//flow/io/formats:text",
        "//flow/model/score:scoring_job",
        "//tools/cli",
        "//tools/flags",
        "//tools/flags:input_flags",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_binary(
    name = "larder-serve",
    srcs = ["larder_serve.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "//base:status",
        "//base:system",
        "//base/numbers",
        "//flow/io/formats:text",
        "//flow/model/service",
        "//flow/serve:server",
        "//flow/serve/net",
        "//tools/cli",
        "//tools/flags",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_binary(
    name = "larder-ctl",
    srcs = ["larder_ctl.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "//flow/io/formats:text",
        "//tools/cli",
        "//tools/ctl:commands",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_binary(
    name = "larder-train",
    srcs = ["larder_train.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "//base:status",
        "//flow/model/train/job:training_job",
        "//tools/cli",
        "//tools/flags",
        "//tools/flags:input_flags",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/strings",
    ],
)

larder_binary(
    name = "larder-bench",
    srcs = ["larder_bench.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "//base:status",
        "//base:system",
        "//base/numbers",
        "//device/cpu/compute",
        "//flow/io/formats:text",
        "//flow/reference:onnx_runtime",
        "//tools/bench:options",
        "//tools/bench:suites",
        "//tools/bench/beyond_memory",
        "//tools/bench/cached",
        "//tools/bench/files",
        "//tools/bench/harness",
        "//tools/bench/inference",
        "//tools/bench/python",
        "//tools/bench/serve",
        "//tools/bench/store",
        "//tools/bench/train",
        "//tools/cli",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)
