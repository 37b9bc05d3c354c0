// Sharpens a generated image repeatedly, and prints a checksum of the result.
// Usage: sharpen PASS_COUNT [clamp|wrap|mirror|zero]

#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 1000, HEIGHT = 1000 };

typedef enum { BORDER_CLAMP, BORDER_WRAP, BORDER_MIRROR, BORDER_ZERO } BorderMode;

typedef struct {
  int width, height, stride;
  BorderMode border_mode;
  uint8_t *pixels;
} Image;

// Maps `index` into [0, `size`) according to `mode`.
static int map_index(int index, int size, BorderMode mode) {
  assert(size > 0);
  if (mode == BORDER_WRAP)
    return (index % size + size) % size;
  if (mode == BORDER_MIRROR) {
    int offset = abs(index) % (2 * size);
    return offset < size ? offset : 2 * size - 1 - offset;
  }
  return index < 0 ? 0 : index < size ? index : size - 1;
}

static int get_pixel(const Image *image, int x, int y) {
  if (x < 0 || x >= image->width || y < 0 || y >= image->height) {
    if (image->border_mode == BORDER_ZERO)
      return 0;
    x = map_index(x, image->width, image->border_mode);
    y = map_index(y, image->height, image->border_mode);
  }
  return image->pixels[y * image->stride + x];
}

static void sharpen_image(const Image *input, Image *output) {
  for (int y = 0; y < input->height; y++) {
    for (int x = 0; x < input->width; x++) {
      int sum = 5 * get_pixel(input, x, y);
      sum -= get_pixel(input, x - 1, y);
      sum -= get_pixel(input, x + 1, y);
      sum -= get_pixel(input, x, y - 1);
      sum -= get_pixel(input, x, y + 1);
      output->pixels[y * output->stride + x] = (uint8_t)sum;
    }
  }
}

static BorderMode parse_border_mode(const char *name) {
  if (strcmp(name, "wrap") == 0)
    return BORDER_WRAP;
  if (strcmp(name, "mirror") == 0)
    return BORDER_MIRROR;
  return strcmp(name, "zero") == 0 ? BORDER_ZERO : BORDER_CLAMP;
}

int main(int argc, char **argv) {
  if (argc < 2) {
    fprintf(stderr, "usage: %s PASS_COUNT [clamp|wrap|mirror|zero]\n", argv[0]);
    return 2;
  }
  int pass_count = atoi(argv[1]);
  BorderMode mode = parse_border_mode(argc > 2 ? argv[2] : "clamp");

  static uint8_t buffers[2][WIDTH * HEIGHT];
  Image images[2] = {{WIDTH, HEIGHT, WIDTH, mode, buffers[0]},
                     {WIDTH, HEIGHT, WIDTH, mode, buffers[1]}};
  for (uint32_t index = 0; index < WIDTH * HEIGHT; index++)
    buffers[0][index] = index * 2654435761u >> 24;

  for (int pass = 0; pass < pass_count; pass++)
    sharpen_image(&images[pass & 1], &images[~pass & 1]);

  uint32_t checksum = 0;
  for (uint32_t index = 0; index < WIDTH * HEIGHT; index++)
    checksum = checksum * 31 + buffers[pass_count & 1][index];
  printf("%08x\n", checksum);
  return 0;
}
