// The files of named arrays in a folder.

#ifndef LARDER_FLOW_IO_FORMATS_NPY_NAMES_H_
#define LARDER_FLOW_IO_FORMATS_NPY_NAMES_H_

#include <string>
#include <string_view>

namespace larder {

// "`name`.npy", with '/', '%' and control characters as %XX, so that it stays in its folder.
std::string NpyFileName(std::string_view name);

// Undoes that.
std::string NameOfNpyFile(const std::string& path);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_NPY_NAMES_H_
