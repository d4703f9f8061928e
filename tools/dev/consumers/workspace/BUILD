load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "score",
    srcs = ["score.cc"],
    deps = [
        "@abseil-cpp//absl/status",
        "@larder//base:status",
        "@larder//flow/model:runtime",
    ],
)
