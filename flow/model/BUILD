load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//base/testing:doc_example.bzl", "cc_doc_example")
load("//device/ascend/testing:fake_acl.bzl", "FAKE_ACL_DATA", "FAKE_ACL_ENV")
load(":source_digest.bzl", "source_digest")

cc_library(
    name = "model",
    hdrs = ["model.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//device:tensor",
        "//flow:signature",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

source_digest(
    name = "compiler_digest",
    srcs = [
        "cached_compile.cc",
        "compile_model.cc",
        "//third_party/environments:cpp.txt",
    ],
    of = [
        "//flow/fallback:session",
        "//flow/graph:compile",
        "//flow/graph/onnx:read_model",
        "//flow/graph/onnx:structure_digest",
    ],
    function = "larder::CompilerBuild",
)

cc_library(
    name = "compiler_build",
    srcs = [":compiler_digest"],
    hdrs = ["compiler_build.h"],
)

# What loading and training share. It takes only the options from runtime.h.
cc_library(
    name = "engine",
    srcs = [
        "bound_table.cc",
        "budget_warnings.cc",
        "cached_compile.cc",
        "cached_rows.cc",
        "compile_model.cc",
        "engine.cc",
        "fingerprint.cc",
        "input_forms.cc",
        "ownership.cc",
        "row_origin.cc",
        "runtime.h",
        "table_binding.cc",
        "tables.cc",
        "weights.cc",
    ],
    hdrs = [
        "bound_table.h",
        "budget_warnings.h",
        "cached_compile.h",
        "cached_rows.h",
        "compile_model.h",
        "engine.h",
        "fingerprint.h",
        "input_forms.h",
        "ownership.h",
        "row_origin.h",
        "table_binding.h",
        "tables.h",
        "traced_store.h",
        "weights.h",
    ],
    visibility = ["//flow/model:__subpackages__"],
    deps = [
        ":compiler_build",
        ":model",
        "//base:file",
        "//base:sha256",
        "//base:status",
        "//base:system",
        "//base:thread_pool",
        "//base:trace",
        "//cache/compile:compile_cache",
        "//cache/compile:key",
        "//device",
        "//device:tensor",
        "//device/cpu:backend",
        "//flow:signature",
        "//flow/fallback:plan_runner",
        "//flow/fallback:session",
        "//flow/graph:compile",
        "//flow/graph:target",
        "//flow/graph/onnx:excerpt",
        "//flow/graph/onnx:onnx_model",
        "//flow/graph/onnx:structure_digest",
        "//flow/model/config",
        "//flow/model/config:find_config",
        "//flow/model/config:stand_ins",
        "//flow/model/config:store_uri",
        "//flow/program",
        "//flow/program:executable",
        "//flow/program:plan_proto",
        "//flow/program:program_proto",
        "//ps:cache_size",
        "//ps:row_cache",
        "//ps:table",
        "//ps/store",
        "//ps/store:driver",
        "//ps/store:file_store",
        "//ps/store:memory_store",
        "//ps/store:row_store",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "runtime",
    srcs = [
        "caching_library.cc",
        "caching_library.h",
        "import_tables.cc",
        "loaded_model.cc",
        "loaded_model.h",
        "runnable.cc",
        "runnable.h",
        "runtime.cc",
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
        "//base:file",
        "//base:status",
        "//base:thread_pool",
        "//base:trace",
        "//cache/function:function_cache",
        "//device",
        "//device:tensor",
        "//flow:links",
        "//flow:signature",
        "//flow/fallback:plan_runner",
        "//flow/graph:table_layout",
        "//flow/graph/onnx:excerpt",
        "//flow/graph/onnx:onnx_model",
        "//flow/graph/onnx:read_model",
        "//flow/model/config",
        "//flow/model/config:find_config",
        "//flow/program",
        "//flow/program:executable",
        "//ps:cache_size",
        "//ps/store",
        "//ps/store:driver",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "vendor_groups_test",
    srcs = ["vendor_groups_test.cc"],
    data = FAKE_ACL_DATA + ["//device/cuda/testing:doubles"],
    env = {"LD_LIBRARY_PATH": FAKE_ACL_ENV["LD_LIBRARY_PATH"] + ":device/cuda/testing/lib"},
    deps = [
        "//device/ascend:backend",
        "//device/cuda:backend",
        "//flow/model/testing:four_tables",
        "//flow/model/testing:model_fixture",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "model_test",
    size = "small",
    srcs = [
        "cached_compile_test.cc",
        "function_library_test.cc",
        "group_test.cc",
        "runtime_test.cc",
    ],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":compiler_build",
        ":runtime",
        "//base:file",
        "//base:status",
        "//base/testing:status_matchers",
        "//device/sim:backend",
        "//flow/model/testing:four_tables",
        "//flow/model/testing:model_fixture",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_binary(
    name = "example_model",
    testonly = True,
    srcs = ["example_model.cc"],
    deps = [
        "//flow/graph/testing:model_file",
    ],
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
    page = "//docs:library.md",
    deps = [
        ":runtime",
        "//base:status",
    ],
)

cc_test(
    name = "stored_tables_test",
    size = "small",
    srcs = [
        "live_tables_test.cc",
        "stored_tables_test.cc",
    ],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":engine",
        ":runtime",
        "//base/testing:status_matchers",
        "//flow/model/testing:model_fixture",
        "//ps/store",
        "//ps/store/rocksdb",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
