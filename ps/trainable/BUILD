load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "trainable",
    srcs = [
        "run_folder.cc",
        "run_folder.h",
        "saved_table.cc",
        "saved_table.h",
        "table_lookup.cc",
        "trainable_tables.cc",
        "working_tables.cc",
        "working_tables.h",
    ],
    hdrs = [
        "description.h",
        "table_lookup.h",
        "trainable_tables.h",
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        "//base:file",
        "//base:status",
        "//base:thread_pool",
        "//base/concurrency",
        "//device/cpu:row_backend",
        "//ps:embeddings",
        "//ps:table",
        "//ps/internal/update",
        "//ps/store:driver",
        "//ps/store:memory_store",
        "//ps/store:overlay_store",
        "//ps/store:row_store",
        "//ps/store:writable_tables",
        "//ps/store/flat",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "trainable_test",
    size = "small",
    srcs = ["trainable_test.cc"],
    data = glob(["testdata/**"]),
    tags = ["asan"],
    deps = [
        ":trainable",
        "//base:file",
        "//base/testing",
        "@abseil-cpp//absl/log:check",
        "@googletest//:gtest_main",
    ],
)
