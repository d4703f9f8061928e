load("//base/build_defs:cc.bzl", "larder_binary")

VERSION = "repository/two_towers/1/"

larder_binary(
    name = "write_models",
    testonly = True,
    srcs = ["write_models.cc"],
    deps = ["//flow/graph/testing:model_file"],
)

# A model repository with one pipeline. As a source, the writer is not built again for the host.
genrule(
    name = "two_towers",
    testonly = True,
    srcs = [
        "pipeline.txtpb",
        ":write_models",
    ],
    outs = [VERSION + name for name in [
        "pipeline.txtpb",
        "user_tower.onnx",
        "item_tower.onnx",
        "ranker.onnx",
    ]],
    cmd = "$(location :write_models) {0} && cp $(location pipeline.txtpb) {0}".format("$(RULEDIR)/" + VERSION),
    visibility = ["//:__subpackages__"],
)
