"""Copies of binaries and of their shared libraries that can share a process with any other code.

A Python process may hold another package's Abseil, protobuf, ONNX or libstdc++, of any version.
The dynamic loader would confuse those with Larder's in three ways:

1. It loads only one library of each name.
2. It binds a symbol to a library that was opened with RTLD_GLOBAL, ahead of any other.
3. It keeps one definition of each STB_GNU_UNIQUE symbol for the whole process. Those are the static
   variables of inline functions and templates.

So each copied library gets the prefix `larder-`, and each symbol that it defines gets the suffix
`.larder`. Larder then has its own state in every library, such as protobuf's pool of descriptors.
The host supplies the C library, and the unwinder in libgcc_s.
"""

PrivateCopiesInfo = provider(
    "Where private copies belong.",
    fields = {
        "notices": "A file with the licence texts of the libraries.",
        "paths": "For each copied binary, and for the libraries' folder, its path within the package.",
    },
)

def _relative(folder, file):
    """Returns the path that leads from the folder of `file` to `folder`."""
    return "../" * file.count("/") + folder

def _private_copies_impl(ctx):
    strip = ctx.attr._toolchain[cc_common.CcToolchainInfo].strip_executable
    needed, symbols, notices = [
        ctx.actions.declare_file("{}.{}.txt".format(ctx.label.name, kind))
        for kind in ["libraries", "symbols", "notices"]
    ]

    def run(step, arguments, inputs, outputs):
        ctx.actions.run(
            executable = ctx.file._script,
            arguments = [strip, ctx.file._patchelf.path, step, needed.path] + arguments,
            inputs = inputs,
            outputs = outputs,
            tools = ctx.files._helpers + [ctx.file._patchelf],
            use_default_shell_env = True,
            mnemonic = "PrivateCopy",
        )

    # The list seldom changes when a binary does, so the libraries are seldom copied again.
    arguments = [word for file in ctx.files.binaries for word in ["--binary", file.path]]
    arguments += [word for name in ctx.attr.opened_libraries for word in ["--library", name]]
    run("list", arguments, ctx.files.binaries, [needed])

    folder = ctx.actions.declare_directory(ctx.attr.libraries_folder)
    run("libraries", [folder.path, symbols.path, notices.path], [needed], [folder, symbols, notices])

    paths = {folder: ctx.attr.libraries_folder}
    for target, place in ctx.attr.binaries.items():
        binary = target.files.to_list()[0]
        path = place + "/" + binary.basename
        copy = ctx.actions.declare_file(path)
        arguments = [symbols.path, binary.path, copy.path, _relative(ctx.attr.libraries_folder, path)]
        run("binary", arguments, [needed, symbols, binary], [copy])
        paths[copy] = path
    return [
        DefaultInfo(files = depset(paths.keys()), runfiles = ctx.runfiles(paths.keys())),
        PrivateCopiesInfo(notices = notices, paths = paths),
    ]

private_copies = rule(
    implementation = _private_copies_impl,
    doc = "Copies binaries, with private copies of the C++ environment's libraries that they need.",
    attrs = {
        "binaries": attr.label_keyed_string_dict(doc = "Programs and modules, each with its folder."),
        "libraries_folder": attr.string(mandatory = True),
        "opened_libraries": attr.string_list(doc = "Libraries that the binaries open at run time."),
        "_helpers": attr.label_list(allow_files = True, default = [":libraries.sh", ":notices.sh"]),
        "_patchelf": attr.label(allow_single_file = True, default = "@larder_bundle//:bin/patchelf"),
        "_script": attr.label(allow_single_file = True, default = ":private_copies.sh"),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
)
