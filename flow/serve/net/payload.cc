#include "flow/serve/net/payload.h"

#include <array>
#include <new>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "base/numbers/sizes.h"
#include "base/status.h"

#define ZLIB_CONST
#include "zlib.h"

namespace larder::serve {
namespace {

// zlib's codes for the format: gzip, or either of gzip and zlib's own.
constexpr int kWriteGzip = MAX_WBITS + 16;
constexpr int kReadEither = MAX_WBITS + 32;

z_stream StreamOver(std::string_view input) {
  return {.next_in = reinterpret_cast<const Bytef*>(input.data()),
          .avail_in = static_cast<uInt>(input.size())};
}

// Passes the plain bytes to `visit` in pieces, and stops at its first error.
absl::Status Inflate(std::string_view compressed,
                     absl::FunctionRef<absl::Status(std::string_view)> visit) {
  z_stream stream = StreamOver(compressed);
  if (inflateInit2(&stream, kReadEither) != Z_OK) return NoRoom();
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  std::array<char, 1 << 15> piece;
  while (true) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    const int code = inflate(&stream, Z_NO_FLUSH);
    if (code != Z_OK && code != Z_STREAM_END)
      return absl::InvalidArgumentError("the compressed data is damaged or cut short");
    LARDER_RETURN_IF_ERROR(visit({piece.data(), piece.size() - stream.avail_out}));
    if (code == Z_STREAM_END && stream.avail_in == 0) return absl::OkStatus();
    // A gzip file may consist of several members.
    if (code == Z_STREAM_END) inflateReset(&stream);
  }
}

absl::Status Extend(MemoryClaim& claim, int64_t bytes) {
  if (bytes <= claim.bytes() || claim.TryResize(bytes)) return absl::OkStatus();
  if (bytes <= claim.budget().largest_claim()) return NoRoom();
  return absl::OutOfRangeError(NeverFits("the request", bytes, claim.budget()));
}

}  // namespace

std::string NeverFits(std::string_view step, int64_t bytes, const MemoryBudget& memory) {
  return absl::StrCat(step, " needs ", FormatByteSize(bytes),
                      " of memory and can never fit, since --work_memory leaves it ",
                      FormatByteSize(memory.largest_claim()));
}

absl::Status NoRoom() {
  return absl::ResourceExhaustedError("the server's memory for requests is taken; try again later");
}

absl::Status Payload::Reserve(int64_t size) try {
  if (std::cmp_less_equal(size, bytes.capacity())) return absl::OkStatus();
  // The old bytes exist until they have been copied.
  LARDER_RETURN_IF_ERROR(Extend(memory, size + std::ssize(bytes)));
  std::string larger;
  larger.reserve(size);
  bytes = std::move(larger.append(bytes));
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return NoRoom();
}

absl::Status Payload::Decompress(int64_t max_bytes) {
  if (!std::exchange(is_compressed, false)) return absl::OkStatus();
  const std::string compressed = std::exchange(bytes, {});
  // The first pass only counts, so that a small body that stands for a huge one takes no memory.
  int64_t total = 0;
  LARDER_RETURN_IF_ERROR(Inflate(compressed, [&](std::string_view piece) {
    total += std::ssize(piece);
    if (total <= max_bytes) return absl::OkStatus();
    return absl::OutOfRangeError(absl::StrCat(
        "once decompressed, the request is over the limit of ", FormatByteSize(max_bytes)));
  }));
  LARDER_RETURN_IF_ERROR(Extend(memory, total + std::ssize(compressed)));
  LARDER_RETURN_IF_ERROR(Reserve(total));
  return Inflate(compressed, [&](std::string_view piece) {
    bytes += piece;
    return absl::OkStatus();
  });
}

std::string Gzip(std::string_view text) {
  z_stream stream = StreamOver(text);
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kWriteGzip, MAX_MEM_LEVEL - 1,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const absl::Cleanup end = [&] { deflateEnd(&stream); };
  std::string compressed(deflateBound(&stream, text.size()), '\0');
  stream.next_out = reinterpret_cast<Bytef*>(compressed.data());
  stream.avail_out = static_cast<uInt>(compressed.size());
  deflate(&stream, Z_FINISH);
  compressed.resize(stream.total_out);
  return compressed;
}

}  // namespace larder::serve
