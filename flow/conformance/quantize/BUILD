load("//base/build_defs:cc.bzl", "larder_test")

larder_test(
    name = "quantize_test",
    size = "small",
    srcs = ["quantize_test.cc"],
    tags = ["asan"],
    deps = [
        "//base:file",
        "//base/testing",
        "//flow/model:runtime",
        "//flow/model/quantize",
        "//flow/model/testing",
        "//flow/reference:onnx_runtime",
        "//flow/reference:tolerance",
        "//ps/store/rocksdb",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
