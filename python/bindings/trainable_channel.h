// The class `larder._core.trainable.Channel`, through which sharded tables reach the other workers.
// Call everything here with the GIL held.

#ifndef LARDER_PYTHON_BINDINGS_TRAINABLE_CHANNEL_H_
#define LARDER_PYTHON_BINDINGS_TRAINABLE_CHANNEL_H_

#include "ps/sharded/channel.h"
#include "python/bindings/process_local.h"

namespace larder::python {

using ChannelHandle = ProcessLocal<ps::Channel>;

void DefineChannel(nb::module_ trainable);

// Throws in a signal handler, since the call that runs the handler may hold the tables' locks.
void RefuseSignalHandler();

}  // namespace larder::python

#endif  // LARDER_PYTHON_BINDINGS_TRAINABLE_CHANNEL_H_
