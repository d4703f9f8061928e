load("//base/build_defs:cc.bzl", "larder_binary")

package(
    default_testonly = True,
)

larder_binary(
    name = "print_model",
    srcs = ["print_model.cc"],
    deps = ["//flow/graph/testing:model_file"],
)

# As a source, the writer is built like the tests, and not a second time for the host.
genrule(
    name = "model",
    srcs = [":print_model"],
    outs = ["model.onnx"],
    cmd = "$(location :print_model) >$@",
    visibility = ["//tools:__subpackages__"],
)
