// A temporary folder for the files of one test.

#ifndef LARDER_BASE_TESTING_TEMP_FOLDER_H_
#define LARDER_BASE_TESTING_TEMP_FOLDER_H_

#include <string>
#include <string_view>
#include <vector>

namespace larder {

// A fresh folder, removed with its contents on destruction. Failures abort the test.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const std::string& path() const { return path_; }
  std::string PathOf(std::string_view name) const;

  // Writes in place, creating parent folders, and returns the file's path.
  std::string Write(std::string_view name, std::string_view contents) const;

  // The names directly inside, sorted.
  std::vector<std::string> List() const;

 private:
  std::string path_;
};

}  // namespace larder

#endif  // LARDER_BASE_TESTING_TEMP_FOLDER_H_
