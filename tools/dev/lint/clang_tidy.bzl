"""clang-tidy as one cached action for each translation unit. Headers are checked through those."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("//base/build_defs:cc.bzl", "UnityInfo")

def _compiler_flags(ctx, compilation):
    # Clang reads the standard library of the GCC at <prefix>/bin/<triple>-gcc.
    toolchain = find_cpp_toolchain(ctx)
    prefix = toolchain.compiler_executable.rsplit("/", 2)[0]
    triple = toolchain.target_gnu_system_name
    flags = ctx.actions.args()
    flags.add(triple, format = "--target=%s")
    flags.add(prefix, format = "--gcc-toolchain=%s")
    flags.add("--sysroot={}/{}/sysroot".format(prefix, triple))

    # Warnings are GCC's job.
    flags.add_all(["-std=c++20", "-DNDEBUG", "-w"])
    flags.add_all(compilation.defines, format_each = "-D%s")
    flags.add_all(compilation.quote_includes, before_each = "-iquote")
    flags.add_all(compilation.includes, format_each = "-I%s")
    flags.add_all(compilation.system_includes, before_each = "-isystem")
    return flags

def _merged_compilation(targets):
    return cc_common.merge_compilation_contexts(
        compilation_contexts = [target[CcInfo].compilation_context for target in targets],
    )

def _precompiled_header_impl(ctx):
    compilation = _merged_compilation(ctx.attr.deps)
    source = ctx.actions.declare_file(ctx.label.name + ".h")
    ctx.actions.write(source, "".join(["#include <{}>\n".format(name) for name in ctx.attr.headers]))
    ctx.actions.run(
        executable = ctx.file._clang,
        arguments = [
            _compiler_flags(ctx, compilation),
            "-fpch-instantiate-templates",
            # The sandbox, and with it the headers' paths, will be gone when the result is read.
            "-Xclang=-fmodules-embed-all-files",
            "-Xclang=-fno-pch-timestamp",
            "-xc++-header",
            source.path,
            "-o",
            ctx.outputs.out.path,
        ],
        inputs = depset([source], transitive = [compilation.headers]),
        outputs = [ctx.outputs.out],
        mnemonic = "ClangTidyHeader",
    )

precompiled_header = rule(
    doc = "Headers that most files include, parsed once. Parsing them is half of clang-tidy's time.",
    implementation = _precompiled_header_impl,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "headers": attr.string_list(),
        "out": attr.output(mandatory = True),
        "_clang": attr.label(default = "@larder_lint//:bin/clang-22", allow_single_file = True),
    },
    toolchains = use_cpp_toolchain(),
)

def _best_header(ctx, compilation):
    if ctx.rule.attr.testonly:
        return ctx.file._test_header
    if "external/protobuf/include" in compilation.system_includes.to_list():
        return ctx.file._protobuf_header
    return ctx.file._library_header

# A clean file still prints a count of the warnings that were filtered out, so the output is shown
# only on failure. clang-tidy ignores #line, so the parts of a joined file that fails are linted
# again one by one, to give each finding its real place.
_TIDY = """
stamp=$1 unit=$2 parts=$3 tidy=$4 config=$5
shift 5
"$tidy" --quiet "$config" "$unit" -- "$@" >"$stamp" 2>&1 && exit
if [ -z "$parts" ] || "$tidy" --quiet "$config" $parts -- "$@" >&2; then cat "$stamp" >&2; fi
exit 1
"""

def _clang_tidy_impl(target, ctx):
    if ctx.rule.kind not in ("cc_binary", "cc_library", "cc_test"):
        return []
    attrs = ctx.rule.attr
    compilation = _merged_compilation([target] + getattr(attrs, "implementation_deps", []))
    header = _best_header(ctx, compilation)
    flags = _compiler_flags(ctx, compilation)

    # Bazel splits a define as a shell would.
    flags.add_all([word for define in attrs.local_defines for word in ctx.tokenize(define)], format_each = "-D%s")

    flags.add_all(["-include-pch", header.path, "-Xclang=-fno-validate-pch"])
    units = {source: [] for source in ctx.rule.files.srcs if source.is_source and source.extension == "cc"}
    units |= {joined.files.to_list()[0]: joined[UnityInfo].sources for joined in attrs.srcs if UnityInfo in joined}
    stamps = []
    for unit, parts in units.items():
        stamp = ctx.actions.declare_file("_tidy/{}/{}".format(target.label.name, unit.short_path))
        ctx.actions.run_shell(
            command = _TIDY,
            arguments = [
                stamp.path,
                unit.path,
                " ".join([part.path for part in parts]),
                ctx.file._clang_tidy.path,
                "--config-file=" + ctx.file._config.path,
                flags,
            ],
            inputs = depset([unit, header, ctx.file._config] + parts, transitive = [compilation.headers]),
            tools = [ctx.file._clang_tidy],
            outputs = [stamp],
            mnemonic = "ClangTidy",
            progress_message = "Linting " + unit.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {
        "_clang_tidy": attr.label(default = "@larder_lint//:bin/clang-tidy", allow_single_file = True),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        # Named as files, since a library may not depend on a rule that is testonly.
        "_library_header": attr.label(default = "//tools/dev/lint:library.pch", allow_single_file = True),
        "_protobuf_header": attr.label(default = "//tools/dev/lint:protobuf.pch", allow_single_file = True),
        "_test_header": attr.label(default = "//tools/dev/lint:test.pch", allow_single_file = True),
    },
    toolchains = use_cpp_toolchain(),
)
