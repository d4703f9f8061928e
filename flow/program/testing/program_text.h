// Parses programs that tests write in protobuf's text format. A Program refers to its sizes and
// buffers by index, so this notation adds three shortcuts:
//
// - The sizes at indices 0 to 8 are predefined as the constants 0 to 8. The sizes that the text
//   defines come after them.
// - `$name` stands for the index of the size or buffer with that name. It can also stand for the
//   enum value of a type ($float32), an elementwise operation ($Add) or a reduction ($ReduceSum).
// - `@name` stands for a view of the whole buffer with that name.

#ifndef LARDER_FLOW_PROGRAM_TESTING_PROGRAM_TEXT_H_
#define LARDER_FLOW_PROGRAM_TESTING_PROGRAM_TEXT_H_

#include <string_view>

#include "flow/program/program.pb.h"

namespace larder::program {

// Does not verify. Bad syntax or an unknown name aborts the test.
Program ParseProgram(std::string_view text);

// Parses `text` with its one `from` replaced by `to`.
Program ParseEdited(std::string_view text, std::string_view from, std::string_view to);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_TESTING_PROGRAM_TEXT_H_
