load("//base/build_defs:cc.bzl", "larder_binary", "larder_library", "larder_test")
load("//base/testing:doc_example.bzl", "cc_doc_example")

larder_library(
    name = "runtime",
    srcs = [
        "batch_in_parts.cc",
        "batch_in_parts.h",
        "caching_library.cc",
        "caching_library.h",
        "import_tables.cc",
        "loaded_model.cc",
        "loaded_model.h",
        "ranking.cc",
        "ranking.h",
        "runnable.cc",
        "runnable.h",
        "runtime.cc",
        "unbudgeted_weights.cc",
        "unbudgeted_weights.h",
        "variants.cc",
        "variants.h",
    ],
    hdrs = [
        "function_library.h",
        "import_tables.h",
        "runtime.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":engine",
        ":model",
        ":options",
        "//base:file",
        "//base:status",
        "//base/memory:memory_budget",
        "//cache/function:function_cache",
        "//flow:links",
        "//flow:signature",
        "//flow/fallback",
        "//flow/graph:ir",
        "//flow/graph/import",
        "//flow/graph/onnx:onnx_model",
        "//flow/graph/onnx:reader",
        "//flow/model/compile",
        "//flow/model/config",
        "//flow/model/tables",
        "//flow/program",
        "//flow/program:program_proto",
        "//flow/program/executor",
        "//ps/store",
        "//ps/store:converted_store",
        "//ps/store:driver",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "model",
    hdrs = [
        "hit_rate.h",
        "model.h",
    ],
    visibility = [
        "//flow:__subpackages__",
        "//python:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//device:row_format",
        "//device:tensor",
        "//flow:signature",
        "//flow/model/hot_ids",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "options",
    hdrs = ["options.h"],
    visibility = [
        "//flow/model:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//base:system",
        "//base:thread_pool",
        "//base:trace",
        "//base/memory:memory_budget",
        "//device",
        "//device:tensor",
        "//flow/model/config",
        "//ps:table",
        "//ps/store",
    ],
)

# What scoring and training share.
larder_library(
    name = "engine",
    srcs = [
        "engine.cc",
        "weights.cc",
    ],
    hdrs = [
        "engine.h",
        "weights.h",
    ],
    visibility = ["//flow/model:__subpackages__"],
    deps = [
        ":model",
        ":options",
        "//base:status",
        "//base:system",
        "//base:thread_pool",
        "//device",
        "//device:tensor",
        "//device/cpu:backend",
        "//flow/fallback",
        "//flow/graph:ir",
        "//flow/graph/onnx:onnx_model",
        "//flow/program/executor",
        "//ps:row_cache",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "model_test",
    size = "small",
    srcs = [
        "function_library_test.cc",
        "precision_test.cc",
        "runtime_test.cc",
        "visit_ids_test.cc",
        "work_memory_test.cc",
    ],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":model",
        ":runtime",
        "//base:status",
        "//base/memory:memory_budget",
        "//base/testing",
        "//device/sim:backend",
        "//flow/model/testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

larder_binary(
    name = "example_model",
    testonly = True,
    srcs = ["example_model.cc"],
    deps = ["//flow/graph/testing:model_file"],
)

# As a source, the writer is built like the tests, and not a second time for the host.
genrule(
    name = "example_onnx",
    testonly = True,
    srcs = [":example_model"],
    outs = ["example.onnx"],
    cmd = "$(location :example_model) >$@",
)

cc_doc_example(
    name = "example",
    testonly = True,
    srcs = ["example.cc"],
    data = ["example.onnx"],
    page = "//docs:reference/library.md",
    deps = [
        ":runtime",
        "//base:status",
    ],
)
