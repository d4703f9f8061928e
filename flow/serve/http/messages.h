// HTTP/1.1's syntax: parses a request's head and the chunks of its body, and formats a reply's
// head. Boost.Beast does the parsing, and stays behind this header.

#ifndef LARDER_FLOW_SERVE_HTTP_MESSAGES_H_
#define LARDER_FLOW_SERVE_HTTP_MESSAGES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "flow/serve/http/handler.h"

namespace larder::serve {

// The limit on a request's first line and headers together.
inline constexpr size_t kMaxHeadBytes = 32 << 10;

// Parses one request. Not thread-safe.
class RequestParser {
 public:
  enum class Progress : uint8_t { kNeedsMore, kDone, kRefused };

  struct Refusal {
    int status = 400;
    std::string_view cause;
  };

  struct Framing {
    // Empty if the body comes in chunks.
    std::optional<uint64_t> length;
    bool is_compressed = false;
    bool expects_continue = false;
    bool keeps_alive = false;
  };

  static std::unique_ptr<RequestParser> Create();

  virtual ~RequestParser() = default;

  // Both take what they can use from the front of `input`. After kNeedsMore, pass the rest of the
  // input again, with more behind it.
  virtual Progress ParseHead(std::string_view& input, HttpRequest& request, Framing& framing) = 0;
  virtual Progress ParseChunks(std::string_view& input, std::string& body) = 0;

  // After kRefused.
  virtual Refusal refusal() const = 0;
};

// The status line and the headers. `is_last` tells the client that the connection will close.
std::string FormatHead(const HttpReply& reply, bool is_last);

// Whether the request's Accept-Encoding header allows a reply in gzip.
bool AcceptsGzip(const HttpRequest& request);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_HTTP_MESSAGES_H_
