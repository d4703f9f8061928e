// The flags that name a model's input, and say how its columns are read.

#ifndef LARDER_TOOLS_FLAGS_INPUT_FLAGS_H_
#define LARDER_TOOLS_FLAGS_INPUT_FLAGS_H_

#include "flow/io/batches/columns/column_options.h"
#include "flow/io/batches/open.h"

namespace larder {

Paths InputFromFlags();

ColumnFlags ColumnsFromFlags();

}  // namespace larder

#endif  // LARDER_TOOLS_FLAGS_INPUT_FLAGS_H_
