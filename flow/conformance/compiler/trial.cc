#include "flow/conformance/compiler/trial.h"

#include <algorithm>
#include <array>
#include <random>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "device/sim/backend.h"
#include "flow/model/runtime.h"
#include "flow/reference/tolerance.h"

namespace larder {
namespace {

constexpr std::array kWays = {Way::kCpu, Way::kCpuUnoptimized, Way::kSim, Way::kSimUnoptimized,
                              Way::kSimWithFewKernels};
constexpr std::array<std::string_view, kWays.size()> kWayNames = {
    "cpu", "cpu, unoptimised", "sim", "sim, unoptimised", "sim with few kernels"};

std::unique_ptr<Runtime> MakeRuntime(Way way) {
  RuntimeOptions options{.threads = 2};
  if (way >= Way::kSim) {
    SimOptions sim;
    if (way == Way::kSimWithFewKernels) sim.unsupported = {"Softmax", "Gather", "TopK", "Tanh"};
    options.device = "sim:0";
    options.backends = {SimBackend(sim)};
  }
  if (way == Way::kSim) options.device_cache = CacheSize::Bytes(4096);
  return Runtime::Create(std::move(options)).value();
}

Runtime& RuntimeFor(Way way) {
  static std::map<Way, std::unique_ptr<Runtime>> runtimes;
  std::unique_ptr<Runtime>& runtime = runtimes[way];
  if (runtime == nullptr) runtime = MakeRuntime(way);
  return *runtime;
}

Tensor Seeded(DType type, const Shape& shape, uint32_t seed) {
  std::minstd_rand random(seed + 1);
  random.discard(2);
  const Tensor tensor = Tensor::Allocate(type, shape).value();
  const auto fill = [&]<typename T>(T lowest, uint32_t choices) {
    for (T& x : tensor.values<T>()) x = static_cast<T>(lowest + static_cast<T>(random() % choices));
  };
  switch (type) {
    case DType::kFloat32:
      fill(-3.0F, 7);
      break;
    case DType::kFloat64:
      fill(-3.0, 7);
      break;
    case DType::kBool:
      fill(false, 2);
      break;
    case DType::kInt32:
      fill(int32_t{0}, 5);
      break;
    default:
      fill(int64_t{0}, 5);
  }
  return tensor;
}

std::vector<int64_t> ParseIntegers(std::string_view list) {
  std::vector<int64_t> numbers;
  for (const std::string_view item :
       absl::StrSplit(list, absl::ByAnyChar("[,]"), absl::SkipEmpty())) {
    CHECK(absl::SimpleAtoi(item, &numbers.emplace_back())) << list;
  }
  return numbers;
}

Tensor ParseLiteral(std::string_view literal) {
  if (literal.starts_with('[')) return Integers(ParseIntegers(literal));
  if (!absl::StrContains(literal, '.')) return Tensor::Of<int64_t>({}, ParseIntegers(literal));
  float number = 0;
  CHECK(absl::SimpleAtof(literal, &number)) << literal;
  return Tensor::Of<float>({}, {number});
}

// Moves the constants from the text to `initializers`.
std::string WithoutConstants(std::string_view text, Initializers& initializers) {
  std::string plain;
  for (size_t at = 0; (at = text.find_first_of("#$")) != std::string_view::npos;) {
    plain += text.substr(0, at);
    const bool is_weight = text[at] == '$';
    text.remove_prefix(at + 1);
    const size_t end = is_weight || text[0] == '[' ? text.find(']') + 1 : text.find_first_of(",)");
    const std::string_view token = text.substr(0, end);
    text.remove_prefix(end);
    std::string name = absl::StrCat("literal", initializers.size());
    if (is_weight) {
      name = token.substr(0, token.find('['));
      const std::vector<int64_t> shape = ParseIntegers(token.substr(name.size()));
      initializers.emplace(
          name, Seeded(DType::kFloat32, {shape.begin(), shape.end()}, 100 + initializers.size()));
    } else {
      initializers.emplace(name, ParseLiteral(token));
    }
    plain += name;
  }
  return absl::StrCat(plain, text);
}

int64_t RowsOf(const Signature& signature, const Tensors& inputs) {
  if (signature.bags.empty()) return inputs[0].shape()[0];
  const BagSpec& bag = signature.bags[0];
  return inputs[bag.offsets].shape()[0] - (bag.has_end ? 1 : 0);
}

Tensors PartOf(const Signature& signature, const Tensors& inputs, int64_t begin, int64_t end) {
  std::map<int, Tensor> in_bags;
  for (const BagSpec& bag : signature.bags) {
    const absl::Span<const int64_t> offsets = inputs[bag.offsets].values<int64_t>();
    const Tensor& values = inputs[bag.values];
    in_bags[bag.values] =
        values.Rows(offsets[begin], end < std::ssize(offsets) ? offsets[end] : values.shape()[0]);
    std::vector<int64_t> own(offsets.begin() + begin,
                             offsets.begin() + end + (bag.has_end ? 1 : 0));
    for (int64_t& offset : own) offset -= offsets[begin];
    in_bags[bag.offsets] = Integers(own);
  }
  Tensors part;
  for (int i = 0; i < std::ssize(inputs); ++i)
    part.push_back(in_bags.contains(i) ? in_bags[i] : inputs[i].Rows(begin, end));
  return part;
}

}  // namespace

Trial::Trial(std::string_view text, Initializers initializers) {
  std::string whole = WithoutConstants(absl::StripLeadingAsciiWhitespace(text), initializers);
  if (whole.starts_with('('))
    whole.insert(0, R"(<ir_version: 10, opset_import: ["" : 23]> trial )");
  path_ = folder_.Write("model.onnx", SerializeModel(whole, initializers));
}

absl::StatusOr<std::shared_ptr<const Model>> Trial::Load(Way way) {
  std::shared_ptr<const Model>& model = models_[way];
  if (model == nullptr) {
    const bool optimize = way != Way::kCpuUnoptimized && way != Way::kSimUnoptimized;
    LARDER_ASSIGN_OR_RETURN(
        model, RuntimeFor(way).Load(path_, {.optimize = optimize, .fallback = fallback_}));
    RuntimeFor(way).Unload(path_);
    if (supplied_.empty()) return model;
    std::map<std::string, int> ranks;
    for (const TensorSpec& input : model->signature().optional_inputs) {
      if (std::ranges::count(supplied_, input.name) > 0)
        ranks[input.name] = static_cast<int>(input.axes.size());
    }
    LARDER_ASSIGN_OR_RETURN(model, std::exchange(model, nullptr)->WithInputs(ranks));
  }
  return model;
}

absl::Status Trial::LoadInOnnxRuntime() {
  if (reference_ == nullptr) {
    LARDER_ASSIGN_OR_RETURN(reference_, OnnxRuntimeSession::Create(path_, 1, supplied_));
  }
  return absl::OkStatus();
}

std::vector<std::string> Trial::Actions(Way way, bool places) {
  const absl::StatusOr<std::shared_ptr<const Model>> model = Load(way);
  if (!model.ok()) return {model.status().ToString()};
  const std::string program = (*model)->DescribeProgram();
  std::vector<std::string> actions;
  for (std::string_view line : absl::StrSplit(program.substr(program.find("\nrun")), '\n')) {
    line = absl::StripLeadingAsciiWhitespace(line);
    const size_t equals = line.find(" = ");
    if (equals == std::string_view::npos) continue;
    const std::string_view call = line.substr(equals + 3);
    actions.push_back(absl::StrCat(places ? line.substr(0, line.find(' ') + 1) : "",
                                   call.substr(0, call.find('('))));
  }
  return actions;
}

absl::StatusOr<Tensors> Trial::MakeInputs(const AxisLengths& lengths) {
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<const Model> model, Load());
  Tensors inputs;
  for (const TensorSpec& spec : model->signature().inputs) {
    Shape shape;
    for (const AxisSpec& axis : spec.axes) {
      const auto own = lengths.find(absl::StrCat(spec.name, "[", shape.size(), "]"));
      shape.push_back(own != lengths.end()    ? own->second
                      : axis.size.has_value() ? *axis.size
                                              : lengths.at(axis.name));
    }
    inputs.push_back(Seeded(spec.type, shape, inputs.size()));
  }
  return inputs;
}

absl::StatusOr<Tensors> Trial::Run(const Tensors& inputs, Way way) {
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<const Model> model, Load(way));
  return model->Run(inputs);
}

absl::Status Trial::Compare(const Tensors& inputs, Reference reference) {
  const bool is_own = reference == Reference::kUnoptimized;
  if (!is_own) LARDER_RETURN_IF_ERROR(LoadInOnnxRuntime());
  LARDER_ASSIGN_OR_RETURN(const Tensors expected,
                          is_own ? Run(inputs, Way::kCpuUnoptimized) : reference_->Run(inputs));
  for (const Way way : kWays) {
    const absl::StatusOr<Tensors> actual = Run(inputs, way);
    LARDER_RETURN_IF_ERROR(
        Annotate(actual.ok() ? CheckWithinTolerance(*actual, expected) : actual.status(),
                 kWayNames[static_cast<size_t>(way)]));
  }
  return absl::OkStatus();
}

absl::Status Trial::CompareAt(const AxisLengths& lengths, Reference reference) {
  LARDER_ASSIGN_OR_RETURN(const Tensors inputs, MakeInputs(lengths));
  std::string place = "at";
  for (const auto& [name, length] : lengths) absl::StrAppend(&place, " ", name, "=", length);
  return Annotate(Compare(inputs, reference), place);
}

absl::Status Trial::CompareWithParts(const Tensors& inputs, const std::vector<int64_t>& cuts,
                                     Way way) {
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<const Model> model, Load(way));
  LARDER_ASSIGN_OR_RETURN(const Tensors whole, model->Run(inputs));
  const int64_t rows = RowsOf(model->signature(), inputs);
  for (size_t i = 0; i <= cuts.size(); ++i) {
    const int64_t begin = i == 0 ? 0 : cuts[i - 1];
    const int64_t end = i == cuts.size() ? rows : cuts[i];
    if (begin == end) continue;
    Tensors expected;
    for (const Tensor& output : whole) {
      if (output.shape().empty() || output.shape()[0] != rows)
        return absl::InternalError("an output has other rows than the inputs");
      expected.push_back(output.Rows(begin, end));
    }
    const absl::StatusOr<Tensors> alone =
        model->Run(PartOf(model->signature(), inputs, begin, end));
    const absl::Status verdict =
        alone.ok() ? CheckWithinTolerance(*alone, expected) : alone.status();
    if (!verdict.ok())
      return absl::InternalError(absl::StrCat("from row ", begin, ": ", verdict.message()));
  }
  return absl::OkStatus();
}

}  // namespace larder
