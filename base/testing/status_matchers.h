// GoogleTest matchers and assertions for absl::Status and absl::StatusOr. Abseil has matchers of
// its own, but the prebuilt Abseil lacks the library that implements them.

#ifndef LARDER_BASE_TESTING_STATUS_MATCHERS_H_
#define LARDER_BASE_TESTING_STATUS_MATCHERS_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {

inline const absl::Status& StatusOf(const absl::Status& status) { return status; }

template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

MATCHER(IsOk, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).ok();
}

MATCHER_P(IsOkAndHolds, value, "") {
  if (!arg.ok()) *result_listener << arg.status();
  return arg.ok() && ::testing::ExplainMatchResult(value, *arg, result_listener);
}

MATCHER_P(StatusIs, code, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).code() == code;
}

MATCHER_P2(StatusIs, code, message, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).code() == code &&
         ::testing::Value(std::string(StatusOf(arg).message()), message);
}

inline auto IsRefused(std::string_view cause) {
  return StatusIs(absl::StatusCode::kInvalidArgument, ::testing::HasSubstr(std::string(cause)));
}

}  // namespace larder

#define LARDER_EXPECT_OK(...) EXPECT_THAT(::larder::StatusOf(__VA_ARGS__), ::larder::IsOk())
#define LARDER_ASSERT_OK(...) ASSERT_THAT(::larder::StatusOf(__VA_ARGS__), ::larder::IsOk())

#define LARDER_ASSERT_OK_AND_ASSIGN(target, ...) \
  LARDER_ASSERT_OK_AND_ASSIGN_VIA(LARDER_JOIN(larder_result_, __COUNTER__), target, __VA_ARGS__)

#define LARDER_ASSERT_OK_AND_ASSIGN_VIA(result, target, ...) \
  auto result = (__VA_ARGS__);                               \
  ASSERT_TRUE(result.ok()) << result.status();               \
  target = *std::move(result)

#endif  // LARDER_BASE_TESTING_STATUS_MATCHERS_H_
