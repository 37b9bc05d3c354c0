/* Draws a picture, then encodes and decodes it with and without loss. */
#include <math.h>

#include "src/webp/decode.h"
#include "src/webp/encode.h"

enum { WIDTH = 320, HEIGHT = 240 };
static uint8_t pixels[HEIGHT][WIDTH][4];

int main(void) {
  unsigned noise = 1;
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++) {
      noise = noise * 69069 + 1;
      pixels[y][x][0] = 120 + 100 * sin(hypot(x - 90, y - 70) / 9) + (noise >> 29);
      pixels[y][x][1] = (x / 24 + y / 16) % 3 * 80;
      pixels[y][x][2] = x < 200 ? y : noise >> 25;
      pixels[y][x][3] = y < 200 ? 255 : x / 2;
    }
  for (int quality = 40; quality <= 100; quality += 30) {
    uint8_t *packed;
    size_t size = quality < 100 ? WebPEncodeRGBA(**pixels, WIDTH, HEIGHT, 4 * WIDTH, quality, &packed)
                                : WebPEncodeLosslessRGBA(**pixels, WIDTH, HEIGHT, 4 * WIDTH, &packed);
    uint8_t *restored = WebPDecodeRGBA(packed, size, NULL, NULL);
    if (!restored)
      return 1;
    WebPFree(restored);
    WebPFree(packed);
  }
  return 0;
}
