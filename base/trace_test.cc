#include "base/trace.h"

#include <thread>

#include "gtest/gtest.h"

namespace larder {
namespace {

TEST(Trace, NestsSpansAndTellsThreadsApart) {
  Trace trace;
  {
    const Trace::Scope outer(&trace, "run", "outer");
    std::thread([&] { const Trace::Scope inner(&trace, "fetch", "inner"); }).join();
  }
  const std::vector<Trace::Span> spans = trace.spans();
  ASSERT_EQ(spans.size(), 2);
  const Trace::Span& inner = spans[0];
  const Trace::Span& outer = spans[1];
  EXPECT_EQ(inner.name, "inner");
  EXPECT_EQ(inner.category, "fetch");
  EXPECT_NE(inner.thread, outer.thread);
  EXPECT_LE(outer.start, inner.start);
  EXPECT_GE(outer.start + outer.duration, inner.start + inner.duration);
}

TEST(Trace, CountsWhatItHasNoRoomFor) {
  Trace trace(/*capacity=*/2);
  for (int i = 0; i < 5; ++i) const Trace::Scope scope(&trace, "kernel", "step");
  EXPECT_EQ(trace.spans().size(), 2);
  EXPECT_EQ(trace.dropped(), 3);
}

}  // namespace
}  // namespace larder
