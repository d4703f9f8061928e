// The settings of a folder of flat files (flat_tables.h). They are plain values.

#ifndef LARDER_PS_STORE_FLAT_FLAT_OPTIONS_H_
#define LARDER_PS_STORE_FLAT_FLAT_OPTIONS_H_

#include <cstddef>
#include <cstdint>

namespace larder::ps {

struct FlatOptions {
  enum class Mode : uint8_t {
    kRead,
    kWrite,
    kLoad,  // A bulk load of one table after another. Reads work, but are slow.
  };

  Mode mode = Mode::kRead;
  bool direct_io = false;
  // Over how many rows files a new folder spreads its tables, at most. The kernel lets only one
  // thread at a time append to a file.
  size_t groups = 1;
  // These two bound the memory of the indexes, whatever the size of the tables. The hash maps of
  // recent ids take up to 40 bytes for each id.
  int64_t recent_ids = 400'000;
  int64_t index_bytes = int64_t{mode == Mode::kRead ? 32 : 80} << 20;
  // How much garbage is never worth collecting.
  int64_t garbage_bytes = int64_t{64} << 20;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_FLAT_FLAT_OPTIONS_H_
