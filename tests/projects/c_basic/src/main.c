/* The comment at the end of a line says how often it runs when there is no argument. */
#include <stdio.h>
#include <stdlib.h>

#include "table.h"

static unsigned mix(unsigned key) { //= 1010
  return key * 2654435761u >> 7;    //= 1010
}

static unsigned halve(unsigned value) { return value / 2; } //= 250
static unsigned keep(unsigned value) { return value; }      //= 750
unsigned (*volatile steps[])(unsigned) = {halve, keep, keep, keep};

__attribute__((noinline)) static unsigned digits(unsigned value) { //= 1000
  unsigned count = 0;
  do {
    count++;     //= 2890
    value /= 10; //= 2890
  } while (value);
  return count; //= 1000
}

int main(int argc, char **argv) {               //= 1
  int rounds = argc > 1 ? atoi(argv[1]) : 1000; //= 1
  unsigned sum = 0, largest = 0;
  for (int i = 0; i < rounds; i++) { //= 1001
    table_add(mix(i));               //= 1000
    sum += slot_of(i) + digits(i);   //= 1000
    if (i % 100 == 0)                //= 1000
      sum += table_get(mix(sum));    //= 10
    sum = steps[i % 4](sum);         //= 1000
    if (i % 5 == 2)
      largest = i; //= 200
    switch (i % 50) {
    case 0:
      fflush(stdout); //= 20
      break;
    case 1:
      continue;
    default:
      sum += 3; //= 960
    }
  }
  if (rounds < 0)  //= 1
    table_clear(); //= 0
  printf("%u %u\n", sum, largest);
  return 0; //= 1
}
