// Reads hand-written files in protobuf's text format, such as configs and pipeline files, with
// limits on their size and nesting, and with errors that give the line and column.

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

// `message` must have an int32 field `version`, which the text may leave out. Accepts a byte order
// mark and any style of line ending. Unimplemented if the text states a version other than
// `version`. InvalidArgument, with line and column, for a syntax error, an unknown field or more
// than 16 levels of nesting.
absl::Status ParseTextFormat(std::string_view text, int version,
                             google::protobuf::Message& message);

// Parses another program's file, which has no version and of which Larder needs only some sections.
// `message` declares each unneeded section with the type `unread`, and only the syntax of those
// sections is checked. InvalidArgument, with line and column, for a syntax error, or for an unknown
// field outside those sections.
absl::Status ParseForeignTextFormat(std::string_view text,
                                    const google::protobuf::Descriptor& unread,
                                    google::protobuf::Message& message);

}  // namespace larder

#endif  // LARDER_FLOW_TEXT_FORMAT_H_
