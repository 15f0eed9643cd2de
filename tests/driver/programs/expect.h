#pragma once

#include <cstdio>
#include <cstdlib>

#define EXPECT(condition)                                                     \
  do {                                                                        \
    if (!(condition)) {                                                       \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
      exit(40);                                                               \
    }                                                                         \
  } while (false)
