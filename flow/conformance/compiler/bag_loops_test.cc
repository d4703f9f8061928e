// The loops that PyTorch's exporters write for EmbeddingBag, and loops that only resemble them.

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/trial.h"
#include "flow/signature.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::StartsWith;
using Edits = std::vector<std::pair<std::string_view, std::string_view>>;

constexpr std::string_view kLegacy = R"(
(int64[I] ids, int64[N] offsets, float[I] weights) => (y) {
  id_count = Shape(ids)
  bounds = Concat<axis=0>(offsets, id_count)
  ends = Slice(bounds, #[1], #[9223372036854775807], #[0], #[1])
  trips = Size(ends)
  yes = Cast<to=9>(#1)
  y = Loop(trips, yes) <body = bag (int64 b, bool go) => (bool more, row) {
    first = Gather(bounds, b)
    last = Gather(ends, b)
    start = Unsqueeze(first, #[0])
    end = Unsqueeze(last, #[0])
    own_ids = Slice(ids, start, end, #[0])
    rows = Gather($table[6,4], own_ids)
    row = ReduceSum<keepdims=0>(rows, #[0])
    more = Cast<to=9>(yes)
  }>
})";

constexpr std::string_view kDynamo = R"(
(int64[I] ids, int64[N] offsets, float[I] weights) => (y) {
  rows = Gather($table[6,4], ids)
  id_count = Shape(ids)
  count = Size(offsets)
  bounds = Concat<axis=0>(offsets, id_count)
  none = SequenceEmpty()
  any = Less(#0, count)
  done, all = Loop("", any, #0, none) <body = bag (int64 trip, bool go, int64 b, seq(float) earlier)
                                               => (bool more, next, results) {
    at = Reshape(b, #[-1])
    after = Add(at, #1)
    beyond = Add(at, #2)
    start = Slice(bounds, at, after)
    end = Slice(bounds, after, beyond)
    empty = Equal(start, end)
    row = If(empty) <
      then_branch = nothing () => (zeros) { zeros = Expand(#0.0, #[1,4]) },
      else_branch = something () => (pooled) {
        own = Slice(rows, start, end)
        pooled = ReduceSum(own, #[0])
      }>
    results = SequenceInsert(earlier, row)
    next = Add(b, #1)
    more = Less(next, count)
  }>
  y = ConcatFromSequence<axis=0>(all)
})";

constexpr std::string_view kPadded = R"(
(int64[I] ids, int64[N] offsets, float[I] weights) => (y) {
  rows = Gather($table[6,4], ids)
  id_count = Shape(ids)
  count = Size(offsets)
  bounds = Concat<axis=0>(offsets, id_count)
  none = SequenceEmpty()
  any = Less(#0, count)
  all, done = Loop("", any, none, #0) <body = bag (int64 trip, bool go, seq(float) earlier, int64 b)
                                               => (bool more, results, next) {
    start = Gather(bounds, b)
    after = Add(b, #1)
    end = Gather(bounds, after)
    some = Less(start, end)
    stop, kept = Loop("", some, start, #[]) <body = scan (int64 step, bool on, int64 j, int64[K] so_far)
                                                     => (bool further, next_j, now) {
      id = Gather(ids, j)
      is_padding = Equal(id, #3)
      wanted = Not(is_padding)
      now = If(wanted) <
        then_branch = keep () => (longer) {
          position = Reshape(j, #[-1])
          longer = Concat<axis=0>(so_far, position)
        },
        else_branch = skip () => (same) { same = Identity(so_far) }>
      next_j = Add(j, #1)
      further = Less(next_j, end)
    }>
    size = Size(kept)
    empty = Equal(size, #0)
    row = If(empty) <
      then_branch = nothing () => (zeros) { zeros = Expand(#0.0, #[1,4]) },
      else_branch = something () => (pooled) {
        own = Gather(rows, kept)
        pooled = ReduceSum(own, #[0])
      }>
    results = SequenceInsert(earlier, row)
    next = Add(b, #1)
    more = Less(next, count)
  }>
  y = ConcatFromSequence<axis=0>(all)
})";

std::string Edited(std::string_view original, const Edits& edits) {
  std::string text(original);
  for (const auto& [from, to] : edits) {
    EXPECT_EQ(absl::StrReplaceAll({{from, to}}, &text), 1) << from;
  }
  return text;
}

// The usual offsets cut these into three ids, none, only padding, and two ids.
Tensors InputsWith(const std::vector<int64_t>& offsets) {
  return {Integers({1, 3, -1, 3, 3, 0, 4}), Integers(offsets), Floats({1, 2, -3, 4, 5, 0.5, -2})};
}

void ExpectOneLookup(std::string_view original, const Edits& edits, const char* action,
                     const std::vector<int64_t>& offsets = {0, 3, 3, 5}) {
  const std::string text = Edited(original, edits);
  SCOPED_TRACE(text);
  Trial trial(text);
  for (const Way way : {Way::kCpu, Way::kCpuUnoptimized}) {
    EXPECT_THAT(trial.Actions(way), AllOf(Contains(action), Contains(StartsWith("lookup")).Times(1),
                                          Contains(StartsWith("reduce")).Times(0)));
  }
  LARDER_EXPECT_OK(trial.Compare(InputsWith(offsets)));
}

void ExpectNoBag(std::string_view original, const Edits& edits) {
  const std::string text = Edited(original, edits);
  SCOPED_TRACE(text);
  Trial trial(text);
  LARDER_EXPECT_OK(trial.LoadInOnnxRuntime());
  EXPECT_THAT(trial.Load().status(), StatusIs(absl::StatusCode::kUnimplemented));

  trial.AllowFallback();
  const Tensors inputs = InputsWith({0, 3, 4, 5});
  const absl::Status verdict = trial.Compare(inputs);
  // Some of these loops fail in ONNX Runtime, and then must fail here too.
  EXPECT_TRUE(absl::IsUnknown(verdict) ? !trial.Run(inputs).ok() : verdict.ok()) << verdict;
}

const Edits kWeightedAhead = {{"rows = Gather($table[6,4], ids)", R"(
    plain = Gather($table[6,4], ids)
    column = Unsqueeze(weights, #[1])
    rows = Mul(plain, column))"}};

constexpr Edits::value_type kWeightedWithin = {"row = ReduceSum<keepdims=0>(rows,", R"(
    own_weights = Slice(weights, start, end, #[0])
    column = Unsqueeze(own_weights, #[1])
    weighted = Mul(rows, column)
    row = ReduceSum<keepdims=0>(weighted,)"};

// For offsets that include the end.
constexpr std::string_view kJoin = "Concat<axis=0>(offsets, id_count)";
constexpr Edits::value_type kOneLess = {"count = Size(offsets)",
                                        "bound_count = Size(offsets) count = Sub(bound_count, #1)"};

TEST(BagLoopsTest, EachLoopPoolsInEachMode) {
  for (const std::string_view loop : {kLegacy, kDynamo, kPadded}) {
    ExpectOneLookup(loop, {}, "lookup{sum}");
    ExpectOneLookup(loop, {}, "lookup{sum}", {2});
    ExpectOneLookup(loop, {}, "lookup{sum}", {0, 7, 7});
    ExpectOneLookup(loop, {{"ReduceSum", "ReduceMean"}}, "lookup{mean}");
    ExpectOneLookup(loop, {{"ReduceSum", "ReduceMax"}}, "lookup{max}");
  }
}

TEST(BagLoopsTest, AMeanMayBeAQuotient) {
  ExpectOneLookup(kDynamo, {{"pooled = ReduceSum(own, #[0])", R"(
      sum = ReduceSum(own, #[0])
      length = Sub(end, start)
      divisor = Cast<to=1>(length)
      pooled = Div(sum, divisor))"}},
                  "lookup{mean}");
}

TEST(BagLoopsTest, IdsMayHaveWeights) {
  ExpectOneLookup(kLegacy, {kWeightedWithin}, "lookup{sum}");
  for (const std::string_view loop : {kDynamo, kPadded}) {
    ExpectOneLookup(loop, kWeightedAhead, "lookup{sum}");
    ExpectOneLookup(Edited(loop, kWeightedAhead), {{"ReduceSum", "ReduceMean"}}, "lookup{mean}");
    ExpectOneLookup(Edited(loop, kWeightedAhead), {{"ReduceSum", "ReduceMax"}}, "lookup{max}");
  }
}

TEST(BagLoopsTest, OffsetsMayIncludeTheEnd) {
  ExpectOneLookup(kLegacy, {{kJoin, "Identity(offsets)"}}, "lookup{sum}", {0, 3, 3, 6});
  ExpectOneLookup(kDynamo, {{kJoin, "Identity(offsets)"}, kOneLess}, "lookup{sum}", {0, 3, 3, 6});
  ExpectOneLookup(kPadded, {{kJoin, "ScatterElements(offsets, #[-1], id_count)"}, kOneLess},
                  "lookup{sum}", {0, 3, 3, 6});
}

TEST(BagLoopsTest, OffsetsMayBeComputed) {
  constexpr std::string_view kBounds = "bounds = Concat<axis=0>(offsets,";
  ExpectOneLookup(
      kLegacy,
      {{kBounds, "starts = CumSum<exclusive=1>(offsets, #0) bounds = Concat<axis=0>(starts,"}},
      "lookup{sum}", {3, 0, 2, 2});
  ExpectOneLookup(
      kLegacy,
      {{kBounds, "n = Size(ids) starts = Range(#0, n, #2) bounds = Concat<axis=0>(starts,"}},
      "lookup{sum}");
}

Signature SignatureWith(std::string_view offsets, std::string_view bounds) {
  const std::string text =
      Edited(kLegacy, {{"int64[N] offsets, float[I] weights", offsets},
                       {"bounds = Concat<axis=0>(offsets, id_count)", bounds}});
  return Trial(text).Load().value()->signature();
}

TEST(BagLoopsTest, LengthsMayBeSummedInAnyUsualWay) {
  for (const char* bounds : {
           "s = CumSum(given, #0) bounds = Concat<axis=0>(#[0], s)",
           "s = CumSum(given, #0) bounds = Pad(s, #[1, 0])",
           "s = CumSum(given, #0) bounds = Pad(s, #[1, 0], #0)",
           "s = CumSum<exclusive=1>(given, #0) bounds = Concat<axis=0>(s, id_count)",
           "s = CumSum(given, #0) t = Sub(s, given) bounds = Concat<axis=0>(t, id_count)",
           R"(s = CumSum(given, #0) t = Slice(s, #[0], #[-1]) u = Concat<axis=0>(#[0], t)
              bounds = Concat<axis=0>(u, id_count))",
       }) {
    const Signature signature = SignatureWith("int64[N] given", bounds);
    ASSERT_THAT(signature.bags, SizeIs(1)) << bounds;
    EXPECT_TRUE(signature.bags[0].holds_lengths && signature.independent_rows) << bounds;
  }
  for (const char* bounds : {
           "s = CumSum(given, #0) bounds = Concat<axis=0>(#[1], s)",
           "s = CumSum(given, #0) bounds = Concat<axis=0>(s, id_count)",
           "s = CumSum<reverse=1>(given, #0) bounds = Concat<axis=0>(#[0], s)",
           "d = Add(given, given) s = CumSum(d, #0) bounds = Concat<axis=0>(#[0], s)",
       }) {
    const Signature signature = SignatureWith("int64[N] given", bounds);
    EXPECT_THAT(signature.bags, IsEmpty()) << bounds;
    EXPECT_FALSE(signature.splittable_rows) << bounds;
  }
}

TEST(BagLoopsTest, AStackIsKnownOnlyIfEachOfItsLinesHasABag) {
  const char* const first = "s = Gather(given, #0) bounds = Concat<axis=0>(s, id_count)";
  const Signature whole = SignatureWith("int64[1, N] given", first);
  EXPECT_THAT(whole.bags, SizeIs(1));
  EXPECT_EQ(whole.inputs[1].row_axis, 1);
  EXPECT_TRUE(whole.independent_rows);
  EXPECT_THAT(SignatureWith("int64[2, N] given", first).bags, IsEmpty());
  const Signature lengths = SignatureWith(
      "int64[N, 1] given",
      "l = Gather<axis=1>(given, #0) s = CumSum(l, #0) bounds = Concat<axis=0>(#[0], s)");
  EXPECT_TRUE(lengths.independent_rows);
}

TEST(BagLoopsTest, TheExportedPaddingIdIsTheOneLeftOut) {
  ExpectOneLookup(kPadded, {{"Equal(id, #3)", "Equal(#-1, id)"}}, "lookup{sum}");
  ExpectOneLookup(kPadded, {{"Equal(id, #3)", "Equal(id, #5)"}}, "lookup{sum}");
}

TEST(BagLoopsTest, NoBagsGiveNoRows) {
  for (const std::string_view loop : {kLegacy, kDynamo, kPadded}) {
    LARDER_ASSERT_OK_AND_ASSIGN(const Tensors outputs, Trial(loop).Run(InputsWith({})));
    EXPECT_EQ(outputs[0].shape(), (Shape{0, 4}));
  }
}

TEST(BagLoopsTest, BadOffsetsAndIdsAreBlamedOnTheirRow) {
  for (const std::string_view loop : {kLegacy, kDynamo, kPadded}) {
    Trial trial(loop);
    for (const int64_t bad : {-1, 1, 8}) {
      const absl::Status failure = trial.Run(InputsWith({0, 2, bad, 7})).status();
      EXPECT_THAT(failure,
                  StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("input 'offsets'")));
      EXPECT_EQ(BlamedRow(failure), 2);
    }
    const absl::Status failure =
        trial.Run({Integers({0, 1, 2, 6}), Integers({0, 3, 3}), Floats({1, 1, 1, 1})}).status();
    EXPECT_THAT(failure, StatusIs(absl::StatusCode::kOutOfRange, HasSubstr("id 6")));
    EXPECT_EQ(BlamedRow(failure), 2);
  }
}

TEST(BagLoopsTest, TheSignatureNamesOnlyBagsWhoseOffsetsCanBeRecounted) {
  const auto bags_of = [](std::string_view text) {
    return Trial(text).Load().value()->signature().bags;
  };
  EXPECT_THAT(bags_of(kLegacy), SizeIs(1));
  EXPECT_THAT(bags_of(Edited(kDynamo, kWeightedAhead)), SizeIs(2));
  EXPECT_THAT(
      bags_of(Edited(kLegacy, {{"bounds = Concat<axis=0>(offsets,",
                                "starts = Mul(offsets, #2) bounds = Concat<axis=0>(starts,"}})),
      IsEmpty());
}

void ExpectIndependent(std::string_view original, const Edits& edits, bool has_end = false) {
  const std::string text = Edited(original, edits);
  SCOPED_TRACE(text);
  Trial trial(text);
  const Tensors inputs = has_end ? InputsWith({0, 3, 3, 5, 7}) : InputsWith({0, 3, 3, 5});
  for (const Way way : {Way::kCpu, Way::kSimUnoptimized}) {
    LARDER_ASSERT_OK_AND_ASSIGN(const auto model, trial.Load(way));
    ASSERT_TRUE(model->signature().independent_rows) << model->RowDependence();
    EXPECT_EQ(model->signature().bags[0].has_end, has_end);
    LARDER_EXPECT_OK(trial.CompareWithParts(inputs, {1, 2}, way));
  }
}

TEST(BagLoopsTest, BagsAreIndependentRows) {
  for (const std::string_view loop : {kDynamo, kPadded}) {
    const std::string weighted = Edited(loop, kWeightedAhead);
    ExpectIndependent(weighted, {});
    ExpectIndependent(weighted, {{kJoin, "Identity(offsets)"}, kOneLess}, true);
    ExpectIndependent(weighted, {{kJoin, "ScatterElements(offsets, #[-1], id_count)"}, kOneLess},
                      true);
  }
  // A maximum compares each bag's start with its end.
  const std::string legacy = Edited(kLegacy, {kWeightedWithin, {"ReduceSum", "ReduceMax"}});
  ExpectIndependent(legacy, {});
  ExpectIndependent(legacy, {{kJoin, "Identity(offsets)"}}, true);
}

// Adds `term`, a float for each row, to the bags.
std::string LegacyPlus(std::string_view term) {
  return Edited(kLegacy,
                {kWeightedWithin,
                 {"y = Loop", "bags = Loop"},
                 {"  }>", absl::StrCat("}> ", term,
                                       " by_row = Unsqueeze(term, #[1]) y = Add(bags, by_row)")}});
}

TEST(BagLoopsTest, RowsMayUseTheLengthsOfTheirBags) {
  ExpectIndependent(LegacyPlus("lengths = Sub(ends, offsets) term = Cast<to=1>(lengths)"), {});
}

TEST(BagLoopsTest, RowsThatSeeBeyondTheirBagsAreNotIndependent) {
  const auto with_ids = [](std::string_view line) {
    return Edited(Edited(kDynamo, kWeightedAhead),
                  {{"plain = Gather($table[6,4], ids)",
                    absl::StrCat(line, " plain = Gather($table[6,4], other)")}});
  };
  for (const std::string& text : {
           LegacyPlus("term = Cast<to=1>(offsets)"),
           LegacyPlus("sums = Add(ends, offsets) term = Cast<to=1>(sums)"),
           LegacyPlus("term = Cast<to=1>(id_count)"),
           LegacyPlus("term = ReduceSum(weights)"),
           with_ids("sums = CumSum(ids, #0) other = Mod(sums, #6)"),
           with_ids(
               "n = Size(ids) at = Range(#0, n, #1) sums = Add(ids, at) other = Mod(sums, #6)"),
       }) {
    SCOPED_TRACE(text);
    Trial trial(text);
    LARDER_ASSERT_OK_AND_ASSIGN(const auto model, trial.Load());
    EXPECT_FALSE(model->signature().independent_rows);
  }
}

TEST(BagLoopsTest, AMatrixOfIdsNeedsNoOffsets) {
  for (const char* reduction : {"ReduceSum", "ReduceMax"}) {
    for (const std::string_view loop : {kLegacy, kPadded}) {
      Trial trial(Edited(loop, {{"ReduceSum", reduction},
                                {"(int64[I] ids, int64[N] offsets, float[I] weights) => (y) {", R"(
          (int64[N, S] matrix) => (y) {
            ids = Reshape(matrix, #[-1])
            total = Size(ids)
            width = Shape<start=1>(matrix)
            step = Squeeze(width)
            offsets = Range(#0, total, step))"}}));
      EXPECT_TRUE(trial.Load().value()->signature().independent_rows);
      for (const int64_t length : {1, 3})
        LARDER_EXPECT_OK(trial.CompareAt({{"N", 20}, {"S", length}}));
    }
  }
}

TEST(NearMissesTest, OtherBoundsOrSteps) {
  ExpectNoBag(kLegacy, {{"Slice(bounds, #[1],", "Slice(bounds, #[2],"}});
  ExpectNoBag(kLegacy, {{"#[0], #[1])", "#[0], #[2])"}});
  ExpectNoBag(kLegacy, {{"first = Gather(bounds, b)", "first = Gather(bounds, #0)"}});
  ExpectNoBag(kLegacy, {{"last = Gather(ends, b)", "e = Gather(ends, b) last = Sub(e, #1)"}});
  ExpectNoBag(kLegacy, {{"last = Gather(ends, b)", "last = Gather(offsets, b)"}});
  ExpectNoBag(kLegacy, {{"Slice(ids, start, end, #[0])", "Slice(ids, end, start, #[0])"}});
  ExpectNoBag(kLegacy, {{"Slice(ids, start, end, #[0])", "Slice(ids, start, end, #[0], #[2])"}});
  ExpectNoBag(kLegacy, {{"Slice(ids, start, end, #[0])", "Slice(ids, start, id_count, #[0])"}});
  ExpectNoBag(kDynamo, {{"Slice(rows, start, end)", "Slice(rows, start, end, #[1])"}});
  ExpectNoBag(kDynamo, {{"end = Slice(bounds, after, beyond)",
                         "other = Add(bounds, #1) end = Slice(other, after, beyond)"}});
  ExpectNoBag(kPadded, {{"after = Add(b, #1)", "after = Add(b, #2)"}});
}

TEST(NearMissesTest, OtherTrips) {
  ExpectNoBag(kLegacy, {{"trips = Size(ends)", "trips = Size(ids)"}});
  ExpectNoBag(kLegacy, {{"trips = Size(ends)", "n = Size(ends) trips = Sub(n, #1)"}});
  ExpectNoBag(kLegacy, {{"trips = Size(ends)", "n = Size(ends) trips = Min(n, #1000)"}});
  ExpectNoBag(kLegacy, {{"Cast<to=9>(#1)", "Cast<to=9>(#0)"}});
  ExpectNoBag(kLegacy, {{"more = Cast<to=9>(yes)", "more = Less(b, #1000)"}});
  ExpectNoBag(kLegacy, {{"more = Cast<to=9>(yes)", "more = Less(first, last)"}});
  for (const std::string_view loop : {kDynamo, kPadded}) {
    ExpectNoBag(loop, {{"next = Add(b, #1)", "next = Add(b, #2)"}});
    ExpectNoBag(loop, {{"more = Less(next, count)", "more = Less(b, count)"}});
    ExpectNoBag(loop, {{"any = Less(#0, count)", "any = Less(#1, count)"}});
    ExpectNoBag(loop, {{R"(Loop("", any,)", "Loop(#1000, any,"}});
  }
}

TEST(NearMissesTest, OtherCarriedState) {
  ExpectNoBag(kDynamo, {{"any, #0, none)", "any, #1, none)"}});
  ExpectNoBag(kDynamo, {{"SequenceEmpty()", "SequenceConstruct($head[1,4])"}});
  ExpectNoBag(kDynamo, {{"SequenceInsert(earlier, row)", "SequenceInsert(earlier, row, #0)"}});
  ExpectNoBag(kDynamo, {{"SequenceInsert(earlier, row)", "SequenceInsert(none, row)"}});
  ExpectNoBag(kLegacy, {{"y = Loop(trips, yes)", "total, y = Loop(trips, yes, $seed[4])"},
                        {"bool go) => (bool more, row)",
                         "bool go, float[4] sum) => (bool more, more_sum, row)"},
                        {"row = ReduceSum<keepdims=0>(rows, #[0])",
                         "own = ReduceSum<keepdims=0>(rows, #[0]) row = Add(sum, own) "
                         "more_sum = Identity(row)"}});
}

TEST(NearMissesTest, OtherRows) {
  ExpectNoBag(kLegacy, {{"ReduceSum", "ReduceMin"}});
  ExpectNoBag(kLegacy, {{"(rows, #[0])", "(rows, #[1])"}});
  ExpectNoBag(kLegacy, {{"(rows, #[0])", "(rows)"}});
  ExpectNoBag(kLegacy, {{"rows = Gather($table[6,4], own_ids)",
                         "plain = Gather($table[6,4], own_ids) rows = Softmax<axis=0>(plain)"}});
  ExpectNoBag(kLegacy, {{"rows = Gather($table[6,4], own_ids)",
                         "shifted = Add(own_ids, b) rows = Gather($table[6,4], shifted)"}});
  for (const std::string_view loop : {kDynamo, kPadded}) {
    ExpectNoBag(loop, {{"Expand(#0.0,", "Expand(#1.0,"}});
    ExpectNoBag(loop, {{"#[1,4])", "#[2,4])"}});
    ExpectNoBag(loop, {{"Expand(#0.0, #[1,4])", "Identity($fallback[1,4])"}});
    ExpectNoBag(loop, {{"rows = Gather($table[6,4], ids)",
                        "plain = Gather($table[6,4], ids) rows = Relu(plain)"}});
    ExpectNoBag(loop, {{"pooled = ReduceSum(own, #[0])",
                        "sum = ReduceSum(own, #[0]) n = Cast<to=1>(end) pooled = Div(sum, n)"}});
  }
  ExpectNoBag(kDynamo, {{"empty = Equal(start, end)", "n = Sub(end, start) empty = Less(n, #2)"}});
  ExpectNoBag(kDynamo, {{"empty = Equal(start, end)", "empty = Equal(start, #0)"}});
  ExpectNoBag(kDynamo, {{"rows = Gather($table[6,4], ids)", R"(
      plain = Gather($table[6,4], ids)
      rounded = Cast<to=10>(plain)
      rows = Cast<to=1>(rounded))"}});
  ExpectNoBag(kPadded, {{"empty = Equal(size, #0)", "empty = Less(size, #2)"}});
}

TEST(NearMissesTest, OtherPadding) {
  ExpectNoBag(kPadded, {{"Not(is_padding)", "Identity(is_padding)"}});
  ExpectNoBag(kPadded, {{"Equal(id, #3)", "Less(id, #3)"}});
  ExpectNoBag(kPadded, {{"Equal(id, #3)", "Equal(id, b)"}});
  ExpectNoBag(kPadded, {{"Equal(id, #3)", "Equal(id, count)"}});
  ExpectNoBag(kPadded,
              {{"is_padding = Equal(id, #3)",
                "three = Equal(id, #3) four = Equal(id, #4) is_padding = Or(three, four)"}});
  ExpectNoBag(kPadded, {{"id = Gather(ids, j)", "others = Neg(ids) id = Gather(others, j)"}});
  ExpectNoBag(kPadded, {{"id = Gather(ids, j)", "id = Gather(ids, start)"}});
  ExpectNoBag(kPadded, {{"next_j = Add(j, #1)", "next_j = Add(j, #2)"}});
  ExpectNoBag(kPadded, {{"further = Less(next_j, end)",
                         "inside = Less(next_j, end) further = And(inside, wanted)"}});
  ExpectNoBag(kPadded, {{"Reshape(j, #[-1])", "Reshape(step, #[-1])"}});
  ExpectNoBag(kPadded, {{"start, #[])", "start, #[0])"}});
  ExpectNoBag(kPadded, {{"Identity(so_far)", "Identity(#[])"}});
  // The sum of the ids that are kept, over the number of all ids.
  ExpectNoBag(kPadded, {{"pooled = ReduceSum(own, #[0])", R"(
      sum = ReduceSum(own, #[0])
      length = Sub(end, start)
      divisor = Cast<to=1>(length)
      pooled = Div(sum, divisor))"}});
}

}  // namespace
}  // namespace larder
