exports_files(
    ["exports_test.sh"],
    visibility = ["//tools/train:__pkg__"],
)

sh_test(
    name = "exports_test",
    size = "large",
    srcs = ["exports_test.sh"],
    args = [
        "$(rootpath @larder_peers//:bin/python3)",
        "$(rootpath exports_test.py)",
        "$(rootpath //tools:larder-run)",
        "$(rootpath //tools:larder-ctl)",
    ],
    data = [
        "bags.py",
        "example.py",
        "exports_test.py",
        "layers.py",
        "ranking.py",
        "sequences.py",
        "//tools:larder-ctl",
        "//tools:larder-run",
        "@larder_peers//:bin/python3",
    ],
    tags = [
        "manual",
        "shared",
    ],
)
