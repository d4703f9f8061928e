#include "flow/serve/grpc/session.h"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "flow/serve/grpc/call.h"
#include "nghttp2/nghttp2.h"

namespace larder::serve {
namespace {

constexpr uint32_t kMaxCallsPerConnection = 2048;
constexpr int kMaxCallsPerPort = 16'384;
// Each stream's window holds back its own messages. The connection's never does, or a message that
// waits for memory would block those that have theirs.
constexpr int32_t kConnectionWindow = 1 << 30;
constexpr size_t kBufferBytes = 32 << 10;
// How long a connection with calls may be silent before it is pinged, and then before it is closed.
constexpr std::chrono::seconds kPingAfter{60};
constexpr std::chrono::seconds kPingTimeout{20};

std::string_view TextOf(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// nghttp2 copies what the result points to.
std::vector<nghttp2_nv> FieldsOf(const Headers& headers) {
  const auto bytes_of = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  std::vector<nghttp2_nv> fields;
  for (const auto& [name, value] : headers)
    fields.push_back({bytes_of(name), bytes_of(value), name.size(), value.size()});
  return fields;
}

class GrpcSession final : public Session, private GrpcCall::Transport {
 public:
  // `port_calls` counts the open calls of all the port's sessions.
  GrpcSession(Connection& connection, GrpcHandler& handler, const RequestLimits& limits,
              std::shared_ptr<std::atomic<int64_t>> port_calls)
      : connection_(connection),
        limits_(limits),
        environment_{connection, *this, handler, limits_},
        port_calls_(std::move(port_calls)) {}

  ~GrpcSession() override { nghttp2_session_del(http2_); }

  void Start() override {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_option* options = nullptr;
    const absl::Cleanup free_both = [&] {
      nghttp2_session_callbacks_del(callbacks);
      nghttp2_option_del(options);
    };
    if (nghttp2_session_callbacks_new(&callbacks) != 0 || nghttp2_option_new(&options) != 0)
      return connection_.Close();
    SetCallbacks(callbacks);
    nghttp2_option_set_no_auto_window_update(options, 1);
    // Clients cancel calls at their deadlines, by thousands when a server is overloaded. nghttp2's
    // default would take that for an attack.
    nghttp2_option_set_stream_reset_rate_limit(options, /*burst=*/100'000, /*rate=*/20'000);
    if (nghttp2_session_server_new2(&http2_, callbacks, this, options) != 0)
      return connection_.Close();
    const nghttp2_settings_entry setting = {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
                                            kMaxCallsPerConnection};
    nghttp2_submit_settings(http2_, NGHTTP2_FLAG_NONE, &setting, 1);
    nghttp2_session_set_local_window_size(http2_, NGHTTP2_FLAG_NONE, 0, kConnectionWindow);
    Receive();
  }

  void OnTick(Clock::time_point now) override {
    const Clock::duration silence = now - connection_.last_read();
    if ((is_writing_ && now > connection_.last_write() + limits_.stall) ||
        (!has_greeted_ && now > idle_since_ + limits_.stall) ||
        (is_ping_out_ && silence > kPingAfter + kPingTimeout)) {
      return connection_.Close();
    }
    if (streams_.empty() && now > idle_since_ + limits_.idle) return GoAway();
    if (!streams_.empty() && silence > kPingAfter && !std::exchange(is_ping_out_, true)) {
      nghttp2_submit_ping(http2_, NGHTTP2_FLAG_NONE, nullptr);
      SendSoon();
    }
    for (auto& [id, stream] : streams_) stream.call->OnTick(now);
  }

  void OnDrain() override {
    if (!has_greeted_) return connection_.Close();
    for (auto& [id, stream] : streams_) stream.call->OnDrain();
    GoAway();
  }

  void OnInterrupt() override {
    for (auto& [id, stream] : streams_) stream.call->Abort(Stopping());
  }

  void OnClose() override {
    is_closed_ = true;
    *port_calls_ -= std::ssize(streams_);
    streams_.clear();
  }

 private:
  struct Stream {
    std::shared_ptr<GrpcCall> call;
    bool has_responded = false;
  };

  // Calls a method from a C callback, through which no exception may pass.
  template <auto kMethod, typename... Arguments>
  static int Forward(void* session, Arguments&&... arguments) try {
    (static_cast<GrpcSession*>(session)->*kMethod)(std::forward<Arguments>(arguments)...);
    return 0;
  } catch (const std::exception&) {
    return NGHTTP2_ERR_CALLBACK_FAILURE;
  }

  static void SetCallbacks(nghttp2_session_callbacks* callbacks) {
    nghttp2_session_callbacks_set_on_begin_headers_callback(
        callbacks, [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
          return Forward<&GrpcSession::OnBeginHeaders>(self, *frame);
        });
    nghttp2_session_callbacks_set_on_header_callback(
        callbacks,
        [](nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
           const uint8_t* value, size_t value_size, uint8_t, void* self) {
          return Forward<&GrpcSession::OnHeader>(self, *frame, TextOf(name, name_size),
                                                 TextOf(value, value_size));
        });
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        callbacks,
        [](nghttp2_session*, uint8_t, int32_t id, const uint8_t* bytes, size_t size, void* self) {
          return Forward<&GrpcSession::OnData>(self, id, TextOf(bytes, size));
        });
    nghttp2_session_callbacks_set_on_frame_recv_callback(
        callbacks, [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
          return Forward<&GrpcSession::OnFrameReceived>(self, *frame);
        });
    nghttp2_session_callbacks_set_on_frame_send_callback(
        callbacks, [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
          return Forward<&GrpcSession::OnFrameSent>(self, *frame);
        });
    nghttp2_session_callbacks_set_on_stream_close_callback(
        callbacks, [](nghttp2_session*, int32_t id, uint32_t, void* self) {
          return Forward<&GrpcSession::OnStreamClosed>(self, id);
        });
  }

  static bool BeginsCall(const nghttp2_frame& frame) {
    return frame.hd.type == NGHTTP2_HEADERS && frame.headers.cat == NGHTTP2_HCAT_REQUEST;
  }

  static bool EndsStream(const nghttp2_frame& frame) {
    return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
           (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  }

  GrpcCall* Find(int32_t id) const {
    const auto found = streams_.find(id);
    return found == streams_.end() ? nullptr : found->second.call.get();
  }

  void OnBeginHeaders(const nghttp2_frame& frame) {
    const int32_t id = frame.hd.stream_id;
    if (!BeginsCall(frame)) return;
    if (*port_calls_ >= kMaxCallsPerPort) {
      // Clients report this code as RESOURCE_EXHAUSTED.
      nghttp2_submit_rst_stream(http2_, NGHTTP2_FLAG_NONE, id, NGHTTP2_ENHANCE_YOUR_CALM);
      return;
    }
    streams_.emplace(id, Stream{std::make_shared<GrpcCall>(environment_, id)});
    ++*port_calls_;
  }

  void OnHeader(const nghttp2_frame& frame, std::string_view name, std::string_view value) {
    GrpcCall* const call = Find(frame.hd.stream_id);
    if (call != nullptr && BeginsCall(frame)) call->metadata().Add(name, value);
  }

  void OnData(int32_t id, std::string_view bytes) {
    nghttp2_session_consume_connection(http2_, bytes.size());
    if (GrpcCall* const call = Find(id)) call->OnData(bytes);
  }

  void OnFrameReceived(const nghttp2_frame& frame) {
    has_greeted_ = true;
    GrpcCall* const call = Find(frame.hd.stream_id);
    if (call != nullptr && BeginsCall(frame)) call->OnEndOfHeaders();
    if (call != nullptr && EndsStream(frame)) call->OnEndOfInput();
  }

  // A client that has its answer need not send the rest of its request.
  void OnFrameSent(const nghttp2_frame& frame) {
    const int32_t id = frame.hd.stream_id;
    if (EndsStream(frame) && nghttp2_session_get_stream_remote_close(http2_, id) == 0)
      nghttp2_submit_rst_stream(http2_, NGHTTP2_FLAG_NONE, id, NGHTTP2_NO_ERROR);
  }

  void OnStreamClosed(int32_t id) {
    *port_calls_ -= static_cast<int64_t>(streams_.erase(id));
    idle_since_ = Clock::now();
  }

  void OpenWindow(int32_t id, int64_t needed, int64_t wanted) override {
    const int64_t left = nghttp2_session_get_stream_local_window_size(http2_, id);
    if (left >= needed) return;
    nghttp2_submit_window_update(http2_, NGHTTP2_FLAG_NONE, id,
                                 static_cast<int32_t>(wanted - left));
    SendSoon();
  }

  void OnOutput(int32_t id) override {
    SendSoon();
    Stream& stream = streams_.at(id);
    if (std::exchange(stream.has_responded, true)) {
      nghttp2_session_resume_data(http2_, id);
      return;
    }
    Headers headers = ResponseHeaders();
    const absl::Status* const outcome = stream.call->outcome();
    if (outcome != nullptr) AddTrailers(*outcome, headers);
    const std::vector<nghttp2_nv> fields = FieldsOf(headers);
    const nghttp2_data_provider2 provider = {
        .read_callback = [](nghttp2_session*, int32_t id, uint8_t* place, size_t size,
                            uint32_t* flags, nghttp2_data_source*, void* self) {
          nghttp2_ssize result = NGHTTP2_ERR_CALLBACK_FAILURE;
          Forward<&GrpcSession::FillFrame>(self, id, absl::MakeSpan(place, size), *flags, result);
          return result;
        }};
    nghttp2_submit_response2(http2_, id, fields.data(), fields.size(),
                             outcome != nullptr ? nullptr : &provider);
  }

  void FillFrame(int32_t id, absl::Span<uint8_t> place, uint32_t& flags, nghttp2_ssize& result) {
    GrpcCall& call = *streams_.at(id).call;
    const auto size = static_cast<nghttp2_ssize>(call.TakeOutput(place));
    if (call.outcome() != nullptr) {
      Headers trailers;
      AddTrailers(*call.outcome(), trailers);
      const std::vector<nghttp2_nv> fields = FieldsOf(trailers);
      nghttp2_submit_trailer(http2_, id, fields.data(), fields.size());
      flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    }
    result = size > 0 || call.outcome() != nullptr ? size : nghttp2_ssize{NGHTTP2_ERR_DEFERRED};
  }

  void Reset(int32_t id) override {
    nghttp2_submit_rst_stream(http2_, NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL);
    SendSoon();
  }

  // Clients fail the calls that the server has not seen yet with UNAVAILABLE, or retry them.
  void GoAway() {
    if (std::exchange(is_going_away_, true)) return;
    nghttp2_submit_goaway(http2_, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(http2_), NGHTTP2_NO_ERROR,
                          nullptr, 0);
    SendSoon();
  }

  void Receive() {
    connection_.Read({input_.get(), kBufferBytes}, [this](size_t size) {
      is_ping_out_ = false;
      const auto* const bytes = reinterpret_cast<const uint8_t*>(input_.get());
      if (size == 0 || nghttp2_session_mem_recv2(http2_, bytes, size) < 0)
        return connection_.Close();
      Send();
      if (!is_closed_) Receive();
    });
  }

  // Sending later keeps it out of nghttp2's callbacks, and lets one write carry many responses.
  void SendSoon() {
    if (std::exchange(is_send_due_, true)) return;
    connection_.Post([this] {
      is_send_due_ = false;
      Send();
    });
  }

  void Send() {
    if (is_writing_ || is_closed_ || !has_greeted_) return;
    output_.clear();
    while (output_.size() < kBufferBytes) {
      const uint8_t* bytes = nullptr;
      const nghttp2_ssize size = nghttp2_session_mem_send2(http2_, &bytes);
      if (size < 0) return connection_.Close();
      if (size == 0) break;
      output_ += TextOf(bytes, size);
    }
    if (output_.empty()) {
      if (nghttp2_session_want_read(http2_) == 0) connection_.Linger();
      return;
    }
    is_writing_ = true;
    connection_.Write(output_, "", [this] {
      is_writing_ = false;
      Send();
    });
  }

  Connection& connection_;
  const RequestLimits limits_;
  const GrpcCall::Environment environment_;
  const std::shared_ptr<std::atomic<int64_t>> port_calls_;
  nghttp2_session* http2_ = nullptr;
  std::map<int32_t, Stream> streams_;
  const std::unique_ptr<char[]> input_ = std::make_unique_for_overwrite<char[]>(kBufferBytes);
  std::string output_;
  Clock::time_point idle_since_ = Clock::now();
  // Whether the client's first frame has come, which shows that any TLS handshake is over.
  bool has_greeted_ = false;
  bool is_send_due_ = false;
  bool is_writing_ = false;
  bool is_ping_out_ = false;
  bool is_going_away_ = false;
  bool is_closed_ = false;
};

}  // namespace

PortOptions GrpcSessions(GrpcHandler& handler, const RequestLimits& limits) {
  return {.new_session = [&handler, limits, port_calls = std::make_shared<std::atomic<int64_t>>()](
                             Connection& connection, bool /*over_limit*/) {
    return std::make_unique<GrpcSession>(connection, handler, limits, port_calls);
  }};
}

}  // namespace larder::serve
