#include "support/lookalikes.h"

#include <algorithm>

#include "support/error.h"

namespace sureshot {
namespace {

bool is_page(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\xef\xbb\xbf"), text.size()));
  const auto begins = [&](std::string_view tag) {
    return std::ranges::equal(text.substr(0, tag.size()), tag,
                              [](char a, char b) { return a == b || a == b - 'a' + 'A'; });
  };
  return begins("<!doctype html") || begins("<html");
}

}  // namespace

std::string_view start_of(const Bytes& file) {
  return {reinterpret_cast<const char*>(file.data()), std::min<size_t>(file.size(), 4096)};
}

void refuse_lookalike(const Bytes& file) {
  const std::string_view start = start_of(file);
  const auto has = [&](std::string_view part) { return start.find(part) != std::string_view::npos; };
  if (start.starts_with("version https://git-lfs"))
    refuse("this is a Git LFS pointer, not the file itself; install git-lfs and run `git lfs pull`");
  if (is_page(start))
    refuse("this is an HTML page; download the file itself, through its raw or download link");

  const bool is_zip = start.starts_with("PK\3\4");
  const bool is_pickle = start.size() > 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5;
  const bool is_safetensors = start.size() > 10 && start.substr(4, 6) == std::string_view("\0\0\0\0{\"", 6);
  if ((is_zip && (has("/data.pkl") || has("/data/0") || has("/data/weights/"))) || is_pickle ||
      is_safetensors) {
    refuse(
        "this is a {}; load it into its module, and call torch.onnx.export, or sureshot.compile(module, "
        "example_inputs=...)",
        is_safetensors ? "safetensors file, with weights but no graph"
        : is_pickle    ? "pickle, such as a PyTorch checkpoint"
                       : "PyTorch checkpoint");
  }
  if ((is_zip && has(".npy")) || start.starts_with("\x93NUMPY"))
    refuse("this is a file of NumPy's arrays; those go after --inputs");
  if (is_zip || start.starts_with("\x1f\x8b")) refuse("this is a compressed archive; unpack it first");
}

}  // namespace sureshot
