// What a verified program looks like from outside.

#ifndef LARDER_FLOW_PROGRAM_PROGRAM_SIGNATURE_H_
#define LARDER_FLOW_PROGRAM_PROGRAM_SIGNATURE_H_

#include <cstdint>
#include <string>

#include "flow/program/program.pb.h"
#include "flow/signature.h"

namespace larder::program {

// One of its sizes, as "batch*3".
std::string Formula(const Program& program, uint32_t index);

TensorSpec SpecOf(const Program& program, const Buffer& buffer);

Signature SignatureOf(const Program& program);

int64_t BytesOf(const Table& table);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_PROGRAM_SIGNATURE_H_
