// The plain C interface through which the scheduler loads and runs models. A plug-in is a shared
// library that exports LarderGetLoader. See docs/reference/plugins.md, and example.c for a complete
// plug-in.
//
// Order of calls. The scheduler calls `initialize` once for each device. For each model, it then
// calls `create`, `load`, `push` and `pop` any number of times, `unload` and `destroy`. It calls
// `finalize` last, once all the device's handles are destroyed. A call that fails is not undone:
// after a failed `load`, the scheduler calls `destroy` but not `unload`.
//
// Threads. Calls other than `push` and `pop` never overlap each other, but they may come from any
// thread, and while other models run. A model's `push` may overlap its `pop`, but a model never
// gets two pushes or two pops at once.
//
// Struct sizes. Each struct starts with `struct_size`, its size in the code that filled it in. A
// later revision of this header only adds fields at the end, and zero in a new field keeps the
// earlier behaviour. Do not read or write a field that lies past `struct_size`. In an array of
// structs, `struct_size` is also the distance from one element to the next. No struct ends in
// padding, so adding a field always makes a struct larger.
//
// Memory. The arguments of a call, other than tensors, are valid only until the call returns.
//
// Tensors. Tensors are read-only, contiguous and row-major, and lie in host memory, which may be
// pinned. The receiver of a tensor owns it, and calls its deleter once, on any thread. An output's
// deleter may be called after `finalize`, and the library stays open until then.

#ifndef LARDER_FLOW_SCHED_PLUGIN_LOADER_API_H_
#define LARDER_FLOW_SCHED_PLUGIN_LOADER_API_H_

#include <stddef.h>
#include <stdint.h>

#include "dlpack/dlpack.h"

#ifdef __cplusplus
extern "C" {
#endif

// Changes only if the rules above cannot express a change.
#define LARDER_LOADER_VERSION 1

// gRPC's status codes, of which these are the usual ones.
typedef int32_t LarderCode;
#define LARDER_OK 0
// These three codes blame the request or, in a load, the model. Any other error code marks the
// replica as unhealthy.
#define LARDER_INVALID_ARGUMENT 3
#define LARDER_NOT_FOUND 5
#define LARDER_OUT_OF_RANGE 11

#define LARDER_RESOURCE_EXHAUSTED 8
#define LARDER_INTERNAL 13
#define LARDER_UNAVAILABLE 14

// Filled in by a call that fails.
typedef struct LarderError {
  size_t struct_size;
  int64_t row;  // The request's row that is to blame. It starts as -1, for none.
  char message[4096];
} LarderError;

// DLPack has no strings, so they cross as elements of this type, whose DLDataType is
// {kDLOpaqueHandle, 128, 1}. The bytes live as long as the tensor.
typedef struct LarderString {
  const char* data;
  uint64_t size;
} LarderString;

typedef struct LarderTensorSpec {
  size_t struct_size;
  const char* name;
  DLDataType type;
  int32_t rank;                   // At most 8.
  const int64_t* sizes;           // -1 for a size that varies.
  const char* const* axis_names;  // May be null, and so may each. Equal names mean equal sizes.
  // For an int64 input: whether its values are only keys, so that uint64 ones may be given in their
  // place, bit for bit.
  int64_t holds_keys;
  // The remaining fields describe inputs only. `any_rank` says whether the input accepts any rank,
  // in which case the axes are only an example.
  int64_t any_rank;
  // The axis that counts the rows, or -1 for an input that all rows share.
  int64_t row_axis;
  // For a floating-point input, whether each position along its last axis holds ids, which must not
  // be rounded on their way in. One entry stands for all positions.
  const uint8_t* holds_ids;
  size_t holds_ids_count;
} LarderTensorSpec;

// Two inputs, given by position, that hold a bag for each row. Row r's bag starts at offsets[r] in
// the values.
typedef struct LarderBag {
  size_t struct_size;
  int32_t offsets;
  int32_t values;
  int64_t has_end;        // Whether one more offset marks the end of the last bag.
  int64_t holds_lengths;  // Whether the input has each bag's length in place of its offset.
  // If the input is a matrix for several bags, this bag's position on the axis without the rows.
  int64_t line;
} LarderBag;

typedef struct LarderSignature {
  size_t struct_size;
  const LarderTensorSpec* inputs;
  size_t input_count;
  const LarderTensorSpec* outputs;
  size_t output_count;
  const LarderBag* bags;
  size_t bag_count;
  // A promise that each row's outputs depend on that row's inputs alone, and that the outputs'
  // first axes count the rows. Only then are requests merged.
  int64_t independent_rows;
  // The same promise for inputs that cannot be merged, such as those with a fixed number of rows. A
  // file is then still split into batches.
  int64_t splittable_rows;
  // Whether a batch of one row is an exception to both promises.
  int64_t squeezes_one_row;
} LarderSignature;

typedef struct LarderQueueInfo {
  size_t struct_size;
  const char* name;    // Empty for an output that is left unconnected.
  const char* device;  // The device of the queue's reader, or the first if it has several.
  int64_t capacity;
} LarderQueueInfo;

typedef struct LarderOption {
  size_t struct_size;
  const char* key;
  const char* value;
} LarderOption;

// The queues and settings here are for information: the scheduler itself moves messages and applies
// the settings. A plug-in may use them to size its memory.
typedef struct LarderLoadRequest {
  size_t struct_size;
  uint64_t model_id;  // No other load in the process has the same.
  const char* model;
  const char* device;
  const LarderOption* options;
  size_t option_count;

  const LarderQueueInfo* input_queues;
  size_t input_queue_count;
  const LarderQueueInfo* output_queues;
  size_t output_queue_count;
  const LarderQueueInfo* status_queue;  // Null if the replicas send no reports.
  int32_t follows_head;                 // Whether an input comes straight from the caller.
  int32_t dynamic_scheduling;

  int64_t max_groups;
  int64_t group_timeout_us;
  int32_t drops_groups;
  int64_t max_batch_rows;  // A single request may have more.
  int64_t max_batch_delay_us;
} LarderLoadRequest;

// A number that a model reports of one run, such as the version of the data that it read. Every
// caller whose request was in that run gets it.
typedef struct LarderNote {
  size_t struct_size;
  const char* name;  // Not empty, and unique among the run's notes.
  int64_t value;
} LarderNote;

typedef struct LarderMessage {
  size_t struct_size;
  uint64_t transaction;  // A merged batch has its first request's transaction and label.
  uint64_t label;
  DLManagedTensorVersioned** tensors;  // In the signature's order.
  size_t tensor_count;
  // Pop may set the notes. They must stay valid until the model's next pop, or its unload.
  const LarderNote* notes;
  size_t note_count;
  // In a push, unless it is null: returns nonzero once nobody waits for the answer, so that a long
  // run may end early with any error. Pass it `abandon_context`, on any thread, until the request's
  // pop returns.
  int32_t (*is_abandoned)(const void* context);
  const void* abandon_context;
} LarderMessage;

typedef struct LarderRequestQueue {
  size_t struct_size;
  int32_t physical_device;
  // How many requests may have been pushed and not yet popped. With 2 or more, the plug-in can
  // prepare a request while the previous request runs.
  int32_t capacity;
  // Takes ownership of the tensors, even if it fails. The tensors have the signature's types, ranks
  // and fixed sizes.
  LarderCode (*push)(void* handle, const LarderMessage* request, LarderError* error);
} LarderRequestQueue;

typedef struct LarderResponseQueue {
  size_t struct_size;
  int32_t physical_device;
  // Called once for each push that succeeded. Waits for the oldest request, or runs that request on
  // this thread, and sets the response's transaction and its tensors, which start as null. An error
  // becomes that request's answer. Pop must return, whatever happens to the device.
  LarderCode (*pop)(void* handle, LarderMessage* response, LarderError* error);
} LarderResponseQueue;

// Filled in by load. The structs that it points to must stay valid until unload.
typedef struct LarderLoadedModel {
  size_t struct_size;
  const LarderSignature* signature;
  const LarderRequestQueue* requests;
  const LarderResponseQueue* responses;
} LarderLoadedModel;

typedef struct LarderLoader {
  size_t struct_size;
  uint32_t version;  // LARDER_LOADER_VERSION.
  void* context;     // Passed to initialize.

  // `name` is the stage's device, or empty for the plug-in's default.
  LarderCode (*initialize)(void* context, const char* name, void** device, LarderError* error);
  LarderCode (*create)(void* device, void** handle, LarderError* error);
  LarderCode (*load)(void* handle, const LarderLoadRequest* request, LarderLoadedModel* model,
                     LarderError* error);
  void (*unload)(void* handle);
  void (*destroy)(void* handle);
  void (*finalize)(void* device);
} LarderLoader;

// The result lasts as long as the library is open.
__attribute__((visibility("default"))) const LarderLoader* LarderGetLoader(void);

#ifdef __cplusplus
}
#endif

#endif  // LARDER_FLOW_SCHED_PLUGIN_LOADER_API_H_
