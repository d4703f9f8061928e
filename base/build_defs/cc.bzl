"""Larder's C++ rules, which can compile all of a target's sources as one translation unit.

Most of the time that a compiler spends on a typical file goes to its headers and their templates.
With `--define=larder_unity=true`, a target's sources are joined into one file, so that cost is paid
once. The sanitizers, clang-tidy and one example consumer use that option. The ordinary build
compiles each file by itself, which keeps rebuilds short and finds a missing #include.

In return, two files of one target may not define the same name in their unnamed namespaces.
"""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

UnityInfo = provider("Marks a file that joins several sources.", fields = {"sources": "The files that it joins."})

# The #line keeps file names and line numbers true in errors and stack traces. The #undef tells
# clang-tidy that the next file's #includes do not repeat those of the last.
_JOIN = """
out=$1
shift
for source; do
  printf '#undef LARDER_NEXT_SOURCE\\n#line 1 "%s"\\n' "$source"
  cat "$source"
done >"$out"
"""

def _unity_source_impl(ctx):
    # The file is named like its target, so options that go by a file's name apply to it.
    out = ctx.actions.declare_file("unity/{}.cc".format(ctx.attr.target))
    ctx.actions.run_shell(
        inputs = ctx.files.srcs,
        outputs = [out],
        command = _JOIN,
        arguments = [ctx.actions.args().add(out).add_all(ctx.files.srcs)],
        use_default_shell_env = True,
        mnemonic = "JoinSources",
    )
    return [DefaultInfo(files = depset([out])), UnityInfo(sources = ctx.files.srcs)]

_unity_source = rule(
    implementation = _unity_source_impl,
    attrs = {
        "srcs": attr.label_list(allow_files = [".cc"]),
        "target": attr.string(),
    },
)

def _sources(name, srcs):
    joined = [source for source in srcs if source.endswith(".cc")]
    if len(joined) < 2:
        return srcs
    _unity_source(
        name = name + "_unity",
        testonly = False,
        srcs = joined,
        tags = ["manual"],
        target = name,
        visibility = ["//visibility:private"],
    )
    return [source for source in srcs if source not in joined] + select({
        Label(":unity"): [name + "_unity"],
        "//conditions:default": joined,
    })

def larder_library(name, srcs = [], separate_srcs = [], **kwargs):
    """A `cc_library`.

    Args:
      name: The library's name.
      srcs: Its sources and private headers.
      separate_srcs: Sources that are always compiled by themselves, as Highway's must be: each
        includes itself once for every instruction set.
      **kwargs: Passed to `cc_library`.
    """
    cc_library(name = name, srcs = _sources(name, srcs) + separate_srcs, **kwargs)

def larder_binary(name, srcs = [], **kwargs):
    """A `cc_binary`."""
    cc_binary(name = name, srcs = _sources(name, srcs), **kwargs)

def larder_test(name, srcs = [], **kwargs):
    """A `cc_test`."""
    cc_test(name = name, srcs = _sources(name, srcs), **kwargs)
