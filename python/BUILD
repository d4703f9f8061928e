# A copy of the extension module, where Python looks for it.
genrule(
    name = "extension",
    srcs = ["//python/bindings:_core.abi3.so"],
    outs = ["larder/_core.abi3.so"],
    cmd = "cp $< $@",
)

# The package `larder`, importable with the folder `python` on PYTHONPATH.
filegroup(
    name = "package",
    srcs = glob(
        ["larder/**"],
        exclude = ["**/__pycache__/**"],
    ) + [":extension"],
    visibility = ["//:__subpackages__"],
)
