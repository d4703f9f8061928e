"""What each library may depend on, directly or not, and an aspect that holds the build graph to it."""

_BASE = ["//base"]
_DEVICE = _BASE + ["//device"]
_ROWS = _DEVICE + ["//device/cpu", "@highway"]
_STORE = _DEVICE + ["//ps/internal", "//ps/store", "@openssl"]
_PS = _ROWS + ["//ps", "//ps/internal", "//ps/store"]
_SCHEDULER = _DEVICE + ["//flow", "//flow/sched/...", "@dlpack"]
_PROGRAM = _DEVICE + ["//flow", "//flow/program", "@protobuf"]
_GRAPH = _PROGRAM + ["//flow/graph/...", "@onnx", "@openssl"]
_MODEL = _GRAPH + _PS + ["//cache/...", "//flow/fallback", "//flow/model", "//flow/model/config"] + \
         ["@liburing", "@onednn", "@onnxruntime"]

# The first key that matches a library says what it may use, besides Abseil and its own package.
# A key is a target, a package, or a package and those below it; so is a value, or it is a repository.
_LAYERS = {
    "//base/...": ["@openssl"],
    "//cache/compile/...": _BASE + ["@openssl"],
    "//cache/function/...": _BASE,
    "//device/cpu:context": _DEVICE,
    "//device/cpu:row_backend": _ROWS,
    "//device/cpu/...": _ROWS + ["@onednn"],
    "//device/sim:row_backend": _ROWS,
    "//device/sim/...": _ROWS + ["@onednn"],
    "//device/cuda/...": _DEVICE + ["//cache/compile", "//device/cuda/...", "@cuda", "@openssl"],
    "//device/ascend/...": _DEVICE + ["//device/cpu"],
    "//device/...": _BASE,
    "//ps/store/rocksdb/...": _STORE + ["@rocksdb"],
    "//ps/store/valkey/...": _STORE + ["@hiredis"],
    "//ps/store/...": _STORE + ["@liburing"],
    "//ps/...": _PS,
    "//flow/sched:pipeline": _SCHEDULER,
    "//flow/sched/...": _SCHEDULER + ["@protobuf"],
    "//flow/program/...": _PROGRAM,
    "//flow/graph/...": _GRAPH,
    "//flow/fallback/...": _PROGRAM + ["@onnxruntime"],
    "//flow/model/service/...": _MODEL + _SCHEDULER,
    "//flow/model/train/...": _MODEL + ["//ps/store/rocksdb", "@rocksdb"],
    "//flow/model/...": _MODEL,
    "//flow:signature": _DEVICE,
    "//flow": _DEVICE + ["@protobuf"],
}

# These may use anything.
_UNLAYERED = ["//third_party/...", "//tools/..."]

_UsesInfo = provider("What a target depends on.", fields = {"chains": "For each package or repository, one way to it."})

def _place(label):
    return "@" + label.workspace_name if label.workspace_name else "//" + label.package

def _matches(place, pattern):
    return place == pattern or (pattern.endswith("/...") and (place + "/").startswith(pattern[:-3]))

def _matches_any(place, patterns):
    return any([_matches(place, pattern) for pattern in patterns])

def _check(label, chains):
    place = _place(label)
    layers = [key for key in _LAYERS if key == place + ":" + label.name or _matches(place, key)]
    if not layers:
        fail("{} is in no layer of tools/layering/layers.bzl".format(label))
    for used, chain in chains.items():
        if not _matches_any(used, _LAYERS[layers[0]] + [place, "@abseil-cpp"]):
            fail("The layer {} may not use {}: {}".format(layers[0], used, chain))

def _layering_impl(target, ctx):
    place = _place(target.label)
    name = place + ":" + target.label.name
    chains = {place: name}
    if place.startswith("@"):
        return [_UsesInfo(chains = chains)]
    for dep in getattr(ctx.rule.attr, "deps", []) + getattr(ctx.rule.attr, "implementation_deps", []):
        for used, chain in dep[_UsesInfo].chains.items():
            chains.setdefault(used, name + " -> " + chain)
    if ctx.rule.kind == "cc_library" and not ctx.rule.attr.testonly and not _matches_any(place, _UNLAYERED):
        _check(target.label, chains)
    return [_UsesInfo(chains = chains)]

layering = aspect(implementation = _layering_impl, attr_aspects = ["deps", "implementation_deps"])
