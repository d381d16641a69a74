// How many threads this process can keep busy.
#pragma once

#include "linkage.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The CPUs that the calling thread may run on, or its cgroup's quota if that is less. At least 1.
SURESHOT_CORE int sureshot_usable_cpus(void);

/// The tightest quota, in whole CPUs, of the cgroups (v1 or v2) listed in `membership_file` and of their
/// ancestors, as they appear under `mount`. INT_MAX if there is none.
SURESHOT_CORE int sureshot_cgroup_cpus(const char* membership_file, const char* mount);

#ifdef __cplusplus
}
#endif
