load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "memory_budget",
    srcs = ["memory_budget.cc"],
    hdrs = ["memory_budget.h"],
    visibility = ["//visibility:public"],
    deps = [
        "@abseil-cpp//absl/functional:any_invocable",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

larder_test(
    name = "memory_budget_test",
    size = "small",
    srcs = ["memory_budget_test.cc"],
    tags = ["tsan"],
    deps = [
        ":memory_budget",
        "@googletest//:gtest_main",
    ],
)
