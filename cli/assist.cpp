// The compiler as a child of a Python program; python/sureshot/_child.py is the other side. A message is a
// list of byte strings, of which the first says what it is.

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "cli/commands.h"
#include "cli/status_line.h"
#include "options/options.h"
#include "support/error.h"
#include "support/failure.h"
#include "support/mapped_file.h"
#include "support/text.h"

namespace sureshot::cli {
namespace {

using Message = std::vector<std::string>;

/// Standard input is a socket, and carries the replies too, since libraries may print to standard output.
void send(const Message& message) {
  static std::FILE* const replies = fdopen(STDIN_FILENO, "w");
  const auto write_count = [](uint64_t count) { std::fwrite(&count, sizeof count, 1, replies); };
  write_count(message.size());
  for (const std::string& field : message) {
    write_count(field.size());
    std::fwrite(field.data(), 1, field.size(), replies);
  }
  std::fflush(replies);
}

Message receive() {
  const auto read = [](void* data, size_t size) {
    if (std::fread(data, 1, size, stdin) != size) refuse("the program that started the compiler has gone");
  };
  const auto read_count = [&] {
    uint64_t count = 0;
    read(&count, sizeof count);
    return count;
  };
  Message message(read_count());
  for (std::string& field : message) {
    field.resize(read_count());
    read(field.data(), field.size());
  }
  return message;
}

/// It comes as its path; where its bytes are, and what leads to them; whether it has a file; and then the
/// name and the value of each offer.
ModelSource receive_model() {
  const auto message = std::make_shared<const Message>(receive());
  const auto bytes_at = [&](size_t i) { return Bytes(message, std::as_bytes(std::span(message->at(i)))); };
  ModelSource model{.path = message->at(0), .has_file = message->at(3) == "1"};
  if (message->at(1) == "here") model.bytes = bytes_at(2);
  if (message->at(1) == "held") model.bytes = map_file(message->at(2));
  for (size_t i = 4; i < message->size(); i += 2) model.offers[message->at(i)] = bytes_at(i + 1);
  return model;
}

PickerReply ask_picker(const std::string& kernel, const std::string& target, const Message& schedules) {
  Message question{"pick", kernel, target};
  question.insert(question.end(), schedules.begin(), schedules.end());
  send(question);
  const Message answer = receive();
  PickerReply reply;
  for (const std::string& field : std::span(answer).subspan(1)) {
    answer[0] == "scores" ? reply.first.push_back(std::strtod(field.c_str(), nullptr))
                          : reply.second.push_back(field);
  }
  return reply;
}

Message compile_model(const std::string& options, const std::string& destination, bool has_picker) {
  const ModelSource model = receive_model();
  StatusLine status(
      fmt::format("compiling {}: ", printable(std::filesystem::path(model.path).filename().string())));
  const CompileReport report =
      toolchain::api::compile(model, parse_options(options), destination, status.watcher(),
                              has_picker ? ask_picker : PickerCallback());
  for (const std::string& warning : report.warnings) send({"warning", warning});
  return report.specialized;
}

Message answer(const Message& request) {
  if (request.at(0) == "compile") return compile_model(request.at(1), request.at(2), request.at(3) == "1");
  if (request.at(0) == "outline") return {toolchain::api::outline(receive_model())};
  CHECK_EQ(request.at(0), "check_nvrtc");
  const std::string& capability = request.at(1);
  toolchain::api::check_nvrtc(
      capability.empty() ? std::nullopt : std::optional<int64_t>(std::stol(capability)),
      request.at(2) == "1");
  return {};
}

}  // namespace

void assist_python() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    Message reply = answer(receive());
    reply.insert(reply.begin(), "done");
    send(reply);
  } catch (...) {
    const Failure failure = current_failure();
    const bool is_memory = failure.kind() == Failure::Kind::OutOfMemory;
    send({is_memory ? "memory" : failure.kind() == Failure::Kind::Bug ? "bug" : "refusal", failure.what()});
  }
}

}  // namespace sureshot::cli
