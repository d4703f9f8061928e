#include "cache/compile/key.h"

#include "base/status.h"

namespace larder {

CompileKey& CompileKey::AddString(std::string_view name, std::string_view text) {
  std::string& preview = Extend(name, Sha256Of(text)).preview;
  if (!preview.empty()) preview += ' ';
  preview += text.substr(0, kMaxPreviewBytes);
  if (preview.size() > kMaxPreviewBytes) preview.resize(kMaxPreviewBytes);
  return *this;
}

CompileKey& CompileKey::AddBytes(std::string_view name, std::string_view bytes) {
  return AddDigest(name, Sha256Of(bytes));
}

CompileKey& CompileKey::AddDigest(std::string_view name, const Sha256Digest& digest) {
  Extend(name, digest);
  return *this;
}

absl::Status CompileKey::AddFile(std::string_view name, const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(const Sha256Digest digest, Sha256OfFile(path));
  Extend(name, digest);
  return absl::OkStatus();
}

// Only digests are concatenated, here and in Extend. Digests have a fixed length, so two different
// lists of names and values never concatenate to the same bytes.
Sha256Digest CompileKey::Digest() const {
  Sha256 hash;
  for (const auto& [name, part] : parts_) {
    hash.Update(Sha256Of(name).view()).Update(part.digest.view());
  }
  return hash.Digest();
}

CompileKey::Part& CompileKey::Extend(std::string_view name, const Sha256Digest& content) {
  Part& part = parts_[std::string(name)];
  part.digest = Sha256().Update(part.digest.view()).Update(content.view()).Digest();
  return part;
}

}  // namespace larder
