#include "tests/support/files.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "support/atomic_file.h"
#include "support/make_bytes.h"
#include "support/mapped_file.h"

namespace sureshot::test {
namespace {

using testing::ElementsAre;

std::string text_of(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

TEST(MappedFile, MapsWholeFilesAndEmptyOnes) {
  const TemporaryFolder folder;
  write_text(folder / "full", "abc");
  write_text(folder / "empty", "");
  EXPECT_EQ(text_of(map_file(folder / "full")), "abc");
  EXPECT_EQ(map_file(folder / "empty").size(), 0);
}

TEST(MappedFile, RefusesWhatIsNoFile) {
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT([&] { map_file(folder / "absent"); }, IsRefused(folder / "absent: No such file"));
  EXPECT_THAT([&] { map_file(folder / "."); }, IsRefused("is a folder"));
  EXPECT_THAT([&] { map_file(folder / "pipe"); }, IsRefused("is a pipe"));
}

TEST(MakeBytes, GivesZerosToFillWithOrWithoutAFolderAndLeavesNoFile) {
  const TemporaryFolder folder;
  const char* given = std::getenv("TMPDIR");
  const std::string before = given != nullptr ? given : "";
  for (const std::string& place : {folder / "", folder / "absent"}) {
    setenv("TMPDIR", place.c_str(), 1);
    const Bytes bytes =
        make_bytes(1 << 20, Held::Long, [](std::span<std::byte> all) { all.back() = std::byte{'x'}; });
    EXPECT_TRUE(text_of(bytes) == std::string((1 << 20) - 1, '\0') + 'x');
    EXPECT_THAT(names_in(folder), ElementsAre());
  }
  given != nullptr ? setenv("TMPDIR", before.c_str(), 1) : unsetenv("TMPDIR");
}

TEST(AtomicFile, AppearsOnlyOnCommit) {
  const TemporaryFolder folder;
  AtomicFile file(folder / "out");
  file.append(bytes_of("..cd"));
  file.write_at(0, bytes_of("ab"));
  file.append(bytes_of("e"));
  EXPECT_FALSE(std::filesystem::exists(folder / "out"));
  file.commit();
  EXPECT_EQ(read_text(folder / "out"), "abcde");
  EXPECT_THAT(names_in(folder), ElementsAre("out"));
}

TEST(AtomicFile, LeavesTheOldFileToThoseWhoMappedIt) {
  const TemporaryFolder folder;
  write_file(folder / "out", bytes_of("old"));
  const Bytes old = map_file(folder / "out");
  write_file(folder / "out", bytes_of("newer"));
  EXPECT_EQ(text_of(old), "old");
  EXPECT_EQ(read_text(folder / "out"), "newer");
  EXPECT_THAT(names_in(folder), ElementsAre("out"));
}

TEST(AtomicFile, KeepsTheOldFileWhenAWriteFails) {
  const TemporaryFolder folder;
  write_text(folder / "out", "old");
  const auto overflow_the_limit = [&] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{1000, 1000};
    setrlimit(RLIMIT_FSIZE, &limit);
    try {
      write_file(folder / "out", std::vector<std::byte>(2000));
    } catch (const UserError&) {
      _exit(1);
    }
  };
  EXPECT_EXIT(overflow_the_limit(), testing::ExitedWithCode(1), "");
  EXPECT_EQ(read_text(folder / "out"), "old");
  EXPECT_THAT(names_in(folder), ElementsAre("out"));
}

TEST(AtomicFile, WritesThroughALink) {
  const TemporaryFolder folder;
  write_text(folder / "real", "old");
  std::filesystem::create_symlink("real", folder / "link");
  write_file(folder / "link", bytes_of("new"));
  EXPECT_TRUE(std::filesystem::is_symlink(folder / "link"));
  EXPECT_EQ(read_text(folder / "real"), "new");
}

TEST(AtomicFile, RefusesWhatItCannotReplace) {
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT([&] { write_file(folder / "absent/out", {}); }, IsRefused("absent/out: cannot write: No such"));
  EXPECT_THAT([&] { write_file(folder / ".", {}); }, IsRefused("is a folder"));
  EXPECT_THAT([&] { write_file(folder / "pipe", {}); }, IsRefused("is a pipe"));
}

}  // namespace
}  // namespace sureshot::test
