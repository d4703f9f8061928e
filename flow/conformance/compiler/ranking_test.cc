// Models that rank many items for one user compute the user's part once, however the user arrives.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/graph_text.h"
#include "flow/conformance/compiler/seeds.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

enum class UserRows : uint8_t {
  kOne,       // The model declares one row, and broadcasts it.
  kAny,       // The model broadcasts any number of rows that suits the items.
  kRepeated,  // The model expects a user in every row.
};

// Draws a ranker in the style of DIN. All its values are whole numbers, so every order of
// summation gives the same bits.
class RandomRanker {
 public:
  RandomRanker(uint32_t seed, UserRows users) : text_(seed), users_(users) {}

  std::string Text() && {
    const std::string user = Spread("user", 2, [&](const std::string& ids) {
      return text_.Node("Flatten($0)", text_.Node("Gather($$users[5,8], $0)", ids));
    });
    const std::string past = Spread("history", 3, [&](const std::string& ids) {
      return text_.Node("Gather($$items[5,8], $0)", ids);
    });
    const std::string item = text_.Node("Gather(items, item)");
    std::vector<std::string> parts = {user, item, Interest(past, item),
                                      text_.Node("ReduceSum<keepdims=0>($0, #[1])", past), "price"};
    std::rotate(parts.begin(), parts.begin() + text_.Between(0, 4), parts.end());
    if (text_.OneIn(3)) {
      parts[1] = text_.Node("Concat<axis=-1>($0, $1)", parts[0], parts[1]);
      parts.erase(parts.begin());
    }
    const std::string joined = text_.Node("Concat<axis=1>($0)", absl::StrJoin(parts, ", "));
    const std::string top = Layer(Layer(Disturb(joined), kJoinedWidth, 24), 24, 2);
    const std::string_view rows =
        users_ == UserRows::kOne ? "1" : (users_ == UserRows::kAny && text_.OneIn(2) ? "U" : "N");
    return absl::StrCat("(int64[", rows, ", 3] user, int64[", rows,
                        ", S] history, int64[N] item, float[N, 2] price) => (", top,
                        text_.OneIn(4) ? ", " + joined : "", ") {\n", text_.body(), "}");
  }

 private:
  static constexpr int64_t kJoinedWidth = 24 + 8 + 8 + 8 + 2;

  // Gives the user a row for each item, before or after `look_up`, whose result has `rank` axes.
  template <typename LookUp>
  std::string Spread(const std::string& ids, int rank, LookUp look_up) {
    if (users_ == UserRows::kRepeated) return look_up(ids);
    const auto spread = [&](const std::string& x, std::string_view ones) {
      const std::string counts =
          text_.Node("Concat<axis=0>($0, #[$1])", text_.Node("Shape(item)"), ones);
      return text_.Node("$0($1, $2)",
                        users_ == UserRows::kOne && text_.OneIn(2) ? "Tile" : "Expand", x, counts);
    };
    return text_.OneIn(2) ? look_up(spread(ids, "1"))
                          : spread(look_up(ids), rank == 2 ? "1" : "1,1");
  }

  std::string Layer(const std::string& x, int64_t inputs, int64_t outputs) {
    std::string y = text_.Node("MatMul($0, $1)", x, text_.Weight({inputs, outputs}));
    if (!text_.OneIn(4)) y = text_.Node("Add($0, $1)", y, text_.Weight({outputs}));
    return text_.Node("Clip($0, #-9.0, #9.0)", text_.OneIn(2) ? y : text_.Node("Relu($0)", y));
  }

  std::string Interest(const std::string& past, const std::string& item) {
    const std::string query = text_.Node("Expand($0, $1)", text_.Node("Unsqueeze($0, #[1])", item),
                                         text_.Node("Shape($0)", past));
    // The last choices are near misses for folding a difference into the weights.
    const std::string difference =
        text_.Node(text_.Pick({"Sub($0, $1)", "Sub($1, $0)", "Add($0, $1)", "Sub($0, $0)",
                               "Max($0, $1)", "Sub($0, $2)"}),
                   query, past, text_.Node("Abs($0)", past));
    const std::string features = text_.Node("Concat<axis=2>($0, $1, $2, $3)", query, past,
                                            difference, text_.Node("Mul($0, $1)", query, past));
    const std::string weights = Layer(Layer(features, 32, 16), 16, 1);
    return text_.Node("ReduceSum<keepdims=0>($0, #[1])", text_.Node("Mul($0, $1)", weights, past));
  }

  // Some of these leave the user's columns the same in all rows, and some only seem to.
  std::string Disturb(const std::string& x) {
    switch (text_.Between(0, 7)) {
      case 0:
        return text_.Node("Add($0, $1)", text_.Node("Mul($0, $1)", x, text_.Weight({kJoinedWidth})),
                          text_.Weight({kJoinedWidth}));
      case 1:
        return text_.Node("Relu($0)", x);
      case 2:
        return text_.Node("Mul($0, $1)", x, text_.Node("ReduceMax(price, #[1])"));
      case 3:
        return text_.Node("Sub($0, $1)", x, text_.Node("ReduceMax($0, #[1])", x));
      case 4:
        return text_.Node("CumSum($0, #1)", x);
      default:
        return x;
    }
  }

  GraphText text_;
  const UserRows users_;
};

// Copies the first row of each run over the run's other rows.
void RepeatRows(const Tensor& input, std::vector<int64_t> starts) {
  starts.push_back(input.shape()[0]);
  for (size_t run = 0; run + 1 < starts.size(); ++run) {
    const Tensor first = input.Rows(starts[run], starts[run] + 1);
    for (int64_t row = starts[run] + 1; row < starts[run + 1]; ++row)
      std::ranges::copy(first.bytes(), static_cast<char*>(input.Rows(row, row + 1).data()));
  }
}

// How many ids one more run of the model looks up in a table.
int64_t LookupsOfRun(Trial& trial, const Tensors& inputs, std::string_view table,
                     Way way = Way::kCpu) {
  const auto count = [&] {
    const std::vector<TableReport> tables = trial.Load(way).value()->Tables();
    return std::ranges::find(tables, table, &TableReport::name)->lookups;
  };
  const int64_t before = count();
  LARDER_EXPECT_OK(trial.Run(inputs, way).status());
  return count() - before;
}

TEST(RankingTest, ABroadcastUserIsLookedUpOnce) {
  for (const uint32_t seed : Seeds(30)) {
    const std::string text = RandomRanker(seed, UserRows::kOne).Text();
    SCOPED_TRACE(text);
    Trial trial(text);
    for (const int64_t items : {1, 3, 70})
      LARDER_EXPECT_OK(trial.CompareAt({{"N", items}, {"S", 5}}));
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 0}, {"S", 5}}, Reference::kUnoptimized));
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 2}, {"S", 0}}, Reference::kUnoptimized));
    const Tensors inputs = trial.MakeInputs({{"N", 70}, {"S", 5}}).value();
    EXPECT_EQ(LookupsOfRun(trial, inputs, "users"), 3);
    EXPECT_EQ(LookupsOfRun(trial, inputs, "items"), 5 + 70);
  }
}

TEST(RankingTest, AUserOfOneRowIsLookedUpOnceWhereMoreRowsAreAllowed) {
  for (const uint32_t seed : Seeds(15)) {
    const std::string text = RandomRanker(seed, UserRows::kAny).Text();
    SCOPED_TRACE(text);
    Trial trial(text);
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 20}, {"U", 20}, {"S", 5}}));
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 20}, {"user[0]", 20}, {"history[0]", 1}, {"S", 5}}));
    const AxisLengths one = {{"N", 70}, {"user[0]", 1}, {"history[0]", 1}, {"S", 5}};
    LARDER_EXPECT_OK(trial.CompareAt(one));
    EXPECT_EQ(LookupsOfRun(trial, trial.MakeInputs(one).value(), "users"), 3);
  }
}

TEST(RankingTest, ARepeatedUserIsLookedUpOnceInEachRun) {
  for (const uint32_t seed : Seeds(20)) {
    const std::string text = RandomRanker(seed, UserRows::kRepeated).Text();
    SCOPED_TRACE(text);
    Trial trial(text);
    for (const std::vector<int64_t>& starts : {std::vector<int64_t>{0}, {0, 1, 180}}) {
      const Tensors inputs = trial.MakeInputs({{"N", 400}, {"S", 12}}).value();
      for (const int input : {0, 1}) RepeatRows(inputs[input], starts);
      LARDER_EXPECT_OK(trial.Compare(inputs));
      EXPECT_EQ(LookupsOfRun(trial, inputs, "users"), 3 * std::ssize(starts));
      EXPECT_EQ(LookupsOfRun(trial, inputs, "users", Way::kCpuUnoptimized), 3 * 400);

      // A single id that differs makes a run of its own.
      int64_t& id = inputs[seed % 2].values<int64_t>()[(seed * 37) % 1200];
      id = (id + 1) % 5;
      LARDER_EXPECT_OK(trial.Compare(inputs));
    }
  }
}

// Each feature is a range of one input's columns.
constexpr std::string_view kColumns = R"((int64[N, 6] x) => (y) {
    a, b, c, d, e, f = Split<axis=1, num_outputs=6>(x)
    ra = Gather($ta[5,64], a)   rb = Gather($tb[5,64], b)   rc = Gather($tc[5,64], c)
    rd = Gather($td[5,64], d)   re = Gather($te[5,64], e)   rf = Gather($tf[5,64], f)
    stacked = Concat<axis=1>(ra, rb, rc, rd, re, rf)
    flat = Flatten(stacked)
    y = MatMul(flat, $w[384,32])
})";

// All features share one table, and a factorisation machine reads their rows too.
constexpr std::string_view kSharedTable = R"((int64[N, 6] x) => (y, z) {
    ids = Add(x, #[0,5,10,15,20,25])
    rows = Gather($table[30,64], ids)
    flat = Flatten(rows)
    y = MatMul(flat, $w[384,32])
    squares = Mul(rows, rows)
    z = ReduceSum(squares, #[1])
})";

Tensors WithColumnsRepeated(Trial& trial, int64_t rows, uint32_t columns) {
  const Tensors inputs = trial.MakeInputs({{"N", rows}}).value();
  const absl::Span<int64_t> ids = inputs[0].values<int64_t>();
  for (size_t i = 0; i < ids.size(); ++i) {
    if ((columns >> (i % 6) & 1) != 0) ids[i] = ids[i % 6];
  }
  return inputs;
}

TEST(RankingTest, AnyMixOfRepeatedColumnsIsRightAndTheirCommonPartStaysShared) {
  Trial trial(kColumns);
  for (uint32_t others = 16; others-- > 0;) {
    const Tensors inputs = WithColumnsRepeated(trial, 100, others << 2 | 3);
    LARDER_EXPECT_OK(trial.Compare(inputs)) << others;
    EXPECT_EQ(LookupsOfRun(trial, inputs, "ta"), 1) << others;
  }
  for (uint32_t columns = 0; columns < 64; columns += 5)
    LARDER_EXPECT_OK(trial.Compare(WithColumnsRepeated(trial, 40, columns))) << columns;
}

TEST(RankingTest, APrefetchDoesNotDecideWhichProgramScoresABatch) {
  Trial trial(kColumns);
  const std::shared_ptr<const Model> model = trial.Load(Way::kSim).value();
  for (const uint32_t columns : {0b000011U, 0b000101U, 0b001001U})
    model->Prefetch(WithColumnsRepeated(trial, 100, columns));
  EXPECT_EQ(LookupsOfRun(trial, WithColumnsRepeated(trial, 100, 0b001111), "td", Way::kSim), 1);
  EXPECT_EQ(LookupsOfRun(trial, WithColumnsRepeated(trial, 100, 0b011110), "te", Way::kSim), 1);
}

TEST(RankingTest, ARecurrentLayerMayReadOnlyBroadcastWeights) {
  Trial trial(R"((float[N, 2] x) => (y) {
      rows = Shape<end=1>(x)
      shape = Concat<axis=0>(#[3], rows, #[4])
      steps = Expand($learned[3,1,4], shape)
      all, last = GRU<hidden_size=2>(steps, $w[1,6,4], $r[1,6,2])
      y = Add(last, x)
  })");
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}}));
}

TEST(RankingTest, RepeatedColumnsOfASharedTableAreLookedUpOnce) {
  for (const uint32_t columns : {0b000111U, 0b101101U, 0b111110U, 0b111111U}) {
    Trial trial(kSharedTable);
    const Tensors inputs = WithColumnsRepeated(trial, 100, columns);
    LARDER_EXPECT_OK(trial.Compare(inputs)) << columns;
    EXPECT_EQ(LookupsOfRun(trial, inputs, "table"), 600 - 99 * std::popcount(columns));
  }
}

TEST(RankingTest, RepeatedColumnsAreFoundHoweverTheirIdsAreComputed) {
  for (const std::string_view look_up :
       {"rows = Gather($table[30,64], x)",
        "hashed = Mod(x, #5)  ids = Add(hashed, #[0,5,10,15,20,25])  rows = Gather($table[30,64], "
        "ids)",
        R"(ids = Cast<to=6>(x)  user, item = Split<axis=1, num_outputs=2>(ids)
              left = Gather($table[30,64], user)  right = Gather(table, item)  rows = Concat<axis=1>(left, right))"}) {
    Trial trial(absl::StrCat("(int64[N, 6] x) => (y) { ", look_up,
                             " flat = Flatten(rows)  y = MatMul(flat, $w[384,32]) }"));
    const Tensors inputs = WithColumnsRepeated(trial, 100, 0b000111);
    LARDER_EXPECT_OK(trial.Compare(inputs)) << look_up;
    EXPECT_EQ(LookupsOfRun(trial, inputs, "table"), 3 + 300) << look_up;
    LARDER_EXPECT_OK(trial.Compare(WithColumnsRepeated(trial, 100, 0b011010))) << look_up;
  }
}

TEST(RankingTest, AHistoryThatIsJoinedToEachCandidateIsProjectedOnce) {
  for (const uint32_t seed : Seeds(30)) {
    GraphText text(seed);
    const std::string counts =
        text.Node("Concat<axis=0>($0, #[1])", text.Node("Shape<end=1>(item)"));
    const std::string past = text.Node("Expand(history, $0)", counts);
    const std::string ids =
        text.Node(text.Pick({"Concat<axis=1>($0, item)", "Concat<axis=1>(item, $0)",
                             "Concat<axis=1>($0, item, $0)"}),
                  past);
    std::string x = text.Node("Gather($$items[5,4], $0)", ids);
    for (int64_t steps = text.Between(0, 3); steps > 0; --steps) {
      x = text.Node(text.Pick({"Add($0, $1)", "Mul($0, $0)", "Relu($0)", "CumSum($0, #1)",
                               "CumSum($0, #2)", "Sub($0, $2)", "Sub($0, $3)"}),
                    x, text.Weight({4}), text.Node("ReduceSum($0, #[1])", x),
                    text.Node("ReduceMax($0, #[2])", x));
    }
    const std::string y = text.Node(
        "Add($0, $1)", text.Node("MatMul($0, $1)", x, text.Weight({4, 6})), text.Weight({6}));
    SCOPED_TRACE(text.body());
    Trial trial(absl::StrCat("(int64[1, ", text.OneIn(2) ? "S" : "5",
                             "] history, int64[N, 1] item) => (", y, ") {\n", text.body(), "}"));
    for (const int64_t items : {1, 50}) LARDER_EXPECT_OK(trial.CompareAt({{"N", items}, {"S", 5}}));
    EXPECT_EQ(LookupsOfRun(trial, trial.MakeInputs({{"N", 50}, {"S", 5}}).value(), "items"),
              5 + 50);
  }
}

TEST(RankingTest, ABadIdIsBlamedOnItsRowOfTheBatch) {
  Trial trial(RandomRanker(1, UserRows::kRepeated).Text());
  for (const int input : {0, 2}) {
    const Tensors inputs = trial.MakeInputs({{"N", 400}, {"S", 12}}).value();
    inputs[input].Rows(200, 201).values<int64_t>()[0] = 77;
    for (const int repeated : {0, 1}) RepeatRows(inputs[repeated], {0, 200});
    const absl::Status status = trial.Run(inputs).status();
    EXPECT_THAT(status.message(), HasSubstr("77"));
    EXPECT_EQ(BlamedRow(status), 200) << status;
  }
}

TEST(RankingTest, RowsThatMeetAreNeverCutIntoRuns) {
  Trial trial(R"((int64[N, 8] user, float[N, 4] x) => (y) {
      rows = Gather($users[5,32], user)
      flat = Flatten(rows)
      own = MatMul(flat, $w[256,4])
      sum = Add(own, x)
      y = CumSum(sum, #0)
  })");
  for (const std::vector<int64_t>& starts : {std::vector<int64_t>{0}, {0, 100}}) {
    const Tensors inputs = trial.MakeInputs({{"N", 200}}).value();
    RepeatRows(inputs[0], starts);
    LARDER_EXPECT_OK(trial.Compare(inputs));
    EXPECT_EQ(LookupsOfRun(trial, inputs, "users"), starts.size() == 1 ? 8 : 8 * 200);
  }
}

std::string ProgramOf(std::string_view text, Way way = Way::kCpu) {
  Trial trial(text);
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}}));
  const std::string program = trial.Load(way).value()->DescribeProgram();
  return program.substr(program.find("run:"));
}

TEST(RankingTest, TheUsersColumnsLeaveTheProduct) {
  constexpr std::string_view kText = R"((float[1, 40] user, float[N, 7] item) => (y) {
      rows = Shape<end=1>(item)
      shape = Concat<axis=0>(rows, #[40])
      users = Expand(user, shape)
      joined = Concat<axis=1>(users, item)
      y = MatMul(joined, $w[47,5])
  })";
  EXPECT_THAT(ProgramOf(kText),
              AllOf(HasSubstr("(user[1, 40]"), HasSubstr("(item[N, 7]"), Not(HasSubstr("47"))));
  EXPECT_THAT(ProgramOf(kText, Way::kCpuUnoptimized), HasSubstr("[N, 47]"));
}

TEST(RankingTest, TheDifferenceOfTwoEmbeddingsJoinsTheirWeights) {
  const std::string program = ProgramOf(R"((int64[N, 4] ids) => (y) {
      i, j, k, l = Split<axis=1, num_outputs=4>(ids)
      item = Gather($items[5,3], i)   kind = Gather($kinds[5,2], j)
      seen = Gather(items, k)         seen_kind = Gather(kinds, l)
      a = Concat<axis=2>(item, kind)  b = Concat<axis=2>(seen, seen_kind)
      difference = Sub(a, b)
      joined = Concat<axis=2>(a, b, difference)
      y = MatMul(joined, $w[15,4])
  })");
  EXPECT_THAT(program, AllOf(HasSubstr("[N, 10]"), Not(HasSubstr("Sub"))));
}

TEST(RankingTest, ASmallDifferenceOfLargeNumbersIsTakenBeforeTheProduct) {
  Trial trial(R"((float[1, 8] now, float[N, 8] then, float[N, 8] item) => (y) {
      rows = Shape(then)
      nows = Expand(now, rows)
      age = Sub(nows, then)
      joined = Concat<axis=1>(nows, then, age, item)
      tiny = Mul($first[16,5], #0.00000001)
      weights = Concat<axis=0>(tiny, $rest[16,5])
      y = MatMul(joined, weights)
  })");
  const Tensors inputs = trial.MakeInputs({{"N", 9}}).value();
  for (const int input : {0, 1}) {
    for (float& time : inputs[input].values<float>()) time += 16'000'001;
  }
  LARDER_EXPECT_OK(trial.Compare(inputs));
}

}  // namespace
}  // namespace larder
