// Lets a suite skip itself when the Python of --python lacks a package that the suite needs.

#ifndef LARDER_TOOLS_BENCH_PYTHON_PYTHON_PACKAGES_H_
#define LARDER_TOOLS_BENCH_PYTHON_PYTHON_PACKAGES_H_

#include <optional>
#include <string_view>

#include "flow/io/formats/text_table.h"
#include "tools/bench/options.h"

namespace larder {

// Returns a table that says what is missing, if the Python cannot import these packages.
std::optional<TextTable> UnlessPythonHas(const BenchOptions& options, std::string_view packages);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_PYTHON_PYTHON_PACKAGES_H_
