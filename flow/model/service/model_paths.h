// Works out from a model file's path whether the file is a pipeline, and which version of the model
// the file holds. A repository keeps each version as <name>/<version>/model.onnx or pipeline.txtpb.
// None of these functions reads the disk.

#ifndef LARDER_FLOW_MODEL_SERVICE_MODEL_PATHS_H_
#define LARDER_FLOW_MODEL_SERVICE_MODEL_PATHS_H_

#include <string>
#include <string_view>

namespace larder {

inline constexpr char kOnnxFileName[] = "model.onnx";
inline constexpr char kPipelineStem[] = "pipeline";
inline constexpr std::string_view kPipelineExtensions[] = {".txtpb", ".pbtxt", ".textproto"};

// Whether `path` ends in one of kPipelineExtensions, in upper or lower case.
bool IsPipelineFile(std::string_view path);

// Whether `name` can name a version's folder: a number of any length, with no leading zero.
bool IsVersion(std::string_view name);

// The version that a repository would serve this file as. A file that does not lie in a
// repository's layout is version "1".
std::string VersionOfModelFile(const std::string& path);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SERVICE_MODEL_PATHS_H_
