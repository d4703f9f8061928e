load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "train",
    srcs = [
        "torch_train.inc",
        "training_suite.cc",
    ],
    hdrs = ["training_suite.h"],
    data = ["//tools:larder-train"],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//base:file",
        "//base:status",
        "//flow/io/formats/npy",
        "//flow/model/report",
        "//flow/synthetic:dlrm",
        "//tools/bench:suites",
        "//tools/bench/harness",
        "//tools/cli",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

genrule(
    name = "torch_train_script",
    srcs = ["torch_train.py"],
    outs = ["torch_train.inc"],
    cmd = "(printf 'R\"python('; cat $<; echo ')python\"') >$@",
)
