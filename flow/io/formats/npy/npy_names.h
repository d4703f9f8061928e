// Converts between the name of a tensor or table and the name of its .npy file in a folder.

#ifndef LARDER_FLOW_IO_FORMATS_NPY_NPY_NAMES_H_
#define LARDER_FLOW_IO_FORMATS_NPY_NPY_NAMES_H_

#include <string>
#include <string_view>

namespace larder {

// Returns "`name`.npy", with '/', '%' and control characters escaped as %XX, so that the file
// cannot land outside its folder.
std::string NpyFileName(std::string_view name);

// The inverse of NpyFileName. Any folders in `path` are ignored.
std::string NameOfNpyFile(const std::string& path);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_NPY_NPY_NAMES_H_
