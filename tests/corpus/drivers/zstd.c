/* Packs and unpacks a file at every level up to a limit. The arguments are the file and the limit. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "zstd.h"

static char plain[1 << 20], packed[1 << 21], unpacked[1 << 20];

int main(int argc, char **argv) {
  FILE *file = argc == 3 ? fopen(argv[1], "rb") : NULL;
  if (!file)
    return 2;
  size_t size = fread(plain, 1, sizeof plain, file);
  for (int level = 1; level <= atoi(argv[2]); level++) {
    size_t length = ZSTD_compress(packed, sizeof packed, plain, size, level);
    if (ZSTD_decompress(unpacked, sizeof unpacked, packed, length) != size || memcmp(plain, unpacked, size))
      return 1;
  }
  return 0;
}
