#include "table.h"

#define FOR_EACH_SLOT(i) for (int i = 0; i < SLOTS; i++)

static unsigned counts[SLOTS];

void table_add(unsigned key) { //= 1000
  counts[slot_of(key)]++;      //= 1000
}

unsigned table_get(unsigned key) { //= 10
  return counts[key % SLOTS];      //= 10
}

void table_clear(void) { //= 0
  FOR_EACH_SLOT(i)       //= 0
    counts[i] = 0;       //= 0
}
