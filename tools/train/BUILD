load("//base/build_defs:cc.bzl", "larder_binary", "larder_test")

larder_binary(
    name = "signal_at_sync.so",
    testonly = True,
    srcs = ["signal_at_sync.cc"],
    linkshared = True,
)

larder_test(
    name = "train_test",
    srcs = ["train_test.cc"],
    copts = ["-O0"],
    data = glob(["testdata/**"]) + [
        ":signal_at_sync.so",
        "//tools:larder-train",
    ],
    deps = [
        "//base:file",
        "//base/testing",
        "//flow/graph/testing:model_file",
        "//flow/io/batches/testing:samples",
        "//flow/model/report",
        "//ps/store",
        "//ps/store/rocksdb",
        "//ps/testing:every_store",
        "//ps/testing:rows",
        "//tools/cli",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",  # keep
    ],
)

[
    sh_test(
        name = name,
        size = "large",
        srcs = ["//tools/exports:exports_test.sh"],
        args = [
            "$(rootpath @larder_peers//:bin/python3)",
            "$(rootpath {})".format(script),
            "$(rootpath //tools:larder-train)",
            "$(rootpath //tools:larder-run)",
            "$(rootpath //tools:larder-ctl)",
        ] + cases,
        data = [
            "objectives_test.py",
            "pytorch_test.py",
            "//tools:larder-ctl",
            "//tools:larder-run",
            "//tools:larder-train",
            "@larder_peers//:bin/python3",
        ],
        tags = [
            "manual",
            "shared",
        ],
    )
    for name, (script, cases) in {
        "end_to_end_test": (
            "pytorch_test.py",
            ["EndToEnd"],
        ),
        "movielens_test": (
            "pytorch_test.py",
            ["MovieLens"],
        ),
        "objectives_test": ("objectives_test.py", []),
        "pytorch_test": (
            "pytorch_test.py",
            [
                "Gradients",
                "Optimizers",
            ],
        ),
    }.items()
]

sh_test(
    name = "library_models_test",
    srcs = ["//tools/exports:exports_test.sh"],
    args = [
        "$(rootpath @larder_peers//:bin/python3)",
        "$(rootpath library_models_test.py)",
        "$(rootpath //tools:larder-train)",
    ],
    data = [
        "library_models_test.py",
        "//tools:larder-train",
        "@larder_peers//:bin/python3",
    ],
    tags = [
        "manual",
        "shared",
    ],
)
