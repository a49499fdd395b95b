# `make faults` fails each allocation and file operation in turn, under ASan and UBSan. The suite `faults` tries a sample.
FAULTS_SAMPLE ?= $(if $(FULL),0,40)
FAULTS_FOLDER = $(BUILD)/faults
FAULTS_PROGRAMS = $(addprefix $(FAULTS_FOLDER)/,trainer client predictor)
FAULTS_WRAPPED = $(shell sed -nE 's/^(FAIL|WRAP).([a-z_]+),.*/\2/p' tests/faults/inject.c)

.PHONY: faults test-faults
faults:
	+@$(SANITIZED_MAKE) FAULTS_SAMPLE=0 test-faults

test-faults: $(FAULTS_PROGRAMS)
	@$(PYTHON) tests/faults/run.py $(FAULTS_FOLDER) --sample $(FAULTS_SAMPLE) $(ARGS)

$(FAULTS_PROGRAMS): $(BUILD)/tests/faults/inject.o $(BUILD)/liblrnn.a
	$(CC) $(SANITIZERS) $(LDFLAGS) $(FAULTS_WRAPPED:%=-Wl,--wrap=%) $(filter %.o,$^) -Wl,-u,main $(filter %.a,$^) \
	    $(RUNTIME_LIBS:-lz=-l:libz.a) -o $@

$(FAULTS_FOLDER)/trainer: $(FAULTS_FOLDER)/model.o
$(FAULTS_FOLDER)/client: $(FAULTS_FOLDER)/model.o $(BUILD)/tests/faults/client.o
$(FAULTS_FOLDER)/predictor: $(FAULTS_FOLDER)/pasted.o

$(FAULTS_FOLDER)/model.c: tests/faults/model.lrnn $(BUILD)/lrnnc
	@mkdir -p $(@D)
	$(BUILD)/lrnnc $< -Wno-disconnected-body -o $@

$(FAULTS_FOLDER)/trained.safetensors: $(FAULTS_FOLDER)/model.o $(BUILD)/liblrnn.a tests/faults/examples.txt
	$(CC) $(SANITIZERS) $(LDFLAGS) $(filter %.o %.a,$^) $(RUNTIME_LIBS) -o $(@D)/sound-trainer
	$(@D)/sound-trainer train tests/faults/examples.txt -o $@ > $(@D)/training.txt 2>&1

$(FAULTS_FOLDER)/pasted.c: tests/faults/model.lrnn $(FAULTS_FOLDER)/trained.safetensors
	$(BUILD)/lrnnc $< -Wno-disconnected-body --predictor --weights $(word 2,$^) -o $@

$(FAULTS_FOLDER)/%.o: $(FAULTS_FOLDER)/%.c
	$(CC) -Iruntime $(SANITIZERS) $(CFLAGS) -O0 -DLRNN_MAIN -c $< -o $@

-include $(wildcard $(BUILD)/tests/faults/*.d)
