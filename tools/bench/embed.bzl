"""Embeds the Python scripts that larder-bench runs, so that the binary needs no data files."""

def embedded_python(name, visibility = None):
    """Turns NAME.py into NAME.inc, which holds the script as a C++ string literal."""
    native.genrule(
        name = name + "_script",
        srcs = [name + ".py"],
        outs = [name + ".inc"],
        cmd = "(printf 'R\"python('; cat $<; echo ')python\"') >$@",
        visibility = visibility,
    )
