#include "flow/sched/plugin/loader.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/shared_library.h"
#include "base/status.h"
#include "flow/sched/plugin/convert.h"
#include "flow/sched/plugin/model_queues.h"

namespace larder::sched {
namespace {

LarderQueueInfo Export(const QueueOptions& queue) {
  return {sizeof(LarderQueueInfo), queue.name.c_str(), queue.device.c_str(), queue.capacity};
}

absl::Status CallLoad(const LarderLoader& functions, void* handle, uint64_t id,
                      const LoadRequest& request, LarderLoadedModel& model) {
  std::vector<LarderOption> options;
  for (const auto& [key, value] : request.options)
    options.push_back({sizeof(LarderOption), key.c_str(), value.c_str()});
  std::vector<LarderQueueInfo> inputs;
  for (const QueueOptions& queue : request.input_queues) inputs.push_back(Export(queue));
  std::vector<LarderQueueInfo> outputs;
  for (const QueueOptions& queue : request.output_queues) outputs.push_back(Export(queue));
  const LarderQueueInfo status = Export(request.status_queue);
  const StageSettings& settings = request.settings;
  const LarderLoadRequest exported = {
      .struct_size = sizeof(exported),
      .model_id = id,
      .model = request.model.c_str(),
      .device = request.device.c_str(),
      .options = options.data(),
      .option_count = options.size(),
      .input_queues = inputs.data(),
      .input_queue_count = inputs.size(),
      .output_queues = outputs.data(),
      .output_queue_count = outputs.size(),
      .status_queue = settings.scheduling == Scheduling::kUnreported ? nullptr : &status,
      .follows_head = request.follows_head,
      .dynamic_scheduling = settings.scheduling == Scheduling::kDynamic,
      .max_groups = settings.alignment.max_groups.value_or(0),
      .group_timeout_us = settings.alignment.timeout.count(),
      .drops_groups = settings.alignment.drop,
      .max_batch_rows = settings.batching.max_rows,
      .max_batch_delay_us = settings.batching.max_delay.count()};
  ErrorSlot error;
  return error.StatusFor(functions.load(handle, &exported, &model, error.get()));
}

absl::StatusOr<LarderLoader> CheckedCopy(const LarderLoader* given) {
  if (given != nullptr && given->version != LARDER_LOADER_VERSION) {
    return absl::FailedPreconditionError(absl::StrCat("the loader's interface is version ",
                                                      given->version, ", and this build's is ",
                                                      LARDER_LOADER_VERSION));
  }
  const auto functions = ReadStruct(given, &LarderLoader::finalize);
  if (!functions || !functions->initialize || !functions->create || !functions->load ||
      !functions->unload || !functions->destroy || !functions->finalize) {
    return absl::FailedPreconditionError("the loader lacks some of the interface's functions");
  }
  return *functions;
}

// Opening a library by any path gives the same global state, so all its paths must share one
// loader.
struct OpenLibraries {
  std::mutex mutex;
  std::condition_variable closed;
  std::map<void*, std::weak_ptr<Loader>> loaders;  // By dlopen's handle.
  std::map<std::string, FileVersion> builds;       // The file at each path when last opened.
};

OpenLibraries& Libraries() {
  static absl::NoDestructor<OpenLibraries> libraries;
  return *libraries;
}

// If a path is already open, dlopen returns the code in memory and does not look at the file, so a
// replaced file would be silently ignored.
absl::Status CheckIsNotReplaced(const std::string& path) {
  const absl::StatusOr<File> file = File::Open(path);
  if (!file.ok()) return absl::OkStatus();  // dlopen will search for it or report the error.
  void* const in_memory = dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (in_memory != nullptr) dlclose(in_memory);
  OpenLibraries& libraries = Libraries();
  const std::scoped_lock lock(libraries.mutex);
  FileVersion& opened = libraries.builds.try_emplace(path, file->version()).first->second;
  if (in_memory == nullptr) opened = file->version();
  if (opened == file->version()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      path, ": has changed, but its earlier build is still open; put the new one at a new path"));
}

}  // namespace

class Loader::Proxy final : public ModelProxy {
 public:
  Proxy(std::shared_ptr<Loader> loader, void* handle, uint64_t id, std::string device,
        const ModelQueues::Functions& queues, Signature signature)
      : loader_(std::move(loader)),
        handle_(handle),
        id_(id),
        device_(std::move(device)),
        signature_(std::move(signature)),
        queues_(handle, queues, signature_.outputs, loader_->owner_) {}

  ~Proxy() override { Unload(); }

  const Signature& signature() const override { return signature_; }
  uint64_t id() const override { return id_; }
  const std::string& device() const override { return device_; }
  int physical_device() const override { return queues_.requests().physical_device; }
  int capacity() const override { return queues_.requests().capacity; }
  Response Run(const Message& request, const std::function<bool()>& is_abandoned) override {
    return queues_.Run(request, is_abandoned);
  }

  void Unload() override {
    queues_.Close();  // This blocks, so it comes before the lock that other models need.
    const std::scoped_lock lock(loader_->mutex_);
    loader_->Unload(*this);
  }

 private:
  friend class Loader;

  const std::shared_ptr<Loader> loader_;
  void* const handle_;
  const uint64_t id_;
  const std::string device_;
  const Signature signature_;
  ModelQueues queues_;
};

absl::StatusOr<std::shared_ptr<Loader>> Loader::Open(const std::string& path) {
  LARDER_RETURN_IF_ERROR(CheckIsNotReplaced(path));
  SharedLibrary file("a loader", {path});
  auto* const entry = file.Find<decltype(LarderGetLoader)>("LarderGetLoader");
  const absl::Status found = file.status();
  std::shared_ptr<void> library = std::move(file).IntoOwner();
  if (!found.ok()) return absl::NotFoundError(found.message());
  void* const opened = library.get();
  const absl::StatusOr<LarderLoader> functions = CheckedCopy(entry());
  if (!functions.ok()) return Annotate(functions.status(), path);

  OpenLibraries& libraries = Libraries();
  std::unique_lock lock(libraries.mutex);
  while (libraries.loaders.contains(opened)) {
    if (std::shared_ptr<Loader> known = libraries.loaders[opened].lock()) return known;
    libraries.closed.wait(lock);  // The library's previous loader is still finalising its devices.
  }
  std::shared_ptr<Loader> loader(new Loader(*functions, std::move(library)),
                                 [&libraries, opened](Loader* last) {
                                   last->Finalize();
                                   {
                                     const std::scoped_lock closing(libraries.mutex);
                                     libraries.loaders.erase(opened);
                                   }
                                   libraries.closed.notify_all();
                                   delete last;
                                 });
  libraries.loaders[opened] = loader;
  return loader;
}

absl::StatusOr<std::shared_ptr<Loader>> Loader::FromFunctions(const LarderLoader* functions,
                                                              std::shared_ptr<void> owner) {
  LARDER_ASSIGN_OR_RETURN(const LarderLoader copy, CheckedCopy(functions));
  return std::shared_ptr<Loader>(new Loader(copy, std::move(owner)));
}

absl::StatusOr<std::unique_ptr<ModelProxy>> Loader::Load(const LoadRequest& request) {
  static std::atomic<uint64_t> last_id = 0;
  const uint64_t id = ++last_id;
  const std::scoped_lock lock(mutex_);
  LARDER_ASSIGN_OR_RETURN(void* const device, InitializedDevice(request.device));

  void* handle = nullptr;
  ErrorSlot error;
  LARDER_RETURN_IF_ERROR(error.StatusFor(functions_.create(device, &handle, error.get())));
  absl::Cleanup destroy = [&] { functions_.destroy(handle); };
  LarderLoadedModel model = {.struct_size = sizeof(model)};
  LARDER_RETURN_IF_ERROR(CallLoad(functions_, handle, id, request, model));
  absl::Cleanup unload = [&] { functions_.unload(handle); };
  LARDER_ASSIGN_OR_RETURN(Signature signature, ImportSignature(model.signature));
  LARDER_ASSIGN_OR_RETURN(const ModelQueues::Functions queues, ModelQueues::FunctionsOf(model));
  std::move(unload).Cancel();
  std::move(destroy).Cancel();

  auto proxy = std::make_unique<Proxy>(shared_from_this(), handle, id, request.device, queues,
                                       std::move(signature));
  models_.push_back(proxy.get());
  return proxy;
}

absl::StatusOr<void*> Loader::InitializedDevice(const std::string& name) {
  for (const auto& [known, device] : devices_) {
    if (known == name) return device;
  }
  void* device = nullptr;
  ErrorSlot error;
  LARDER_RETURN_IF_ERROR(error.StatusFor(
      functions_.initialize(functions_.context, name.c_str(), &device, error.get())));
  return devices_.emplace_back(name, device).second;
}

void Loader::Unload(Proxy& model) {
  if (std::erase(models_, &model) == 0) return;
  model.queues_.Close();
  functions_.unload(model.handle_);
  functions_.destroy(model.handle_);
}

void Loader::Finalize() {
  const std::scoped_lock lock(mutex_);
  while (!models_.empty()) Unload(*models_.back());
  for (; !devices_.empty(); devices_.pop_back()) functions_.finalize(devices_.back().second);
}

}  // namespace larder::sched
