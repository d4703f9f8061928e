"""A C++ function that returns a digest of some libraries' source."""

_SourcesInfo = provider("The source files of a target and its dependencies.", fields = ["files"])

def _sources_impl(_target, ctx):
    own = [
        file
        for name in ("srcs", "hdrs", "textual_hdrs")
        for file in getattr(ctx.rule.files, name, [])
        # Leaves out other repositories, whose pins stand for them.
        if file.owner.workspace_name == Label("//flow").workspace_name
    ]
    inherited = [dep[_SourcesInfo].files for dep in getattr(ctx.rule.attr, "deps", [])]
    return [_SourcesInfo(files = depset(own, transitive = inherited))]

_sources = aspect(
    implementation = _sources_impl,
    attr_aspects = ["deps"],
)

_SCRIPT = """
set -euo pipefail
out=$1 function=$2
shift 2
digest=$(cat "$@" | sha256sum)
cat >"$out" <<EOF
#include <string_view>
namespace ${function%::*} {
std::string_view ${function##*::}() { return "${digest%% *}"; }
}
EOF
"""

def _source_digest_impl(ctx):
    out = ctx.actions.declare_file(ctx.label.name + ".cc")
    files = depset(ctx.files.srcs, transitive = [dep[_SourcesInfo].files for dep in ctx.attr.of])
    ctx.actions.run_shell(
        inputs = files,
        outputs = [out],
        command = _SCRIPT,
        arguments = [ctx.actions.args().add(out).add(ctx.attr.function).add_all(files)],
        use_default_shell_env = True,
        mnemonic = "SourceDigest",
    )
    return [DefaultInfo(files = depset([out]))]

source_digest = rule(
    implementation = _source_digest_impl,
    doc = "Writes NAME.cc, which defines `std::string_view FUNCTION()`.",
    attrs = {
        "function": attr.string(mandatory = True, doc = "With its namespace."),
        "of": attr.label_list(aspects = [_sources], doc = "Libraries, with their dependencies."),
        "srcs": attr.label_list(allow_files = True, doc = "Further files."),
    },
)
