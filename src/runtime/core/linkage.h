// An exported project makes the core's functions static, so that each model in a program has its own.
#pragma once

#ifndef SURESHOT_CORE
#define SURESHOT_CORE
#endif
