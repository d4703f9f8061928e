// Small valid programs for tests, in the notation of program_text.h. Together they use every
// instruction and kernel. They put work on the device even when the device is the host, so the same
// text serves every backend.

#ifndef LARDER_FLOW_PROGRAM_TESTING_EXAMPLES_H_
#define LARDER_FLOW_PROGRAM_TESTING_EXAMPLES_H_

#include <array>
#include <string_view>

namespace larder::program {

// y = relu(x * w - b)
inline constexpr std::string_view kLayerProgram = R"(
  sizes { kind: SYMBOL name: "n" }
  buffers { kind: INPUT name: "x" type: $float32 shape: [$n, 3] }
  buffers { kind: OUTPUT name: "y" type: $float32 shape: [$n, 2] }
  buffers { kind: WEIGHT name: "w" type: $float32 shape: [3, 2] }
  buffers { kind: WEIGHT name: "b" type: $float32 shape: 2 }
  buffers { kind: CONSTANT name: "minus_b" type: $float32 shape: 2 }
  buffers { kind: CONSTANT name: "matrix" type: $float32 shape: [3, 2] on_device: true }
  buffers { kind: CONSTANT name: "bias" type: $float32 shape: 2 on_device: true }
  buffers { kind: SCRATCH name: "in" type: $float32 shape: [$n, 3] on_device: true }
  buffers { kind: SCRATCH name: "out" type: $float32 shape: [$n, 2] on_device: true }
  init { launch {
    kernel { input_types: $float32 steps { op: $Neg type: $float32 operands: 0 } }
    inputs @b output @minus_b } }
  init { transfer { from @minus_b to @bias } }
  init { transfer { from @w to @matrix } }
  run { transfer { from @x to @in } }
  run { origin: "the layer" launch {
    kernel { kind: DENSE has_bias: true relu: true }
    constants @matrix constants @bias inputs @in output @out } }
  run { transfer { from @out to @y } })";

// y[i] = the weighted sum of the rows in bag i
inline constexpr std::string_view kBagsProgram = R"(
  sizes { kind: SYMBOL name: "n" }
  sizes { kind: SYMBOL name: "m" }
  buffers { kind: INPUT name: "ids" type: $int64 shape: $m }
  buffers { kind: INPUT name: "starts" type: $int64 shape: $n }
  buffers { kind: INPUT name: "factors" type: $float32 shape: $m }
  buffers { kind: OUTPUT name: "y" type: $float32 shape: [$n, 2] }
  buffers { kind: SCRATCH name: "pooled" type: $float32 shape: [$n, 2] on_device: true }
  tables { name: "items" type: $float32 rows: 5 width: 2 }
  bags { offsets: 1 values: 0 }
  run { lookups { lookups {
    ids @ids offsets @starts weights @factors pooling: 0 output @pooled
    bags_per_row: 1 row_count: $n offsets_name: "starts" } } }
  run { transfer { from @pooled to @y } })";

// y[i] = users[pairs[i, 0] + 1] beside items[pairs[i, 1] + 1]
inline constexpr std::string_view kPairsProgram = R"(
  sizes { kind: SYMBOL name: "n" }
  buffers { kind: INPUT name: "pairs" type: $int32 shape: [$n, 2] }
  buffers { kind: OUTPUT name: "y" type: $float32 shape: [$n, 4] }
  buffers { kind: SCRATCH name: "ids" type: $int32 shape: [$n, 2] }
  buffers { kind: SCRATCH name: "rows" type: $float32 shape: [$n, 4] on_device: true }
  tables { name: "users" type: $float32 rows: 3 width: 2 }
  tables { name: "items" type: $float32 rows: 5 width: 2 }
  run { launch {
    kernel { input_types: $int32
             steps { op: $Constant type: $int32 integer: 1 }
             steps { op: $Add type: $int32 operands: [0, 1] } }
    inputs @pairs output @ids } }
  run { lookups {
    lookups { table: 0 ids { buffer: $ids shape: $n strides: 2 }
              output { buffer: $rows shape: [$n, 2] strides: [4, 1] } }
    lookups { table: 1 ids { buffer: $ids offset: 1 shape: $n strides: 2 }
              output { buffer: $rows offset: 2 shape: [$n, 2] strides: [4, 1] }
              bags_per_row: 1 row_count: $n } } }
  run { transfer { from @rows to @y } })";

// Two stages, the second of whose ids come from the device: y[i] = items[max(ids[i, :]) - 1]
inline constexpr std::string_view kTwoStageProgram = R"(
  sizes { kind: SYMBOL name: "n" }
  sizes { kind: MULTIPLY name: "count" left: $n right: 2 }
  buffers { kind: INPUT name: "ids" type: $int64 shape: [$n, 2] }
  buffers { kind: OUTPUT name: "y" type: $float32 shape: [$n, 2] }
  buffers { kind: SCRATCH name: "first" type: $float32 shape: [$n, 2] on_device: true }
  buffers { kind: SCRATCH name: "found" type: $int64 shape: $n on_device: true }
  buffers { kind: SCRATCH name: "next" type: $int64 shape: $n }
  buffers { kind: SCRATCH name: "second" type: $float32 shape: [$n, 2] on_device: true }
  tables { name: "items" type: $float32 rows: 5 width: 2 }
  run { lookups { lookups {
    ids { buffer: $ids shape: $count strides: 1 } pooling: 2 output @first } } }
  run { launch {
    kernel { input_types: $float32
             steps { op: $Cast type: $int64 operands: 0 }
             steps { op: $Constant type: $int64 integer: 10 }
             steps { op: $Div type: $int64 operands: [1, 2] }
             steps { op: $Constant type: $int64 integer: 1 }
             steps { op: $Sub type: $int64 operands: [3, 4] } }
    inputs { buffer: $first offset: 1 shape: $n strides: 2 } output @found } }
  run { transfer { from @found to @next } }
  run { lookups { lookups { ids @next output @second } } }
  run { transfer { from @second to @y } })";

// Each remaining kernel once, on the host.
inline constexpr std::string_view kKernelsProgram = R"(
  sizes { kind: SYMBOL name: "n" }
  buffers { kind: INPUT name: "x" type: $float32 shape: [$n, 2] }
  buffers { kind: INPUT name: "columns" type: $int64 shape: [$n, 1] }
  buffers { kind: OUTPUT name: "gram" type: $float32 shape: [$n, $n] }
  buffers { kind: OUTPUT name: "sums" type: $float32 shape: [$n, 1] }
  buffers { kind: OUTPUT name: "shares" type: $float32 shape: [$n, 2, 1] }
  buffers { kind: OUTPUT name: "standard" type: $float32 shape: [$n, 2] }
  buffers { kind: OUTPUT name: "picked" type: $float32 shape: [$n, 1] }
  run { launch { kernel { kind: MATMUL type: $float32 }
    inputs @x inputs { buffer: $x shape: [2, $n] strides: [1, 2] } output @gram } }
  run { launch { kernel { kind: REDUCE type: $float32 reduce_op: $ReduceSum }
    inputs { buffer: $x shape: [$n, 2, 1] strides: [2, 1, 1] } output @sums } }
  run { launch { kernel { kind: SOFTMAX }
    inputs { buffer: $x shape: [$n, 2, 1] strides: [2, 1, 1] } output @shares } }
  run { launch { kernel { kind: NORMALIZE centered: true epsilon: 1e-9 } inputs @x output @standard } }
  run { origin: "the pick" launch { kernel { kind: GATHER type: $float32 axis: 1 }
    inputs @x inputs @columns output @picked } })";

// Arithmetic on the lengths of two inputs, of which `b` must not be the shorter.
inline constexpr std::string_view kSizesProgram = R"(
  sizes { kind: SYMBOL name: "n" }
  sizes { kind: SYMBOL name: "m" }
  sizes { name: "negative" value: -7 }
  sizes { kind: ADD name: "sum" left: $n right: $m }
  sizes { kind: MULTIPLY name: "product" left: $n right: $m }
  sizes { kind: FLOOR_DIVIDE name: "quotient" left: $negative right: $n }
  sizes { kind: MIN name: "least" left: $n right: $m }
  sizes { kind: EQUAL name: "same" left: $n right: $m }
  requirements { left: $least right: $n complaint: "b is shorter" }
  buffers { kind: INPUT name: "a" type: $float32 shape: $n }
  buffers { kind: INPUT name: "b" type: $float32 shape: $m }
  buffers { kind: OUTPUT name: "y" type: $int64 shape: 5 }
  run { write_sizes { values: [$sum, $product, $quotient, $least, $same] output @y } })";

inline constexpr std::array kExamplePrograms = {kLayerProgram,    kBagsProgram,    kPairsProgram,
                                                kTwoStageProgram, kKernelsProgram, kSizesProgram};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_TESTING_EXAMPLES_H_
