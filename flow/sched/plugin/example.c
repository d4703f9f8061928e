// A whole loader plug-in: logistic regression, on a "device" that is the calling thread. A model is
// a text file with a bias and then one weight for each feature.

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "flow/sched/plugin/loader_api.h"

#define MAX_FEATURES 1024
#define CAPACITY 2

typedef struct Request {
  uint64_t transaction;
  DLManagedTensorVersioned* features;
} Request;

typedef struct Model {
  float bias;
  float weights[MAX_FEATURES];
  int64_t input_sizes[2];
  LarderTensorSpec input;
  LarderSignature signature;

  // A push and a pop may overlap.
  pthread_mutex_t mutex;
  Request waiting[CAPACITY];
  uint64_t pushed;
  uint64_t popped;
} Model;

// One allocation holds an output and all that it points to.
typedef struct Scores {
  DLManagedTensorVersioned managed;
  int64_t rows;
  int64_t stride;
  float values[];
} Scores;

static LarderCode Fail(LarderCode code, const char* subject, const char* cause,
                       LarderError* error) {
  snprintf(error->message, sizeof(error->message), "%s: %s", subject, cause);
  return code;
}

static void DeleteScores(DLManagedTensorVersioned* self) { free(self->manager_ctx); }

static Scores* Score(const Model* model, const DLTensor* features) {
  const int64_t rows = features->shape[0];
  const int64_t width = features->shape[1];
  Scores* scores = malloc(sizeof(Scores) + (size_t)rows * sizeof(float));
  if (scores == NULL) return NULL;
  scores->rows = rows;
  scores->stride = 1;
  scores->managed =
      (DLManagedTensorVersioned){.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                                 .manager_ctx = scores,
                                 .deleter = DeleteScores,
                                 .dl_tensor = {.data = scores->values,
                                               .device = {kDLCPU, 0},
                                               .ndim = 1,
                                               .dtype = {kDLFloat, 32, 1},
                                               .shape = &scores->rows,
                                               .strides = &scores->stride}};
  const float* next = (const float*)((const char*)features->data + features->byte_offset);
  for (int64_t row = 0; row < rows; ++row) {
    float sum = model->bias;
    for (int64_t i = 0; i < width; ++i) sum += model->weights[i] * *next++;
    scores->values[row] = 1 / (1 + expf(-sum));
  }
  return scores;
}

// A real device would start copying the inputs here.
static LarderCode Push(void* handle, const LarderMessage* request, LarderError* error) {
  (void)error;
  Model* model = handle;
  pthread_mutex_lock(&model->mutex);
  model->waiting[model->pushed++ % CAPACITY] = (Request){request->transaction, request->tensors[0]};
  pthread_mutex_unlock(&model->mutex);
  return LARDER_OK;
}

static LarderCode Pop(void* handle, LarderMessage* response, LarderError* error) {
  Model* model = handle;
  pthread_mutex_lock(&model->mutex);
  const Request request = model->waiting[model->popped++ % CAPACITY];
  pthread_mutex_unlock(&model->mutex);

  Scores* scores = Score(model, &request.features->dl_tensor);
  request.features->deleter(request.features);
  if (scores == NULL) return Fail(LARDER_RESOURCE_EXHAUSTED, "score", "out of memory", error);
  response->transaction = request.transaction;
  response->tensors[0] = &scores->managed;
  return LARDER_OK;
}

static LarderCode Initialize(void* context, const char* name, void** device, LarderError* error) {
  (void)context;
  if (name[0] != '\0' && strcmp(name, "cpu") != 0)
    return Fail(LARDER_NOT_FOUND, name, "no such device", error);
  *device = NULL;  // It has no state.
  return LARDER_OK;
}

static LarderCode Create(void* device, void** handle, LarderError* error) {
  (void)device;
  Model* model = calloc(1, sizeof(Model));
  if (model == NULL) return Fail(LARDER_RESOURCE_EXHAUSTED, "model", "out of memory", error);
  pthread_mutex_init(&model->mutex, NULL);
  *handle = model;
  return LARDER_OK;
}

// Returns the number of weights, or 0 if the file is not a model.
static int64_t ReadWeights(FILE* file, Model* model) {
  int64_t count = 0;
  if (fscanf(file, "%f", &model->bias) != 1) return 0;
  while (count < MAX_FEATURES && fscanf(file, "%f", &model->weights[count]) == 1) ++count;
  char rest;
  return fscanf(file, " %c", &rest) == EOF ? count : 0;
}

static LarderCode Load(void* handle, const LarderLoadRequest* request, LarderLoadedModel* loaded,
                       LarderError* error) {
  static const int64_t output_sizes[] = {-1};
  static const char* const axis_names[] = {"rows", NULL};
  static const LarderTensorSpec output = {.struct_size = sizeof(output),
                                          .name = "score",
                                          .type = {kDLFloat, 32, 1},
                                          .rank = 1,
                                          .sizes = output_sizes,
                                          .axis_names = axis_names};
  static const LarderRequestQueue requests = {sizeof(requests), 0, CAPACITY, Push};
  static const LarderResponseQueue responses = {sizeof(responses), 0, Pop};

  Model* model = handle;
  FILE* file = fopen(request->model, "r");
  if (file == NULL) return Fail(LARDER_NOT_FOUND, request->model, "cannot open", error);
  const int64_t features = ReadWeights(file, model);
  fclose(file);
  if (features == 0)
    return Fail(LARDER_INVALID_ARGUMENT, request->model, "needs a bias and 1 to 1024 weights",
                error);

  model->input_sizes[0] = -1;
  model->input_sizes[1] = features;
  model->input = (LarderTensorSpec){.struct_size = sizeof(model->input),
                                    .name = "features",
                                    .type = {kDLFloat, 32, 1},
                                    .rank = 2,
                                    .sizes = model->input_sizes,
                                    .axis_names = axis_names};
  model->signature = (LarderSignature){.struct_size = sizeof(model->signature),
                                       .inputs = &model->input,
                                       .input_count = 1,
                                       .outputs = &output,
                                       .output_count = 1,
                                       .independent_rows = 1};
  loaded->signature = &model->signature;
  loaded->requests = &requests;
  loaded->responses = &responses;
  return LARDER_OK;
}

static void NothingToRelease(void* state) { (void)state; }

static void Destroy(void* handle) {
  Model* model = handle;
  pthread_mutex_destroy(&model->mutex);
  free(model);
}

const LarderLoader* LarderGetLoader(void) {
  static const LarderLoader loader = {.struct_size = sizeof(loader),
                                      .version = LARDER_LOADER_VERSION,
                                      .initialize = Initialize,
                                      .create = Create,
                                      .load = Load,
                                      .unload = NothingToRelease,
                                      .destroy = Destroy,
                                      .finalize = NothingToRelease};
  return &loader;
}
