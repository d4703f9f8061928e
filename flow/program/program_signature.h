// Derives from a verified program what callers see of it: the signature of its inputs and outputs,
// and the sizes of its tables.

#ifndef LARDER_FLOW_PROGRAM_PROGRAM_SIGNATURE_H_
#define LARDER_FLOW_PROGRAM_PROGRAM_SIGNATURE_H_

#include <cstdint>
#include <string>

#include "flow/program/program.pb.h"
#include "flow/signature.h"

namespace larder::program {

// Formats the program's size number `index` as a formula, such as "batch*3".
std::string Formula(const Program& program, uint32_t index);

TensorSpec SpecOf(const Program& program, const Buffer& buffer);

Signature SignatureOf(const Program& program);

int64_t BytesOf(const Table& table);

// The node that reads all of the table, which must then stay resident. Empty if there is none.
inline const std::string& WholeReaderOf(const Table& table) {
  return table.read_whole_by().empty() ? table.multiplied_by() : table.read_whole_by();
}

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_PROGRAM_SIGNATURE_H_
