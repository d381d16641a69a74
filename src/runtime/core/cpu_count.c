#define _GNU_SOURCE
#include "cpu_count.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int min(int a, int b) { return a < b ? a : b; }

/// The number in the given column of a cgroup's file, or 0 if there is none, as for "max".
static long long read_number(const char* mount, const char* group, const char* name, int column) {
  char path[PATH_MAX];
  if (snprintf(path, sizeof path, "%s%s/%s", mount, group, name) >= (int)sizeof path) return 0;
  FILE* file = fopen(path, "re");
  if (file == NULL) return 0;
  char line[64];
  char* text = fgets(line, sizeof line, file);
  fclose(file);
  for (int i = 0; i < column && text != NULL; ++i) text = strchr(text + 1, ' ');
  return text != NULL ? strtoll(text, NULL, 10) : 0;
}

/// Rounds down: a throttled thread would hold up its step for the rest of the period.
static int quota_of(const char* mount, const char* group, bool is_v2) {
  const long long quota = read_number(mount, group, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
  if (quota <= 0) return INT_MAX;
  const long long period = read_number(mount, group, is_v2 ? "cpu.max" : "cpu.cfs_period_us", is_v2 ? 1 : 0);
  if (period <= 0 || quota / period >= INT_MAX) return INT_MAX;
  return quota < period ? 1 : (int)(quota / period);
}

/// Walks up to the root, which is also where a container sees its own group, whatever its path outside.
static int tightest_quota(const char* mount, char* group, bool is_v2) {
  int cpus = quota_of(mount, group, is_v2);
  for (char* slash; (slash = strrchr(group, '/')) != NULL;) {
    *slash = '\0';
    cpus = min(cpus, quota_of(mount, group, is_v2));
  }
  return cpus;
}

static bool lists_cpu(char* controllers) {
  for (const char* name; (name = strsep(&controllers, ",")) != NULL;) {
    if (strcmp(name, "cpu") == 0) return true;
  }
  return false;
}

int sureshot_cgroup_cpus(const char* membership_file, const char* mount) {
  FILE* file = fopen(membership_file, "re");
  if (file == NULL) return INT_MAX;
  char v1_mount[PATH_MAX];
  snprintf(v1_mount, sizeof v1_mount, "%s/cpu", mount);

  // Each line is "id:controllers:group". That of v2 lists no controllers.
  int cpus = INT_MAX;
  for (char line[PATH_MAX]; fgets(line, sizeof line, file) != NULL;) {
    char* rest = line;
    strsep(&rest, ":");
    char* controllers = strsep(&rest, ":");
    char* group = strsep(&rest, "\n");
    if (group == NULL) continue;
    const bool is_v2 = controllers[0] == '\0';
    if (is_v2 || lists_cpu(controllers))
      cpus = min(cpus, tightest_quota(is_v2 ? mount : v1_mount, group, is_v2));
  }
  fclose(file);
  return cpus;
}

int sureshot_usable_cpus(void) {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  const int cpus = known ? CPU_COUNT(&allowed) : (int)sysconf(_SC_NPROCESSORS_ONLN);
  return cpus < 1 ? 1 : min(cpus, sureshot_cgroup_cpus("/proc/self/cgroup", "/sys/fs/cgroup"));
}
