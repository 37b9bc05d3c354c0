/* Calls that are hard to inline, and guesses that are wrong. The argument picks the workload. */
#include <stdio.h>
#include <stdlib.h>

#include "obstacles.h"

#define STIR(x) x = (x ^ x >> 7) * 2654435761u + table[x % 16]
#define STIR4(x) STIR(x), STIR(x), STIR(x), STIR(x)

unsigned table[16];

static unsigned scramble(unsigned value, int thorough) {
  if (thorough)
    STIR4(value), STIR4(value), STIR4(value);
  return value + 1;
}

static unsigned relay(unsigned value, int thorough) { return scramble(value, thorough); }

__attribute__((noinline)) unsigned quick(unsigned value) { return relay(value, 0); }
__attribute__((noinline)) unsigned slow(unsigned value, int how) { return relay(value, how); }
__attribute__((noinline)) unsigned rare(unsigned value, int how) { return scramble(value + 2, how); }

unsigned leaves(unsigned depth) {
  if (depth < 2)
    return 1;
  return leaves(depth - 1) + leaves(depth - 2);
}

__attribute__((cold)) unsigned complain(unsigned value) { return table[value % 16]++; }

static unsigned twice(unsigned value) { return 2 * value; }
static unsigned thrice(unsigned value) { return 3 * value; }
unsigned (*volatile steps[])(unsigned) = {twice, thrice};

int main(int argc, char **argv) {
  int other = argc > 1;
  unsigned sum = leaves(20);
  for (int i = 0; i < 10000; i++) {
    sum = other ? rare(sum, i) : slow(sum, i) + quick(sum);
    if (__builtin_expect(i % 10 != 0, 0))
      sum += complain(i);
    if (__builtin_expect(i % 10 == 0, 0))
      fflush(stdout);
    sum = steps[i % 20 == 0](sum);
    sum += obstacles(i);
  }
  printf("%u\n", sum);
  return 0;
}
