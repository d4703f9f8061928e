// Programs for tests, in protobuf's text format with names in place of most numbers:
//
//   sizes    0 to 8 are those constants; the text's own come after them.
//   $name    The position of the size or buffer of that name, or the number of a type ($float32),
//            a map's operation ($Add) or a reduction ($ReduceSum).
//   @name    A view of the whole buffer.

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
