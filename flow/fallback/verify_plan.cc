#include "flow/fallback/verify_plan.h"

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "device/dtype.h"
#include "flow/program/verify.h"

namespace larder::fallback {
namespace {

using program::Buffer;
using program::Program;

absl::Status Require(bool condition, std::string_view complaint) {
  return condition ? absl::OkStatus()
                   : absl::InvalidArgumentError(absl::StrCat("invalid plan: ", complaint));
}

int64_t CountOf(Buffer::Kind kind, const Program& program) {
  return std::ranges::count(program.buffers(), kind, &Buffer::kind);
}

bool SameTable(const program::Table& a, const program::Table& b) {
  return a.SerializeAsString() == b.SerializeAsString();
}

absl::Status AddProgram(const Step& step, std::vector<Program>& programs) {
  Program& added = programs.emplace_back();
  LARDER_RETURN_IF_ERROR(Require(added.ParseFromString(step.program()), "a program is damaged"));
  LARDER_RETURN_IF_ERROR(program::Verify(added));
  LARDER_RETURN_IF_ERROR(Require(CountOf(Buffer::INPUT, added) == step.inputs_size() &&
                                     CountOf(Buffer::OUTPUT, added) == step.output_count(),
                                 "a program does not fit its slots"));
  return Require(std::ranges::equal(added.tables(), programs.front().tables(), SameTable),
                 "the programs' tables differ");
}

}  // namespace

absl::StatusOr<std::vector<Program>> VerifyPlan(const Plan& plan) {
  LARDER_RETURN_IF_ERROR(Require(!plan.steps().empty() && plan.steps(0).has_program(),
                                 "it does not begin with a program"));
  int64_t filled = plan.steps(0).inputs_size();
  LARDER_RETURN_IF_ERROR(
      Require(std::ranges::equal(plan.steps(0).inputs(),
                                 std::views::iota(0U, static_cast<uint32_t>(filled))),
              "the first program does not take the model's inputs"));
  const auto is_filled = [&](uint32_t slot) { return slot < filled; };
  std::vector<Program> programs;
  for (const Step& step : plan.steps()) {
    LARDER_RETURN_IF_ERROR(Require(std::ranges::all_of(step.inputs(), is_filled),
                                   "a slot is read before it is filled"));
    if (!step.has_subgraph()) LARDER_RETURN_IF_ERROR(AddProgram(step, programs));
    filled += step.output_count();
  }
  for (const Output& output : plan.outputs()) {
    LARDER_RETURN_IF_ERROR(
        Require(is_filled(output.slot()) && DTypeFromNumber(output.type()).has_value(),
                "malformed output"));
  }
  return programs;
}

}  // namespace larder::fallback
