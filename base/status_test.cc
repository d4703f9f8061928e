#include "base/status.h"

#include <memory>

#include "absl/strings/cord.h"
#include "base/testing/status_matchers.h"

namespace larder {
namespace {

absl::StatusOr<int> Unwrap(const absl::Status& first, absl::StatusOr<std::unique_ptr<int>> second) {
  LARDER_RETURN_IF_ERROR(first);
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<int> value, std::move(second));
  return *value;
}

TEST(StatusMacros, ReturnTheFirstError) {
  EXPECT_THAT(Unwrap({}, std::make_unique<int>(7)), IsOkAndHolds(7));
  EXPECT_EQ(Unwrap(absl::AbortedError("a"), absl::UnknownError("b")).status().message(), "a");
  EXPECT_EQ(Unwrap({}, absl::UnknownError("b")).status().message(), "b");
}

TEST(Annotate, KeepsCodeAndPayload) {
  absl::Status status = absl::NotFoundError("gone");
  status.SetPayload("row", absl::Cord("7"));
  const absl::Status annotated = Annotate(status, "a.csv");
  EXPECT_THAT(annotated, StatusIs(absl::StatusCode::kNotFound, "a.csv: gone"));
  EXPECT_EQ(annotated.GetPayload("row"), "7");
  LARDER_EXPECT_OK(Annotate(absl::OkStatus(), "a.csv"));
}

}  // namespace
}  // namespace larder
