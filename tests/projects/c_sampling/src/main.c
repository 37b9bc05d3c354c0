/* Spends three quarters of its time in `heavy`. The argument is the number of rounds, in millions. */
#include <stdio.h>
#include <stdlib.h>

#include "stir.h"

int twists = 8;

static inline unsigned twist(unsigned value) {
  for (int i = 0; i < twists; i++)
    value = (value ^ value >> 9) * 2654435761u;
  return value;
}

__attribute__((noinline)) static unsigned heavy(unsigned value) { return stir(value, 48) + 1; }
__attribute__((noinline)) static unsigned light(unsigned value) { return stir(value, 8) + 2; }
static unsigned (*volatile chosen)(unsigned) = light;

int main(int argc, char **argv) {
  unsigned sum = 1, rounds = (argc > 1 ? atoi(argv[1]) : 3) * 1000000;
  for (unsigned i = 0; i < rounds; i++) {
    if (argc < 3)
      sum = heavy(sum + i);
    sum = chosen(sum);
    sum = twist(sum);
    if (sum == 0 && i == 7)
      puts("rare");
  }
  return sum == 2;
}
