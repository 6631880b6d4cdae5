#include "marks.h"

#define OUTLINED __attribute__((noinline))

void elsewhere(int n), idle_elsewhere(int n), in_library(int n);
