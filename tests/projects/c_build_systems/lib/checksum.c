#include <checksum.h>

unsigned update_checksum(unsigned checksum, unsigned value) {
  return rotate_left(checksum) ^ value;
}
