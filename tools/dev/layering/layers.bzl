"""What each folder and library may depend on, and an aspect that holds the build graph to it.

A pattern is a target, a package, a package with those below it (`/...`), or a repository.
"""

# The direction of dependencies, which binds every target: libraries, binaries and tests. A target
# belongs to the first folder that matches it. It may use that folder, and the folders that can be
# reached from there through this table.
_FOLDERS = {
    "//third_party/...": [],
    "//docs": [],
    "//base/...": ["//docs", "//third_party/..."],
    "//cache/compile/...": ["//base/..."],
    "//cache/function/...": ["//base/..."],
    "//device/...": ["//cache/compile/..."],
    "//ps/...": ["//device/..."],
    "//flow": ["//flow/testing"],
    "//flow/testing": ["//device/..."],
    "//flow/program/...": ["//flow"],
    "//flow/sched/...": ["//flow"],
    "//flow/io/row_files": ["//flow/io/...", "//ps/..."],
    "//flow/io/...": ["//flow"],
    "//flow/fallback": ["//flow/program/..."],
    "//flow/graph/...": ["//flow/program/..."],
    "//flow/reference": ["//flow/graph/...", "//flow/io/..."],
    "//flow/synthetic": ["//flow/reference"],
    "//flow/model/...": ["//cache/function/...", "//flow/fallback", "//flow/graph/...", "//flow/io/row_files", "//flow/sched/..."],
    "//flow/conformance/...": ["//flow/model/...", "//flow/reference"],
    "//flow/serve/...": ["//flow/model/..."],
    # These tests pass what the package writes to the binaries, and the reverse.
    "//python/tests": ["//tools/..."],
    "//python/...": ["//flow/io/row_files", "//flow/model/..."],
    # The root package bundles the binaries, and the tools' tests try that bundle.
    "//tools/...": ["//", "//flow/io/row_files", "//flow/synthetic", "//flow/serve/...", "//python/..."],
    "//": ["//tools/..."],
}

_BASE = ["//base/..."]
_DEVICE = _BASE + ["//device"]
_ROWS = _DEVICE + ["//device/cpu", "//device/cpu/rows", "@highway"]
_COMPUTE = _ROWS + ["//device/cpu/compute", "@onednn"]
_STORE = _DEVICE + ["//ps/store", "@openssl"]
_PS = _ROWS + ["//ps", "//ps/internal/...", "//ps/store"]
_SCHEDULER = _DEVICE + ["//flow", "//flow/sched/...", "@dlpack"]
_PROGRAM = _DEVICE + ["//flow", "//flow/program/...", "@protobuf"]
_GRAPH = _PROGRAM + ["//flow/graph/...", "@onnx", "@openssl"]
_FORMATS = _DEVICE + ["//flow", "//flow/io/formats/...", "@simdjson"]
_FILES = _FORMATS + ["//flow/io/...", "@arrow", "@icu"]
_MODEL = _GRAPH + _PS + _COMPUTE + ["//cache/...", "//flow/fallback", "@liburing", "@onnxruntime"] + \
         ["//flow/model", "//flow/model/compile", "//flow/model/config", "//flow/model/hot_ids", "//flow/model/tables"]
_SERVICE = _MODEL + _SCHEDULER + ["//flow/model/service"]
_TRAINER = _MODEL + ["//flow/model/train", "//ps/store/flat", "//ps/store/rocksdb", "@rocksdb"]
_JOB = _FILES + ["//flow/model/report", "//flow/model/service"]

# What linking a library pulls in, directly or not, besides Abseil and its own package. The first
# key that matches a library applies. Libraries for tests are bound only by _FOLDERS.
_LINKS = {
    "//base/...": _BASE + ["@openssl"],
    "//cache/compile/...": _BASE + ["@openssl"],
    "//cache/function/...": _BASE,
    "//device/cpu:context": _DEVICE,
    "//device/cpu:row_backend": _ROWS,
    "//device/cpu/rows": _ROWS,
    "//device/cpu/...": _COMPUTE,
    "//device/sim:row_backend": _ROWS,
    "//device/sim/...": _COMPUTE,
    "//device/cuda/...": _DEVICE + ["//cache/compile", "//device/cuda/...", "@cuda", "@openssl"],
    "//device/ascend/...": _DEVICE + ["//device/cpu"],
    "//device/...": _BASE,
    "//ps/store/rocksdb/...": _STORE + ["//ps/store/flat", "@liburing", "@rocksdb"],
    "//ps/store/valkey/...": _STORE + ["@hiredis"],
    "//ps/store/...": _STORE + ["@liburing"],
    "//ps/sharded": _PS + _STORE + ["//ps/store/flat", "//ps/trainable", "@liburing"],
    "//ps/trainable": _PS + _STORE + ["//ps/store/flat", "@liburing"],
    "//ps/...": _PS,
    "//flow/sched:pipeline": _SCHEDULER,
    "//flow/sched/...": _SCHEDULER + ["@protobuf"],
    "//flow/program/...": _PROGRAM,
    "//flow/graph/...": _GRAPH,
    "//flow/fallback/...": _PROGRAM + ["@onnxruntime"],
    "//flow/io/row_files": _FILES + ["//ps/store"],
    "//flow/io/formats/...": _FORMATS,
    "//flow/io/tables": _FORMATS,
    "//flow/io/...": _FILES,
    "//flow/synthetic:dlrm": _GRAPH,
    "//flow/synthetic": _GRAPH + _FILES,
    "//flow/reference": _FORMATS + ["@onnxruntime"],
    "//flow/model/service": _SERVICE,
    "//flow/model/quantize": _SERVICE + _JOB + ["//flow/model/score", "//flow/model/store_jobs"],
    "//flow/model/report": _MODEL + _JOB,
    "//flow/model/score": _SERVICE + _JOB,
    "//flow/model/settings": _MODEL + ["//device/...", "//ps/store/...", "@cuda", "@hiredis", "@rocksdb"],
    "//flow/model/sizing": _MODEL + _JOB + ["//flow/model/score"],
    "//flow/model/store_jobs": _MODEL + _FILES + ["//ps/store/rocksdb", "//ps/store/flat", "@rocksdb"],
    "//flow/model/train/job": _TRAINER + _JOB,
    "//flow/model/train/...": _TRAINER,
    "//flow/model/...": _MODEL,
    "//flow/serve/client": _SERVICE + _FILES + ["//flow/serve/protocol", "@grpc"],
    "//flow/serve/...": _SERVICE + _FILES + ["//flow/model/score", "//flow/serve/...", "@boost", "@nghttp2", "@prometheus-cpp", "@zlib"],
    "//flow:signature": _DEVICE,
    "//flow": _DEVICE + ["@protobuf"],
}

# These hold nothing for others to link.
_NOT_LINKED = ["//third_party/...", "//tools/..."]

# The attributes by which one target uses another.
_INPUTS = ["data", "deps", "hdrs", "implementation_deps", "of", "srcs", "textual_hdrs", "tools"]

_UsesInfo = provider("What a target depends on.", fields = {"chains": "For each package or repository, one way to it."})

def _place(label):
    return "@" + label.workspace_name if label.workspace_name else "//" + label.package

def _matches(place, pattern):
    return place == pattern or (pattern.endswith("/...") and (place + "/").startswith(pattern[:-3]))

def _matches_any(place, patterns):
    return any([_matches(place, pattern) for pattern in patterns])

def _folder_of(place):
    folders = [folder for folder in _FOLDERS if _matches(place, folder)]
    if not folders:
        fail("{} is in no folder of tools/dev/layering/layers.bzl".format(place))
    return folders[0]

def _check_direction(label, used):
    reachable = {_folder_of(_place(label)): True}
    for _ in _FOLDERS:
        reachable |= {below: True for folder in reachable for below in _FOLDERS[folder]}
    for other in used:
        if not other.workspace_name and _folder_of(_place(other)) not in reachable:
            fail("{} may not depend on {}".format(label, other))

def _check_links(label, chains):
    place = _place(label)
    keys = [key for key in _LINKS if key == place + ":" + label.name or _matches(place, key)]
    if not keys:
        fail("{} matches no key of _LINKS in tools/dev/layering/layers.bzl".format(label))
    for used, chain in chains.items():
        if not _matches_any(used, _LINKS[keys[0]] + [place, "@abseil-cpp"]):
            fail("A library in {} may not link {}: {}".format(keys[0], used, chain))

def _targets(ctx, *names):
    return [target for name in names for target in getattr(ctx.rule.attr, name, [])]

def _layering_impl(target, ctx):
    place = _place(target.label)
    name = place + ":" + target.label.name
    chains = {place: name}
    if place.startswith("@"):
        return [_UsesInfo(chains = chains)]
    _check_direction(target.label, [used.label for used in _targets(ctx, *_INPUTS)])
    for dep in _targets(ctx, "deps", "implementation_deps"):
        for used, chain in dep[_UsesInfo].chains.items():
            chains.setdefault(used, name + " -> " + chain)
    if ctx.rule.kind == "cc_library" and not ctx.rule.attr.testonly and not _matches_any(place, _NOT_LINKED):
        _check_links(target.label, chains)
    return [_UsesInfo(chains = chains)]

layering = aspect(implementation = _layering_impl, attr_aspects = ["deps", "implementation_deps"])
