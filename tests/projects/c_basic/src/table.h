#ifndef TABLE_H
#define TABLE_H

enum { SLOTS = 64 };

static inline unsigned slot_of(unsigned key) { //= 2000
  return key % SLOTS;                          //= 2000
}

void table_add(unsigned key);
unsigned table_get(unsigned key);
void table_clear(void);

#endif
