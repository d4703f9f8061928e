// Fuzzes the verifier and the executor. Every program that the verifier accepts must be safe to
// describe, load and run, and must end with an answer or an error.
//
// Each fuzz input is tried as a serialised program. Few mutated programs are valid, so the input
// also seeds a few random changes to the numbers in one of the example programs.

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "base/testing/fuzz.h"
#include "device/cpu/backend.h"
#include "device/sim/backend.h"
#include "flow/program/describe.h"
#include "flow/program/operands.h"
#include "flow/program/program_signature.h"
#include "flow/program/sizes.h"
#include "flow/program/testing/examples.h"
#include "flow/program/testing/program_text.h"
#include "flow/program/testing/test_machine.h"
#include "flow/program/verify.h"

namespace larder::program {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr int64_t kMostElements = 1 << 16;
constexpr size_t kMostChanges = 3;

const std::vector<Program>& Examples() {
  static const std::vector<Program> examples = [] {
    std::vector<Program> programs;
    for (const std::string_view text : kExamplePrograms) programs.push_back(ParseProgram(text));
    return programs;
  }();
  return examples;
}

// An integer, bool or enum of a program, or one in a list.
struct Number {
  void Set(uint8_t choice) const {
    constexpr std::array<int64_t, 8> kExtremes = {-1,
                                                  -2,
                                                  65,
                                                  1000,
                                                  int64_t{1} << 32,
                                                  int64_t{1} << 62,
                                                  std::numeric_limits<int64_t>::max(),
                                                  std::numeric_limits<int64_t>::min()};
    const int64_t value = choice < 192 ? choice % 16 : kExtremes[choice % kExtremes.size()];
    const auto narrow = static_cast<int32_t>(value);
    const google::protobuf::Reflection& fields = *message->GetReflection();
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT64:
        return fields.SetInt64(message, field, value);
      case FieldDescriptor::CPPTYPE_BOOL:
        return fields.SetBool(message, field, value % 2 != 0);
      case FieldDescriptor::CPPTYPE_ENUM:
        return fields.SetEnumValue(message, field, narrow % 8);
      case FieldDescriptor::CPPTYPE_INT32:
        return field->is_repeated() ? fields.SetRepeatedInt32(message, field, index, narrow)
                                    : fields.SetInt32(message, field, narrow);
      case FieldDescriptor::CPPTYPE_UINT32:
        return field->is_repeated() ? fields.SetRepeatedUInt32(message, field, index, narrow)
                                    : fields.SetUInt32(message, field, narrow);
      default:
        return;
    }
  }

  Message* message;
  const FieldDescriptor* field;
  int index;
};

void CollectNumbers(Message& message, std::vector<Number>& numbers) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  for (int f = 0; f < message.GetDescriptor()->field_count(); ++f) {
    const FieldDescriptor* field = message.GetDescriptor()->field(f);
    const int count = field->is_repeated() ? fields.FieldSize(message, field) : 1;
    for (int i = 0; i < count; ++i) {
      if (field->message_type() == nullptr) {
        if (field->cpp_type() != FieldDescriptor::CPPTYPE_STRING)
          numbers.push_back({&message, field, i});
      } else if (field->is_repeated()) {
        CollectNumbers(*fields.MutableRepeatedMessage(&message, field, i), numbers);
      } else if (fields.HasField(message, field)) {
        CollectNumbers(*fields.MutableMessage(&message, field), numbers);
      }
    }
  }
}

// Every byte of the input bears on every change, so that any mutation gives a new program.
Program ChangedExample(std::string_view bytes) {
  std::seed_seq seed(bytes.begin(), bytes.end());
  std::mt19937 random(seed);
  Program program = Examples()[random() % Examples().size()];
  std::vector<Number> numbers;
  CollectNumbers(program, numbers);
  for (size_t changes = 1 + random() % kMostChanges; changes > 0; --changes) {
    const Number& number = numbers[random() % numbers.size()];
    number.Set(static_cast<uint8_t>(random()));
  }
  return program;
}

// Whether a shape is possible but would take long to fill or to read.
bool IsLarge(const Shape& shape) {
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(std::max<int64_t>(size, 1));
  return count > kMostElements && count <= 0x1p63;
}

// A valid program may take any amount of time and memory.
bool IsCostly(const Program& program, const std::vector<int64_t>& sizes) {
  bool costly = false;
  const auto note = [&](const auto& shape) {
    Shape values;
    for (const uint32_t size : shape) values.push_back(sizes[size]);
    costly |= IsLarge(values);
  };
  for (const Buffer& buffer : program.buffers()) note(buffer.shape());
  for (const auto* section : {&program.init(), &program.run()}) {
    for (const Instruction& instruction : *section) {
      ForEachOperand(instruction, [&](const View& view, Access) { note(view.shape()); });
    }
  }
  for (const Table& table : program.tables()) costly |= IsLarge({table.rows(), table.width()});
  return costly;
}

// Integers are 0, 0, 1, 1, 1..., which suit as ids, offsets and columns. All else is zero.
std::vector<Tensor> InputsFor(const Program& program, const std::vector<int64_t>& sizes) {
  std::vector<Tensor> inputs;
  for (const Buffer& buffer : program.buffers()) {
    if (buffer.kind() != Buffer::INPUT) continue;
    Shape shape;
    for (const uint32_t size : buffer.shape()) shape.push_back(sizes[size]);
    Tensor& input = inputs.emplace_back(
        Tensor::Allocate(static_cast<DType>(buffer.type()), shape).value_or(Tensor()));
    std::fill_n(static_cast<char*>(input.data()), input.byte_size(), 0);
    if (input.type() != DType::kInt64) continue;
    for (int64_t i = 2; i < input.element_count(); ++i) input.values<int64_t>()[i] = 1;
  }
  return inputs;
}

void Try(const Program& program) {
  if (!Verify(program).ok()) return;
  CHECK(!Describe(program, "device").empty());
  std::vector<std::vector<Tensor>> batches;
  for (const int64_t rows : {3, 0, 1}) {
    std::vector<int64_t> sizes(program.sizes_size(), rows);
    EvaluateSizes(program, absl::MakeSpan(sizes));
    if (IsCostly(program, sizes)) return;
    batches.push_back(InputsFor(program, sizes));
  }
  for (const Backend& backend : {CpuBackend(), SimBackend()}) {
    TestMachine machine(backend);
    if (!machine.Load(program).ok()) continue;
    for (const std::vector<Tensor>& inputs : batches) {
      machine.executable().Prefetch(inputs);
      const absl::StatusOr<std::vector<Tensor>> outputs = machine.executable().Run(inputs);
      CHECK(!outputs.ok() || outputs->size() == SignatureOf(program).outputs.size());
      CHECK_EQ(machine.rows().holding(), 0);
    }
  }
}

}  // namespace
}  // namespace larder::program

std::vector<std::string> larder::FuzzSeeds() {
  std::vector<std::string> seeds;
  for (const program::Program& example : program::Examples()) {
    seeds.push_back(example.SerializeAsString());
  }
  return seeds;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (larder::program::Program program; program.ParseFromString(bytes))
    larder::program::Try(program);
  larder::program::Try(larder::program::ChangedExample(bytes));
  return 0;
}
