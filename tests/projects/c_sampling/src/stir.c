#include "stir.h"

unsigned stir(unsigned value, int times) {
  /* Gives it a frame, which a leaf would not have. */
  volatile char room[256];
  room[value % 256] = 0;
  while (times--)
    value = (value ^ value >> 7) * 2246822519u;
  return value;
}
