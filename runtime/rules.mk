# A cache of networks serves only the runtime that made it, which a checksum of the sources that shape it identifies.
CACHED_SOURCES = $(sort $(wildcard $(foreach folder,base kernels engine data predict dataset,runtime/$(folder)/*.[ch])))
DIGEST_OBJECT = $(BUILD)/runtime/runtime_digest.o

$(DIGEST_OBJECT:.o=.c): $(CACHED_SOURCES)
	@mkdir -p $(@D)
	@echo "const char lrnn_runtime_digest[] = \"$$(cat $(CACHED_SOURCES) | cksum)\";" > $@

$(DIGEST_OBJECT): %.o: %.c
	$(CC) $(ALL_CFLAGS) $(RUNTIME_CFLAGS) -c $< -o $@

$(BUILD)/liblrnn.a: $(DIGEST_OBJECT)

# The runtime carries the text that a device compiles.
DEVICE_TEXT_OBJECT = $(BUILD)/runtime/device_text.o

$(DEVICE_TEXT_OBJECT:.o=.c): runtime/device/embed.awk $(wildcard runtime/device/*.h runtime/kernels/*.h)
	@mkdir -p $(@D)
	cd runtime && { awk -v name=lrnn_text_of_stages -f ../$< device/stages.h && \
	    awk -v name=lrnn_text_of_common_kernels -f ../$< device/common.h; } > $(abspath $@)

$(DEVICE_TEXT_OBJECT): %.o: %.c
	$(CC) $(ALL_CFLAGS) $(RUNTIME_CFLAGS) -c $< -o $@

$(BUILD)/liblrnn.a: $(DEVICE_TEXT_OBJECT)
