#include "flow/serve/http/session.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/numbers/sizes.h"
#include "httplib.h"

namespace larder::serve {
namespace {

// The handler does the routing, so httplib sees every request as one for this pattern.
constexpr char kRoute[] = "/:any";

class ConnectionStream final : public httplib::Stream {
 public:
  explicit ConnectionStream(TcpConnection& connection) : connection_(connection) {}

  // Keeps httplib from reading the body of a request that was turned away.
  void StopReading() { reading_ = false; }

  ssize_t read(char* out, size_t size) override {
    return reading_ ? connection_.Read(out, size) : -1;
  }
  ssize_t write(const char* bytes, size_t size) override { return connection_.Write(bytes, size); }
  socket_t socket() const override { return connection_.fd(); }

  // TcpConnection does its own waiting, and the parts of httplib that are used here do not need the
  // addresses or the duration.
  bool is_readable() const override { return reading_; }
  bool wait_readable() const override { return reading_; }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}
  time_t duration() const override { return 0; }

 private:
  TcpConnection& connection_;
  bool reading_ = true;
};

class HttplibSession final : public HttpSession, private httplib::Server {
 public:
  HttplibSession(TcpConnection& connection, HttpHandler& handler, const HttpLimits& limits,
                 bool over_limit, const std::atomic<bool>& draining)
      : connection_(connection),
        stream_(connection),
        handler_(handler),
        limits_(limits),
        over_limit_(over_limit),
        draining_(draining) {
    set_payload_max_length(limits.max_body_bytes);
    set_expect_100_continue_handler([this](const httplib::Request&, httplib::Response& response) {
      if (!reply_) return 100;
      return response.status = reply_->status;
    });
    set_pre_routing_handler([this](const httplib::Request&, httplib::Response&) {
      if (!reply_ && !body_is_unread_) reply_ = handler_.Handle(request_);
      return reply_ ? HandlerResponse::Handled : HandlerResponse::Unhandled;
    });
    Post(kRoute, [this](const httplib::Request&, httplib::Response&,
                        const httplib::ContentReader& read) { ReadBodyAndHandle(read); });
    set_post_routing_handler(
        [this](const httplib::Request&, httplib::Response& response) { Reply(response); });
  }

  bool Exchange() override {
    connection_.SetTimeouts(limits_.transfer, limits_.stall);
    bool closed = false;
    const bool answered = process_request(stream_, "", 0, "", 0, /*close_connection=*/false, closed,
                                          [this](httplib::Request& request) { Begin(request); });
    return answered && !closed && !is_last_;
  }

 private:
  void Begin(httplib::Request& parsed) {
    request_ = {.method = parsed.method,
                .path = std::exchange(parsed.path, kRoute),
                .is_abandoned = [this] { return connection_.PeerHasLeft(); },
                .over_limit = over_limit_};
    for (const auto& [name, value] : parsed.headers) {
      request_.headers.emplace(absl::AsciiStrToLower(name), value);
    }
    is_last_ = over_limit_ || parsed.version != "HTTP/1.1" ||
               absl::StrContainsIgnoreCase(parsed.get_header_value("Connection"), "close");
    // httplib would parse some bodies as forms, and would apply Range headers to replies.
    parsed.headers.erase("Content-Type");
    parsed.ranges.clear();

    reply_ = CheckFraming(parsed);
    request_.has_body = body_is_unread_;
    if (!reply_) reply_ = handler_.Screen(request_);
    if (body_is_unread_ && !reply_) parsed.method = "POST";
  }

  std::optional<HttpReply> CheckFraming(httplib::Request& parsed) {
    body_is_unread_ = true;
    if (parsed.has_header("Transfer-Encoding")) {
      if (parsed.get_header_value_count("Transfer-Encoding") > 1 ||
          !absl::EqualsIgnoreCase(parsed.get_header_value("Transfer-Encoding"), "chunked")) {
        return handler_.Refusal(501, "the only Transfer-Encoding is chunked");
      }
    } else {
      // httplib would read a request with no length to the end of the connection.
      if (!parsed.has_header("Content-Length")) parsed.set_header("Content-Length", "0");
      const std::string text = parsed.get_header_value("Content-Length");
      uint64_t length = 0;
      if (!absl::SimpleAtoi(text, &length) || !absl::ascii_isdigit(text[0])) {
        return handler_.Refusal(400, "Content-Length is not a number of bytes");
      }
      if (std::cmp_greater(length, limits_.max_body_bytes)) return TooLarge();
      body_is_unread_ = length > 0;
    }
    if (!body_is_unread_) return std::nullopt;
    if (parsed.method == "HEAD") return handler_.Refusal(400, "a HEAD request has no body");
    if (parsed.get_header_value("Content-Encoding", "identity") != "identity") {
      return handler_.Refusal(415, "compressed bodies are not accepted");
    }
    parsed.headers.erase("Content-Encoding");
    return std::nullopt;
  }

  // The body grows as it arrives, so a false Content-Length allocates no memory.
  void ReadBodyAndHandle(const httplib::ContentReader& read) {
    const bool is_whole = read([this](const char* bytes, size_t size) {
      request_.body.append(bytes, size);
      return true;
    });
    if (!is_whole) return;
    body_is_unread_ = false;
    reply_ = handler_.Handle(request_);
  }

  HttpReply TooLarge() {
    return handler_.Refusal(413, absl::StrCat("the body is over the limit of ",
                                              FormatByteSize(limits_.max_body_bytes)));
  }

  // The reply to a request that httplib failed to read. `status` is the one that httplib chose.
  HttpReply Unreadable(int status) {
    if (connection_.timed_out()) return handler_.Refusal(408, "the request did not arrive in time");
    if (status == 413) return TooLarge();
    if (status == 500) return handler_.Refusal(500, "internal error");
    return handler_.Refusal(status < 400 ? 400 : status,
                            "the request is cut short, malformed or has too large a header");
  }

  void Reply(httplib::Response& response) {
    is_last_ = is_last_ || !reply_ || body_is_unread_ || draining_;
    HttpReply reply = reply_ ? *std::exchange(reply_, std::nullopt) : Unreadable(response.status);
    std::string().swap(request_.body);
    response.status = reply.status;
    response.body = std::move(reply.body);
    response.headers.clear();
    response.set_header("Content-Length", absl::StrCat(response.body.size()));
    if (!response.body.empty()) response.set_header("Content-Type", reply.content_type);
    for (const auto& [name, value] : reply.headers) response.set_header(name, value);
    if (is_last_) {
      response.set_header("Connection", "close");
      stream_.StopReading();
    }
    connection_.SetTimeouts(limits_.transfer, limits_.stall);
  }

  TcpConnection& connection_;
  ConnectionStream stream_;
  HttpHandler& handler_;
  const HttpLimits& limits_;
  const bool over_limit_;
  const std::atomic<bool>& draining_;

  // The state of the exchange in progress.
  HttpRequest request_;
  std::optional<HttpReply> reply_;
  bool body_is_unread_ = false;
  bool is_last_ = false;
};

}  // namespace

std::unique_ptr<HttpSession> HttpSession::Create(TcpConnection& connection, HttpHandler& handler,
                                                 const HttpLimits& limits, bool over_limit,
                                                 const std::atomic<bool>& draining) {
  return std::make_unique<HttplibSession>(connection, handler, limits, over_limit, draining);
}

}  // namespace larder::serve
