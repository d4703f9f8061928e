// Reading files that people write in protobuf's text format.

#ifndef LARDER_FLOW_TEXT_FORMAT_H_
#define LARDER_FLOW_TEXT_FORMAT_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "google/protobuf/message.h"

namespace larder {

// Fails as File::Open does, or with ResourceExhausted past 1 MiB.
absl::StatusOr<std::string> ReadTextFormatFile(const std::string& path);

// `message` has an int32 field `version`, which the text may leave out. Takes a byte order mark and
// any line ends. Unimplemented for another version than this one; otherwise InvalidArgument, with
// line and column, for a mistake, an unknown field or more than 16 levels.
absl::Status ParseTextFormat(std::string_view text, int version,
                             google::protobuf::Message& message);

// For another program's file, which has no version, and of which only some sections matter.
// `message` gives each other section the type `unread`, and only its syntax is checked.
// InvalidArgument, with line and column, for a mistake or for an unknown field anywhere else.
absl::Status ParseForeignTextFormat(std::string_view text,
                                    const google::protobuf::Descriptor& unread,
                                    google::protobuf::Message& message);

}  // namespace larder

#endif  // LARDER_FLOW_TEXT_FORMAT_H_
