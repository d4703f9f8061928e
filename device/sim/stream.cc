#include "device/sim/stream.h"

#include <chrono>
#include <cstring>
#include <system_error>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder {
namespace {

std::chrono::duration<double> CopyTime(const SimOptions& options, size_t size) {
  const double rate = options.copy_bytes_per_second;
  return options.copy_delay +
         std::chrono::duration<double>(rate > 0 ? static_cast<double>(size) / rate : 0);
}

}  // namespace

bool SimEvent::IsReached() {
  const Point now = point();
  return !now.valid() || now.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

absl::Status SimEvent::Synchronize() {
  const Point now = point();
  return now.valid() ? now.get() : absl::OkStatus();
}

SimEvent::Point SimEvent::point() const {
  const std::scoped_lock lock(mutex_);
  return point_;
}

void SimEvent::MoveTo(Point point) {
  const std::scoped_lock lock(mutex_);
  point_ = std::move(point);
}

absl::StatusOr<std::unique_ptr<SimStream>> SimStream::Start(const SimOptions& options,
                                                            const SimMemory& memory,
                                                            std::unique_ptr<Stream> host_stream) {
  try {
    return std::unique_ptr<SimStream>(new SimStream(options, memory, std::move(host_stream)));
  } catch (const std::system_error& error) {
    return absl::ResourceExhaustedError(absl::StrCat("cannot start a stream: ", error.what()));
  }
}

SimStream& SimStream::From(Stream& stream) {
  auto* simulated = dynamic_cast<SimStream*>(&stream);
  CHECK(simulated != nullptr) << "a simulated device's kernel was given another device's stream";
  return *simulated;
}

SimStream::SimStream(const SimOptions& options, const SimMemory& memory,
                     std::unique_ptr<Stream> host_stream)
    : options_(options),
      memory_(memory),
      host_stream_(std::move(host_stream)),
      thread_([this] { Work(); }) {}

SimStream::~SimStream() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  queued_.notify_one();
  thread_.join();
}

void SimStream::Copy(CopyKind kind, void* to, const void* from, size_t size) {
  QueueWork(SimCall::kCopy, [=, this] {
    std::this_thread::sleep_for(CopyTime(options_, size));
    return CopyNow(kind, static_cast<std::byte*>(to), static_cast<const std::byte*>(from), size);
  });
}

absl::Status SimStream::CopyNow(CopyKind kind, std::byte* to, const std::byte* from,
                                size_t size) const {
  if (size == 0) return absl::OkStatus();
  SimMemory::Access access(memory_);
  const auto locate = [&](auto*& address, bool on_host) {
    if (!on_host) return access.Redirect(address, size);
    return memory_.Contains(address)
               ? absl::InvalidArgumentError("a device address was given as a host address")
               : absl::OkStatus();
  };
  LARDER_RETURN_IF_ERROR(Annotate(locate(to, kind == CopyKind::kDeviceToHost), "copy target"));
  LARDER_RETURN_IF_ERROR(Annotate(locate(from, kind == CopyKind::kHostToDevice), "copy source"));
  std::memcpy(to, from, size);
  return absl::OkStatus();
}

void SimStream::Record(Event& event) {
  auto reached = std::make_shared<std::promise<absl::Status>>();
  dynamic_cast<SimEvent&>(event).MoveTo(reached->get_future().share());
  Queue([this, reached] { reached->set_value(failure_); });
}

void SimStream::Wait(Event& event) {
  const SimEvent::Point point = dynamic_cast<SimEvent&>(event).point();
  if (point.valid()) Queue([this, point] { failure_.Update(point.get()); });
}

absl::Status SimStream::Synchronize() {
  auto reached = std::make_shared<std::promise<absl::Status>>();
  std::future<absl::Status> outcome = reached->get_future();
  Queue([this, reached] { reached->set_value(std::exchange(failure_, absl::OkStatus())); });
  return outcome.get();
}

void SimStream::QueueLaunch(Launch launch) {
  QueueWork(SimCall::kLaunch, [this, launch = std::move(launch)] {
    SimMemory::Access access(memory_);
    LARDER_RETURN_IF_ERROR(launch(access, *host_stream_));
    return host_stream_->Synchronize();
  });
}

void SimStream::QueueWork(SimCall call, std::function<absl::Status()> work) {
  Queue([this, call, work = std::move(work)] {
    if (failure_.ok()) failure_ = options_.control->Enter(call);
    if (failure_.ok()) failure_ = work();
  });
}

void SimStream::Queue(std::function<void()> step) {
  {
    const std::scoped_lock lock(mutex_);
    steps_.push_back(std::move(step));
  }
  queued_.notify_one();
}

void SimStream::Work() {
  while (true) {
    std::unique_lock lock(mutex_);
    queued_.wait(lock, [&] { return stopping_ || !steps_.empty(); });
    if (steps_.empty()) return;
    const std::function<void()> step = std::move(steps_.front());
    steps_.pop_front();
    lock.unlock();
    step();
  }
}

}  // namespace larder
