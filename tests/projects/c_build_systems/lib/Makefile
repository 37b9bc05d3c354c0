CPPFLAGS = -I../include -DCHECKSUM_SEED=7

checksum.o:

# make remakes an included file even in a dry run.
-include checksum.d
%.d: %.c
	$(CC) $(CPPFLAGS) -MM $< > $@
