#include "ps/store/valkey/connection.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "hiredis/hiredis.h"

namespace larder::ps::valkey {

absl::StatusOr<Address> Address::Parse(std::string_view text) {
  Address address;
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
  // A line has a type, at most 20 digits and "\r\n". A word is followed by another "\r\n".
  constexpr size_t kMaxDigits = 20;
  constexpr size_t kFraming = kMaxDigits + 5;
  size_t size = kFraming;
  for (const std::string_view word : words) size += word.size() + kFraming;
  std::string command(size, '\0');
  char* out = command.data();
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
  command.resize(out - command.data());
  return command;
}

absl::StatusOr<std::unique_ptr<ServerConnection>> ServerConnection::Open(const Address& address) {
  redisOptions options{};
  REDIS_OPTIONS_SET_TCP(&options, address.host.c_str(), address.port);
  options.options = REDIS_OPT_NONBLOCK;
  redisContext* const context = redisConnectWithOptions(&options);
  if (context == nullptr) return absl::UnavailableError("out of memory");
  std::unique_ptr<ServerConnection> connection(new ServerConnection(context));
  if (context->err != 0) return absl::UnavailableError(context->errstr);
  fcntl(context->fd, F_SETFD, FD_CLOEXEC);
  return connection;
}

ServerConnection::~ServerConnection() {
  freeReplyObject(reply_);
  redisFree(context_);
}

pollfd ServerConnection::interest() const {
  return {.fd = context_->fd,
          .events = static_cast<short>(outgoing_.empty() ? POLLIN : POLLIN | POLLOUT)};
}

absl::Status ServerConnection::Pump(int revents) {
  if ((revents & ~POLLOUT) != 0) {
    if (redisBufferRead(context_) != REDIS_OK) return absl::UnavailableError(context_->errstr);
  }
  if ((revents & POLLOUT) == 0 || outgoing_.empty()) return absl::OkStatus();
  // hiredis would send without MSG_NOSIGNAL, and a server that died would end the process.
  const ssize_t sent =
      send(context_->fd, outgoing_.data() + sent_, outgoing_.size() - sent_, MSG_NOSIGNAL);
  if (sent < 0) {
    if (errno == EAGAIN || errno == EINTR) return absl::OkStatus();
    return absl::UnavailableError(std::generic_category().message(errno));
  }
  sent_ += sent;
  if (sent_ == outgoing_.size()) {
    outgoing_.clear();
    sent_ = 0;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Reply>> ServerConnection::Next() {
  freeReplyObject(std::exchange(reply_, nullptr));
  if (redisGetReplyFromReader(context_, &reply_) != REDIS_OK)
    return absl::UnavailableError(context_->errstr);
  if (reply_ == nullptr) return std::nullopt;
  return Reply(static_cast<const redisReply*>(reply_));
}

}  // namespace larder::ps::valkey
