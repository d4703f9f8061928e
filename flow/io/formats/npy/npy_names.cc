#include "flow/io/formats/npy/npy_names.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"

namespace larder {

std::string NpyFileName(std::string_view name) {
  std::string file;
  for (const char c : name) {
    if (c == '/' || c == '%' || absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&file, "%%%02X", c);
    } else {
      file += c;
    }
  }
  return file + ".npy";
}

std::string NameOfNpyFile(const std::string& path) {
  std::string name = std::filesystem::path(path).stem();
  for (size_t at = name.find('%'); at != name.npos; at = name.find('%', at + 1)) {
    if (std::string byte; absl::HexStringToBytes(name.substr(at + 1, 2), &byte) && !byte.empty())
      name.replace(at, 3, byte);
  }
  return name;
}

}  // namespace larder
