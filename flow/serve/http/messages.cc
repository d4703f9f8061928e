#include "flow/serve/http/messages.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "boost/beast/http/basic_parser.hpp"
#include "boost/beast/http/rfc7230.hpp"
#include "boost/beast/http/status.hpp"

namespace larder::serve {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using BeastText = boost::beast::string_view;

constexpr size_t kMaxLineBytes = 8 << 10;
constexpr int kMaxHeaders = 100;

std::string PathOf(std::string_view target) {
  std::string path;
  for (target = target.substr(0, target.find('?')); !target.empty();) {
    std::string byte;
    const bool is_escape = target.size() >= 3 && target[0] == '%' &&
                           absl::HexStringToBytes(target.substr(1, 2), &byte);
    path += is_escape ? byte[0] : target[0];
    target.remove_prefix(is_escape ? 3 : 1);
  }
  return path;
}

class BeastParser final : public RequestParser, private http::basic_parser<true> {
 public:
  BeastParser() {
    header_limit(kMaxHeadBytes);
    body_limit(boost::none);
  }

  Progress ParseHead(std::string_view& input, HttpRequest& request, Framing& framing) override {
    request_ = &request;
    if (const Progress progress = Put(input); !is_header_done() || refusal_) return progress;
    const std::string_view coding = request.Header("transfer-encoding");
    if (!coding.empty() && !absl::EqualsIgnoreCase(coding, "chunked"))
      return Refuse({501, "the only Transfer-Encoding is chunked"});
    framing = {.expects_continue = absl::EqualsIgnoreCase(request.Header("expect"), "100-continue"),
               .keeps_alive = is_version_1_1_ && keep_alive()};
    if (!chunked()) framing.length = content_length().value_or(0);
    request.has_body = framing.length != 0;
    if (!request.has_body) return Progress::kDone;
    if (request.method == "HEAD") return Refuse({400, "a HEAD request has no body"});
    const std::string encoding = absl::AsciiStrToLower(request.Header("content-encoding"));
    framing.is_compressed = encoding == "gzip" || encoding == "deflate";
    if (framing.is_compressed || encoding.empty() || encoding == "identity") return Progress::kDone;
    return Refuse({415, "the only Content-Encodings are gzip and deflate"});
  }

  Progress ParseChunks(std::string_view& input, std::string& body) override {
    body_ = &body;
    eager(true);
    const Progress progress = Put(input);
    return is_done() ? Progress::kDone : progress;
  }

  Refusal refusal() const override { return refusal_.value_or(Refusal()); }

 private:
  Progress Refuse(const Refusal& refusal) {
    if (!refusal_) refusal_ = refusal;
    return Progress::kRefused;
  }

  Progress Put(std::string_view& input) {
    if (input.empty()) return Progress::kNeedsMore;
    error_code error;
    input.remove_prefix(put(boost::asio::const_buffer(input.data(), input.size()), error));
    // The caller has no room for more than this.
    const bool is_stuck = input.size() >= kMaxHeadBytes;
    if (!refusal_ && (!error || (error == http::error::need_more && !is_stuck)))
      return Progress::kNeedsMore;
    return Refuse({400, "the request is malformed or has too large a header"});
  }

  void on_request_impl(http::verb, BeastText method, BeastText target, int version,
                       error_code&) override {
    if (target.size() > kMaxLineBytes) Refuse({414, "the URL is over the limit of 8 KiB"});
    request_->method = method;
    request_->path = PathOf(target);
    is_version_1_1_ = version == 11;
  }

  void on_field_impl(http::field, BeastText name, BeastText value, error_code&) override {
    if (++headers_ > kMaxHeaders || name.size() + value.size() > kMaxLineBytes) {
      Refuse({400, "the request has over 100 headers, or one of over 8 KiB"});
    } else {
      request_->headers.emplace(absl::AsciiStrToLower(std::string_view(name)), value);
    }
  }

  size_t on_chunk_body_impl(uint64_t, BeastText bytes, error_code&) override {
    body_->append(bytes);
    return bytes.size();
  }

  // The session reads a body of known length straight into its place, and ignores trailers.
  size_t on_body_impl(BeastText, error_code&) override { return 0; }
  void on_trailer_field_impl(http::field, BeastText, BeastText, error_code&) override {}
  void on_response_impl(int, BeastText, int, error_code&) override {}
  void on_header_impl(error_code&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, error_code&) override {}
  void on_chunk_header_impl(uint64_t, BeastText, error_code&) override {}
  void on_finish_impl(error_code&) override {}

  HttpRequest* request_ = nullptr;
  std::string* body_ = nullptr;
  bool is_version_1_1_ = false;
  int headers_ = 0;
  std::optional<Refusal> refusal_;
};

}  // namespace

std::unique_ptr<RequestParser> RequestParser::Create() { return std::make_unique<BeastParser>(); }

std::string FormatHead(const HttpReply& reply, bool is_last) {
  const std::string_view reason = http::obsolete_reason(http::int_to_status(reply.status));
  std::string head = absl::StrCat("HTTP/1.1 ", reply.status, " ", reason,
                                  "\r\nContent-Length: ", reply.body.size(), "\r\n");
  if (!reply.body.empty()) absl::StrAppend(&head, "Content-Type: ", reply.content_type, "\r\n");
  for (const auto& [name, value] : reply.headers) absl::StrAppend(&head, name, ": ", value, "\r\n");
  absl::StrAppend(&head, is_last ? "Connection: close\r\n" : "", "\r\n");
  return head;
}

bool AcceptsGzip(const HttpRequest& request) {
  for (const auto& [coding, parameters] : http::ext_list(request.Header("accept-encoding"))) {
    if (!boost::beast::iequals(coding, "gzip")) continue;
    double quality = 1;
    for (const auto& [name, value] : parameters) {
      if (name == "q" && !absl::SimpleAtod(std::string_view(value), &quality)) return false;
    }
    return quality > 0;
  }
  return false;
}

}  // namespace larder::serve
