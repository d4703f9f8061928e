// The key of a compile cache entry, which lists everything that the compiled artifact depends on.

#ifndef LARDER_CACHE_COMPILE_KEY_H_
#define LARDER_CACHE_COMPILE_KEY_H_

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "base/sha256.h"

namespace larder {

// A set of named parts, each reduced to a digest of its content. Two keys are equal if their parts
// are equal, in whatever order the names were added. Adding to the same name again extends that
// part, and the order of those additions does matter. A key is a value that keeps no reference to
// its inputs. Only AddFile can fail. Not thread-safe.
class CompileKey {
 public:
  static constexpr size_t kMaxPreviewBytes = 80;

  struct Part {
    Sha256Digest digest;
    // How a string part begins, for people to read. Not part of the key.
    std::string preview;
  };
  using Parts = std::map<std::string, Part, std::less<>>;

  CompileKey() = default;
  explicit CompileKey(Parts parts) : parts_(std::move(parts)) {}

  // The start of `text` is stored in the entry and quoted when a miss is explained.
  CompileKey& AddString(std::string_view name, std::string_view text);
  CompileKey& AddBytes(std::string_view name, std::string_view bytes);
  // Like AddBytes, for content that the caller has digested.
  CompileKey& AddDigest(std::string_view name, const Sha256Digest& digest);
  // Like AddBytes with the file's content; its path and times do not count. Fails as Sha256OfFile.
  absl::Status AddFile(std::string_view name, const std::string& path);

  const Parts& parts() const { return parts_; }
  Sha256Digest Digest() const;

 private:
  Part& Extend(std::string_view name, const Sha256Digest& content);

  Parts parts_;
};

}  // namespace larder

#endif  // LARDER_CACHE_COMPILE_KEY_H_
