CFLAGS = -O2
export CFLAGS

app: src/main.o lib/checksum.o
	$(CC) $^ -o $@

src/main.o: CPPFLAGS = -Iinclude -DCHECKSUM_SEED=`expr 3 + 4`

lib/checksum.o: lib/checksum.c
	@$(MAKE) --no-print-directory -C lib

clean:
	rm -f app src/*.o lib/*.o
