"""The Python wheel."""

load("//tools/dev/bundle:private_copies.bzl", "PrivateCopiesInfo")

def _wheel_impl(ctx):
    # The wheel's name has the version, which is not known until a file is read.
    folder = ctx.actions.declare_directory(ctx.label.name)
    copies = ctx.attr.copies[PrivateCopiesInfo]
    paths = copies.paths | {
        file: file.short_path.removeprefix(file.owner.package + "/")
        for file in ctx.files.srcs
    }
    notices = [copies.notices] + ctx.files.notices

    arguments = ctx.actions.args().add("-B").add(ctx.file._script).add(folder.path)
    for file, path in paths.items():
        arguments.add_all("--file", [file.path, path])
    arguments.add_all(notices, before_each = "--notices")
    ctx.actions.run(
        executable = ctx.file._python,
        arguments = [arguments],
        inputs = paths.keys() + notices + ctx.files.metadata + [ctx.file._script, ctx.file._module],
        outputs = [folder],
        mnemonic = "Wheel",
    )
    return [DefaultInfo(files = depset([folder]))]

wheel = rule(
    implementation = _wheel_impl,
    doc = "Makes a folder with the target's name, which holds one wheel.",
    attrs = {
        "copies": attr.label(providers = [PrivateCopiesInfo], doc = "The compiled files."),
        "metadata": attr.label_list(allow_files = True, doc = "What larder_metadata.py reads."),
        "notices": attr.label_list(allow_files = True, doc = "Licences besides those of `copies`."),
        "srcs": attr.label_list(allow_files = True, doc = "Each keeps its path within its package."),
        "_module": attr.label(allow_single_file = True, default = ":larder_metadata.py"),
        "_python": attr.label(allow_single_file = True, default = "@larder_bundle//:bin/python3"),
        "_script": attr.label(allow_single_file = True, default = ":make_wheel.py"),
    },
)
