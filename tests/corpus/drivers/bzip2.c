/* Packs and unpacks the file that is named on the command line, with two block sizes. */
#include <stdio.h>
#include <string.h>

#include "bzlib.h"

static char plain[1 << 20], packed[1 << 21], unpacked[1 << 20];

int main(int argc, char **argv) {
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (!file)
    return 2;
  unsigned size = fread(plain, 1, sizeof plain, file);
  for (int blocks = 1; blocks <= 9; blocks += 8) {
    unsigned length = sizeof packed, restored = sizeof unpacked;
    if (BZ2_bzBuffToBuffCompress(packed, &length, plain, size, blocks, 0, 0) ||
        BZ2_bzBuffToBuffDecompress(unpacked, &restored, packed, length, blocks == 1, 0) ||
        memcmp(plain, unpacked, size))
      return 1;
  }
  return 0;
}
