load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "update",
    srcs = [
        "gradient_sums.cc",
    ],
    hdrs = [
        "gradient_sums.h",
    ],
    # Vectorised, and with no fused multiply-add that would make the result depend on the target.
    copts = [
        "-ffp-contract=off",
        "-ftree-vectorize",
    ],
    visibility = [
        "//ps/internal/tables:__pkg__",
        "//ps/trainable:__pkg__",
    ],
    deps = [
        "//base:status",
        "//base/numbers",
        "//base/numbers:distinct_ids",
        "//ps:table",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "gradient_sums_test",
    size = "small",
    srcs = ["gradient_sums_test.cc"],
    deps = [
        ":update",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)
