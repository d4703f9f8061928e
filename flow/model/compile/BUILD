load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load(":source_digest.bzl", "source_digest")

larder_library(
    name = "compile",
    srcs = [
        "cached_compile.cc",
        "compile_model.cc",
        "input_forms.cc",
        ":compiler_digest",
    ],
    hdrs = [
        "cached_compile.h",
        "compile_model.h",
        "compiler_build.h",
        "input_forms.h",
    ],
    visibility = ["//flow/model:__subpackages__"],
    deps = [
        "//base:status",
        "//cache/compile:compile_cache",
        "//cache/compile:entries",
        "//device:tensor",
        "//flow:signature",
        "//flow/fallback",
        "//flow/graph:compile",
        "//flow/graph:ir",
        "//flow/graph/onnx:onnx_model",
        "//flow/graph/onnx:reader",
        "//flow/model:engine",
        "//flow/model:options",
        "//flow/program",
        "//flow/program:plan_proto",
        "//flow/program:program_proto",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

# Part of every compile key. `srcs` and `of` must cover each file that decides what is compiled from
# a given key, or a stale program could outlive a change to the compiler.
source_digest(
    name = "compiler_digest",
    srcs = [
        "cached_compile.cc",
        "compile_model.cc",
        "//third_party/environments:cpp.txt",
    ],
    of = [
        "//flow/fallback",
        "//flow/graph:compile",
        "//flow/graph/onnx:reader",
    ],
    function = "larder::CompilerBuild",
)

larder_test(
    name = "cached_compile_test",
    size = "small",
    srcs = ["cached_compile_test.cc"],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":compile",
        "//base:file",
        "//base/testing",
        "//device/sim:backend",
        "//flow/model/testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
