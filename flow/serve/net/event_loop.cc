#include "flow/serve/net/event_loop.h"

#include <fcntl.h>
#include <poll.h>

#include <array>
#include <chrono>
#include <exception>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "boost/asio/executor_work_guard.hpp"
#include "boost/asio/io_context.hpp"
#include "boost/asio/ip/tcp.hpp"
#include "boost/asio/post.hpp"
#include "boost/asio/ssl/stream.hpp"
#include "boost/asio/steady_timer.hpp"

namespace larder::serve {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Socket = asio::basic_stream_socket<asio::ip::tcp, asio::io_context::executor_type>;

// How long a peer may go on sending after the last reply, in all and without progress.
constexpr std::chrono::seconds kLingerTime{60};
constexpr std::chrono::seconds kLingerStall{2};
// How long an interrupted session has to send its refusals.
constexpr std::chrono::milliseconds kLastWords{100};

class AsioConnection final : public Connection {
 public:
  AsioConnection(asio::io_context& loop, EventLoop::Accepted& accepted)
      : lease_(std::move(accepted.lease)), seat_(std::move(accepted.seat)), socket_(loop) {
    // Asio closes the descriptor that it is given. The family matters only to calls that ask for an
    // address.
    socket_.assign(asio::ip::tcp::v4(), fcntl(accepted.socket.get(), F_DUPFD_CLOEXEC, 0));
    socket_.set_option(asio::ip::tcp::no_delay(true));
    if (accepted.tls != nullptr) {
      SSL* const tls = SSL_new(accepted.tls.get());
      if (tls == nullptr) throw std::bad_alloc();
      // OpenSSL then shakes hands within the first read, under that read's time limit.
      SSL_set_accept_state(tls);
      encrypted_.emplace(socket_, tls);
    }
    session_ = accepted.new_session(*this);
  }

  bool is_closed() const { return !socket_.is_open(); }

  void Tell(void (Session::*event)()) {
    if (!has_ended_) Guarded([&] { (session_.get()->*event)(); });
  }

  void Tick(Clock::time_point now) {
    if (!has_ended_) return Guarded([&] { session_->OnTick(now); });
    if (now > linger_start_ + kLingerTime || now > last_read_ + kLingerStall) Close();
  }

  void Read(absl::Span<char> into, absl::AnyInvocable<void(size_t)> done) override {
    last_read_ = Clock::now();
    is_reading_ = true;
    auto finish = [this, self = shared_from_this(), done = std::move(done)](error_code,
                                                                            size_t size) mutable {
      last_read_ = Clock::now();
      is_reading_ = false;
      Guarded([&] { has_ended_ ? Discard(size) : done(size); });
    };
    const auto buffer = asio::buffer(into.data(), into.size());
    encrypted_ ? encrypted_->async_read_some(buffer, std::move(finish))
               : socket_.async_read_some(buffer, std::move(finish));
  }

  void CancelRead() override { socket_.cancel(); }

  void Write(std::string_view head, std::string_view body,
             absl::AnyInvocable<void()> done) override {
    last_write_ = Clock::now();
    auto proceed = [this, self = shared_from_this(), head, body, done = std::move(done)](
                       error_code error, size_t size) mutable {
      if (error) Close();
      if (has_ended_) return;
      const size_t of_head = std::min(size, head.size());
      head.remove_prefix(of_head);
      body.remove_prefix(size - of_head);
      Guarded([&] { head.empty() && body.empty() ? done() : Write(head, body, std::move(done)); });
    };
    const std::array buffers = {asio::buffer(head), asio::buffer(body)};
    encrypted_ ? encrypted_->async_write_some(buffers, std::move(proceed))
               : socket_.async_write_some(buffers, std::move(proceed));
  }

  Clock::time_point last_read() const override { return last_read_; }
  Clock::time_point last_write() const override { return last_write_; }

  bool PeerHasLeft() override {
    pollfd watched = {socket_.native_handle(), POLLRDHUP};
    return poll(&watched, 1, 0) > 0;
  }

  void Linger() override {
    EndSession();
    linger_start_ = last_read_ = Clock::now();
    shutdown(socket_.native_handle(), SHUT_WR);
    if (!is_reading_) Discard(1);
  }

  void Close() override {
    if (socket_.is_open()) socket_.close();
    seat_.reset();
    EndSession();
  }

  void Post(absl::AnyInvocable<void()> task) override {
    asio::post(executor_, [this, self = shared_from_this(), task = std::move(task)]() mutable {
      Guarded(task);
    });
  }

 private:
  // Memory can run out anywhere in a session, whose state is then not to be trusted.
  template <typename Work>
  void Guarded(Work&& work) {
    try {
      std::forward<Work>(work)();
    } catch (const std::exception&) {
      Close();
    }
  }

  void EndSession() {
    if (!std::exchange(has_ended_, true)) session_->OnClose();
  }

  void Discard(size_t last_size) {
    thread_local std::array<char, 1 << 16> unwanted;
    last_size == 0 || is_closed() ? Close() : Read(absl::MakeSpan(unwanted), nullptr);
  }

  const std::shared_ptr<void> lease_;
  std::shared_ptr<void> seat_;
  Socket socket_;
  const Socket::executor_type executor_ = socket_.get_executor();
  std::optional<asio::ssl::stream<Socket&>> encrypted_;
  std::unique_ptr<Session> session_;
  bool has_ended_ = false;
  bool is_reading_ = false;
  Clock::time_point last_read_ = Clock::now();
  Clock::time_point last_write_ = last_read_;
  Clock::time_point linger_start_;
};

class AsioLoop final : public EventLoop {
 public:
  ~AsioLoop() override {
    context_.stop();
    thread_.join();
  }

  void Add(Accepted accepted) override {
    asio::post(context_, [this, accepted = std::move(accepted)]() mutable {
      connections_.push_back(std::make_shared<AsioConnection>(context_, accepted));
      connections_.back()->Tell(&Session::Start);
      ScheduleTick();
    });
  }

  void Drain() override {
    asio::post(context_, [this] {
      for (const auto& connection : connections_) connection->Tell(&Session::OnDrain);
    });
  }

  void Interrupt() override {
    asio::post(context_, [this] {
      closing_time_ = Clock::now() + kLastWords;
      for (const auto& connection : connections_) connection->Tell(&Session::OnInterrupt);
    });
  }

 private:
  void Run() {
    while (!context_.stopped()) {
      try {
        context_.run();
      } catch (const std::exception&) {
        // A new connection could not be set up, and is closed. The others go on.
      }
    }
  }

  // One timer serves all connections, because setting a timer for each request costs system calls.
  void ScheduleTick() {
    if (is_tick_due_ || connections_.empty()) return;
    timer_.expires_after(Session::kTick);
    timer_.async_wait([this](error_code) {
      is_tick_due_ = false;
      const Clock::time_point now = Clock::now();
      for (const auto& connection : connections_)
        now > closing_time_ ? connection->Close() : connection->Tick(now);
      std::erase_if(connections_, [](const auto& connection) { return connection->is_closed(); });
      ScheduleTick();
    });
    is_tick_due_ = true;
  }

  asio::io_context context_{/*concurrency_hint=*/1};
  const asio::executor_work_guard<Socket::executor_type> keep_running_{context_.get_executor()};
  asio::steady_timer timer_{context_};
  bool is_tick_due_ = false;
  Clock::time_point closing_time_ = Clock::time_point::max();
  std::vector<std::shared_ptr<AsioConnection>> connections_;
  std::thread thread_{&AsioLoop::Run, this};
};

}  // namespace

std::unique_ptr<EventLoop> EventLoop::Start() { return std::make_unique<AsioLoop>(); }

}  // namespace larder::serve
