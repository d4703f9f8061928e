#include "flow/fallback/verify_plan.h"

#include <functional>

#include "base/testing/status_matchers.h"
#include "device/dtype.h"
#include "gtest/gtest.h"

namespace larder::fallback {
namespace {

// A program that takes one input and does nothing, and a subgraph that gives the output.
absl::Status VerifyEdited(const std::function<void(Plan&, program::Program&)>& edit) {
  program::Program program;
  program.add_buffers()->set_type(static_cast<int>(DType::kString));
  Plan plan;
  plan.add_steps()->add_inputs(0);
  Step& subgraph = *plan.add_steps();
  subgraph.set_subgraph("");
  subgraph.add_inputs(0);
  subgraph.set_output_count(1);
  Output& output = *plan.add_outputs();
  output.set_slot(1);
  output.set_type(static_cast<int>(DType::kFloat32));
  edit(plan, program);
  if (!plan.steps().empty() && !plan.steps(0).has_subgraph())
    plan.mutable_steps(0)->set_program(program.SerializeAsString());
  return VerifyPlan(plan).status();
}

TEST(VerifyPlanTest, RefusesEachFlaw) {
  using program::Program;
  LARDER_EXPECT_OK(VerifyEdited([](Plan&, Program&) {}));
  EXPECT_THAT(VerifyEdited([](Plan& plan, Program&) { plan.clear_steps(); }),
              IsRefused("begin with a program"));
  EXPECT_THAT(VerifyEdited([](Plan& plan, Program&) { plan.mutable_steps(0)->set_subgraph(""); }),
              IsRefused("begin with a program"));
  EXPECT_THAT(VerifyEdited([](Plan& plan, Program&) { plan.mutable_steps(0)->set_inputs(0, 1); }),
              IsRefused("the model's inputs"));
  EXPECT_THAT(VerifyEdited([](Plan& plan, Program&) { plan.mutable_steps(1)->set_inputs(0, 1); }),
              IsRefused("before it is filled"));
  EXPECT_THAT(VerifyEdited([](Plan& plan, Program&) { plan.mutable_steps(1)->set_program("x"); }),
              IsRefused("damaged"));
  EXPECT_THAT(VerifyEdited([](Plan& plan, Program&) { plan.mutable_outputs(0)->set_slot(2); }),
              IsRefused("malformed output"));
  EXPECT_THAT(VerifyEdited([](Plan&, Program& program) { program.clear_buffers(); }),
              IsRefused("does not fit"));
  EXPECT_THAT(VerifyEdited([](Plan&, Program& program) { program.add_run(); }),
              IsRefused("invalid program"));
}

}  // namespace
}  // namespace larder::fallback
