CC = clang-22
CFLAGS = -O2

sharpen: sharpen.c
	$(CC) $(CFLAGS) sharpen.c -o sharpen
