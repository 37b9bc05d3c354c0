#include <checksum.h>
#include <stdio.h>

volatile unsigned value_count = 1000;

int main(void) {
  unsigned checksum = CHECKSUM_SEED;
  for (unsigned value = 0; value < value_count; value++) {
    checksum = update_checksum(checksum, value);
    if (value % 4 == 0)
      checksum = update_checksum(rotate_left(checksum), 0);
  }
  printf("%x\n", checksum);
}
