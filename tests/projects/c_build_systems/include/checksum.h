#pragma once

#ifndef CHECKSUM_SEED
#error "The build defines CHECKSUM_SEED."
#endif

unsigned update_checksum(unsigned checksum, unsigned value);

static inline unsigned rotate_left(unsigned value) {
  return value << 5 | value >> 27;
}
