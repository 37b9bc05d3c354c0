#include "obstacles.h"

#include <setjmp.h>
#include <stdarg.h>

static jmp_buf place;
volatile unsigned sink;

__attribute__((noinline)) unsigned forbidden(unsigned value) { return sink = value; }
__attribute__((weak)) unsigned replaceable(unsigned value) { return sink = value; }

unsigned variadic(unsigned count, ...) {
  va_list rest;
  va_start(rest, count);
  count += va_arg(rest, unsigned);
  va_end(rest);
  return count;
}

unsigned guarded(unsigned value) { return setjmp(place) ? 0 : value; }

unsigned roomy(unsigned value) {
  volatile unsigned room[value % 8 + 1];
  return room[0] = value;
}

unsigned jumpy(unsigned value) {
  static void *const labels[] = {&&even, &&odd};
  goto *labels[value % 2];
even:
  sink = 0;
odd:
  return sink;
}

unsigned obstacles(unsigned value) {
  value += forbidden(value);
  value += replaceable(value);
  value += variadic(1, value);
  value += guarded(value);
  value += roomy(value);
  return jumpy(value);
}
