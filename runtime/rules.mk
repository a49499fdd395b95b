# A cache of networks serves only the runtime that made it, which a checksum of the sources that shape it identifies.
CACHED_SOURCES = $(sort $(wildcard $(foreach folder,base kernels engine data predict dataset,runtime/$(folder)/*.[ch])))
DIGEST_OBJECT = $(BUILD)/runtime/runtime_digest.o

$(DIGEST_OBJECT:.o=.c): $(CACHED_SOURCES)
	@mkdir -p $(@D)
	@echo "const char lrnn_runtime_digest[] = \"$$(cat $(CACHED_SOURCES) | cksum)\";" > $@

$(DIGEST_OBJECT): %.o: %.c
	$(CC) $(ALL_CFLAGS) $(RUNTIME_CFLAGS) -c $< -o $@

$(BUILD)/liblrnn.a: $(DIGEST_OBJECT)
