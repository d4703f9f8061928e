// Records a timeline for profiling: which thread ran which named span of work, and when.

#ifndef LARDER_BASE_TRACE_H_
#define LARDER_BASE_TRACE_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace larder {

// Keeps the first `capacity` spans, and counts the rest. Thread-safe.
class Trace {
 public:
  using Clock = std::chrono::steady_clock;

  struct Span {
    std::string category;
    std::string name;
    int thread = 0;           // Numbered in the order in which threads first end a span.
    Clock::duration start{};  // Since the trace was made.
    Clock::duration duration{};
  };

  // Records its own lifetime as a span, unless `trace` is null. `category` and `name` must outlive
  // the scope.
  class Scope {
   public:
    Scope(Trace* trace, std::string_view category, std::string_view name)
        : trace_(trace), category_(category), name_(name) {
      if (trace_ != nullptr) start_ = Clock::now();
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (trace_ != nullptr) trace_->Add(category_, name_, start_);
    }

   private:
    Trace* trace_;
    std::string_view category_;
    std::string_view name_;
    Clock::time_point start_;
  };

  explicit Trace(size_t capacity = 500'000) : capacity_(capacity) {}

  std::vector<Span> spans() const;
  int64_t dropped() const;

 private:
  void Add(std::string_view category, std::string_view name, Clock::time_point start);

  const size_t capacity_;
  const Clock::time_point origin_ = Clock::now();
  mutable std::mutex mutex_;
  std::vector<std::thread::id> threads_;
  std::vector<Span> spans_;
  int64_t dropped_ = 0;
};

}  // namespace larder

#endif  // LARDER_BASE_TRACE_H_
