// Encodes and decodes a head, the small file that says where a folder's tables and state are. A
// head is a list of little-endian 64-bit numbers:
//
//   the number, salt and least size of the rows file
//   the number and the CRC-32C of the state file, or two zeros if the state is empty
//   for each table: TableRoot's start, packed and numbered, and the number of its runs
//     for each run: the root's id and offset, and the number of ids
//   the CRC-32C of all of the above

#ifndef LARDER_PS_STORE_FLAT_HEAD_H_
#define LARDER_PS_STORE_FLAT_HEAD_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ps/store/flat/flat_table.h"

namespace larder::ps {

struct FlatHead {
  int64_t rows_file = 0;
  uint64_t salt = 0;
  int64_t rows_size = 0;
  int64_t state_file = 0;
  uint32_t state_checksum = 0;
  std::vector<TableRoot> tables;
};

std::string EncodeHead(FlatHead head);

// Nullopt for anything that EncodeHead did not write for this many tables.
std::optional<FlatHead> DecodeHead(std::string_view bytes, size_t tables);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_FLAT_HEAD_H_
