#include "ps/store/valkey/connection.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "hiredis/hiredis.h"

namespace larder::ps::valkey {
namespace {

// OK if errno only says to try again.
absl::Status StatusOfSocketError() {
  if (errno == EAGAIN || errno == EINTR) return absl::OkStatus();
  return absl::UnavailableError(std::generic_category().message(errno));
}

}  // namespace

absl::StatusOr<Address> Address::Parse(std::string_view text, int default_port) {
  Address address{.port = default_port};
  std::string_view host = text;
  bool valid = true;
  if (const size_t colon = text.rfind(':'); colon != text.npos && !text.ends_with(']')) {
    host = text.substr(0, colon);
    valid = absl::SimpleAtoi(text.substr(colon + 1), &address.port) && address.port > 0 &&
            address.port <= 65535;
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (!valid || host.empty() || host.find_first_of("/ []") != host.npos) {
    return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not HOST:PORT"));
  }
  address.host = host;
  return address;
}

std::string Address::ToString() const {
  return host.find(':') == host.npos ? absl::StrCat(host, ":", port)
                                     : absl::StrCat("[", host, "]:", port);
}

bool Reply::is_error() const { return reply_ != nullptr && reply_->type == REDIS_REPLY_ERROR; }
bool Reply::is_nil() const { return reply_ == nullptr || reply_->type == REDIS_REPLY_NIL; }
int64_t Reply::integer() const { return reply_ == nullptr ? 0 : reply_->integer; }
size_t Reply::size() const { return reply_ == nullptr ? 0 : reply_->elements; }
Reply Reply::operator[](size_t i) const { return Reply(i < size() ? reply_->element[i] : nullptr); }

std::string_view Reply::text() const {
  if (reply_ == nullptr || reply_->str == nullptr) return {};
  return {reply_->str, reply_->len};
}

std::string Encode(absl::Span<const std::string_view> words) {
  std::string command;
  AppendEncoded(words, command);
  return command;
}

void AppendEncoded(absl::Span<const std::string_view> words, std::string& commands) {
  // A line has a type, at most 20 digits and "\r\n". A word is followed by another "\r\n".
  constexpr size_t kMaxDigits = 20;
  constexpr size_t kFraming = kMaxDigits + 5;
  size_t size = kFraming;
  for (const std::string_view word : words) size += word.size() + kFraming;
  commands.resize(commands.size() + size);
  char* out = commands.data() + commands.size() - size;
  const auto end_line = [&](char* end) { out = std::copy_n("\r\n", 2, end); };
  const auto put_length = [&](char type, size_t length) {
    *out++ = type;
    end_line(std::to_chars(out, out + kMaxDigits, length).ptr);
  };
  put_length('*', words.size());
  for (const std::string_view word : words) {
    put_length('$', word.size());
    end_line(std::ranges::copy(word, out).out);
  }
  commands.resize(out - commands.data());
}

// Has hiredis parse a connection's bytes. Left to itself, hiredis would spend
// most of a row's time on allocating its reply and on moving the bytes that follow it.
class ServerConnection::Parser {
 public:
  explicit Parser(redisReader* reader)
      : reader_(reader), functions_(*reader->fn), allocate_string_(functions_.createString) {
    functions_.createString = CreateString;
    reader_->fn = &functions_;
    reader_->privdata = this;
  }
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  ~Parser() { FreeReply(); }

  // The bytes must stay in place until ReleaseInput.
  void SetInput(std::string_view bytes) { unfed_ = bytes; }
  void ReleaseInput() { Feed(unfed_.size()); }

  absl::StatusOr<std::optional<Reply>> Next() {
    // hiredis moves all unparsed bytes after each KiB that it consumes, so it gets few at a time.
    constexpr size_t kBytesPerFeed = 2048;
    FreeReply();
    while (redisReaderGetReply(reader_, &reply_) == REDIS_OK) {
      if (reply_ != nullptr) return Reply(static_cast<const redisReply*>(reply_));
      if (unfed_.empty()) return std::nullopt;
      Feed(std::min(unfed_.size(), kBytesPerFeed));
    }
    return absl::UnavailableError(reader_->errstr);
  }

 private:
  // A reply that is one short string reuses the parser's memory.
  static void* CreateString(const redisReadTask* task, char* text, size_t size) {
    Parser& self = *static_cast<Parser*>(task->privdata);
    if (task->parent != nullptr || size > self.short_text_.size())
      return self.allocate_string_(task, text, size);
    std::copy_n(text, size, self.short_text_.data());
    self.short_reply_ = {.type = task->type, .len = size, .str = self.short_text_.data()};
    return &self.short_reply_;
  }

  // A failure stays in the reader, which reports it when it is next asked for a reply.
  void Feed(size_t size) {
    redisReaderFeed(reader_, unfed_.data(), size);
    unfed_.remove_prefix(size);
  }

  void FreeReply() {
    if (void* const reply = std::exchange(reply_, nullptr); reply != &short_reply_)
      freeReplyObject(reply);
  }

  redisReader* const reader_;
  redisReplyObjectFunctions functions_;
  decltype(functions_.createString) const allocate_string_;
  std::string_view unfed_;  // The part of the input that hiredis has not been given.
  void* reply_ = nullptr;
  redisReply short_reply_{};
  std::array<char, 4 << 10> short_text_;
};

absl::StatusOr<std::unique_ptr<ServerConnection>> ServerConnection::Open(
    const Address& address, const std::optional<TlsContext>& tls) {
  redisOptions options{};
  REDIS_OPTIONS_SET_TCP(&options, address.host.c_str(), address.port);
  options.options = REDIS_OPT_NONBLOCK;
  redisContext* const context = redisConnectWithOptions(&options);
  if (context == nullptr) return absl::UnavailableError("out of memory");
  std::unique_ptr<ServerConnection> connection(new ServerConnection(context));
  if (context->err != 0) return absl::UnavailableError(context->errstr);
  fcntl(context->fd, F_SETFD, FD_CLOEXEC);
  if (tls) {
    LARDER_ASSIGN_OR_RETURN(connection->tls_, tls->NewSession(address.host));
    LARDER_RETURN_IF_ERROR(
        connection->tls_->Encrypt(connection->unencrypted_, connection->outgoing_));
  }
  return connection;
}

ServerConnection::ServerConnection(redisContext* context)
    : context_(context), parser_(std::make_unique<Parser>(context->reader)) {}

ServerConnection::~ServerConnection() { redisFree(context_); }

pollfd ServerConnection::interest() const {
  const bool sends = !outgoing_.empty() || (!unencrypted_.empty() && !shaking_hands());
  return {.fd = context_->fd, .events = static_cast<short>(sends ? POLLIN | POLLOUT : POLLIN)};
}

absl::Status ServerConnection::Pump(int revents) {
  if ((revents & ~POLLOUT) != 0) LARDER_RETURN_IF_ERROR(Receive());
  if (tls_) LARDER_RETURN_IF_ERROR(tls_->Encrypt(unencrypted_, outgoing_));
  if ((revents & POLLOUT) == 0 || outgoing_.empty()) return absl::OkStatus();
  const absl::Status sent = Send();
  // A server that refuses the client's certificate says so just before it closes the connection.
  if (!sent.ok() && tls_) LARDER_RETURN_IF_ERROR(Receive());
  return sent;
}

absl::Status ServerConnection::Receive() {
  parser_->ReleaseInput();
  const ssize_t size = recv(context_->fd, received_.data(), received_.size(), 0);
  if (size == 0) return absl::UnavailableError("Server closed the connection");
  if (size < 0) return StatusOfSocketError();
  std::string_view bytes(received_.data(), size);
  if (tls_) {
    decrypted_.clear();
    LARDER_RETURN_IF_ERROR(tls_->Decrypt(bytes, decrypted_));
    bytes = decrypted_;
  }
  parser_->SetInput(bytes);
  return absl::OkStatus();
}

absl::Status ServerConnection::Send() {
  // hiredis would send without MSG_NOSIGNAL, and a server that died would end the process.
  const ssize_t sent =
      send(context_->fd, outgoing_.data() + sent_, outgoing_.size() - sent_, MSG_NOSIGNAL);
  if (sent < 0) return StatusOfSocketError();
  sent_ += sent;
  if (sent_ == outgoing_.size()) {
    outgoing_.clear();
    sent_ = 0;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Reply>> ServerConnection::Next() { return parser_->Next(); }

}  // namespace larder::ps::valkey
