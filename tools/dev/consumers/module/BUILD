load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "compile_cache",
    srcs = ["compile_cache.cc"],
    deps = [
        "@abseil-cpp//absl/log:check",
        "@larder//cache/compile:compile_cache",
    ],
)

cc_binary(
    name = "device_context",
    srcs = ["device_context.cc"],
    deps = [
        "@abseil-cpp//absl/log:check",
        "@larder//device/cpu:context",
    ],
)

cc_binary(
    name = "embedding_table",
    srcs = ["embedding_table.cc"],
    deps = [
        "@abseil-cpp//absl/log:check",
        "@larder//device/cpu:row_backend",
        "@larder//ps:embeddings",
        "@larder//ps/store:memory_store",
    ],
)

cc_binary(
    name = "function_cache",
    srcs = ["function_cache.cc"],
    deps = [
        "@abseil-cpp//absl/log:check",
        "@larder//cache/function:function_cache",
    ],
)

cc_binary(
    name = "scheduler",
    srcs = ["scheduler.cc"],
    deps = [
        "@abseil-cpp//absl/log:check",
        "@larder//flow/sched:pipeline",
        "@larder//flow/sched:pipeline_file",
        "@larder//flow/sched/plugin:function_loader",
    ],
)
