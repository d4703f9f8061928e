load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "sizing",
    srcs = [
        "cache_simulation.cc",
        "miniature_cache.cc",
        "miniature_cache.h",
        "miss_curve.cc",
        "sizing_job.cc",
        "sizing_report.cc",
    ],
    hdrs = [
        "cache_simulation.h",
        "miss_curve.h",
        "sizing_job.h",
        "sizing_report.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":id_sampling",
        "//base:status",
        "//base:system",
        "//base:thread_pool",
        "//base/numbers",
        "//device",
        "//device/cpu:row_backend",
        "//flow/io/batches",
        "//flow/io/formats:text",
        "//flow/model",
        "//flow/model:options",
        "//flow/model:runtime",
        "//flow/model/config",
        "//flow/model/report",
        "//flow/model/score:scoring_input",
        "//flow/model/service:model_paths",
        "//ps:row_cache",
        "//ps:table",
        "//ps/store:row_store",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "id_sampling",
    srcs = [
        "distinct_counter.cc",
        "id_sampler.cc",
    ],
    hdrs = [
        "distinct_counter.h",
        "id_sampler.h",
    ],
    deps = [
        "//base/numbers",
        "//flow/model",
        "@abseil-cpp//absl/container:flat_hash_map",
    ],
)

larder_test(
    name = "sizing_test",
    size = "small",
    srcs = [
        "cache_simulation_test.cc",
        "sizing_report_test.cc",
    ],
    tags = ["asan"],
    deps = [
        ":id_sampling",
        ":sizing",
        "//base/numbers",
        "//base/testing",
        "@abseil-cpp//absl/log:check",
        "@googletest//:gtest_main",
    ],
)
