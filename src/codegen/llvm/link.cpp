#include "codegen/llvm/link.h"

#include <lld/Common/Driver.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/Signals.h>

#include <fstream>
#include <map>
#include <mutex>

#include "support/error.h"
#include "support/room.h"
#include "support/temporary_folder.h"

LLD_HAS_DRIVER(elf)

namespace sureshot::codegen {
namespace {

constexpr std::string_view kScript = R"(
SECTIONS {
  .text 0 : { *(.text .text.*) *(.rodata .rodata.*) }
  /DISCARD/ : { *(.comment) *(.note*) *(.eh_frame*) }
})";

/// lld reads and writes only files.
std::string put(const std::string& path, std::string_view bytes) {
  if (std::ofstream file(path, std::ios::binary); !(file << bytes << std::flush))
    refuse("cannot write the temporary file {}; is its disk full?", path);
  return path;
}

void run_lld(const std::vector<std::string>& arguments) {
  static std::mutex mutex;  // lld keeps its state in globals
  static bool can_run = true;
  const std::scoped_lock lock(mutex);
  CHECK(can_run) << "the linker failed earlier in this process";
  require_room();

  std::vector<const char*> argv{"ld.lld", "--threads=1", "--entry=0", "-z", "max-page-size=4096"};
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const lld::Result result = lld::lldMain(argv, stream, stream, {{lld::Gnu, &lld::elf::link}});
  llvm::sys::unregisterHandlers();  // to remove its output, it has taken over the host program's signals
  can_run = result.canRunAgain;
  CHECK_EQ(result.retCode, 0) << messages;
}

template <typename T>
T value_of(llvm::Expected<T> result) {
  if (!result) bug("cannot read the linked code: {}", llvm::toString(result.takeError()));
  return std::move(*result);
}

}  // namespace

Image link(std::span<const Object> objects) {
  if (objects.empty()) return {};
  const TemporaryFolder folder;
  std::vector<std::string> arguments{"-o", folder / "linked", "-T", put(folder / "script", kScript)};
  for (const Object& object : objects)
    arguments.push_back(put(folder / (object.symbol + ".o"), object.bytes));
  run_lld(arguments);

  const auto linked = value_of(llvm::object::ObjectFile::createObjectFile(folder / "linked"));
  Image image;
  for (const llvm::object::SectionRef& section : linked.getBinary()->sections()) {
    CHECK(!(section.isData() || section.isBSS()) || section.getSize() == 0) << "the code has data of its own";
    if (!section.isText()) continue;
    const llvm::StringRef contents = value_of(section.getContents());
    const auto bytes = std::as_bytes(std::span(contents.data(), contents.size()));
    image.code.assign(bytes.begin(), bytes.end());
  }
  std::map<std::string, int64_t> addresses;
  for (const llvm::object::SymbolRef& symbol : linked.getBinary()->symbols()) {
    addresses[value_of(symbol.getName()).str()] = static_cast<int64_t>(value_of(symbol.getAddress()));
  }
  for (const Object& object : objects) image.entries.push_back(addresses.at(object.symbol));
  return image;
}

}  // namespace sureshot::codegen
